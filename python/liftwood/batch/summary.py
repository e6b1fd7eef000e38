"""What scoring a file met."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from liftwood.errors import warn
from liftwood.tables.levels import unseen_message

_MOST_SHOWN = 5


@dataclass(frozen=True, eq=False)
class Summary:
    """What `score_files` wrote, and what it noticed in the rows."""

    output: str
    #: Written to the output.
    rows: int
    #: By feature, the rows with a level that the model never saw, most first.
    unseen: dict[str, int]
    #: The features whose distribution has moved since training, worst first.
    drifted: pl.DataFrame
    #: The rows that `drifted` rests on: a sample from every batch of a large input.
    rows_counted: int
    #: By column, the cells of a CSV output that got a leading apostrophe.
    escaped: dict[str, int]

    def findings(self) -> list[str]:
        """A sentence for each thing that the user should know."""
        found = []
        if self.unseen:
            found.append(unseen_message(self.unseen))
        if self.drifted.height:
            shifts = self.drifted.select("feature", "finding", "psi").rows()
            listed = _listed([f"{name!r} ({how}; PSI {psi:.2f})" for name, how, psi in shifts])
            found.append(
                f"These features have drifted since training: {listed}. Check how they are "
                "computed, or refit on newer rows."
            )
        if self.escaped:
            found.append(
                "Text that a spreadsheet would run as a formula got a leading apostrophe: "
                f"{_counts(self.escaped)}. For the exact text, write Parquet or Arrow, or set "
                "escape_formulas=False (--no-escape-formulas)."
            )
        return found

    def reassurance(self) -> list[str]:
        """A sentence on what was looked for and not found."""
        absent = ["unseen levels"] * (not self.unseen)
        absent += ["drifted features"] * self.drifted.is_empty()
        return [f"Found no {' and no '.join(absent)}."] if absent and self.rows_counted else []

    def warn(self) -> None:
        """Raise each of `findings` as a LiftwoodWarning."""
        for finding in self.findings():
            warn(finding)

    def to_dict(self) -> dict[str, Any]:
        return {
            "output": self.output,
            "rows": self.rows,
            "unseen": self.unseen,
            "drifted": self.drifted.to_dicts(),
            "rows_counted": self.rows_counted,
            "escaped": self.escaped,
        }

    def __str__(self) -> str:
        headline = f"Wrote {self.rows:,} rows to {self.output}."
        return "\n".join([headline, *self.reassurance(), *self.findings()])

    __repr__ = __str__


def _counts(counts: dict[str, int]) -> str:
    return _listed([f"{count:,} in {name!r}" for name, count in counts.items()])


def _listed(parts: list[str]) -> str:
    hidden = len(parts) - _MOST_SHOWN
    return ", ".join(parts[:_MOST_SHOWN]) + (f" and {hidden:,} more" if hidden > 0 else "")
