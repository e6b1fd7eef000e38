"""A model's quality on held-out events."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from liftwood.embeddings import metrics
from liftwood.embeddings.events import Events, is_binary
from liftwood.embeddings.fitted import Fitted, Singles
from liftwood.errors import LiftwoodError
from liftwood.evaluation.display import Block, Grid, Result


@dataclass(frozen=True, repr=False)
class Quality(Result):
    """A metric is None where it does not apply, as a lift does not to scores that only rank."""

    rows: int
    k: int
    mse_lift: float | None
    nll_lift: float | None
    auc: float | None
    ndcg: float | None

    @classmethod
    def of(cls, fitted: Fitted, test: Events, scores: Singles, k: int) -> "Quality":
        rewards, predicted, scale = test.rewards, fitted.predictions(scores), fitted.scale
        has_flags, has_chances = is_binary(rewards), scale is not None and scale.is_binary
        if has_chances and not has_flags:
            raise LiftwoodError(
                "The model learnt from rewards of 0 and 1, but the test table has others. "
                "Measure both alike."
            )
        low, high = rewards.min(), rewards.max()
        # Ratings may be judged by how they rank likes and dislikes, but do not predict those.
        is_alike = scale is not None and not (has_flags and (scale.low < 0 or scale.high > 1))
        has_two_values = bool(((rewards == low) | (rewards == high)).all())
        return cls(
            rows=len(rewards),
            k=k,
            mse_lift=metrics.mse_lift(rewards, predicted) if is_alike else None,
            nll_lift=metrics.nll_lift(rewards, predicted) if has_chances else None,
            auc=metrics.auc(rewards > low, scores) if has_two_values else None,
            ndcg=metrics.ndcg(rewards, scores, test.users, k) if low >= 0 else None,
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def _blocks(self) -> Sequence[Block]:
        figures = [
            ("MSE lift", self.mse_lift, "z.2%"),
            ("NLL lift", self.nll_lift, "z.2%"),
            ("AUC", self.auc, ".4f"),
            (f"NDCG@{self.k}", self.ndcg, ".4f"),
        ]
        rows = [(f"  {name}", format(it, form)) for name, it, form in figures if it is not None]
        return [Grid((f"On {self.rows:,} test rows", "Value"), rows)]
