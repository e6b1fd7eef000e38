from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Column: TypeAlias = tuple[NDArray[Any], NDArray[np.bool_] | None]


@dataclass(frozen=True)
class Feature:
    name: str
    kind: str
    levels: tuple[str, ...] = ()

    @property
    def is_category(self) -> bool:
        return self.kind == "category"

    @property
    def is_integer(self) -> bool:
        return self.kind == "integer"

    @property
    def level_bins(self) -> int:
        return min(len(self.levels), 255) + 1

    def bin_levels(self, bin: int) -> list[str]:
        return list(self.levels[254:] if bin == 255 else self.levels[max(bin - 1, 0) : bin])

    def show(self, value: float | int) -> str:
        return str(value)
