"""Trees as they were grown, in a form that merges with trees grown on other rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from liftwood.engine import Term, _core
from liftwood.engine.formula import outputs_of


@dataclass(frozen=True)
class Growth:
    trees: _core.Ensemble
    #: For a causal forest: what was taken off the outcomes, and what it misses of each effect.
    centre: Term | None = None
    biases: Sequence[Term] = ()
    details: dict[str, Any] = field(default_factory=dict)

    def outputs(self) -> list[Term]:
        """The control's outcome, each treated arm's effect, and any biases."""
        parts = outputs_of(self.trees)
        if self.centre is None:
            return parts
        control, *treated = (
            total / weight for weight, total in zip(parts[::2], parts[1::2], strict=True)
        )
        return [self.centre + control, *(mean - control for mean in treated), *self.biases]
