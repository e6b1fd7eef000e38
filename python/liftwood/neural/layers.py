"""The parts of a network, written once for any array namespace `xp`: JAX to fit, NumPy to score.

Activations are rows x units, after any leading axes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import prod
from typing import Any, Literal, TypeAlias

Array: TypeAlias = Any
Namespace: TypeAlias = Any
Weights: TypeAlias = Mapping[str, Array]
#: What a tensor is for, which settles how it starts and how it is penalised.
Role: TypeAlias = Literal["input", "hidden", "output", "departure", "free"]


@dataclass(frozen=True)
class Tensor:
    shape: tuple[int, ...]
    role: Role

    @property
    def size(self) -> int:
        return prod(self.shape)


Layout: TypeAlias = dict[str, Tensor]


def unpacked(layout: Layout, vector: Array) -> dict[str, Array]:
    """Views of one vector of all the weights, which is how they are updated and saved."""
    weights, start = {}, 0
    for name, tensor in layout.items():
        weights[name] = vector[start : start + tensor.size].reshape(tensor.shape)
        start += tensor.size
    return weights


@dataclass(frozen=True)
class Stack:
    """Dense layers with ELUs between them.

    With `arms`, each arm has a copy whose weights are shared ones plus its own departures. The
    copies start alike, so that they differ only where the data makes them.
    """

    name: str
    sizes: Sequence[int]
    arms: int = 0
    first: Role = "hidden"
    last: Role = "hidden"

    def layout(self) -> Layout:
        layout = {}
        for at, shape in enumerate(pairwise(self.sizes)):
            is_last = at == len(self.sizes) - 2 and self.last != "hidden"
            role = self.last if is_last else "hidden" if at else self.first
            layout[f"{self.name}.{at}.weights"] = Tensor(shape, role)
            if self.arms:
                layout[f"{self.name}.{at}.departures"] = Tensor((self.arms, *shape), "departure")
            # Only the last biases are an arm's own: they hold its average outcome.
            owners = (self.arms, 1) if self.arms and at == len(self.sizes) - 2 else ()
            layout[f"{self.name}.{at}.biases"] = Tensor((*owners, shape[1]), "free")
        return layout

    @property
    def last_biases(self) -> str:
        return f"{self.name}.{len(self.sizes) - 2}.biases"

    def __call__(self, xp: Namespace, weights: Weights, x: Array, arm: int | None = None) -> Array:
        """With `arms` and no `arm`, the result has an axis of arms before that of rows."""
        chosen = slice(None) if arm is None else arm
        if self.arms and arm is None:
            x = x[..., None, :, :]
        for at in range(len(self.sizes) - 1):
            matrix, biases = (weights[f"{self.name}.{at}.{part}"] for part in ("weights", "biases"))
            if self.arms:
                matrix = matrix + weights[f"{self.name}.{at}.departures"][chosen]
            x = (elu(xp, x) if at else x) @ matrix + (biases[chosen] if biases.ndim > 1 else biases)
        return x


def elu(xp: Namespace, x: Array) -> Array:
    return xp.maximum(x, 0) + (xp.exp(xp.minimum(x, 0)) - 1)


def sigmoid(xp: Namespace, x: Array) -> Array:
    return 0.5 + 0.5 * xp.tanh(0.5 * x)


def log_softmax(xp: Namespace, logits: Array) -> Array:
    """Of rows x arms, as arms x rows."""
    shifted = xp.swapaxes(logits - logits.max(axis=-1, keepdims=True), -1, -2)
    return shifted - xp.log(xp.exp(shifted).sum(axis=-2, keepdims=True))


def cross_entropy(xp: Namespace, logits: Array, flags: Array) -> Array:
    return xp.logaddexp(0, logits) - flags * logits
