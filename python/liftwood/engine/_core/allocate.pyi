from typing import TypeAlias, final

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Arms: TypeAlias = NDArray[np.uint8]
#: Each arm's scores, the value, and each arm's fixed cost and cost per conversion.
_Priced: TypeAlias = tuple[list[_Floats], _Floats, list[_Floats], list[_Floats]]
#: The lowest and highest tied slope, the money left for the tied steps, and their whole cost.
_Cutoff: TypeAlias = tuple[float, float, int, int]

@final
class BudgetSurvey:
    """Finds where a budget runs out. Money is counted in whole units."""

    def __new__(cls, units_per_coin: float, counts_every_arm: bool) -> BudgetSurvey: ...
    def add(self, priced: _Priced) -> None: ...
    def sums(self) -> tuple[int, int, int, int, int]:
        """The rows; the cost of their cheapest, dearest and all arms; a row's widest gap."""
    def cutoff(self, spare: int) -> _Cutoff: ...

@final
class Dealer:
    """Gives arms to blocks of rows, which must come in order."""

    def __new__(
        cls, units_per_coin: float, cutoff: _Cutoff, explored: float, seed: int
    ) -> Dealer: ...
    def deal(self, priced: _Priced) -> tuple[_Arms, _Arms, list[int], list[float]]:
        """Planned arms, given arms, rows by arm, and the sums of `arm_figures`."""
    @property
    def spent(self) -> int: ...

def arm_figures(priced: _Priced) -> _Floats:
    """Profit against the control, fixed cost and conversion cost, each as arms x rows, flat."""

def hull_steps(priced: _Priced) -> tuple[_Arms, NDArray[np.uint32], _Arms, _Arms, _Floats]:
    """Each row's cheapest arm; then each step's row, the arms it leaves and reaches, its slope."""
