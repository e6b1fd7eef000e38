"""Trees as they were grown, in a form that merges with trees grown on other rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from liftwood.engine import Term, _core
from liftwood.engine.formula import outputs_of, weighted

# Every part's centre and biases estimate the same functions, so more would only slow scoring.
_MOST_ASSISTANTS = 4


@dataclass(frozen=True)
class Growth:
    trees: _core.Ensemble
    #: For a causal forest: what was taken off the outcomes, and what it misses of each effect.
    centre: Term | None = None
    biases: Sequence[Term] = ()
    details: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def merged(cls, parts: Sequence["Growth"]) -> "Growth":
        """The parts must have been grown under the same bins, on like samples of the rows."""
        trees = _core.Ensemble.merged([part.trees for part in parts])
        assistants = parts[:_MOST_ASSISTANTS]
        centres = [part.centre for part in assistants if part.centre is not None]
        if not centres:
            return cls(trees)
        biases = [_mean(terms) for terms in zip(*(p.biases for p in assistants), strict=True)]
        thinnest = next((part for part in parts if part.details["too_thin"]), parts[0])
        return cls(trees, _mean(centres), biases, thinnest.details)

    def outputs(self) -> list[Term]:
        """The control's outcome, each treated arm's effect, and any biases."""
        parts = outputs_of(self.trees)
        if self.centre is None:
            return parts
        control, *treated = (
            total / weight for weight, total in zip(parts[::2], parts[1::2], strict=True)
        )
        return [self.centre + control, *(mean - control for mean in treated), *self.biases]


def _mean(terms: Sequence[Term]) -> Term:
    return weighted((term, 1 / len(terms)) for term in terms)
