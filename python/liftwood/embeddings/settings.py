"""A model's arguments, checked, with the defaults that depend on its method."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from liftwood import arguments
from liftwood.errors import LiftwoodError, quoted
from liftwood.models.estimator import or_default

if TYPE_CHECKING:
    from liftwood.embeddings.model import CausE

METHODS = ("cause", "sp2v", "wsp2v", "bpr", "banditnet")
VARIANTS = ("prod-T", "prod-C", "avg")
NORMS = ("l2", "l1")
REWARD_TYPES = ("auto", "binary", "rating")
_MOST_FACTORS = 1024
_MOST_EPOCHS = 100_000
_LARGEST = 1e12
_METHODS_THAT_TAKE = {
    "variant": ("cause",),
    "tie": ("cause",),
    "tie_norm": ("cause",),
    "split_users": ("cause",),
    "max_weight": ("wsp2v", "banditnet"),
    "baseline": ("banditnet",),
}
_TIES = {"l2": 6.0, "l1": 2.0}
_POOLED_TIES = {"l2": 1.0, "l1": 0.1}
_MAX_WEIGHTS = {"wsp2v": 10.0, "banditnet": 100.0}


@dataclass(frozen=True)
class Settings:
    method: str
    variant: str
    factors: int
    tie: float
    tie_norm: str
    split_users: bool
    l2: float
    bias_l2: float
    learning_rate: float | None
    epochs: int | None
    max_weight: float | None
    baseline: float | None
    reward_type: str
    early_stopping: bool | None
    validation_fraction: float
    patience: int
    seed: int

    @property
    def is_tied(self) -> bool:
        return self.method == "cause"

    @property
    def only_ranks(self) -> bool:
        return self.method in ("bpr", "banditnet")

    @classmethod
    def of(cls, model: "CausE") -> "Settings":
        method = _any_case("method", model.method, METHODS)
        _refuse_idle(model, method)
        variant = _any_case("variant", or_default(model.variant, VARIANTS[0]), VARIANTS)
        norm = _any_case("tie_norm", or_default(model.tie_norm, NORMS[0]), NORMS)
        tie = or_default(model.tie, (_POOLED_TIES if variant == "avg" else _TIES)[norm])
        factors = arguments.whole_number("factors", model.factors, 0, _MOST_FACTORS)
        cap, epochs = or_default(model.max_weight, _MAX_WEIGHTS.get(method)), model.epochs
        stops = model.early_stopping
        fraction = or_default(model.validation_fraction, 0.1)
        return cls(
            method=method,
            variant=variant,
            factors=factors,
            tie=arguments.number("tie", tie, 0, _LARGEST),
            tie_norm=norm,
            split_users=arguments.flag("split_users", or_default(model.split_users, False)),
            l2=arguments.number(
                "l2", or_default(model.l2, 0.25 if method == "bpr" else 0.5), 0, _LARGEST
            ),
            bias_l2=arguments.number("bias_l2", model.bias_l2, 0, _LARGEST),
            learning_rate=_optional("learning_rate", model.learning_rate, 0, "(]"),
            epochs=(
                None
                if epochs is None
                else arguments.whole_number("epochs", epochs, 1, _MOST_EPOCHS)
            ),
            max_weight=_optional("max_weight", cap, 1),
            baseline=_optional("baseline", model.baseline, -_LARGEST),
            reward_type=arguments.choice("reward_type", model.reward_type, REWARD_TYPES),
            early_stopping=None if stops is None else arguments.flag("early_stopping", stops),
            validation_fraction=arguments.number("validation_fraction", fraction, 0, 1, "()"),
            patience=arguments.count("n_iter_no_change", or_default(model.n_iter_no_change, 10)),
            seed=arguments.seed(model.random_state),
        )


def _optional(name: str, value: object, low: float, ends: str = "[]") -> float | None:
    return None if value is None else arguments.number(name, value, low, _LARGEST, ends)


def _any_case(name: str, value: object, choices: tuple[str, ...]) -> str:
    spelled = (choice for choice in choices if choice.lower() == str(value).lower())
    return arguments.choice(name, next(spelled, value), choices)


def _refuse_idle(model: "CausE", method: str) -> None:
    for name, methods in _METHODS_THAT_TAKE.items():
        if getattr(model, name) is not None and method not in methods:
            raise LiftwoodError(
                f"{name}= does not apply to method={method!r}, only to {quoted(methods)}. "
                "Leave it out."
            )
