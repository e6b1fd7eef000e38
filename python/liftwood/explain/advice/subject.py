"""What advice needs from a model, whichever library fitted it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import polars as pl

from liftwood.engine.scoring import Scores
from liftwood.errors import LiftwoodError
from liftwood.explain.advice.noise import Variances
from liftwood.tables import Frame, Rows


@dataclass(frozen=True)
class Change:
    """The options of one action, as new values for the features that it touches."""

    options: int
    #: Each holds a value for each option, or for each option and then each row.
    columns: dict[str, pl.Series]


class Subject(Protocol):
    """Scores are signed so that more is better."""

    #: Whether scores are probabilities.
    of_chances: bool
    #: What variances are in squared units of.
    error: float
    threads: int
    #: The columns that it holds for a row while it scores.
    width: int

    def read(self, data: Rows, keep: list[str], derived: list[str]) -> tuple[Frame, list[str]]:
        """The rows, and the names of the model's features."""

    def parsed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """With numbers in place of any text that the model reads as numbers."""

    def check_types(self, frame: Frame) -> None: ...

    def is_category(self, feature: str) -> bool: ...

    def check_values(self, feature: str, values: pl.Series) -> None:
        """Refuse what the model cannot know."""

    def may_matter(self, feature: str) -> bool:
        """If not, every gain from changing it is noise."""

    def score(self, rows: pl.DataFrame) -> Scores: ...

    def sweep(
        self, rows: pl.DataFrame, changes: Sequence[Change]
    ) -> tuple[Scores, list[Variances]]:
        """(1 + options) x rows, the rows as they are first, and each change's options x rows."""


def refuse_unused(kind: str, **given: object) -> None:
    if unused := [name for name, value in given.items() if value is not None]:
        raise LiftwoodError(f"{unused[0]}= does nothing for {kind}. Leave it out.")
