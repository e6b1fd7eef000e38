"""TARNet and DragonNet: a shared representation, and a head for each arm."""

from dataclasses import dataclass

import numpy as np

from liftwood.neural.architecture import Architecture, Batch, Terms, own
from liftwood.neural.balance import imbalance
from liftwood.neural.layers import (
    Array,
    Layout,
    Namespace,
    Stack,
    Tensor,
    Weights,
    cross_entropy,
    log_softmax,
    unpacked,
)

#: Chances below this are not trusted, in the targeted loss or in the average effect.
LEAST_CHANCE = 0.01
# Logits need larger weights than a standardised outcome does, so they are penalised less.
_BINARY_UNIT = 0.25


@dataclass(frozen=True, kw_only=True)
class _Represented(Architecture):
    def layout(self) -> Layout:
        return self.trunk.layout() | self.heads.layout()

    def outcomes(self, xp: Namespace, weights: Weights, x: Array) -> Array:
        return self.mean_of(xp, self.heads(xp, weights, self.represent(xp, weights, x))[..., 0])

    def unit_of_loss(self, validation_loss: float, terms: Terms) -> float:
        squares = 1 + float(terms.get("targeted_weight", 0))
        return _BINARY_UNIT if self.is_binary else 2 * validation_loss * squares

    def _errors(self, xp: Namespace, outputs: Array, y: Array) -> Array:
        return cross_entropy(xp, outputs, y) if self.is_binary else (outputs - y) ** 2


@dataclass(frozen=True, kw_only=True)
class Balanced(_Represented):
    """TARNet, and with a `distance` counterfactual regression (CFR)."""

    distance: str | None

    def represent(self, xp: Namespace, weights: Weights, x: Array) -> Array:
        shared = super().represent(xp, weights, x)
        if self.distance is None:
            return shared
        # Of fixed length, or shrinking it would meet the penalty without balancing anything.
        return shared / xp.sqrt((shared**2).mean(axis=-1, keepdims=True) + 1e-6)

    def loss(self, xp: Namespace, weights: Weights, batch: Batch, terms: Terms) -> Array:
        shared = self.represent(xp, weights, batch.x)
        outputs = own(self.heads(xp, weights, shared)[..., 0], batch.flags)
        loss = (batch.weights * self._errors(xp, outputs, batch.y)).mean()
        if self.distance is None:
            return loss
        unit = shared / self.trunk_sizes[-1] ** 0.5
        masses = batch.flags * batch.weights
        return loss + terms["balance"] * imbalance(xp, self.distance, unit, masses)


@dataclass(frozen=True, kw_only=True)
class Dragon(_Represented):
    """Adds a linear head for the arms' chances, and an epsilon for each treated arm."""

    @property
    def assignment(self) -> Stack:
        return Stack("assignment", (self.trunk_sizes[-1], self.arms), last="output")

    def layout(self) -> Layout:
        epsilons = {"epsilons": Tensor((self.arms - 1,), "free")}
        return super().layout() | self.assignment.layout() | epsilons

    def start(self, rng: np.random.Generator, levels: Array, shares: Array) -> Array:
        vector = super().start(rng, levels, shares)
        unpacked(self.layout(), vector)[self.assignment.last_biases][:] = np.log(shares)
        return vector

    def chances(self, xp: Namespace, weights: Weights, x: Array) -> Array:
        logits = self.assignment(xp, weights, self.represent(xp, weights, x))
        return xp.exp(log_softmax(xp, logits))

    def loss(self, xp: Namespace, weights: Weights, batch: Batch, terms: Terms) -> Array:
        shared = self.represent(xp, weights, batch.x)
        outputs = own(self.heads(xp, weights, shared)[..., 0], batch.flags)
        log_chances = own(log_softmax(xp, self.assignment(xp, weights, shared)), batch.flags)
        clever = contrasts(batch.flags) / (xp.exp(log_chances) + LEAST_CHANCE)
        targeted = self.mean_of(xp, outputs) + weights["epsilons"] @ clever
        losses = (
            self._errors(xp, outputs, batch.y)
            - terms["propensity_weight"] * log_chances
            + terms["targeted_weight"] * (batch.y - targeted) ** 2
        )
        return (batch.weights * losses).mean()


def contrasts(flags: Array) -> Array:
    """Treated arms x rows: 1 in the arm, -1 in the control, and 0 elsewhere."""
    return flags[1:] - flags[:1]
