"""What the training loop and the scorer need to know of a network."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from liftwood.errors import LiftwoodError
from liftwood.neural.layers import Array, Layout, Namespace, Stack, Weights, elu, sigmoid, unpacked

#: The numbers in a loss that may change without compiling it again.
Terms: TypeAlias = Mapping[str, Array]


class Batch(NamedTuple):
    x: Array
    #: Arms x rows: 1 for each row's own arm.
    flags: Array
    y: Array
    #: With mean 1 over the training rows.
    weights: Array
    #: Standard normal draws, rows x `Architecture.noise_width`.
    noise: Array


@dataclass(frozen=True, kw_only=True)
class Architecture(ABC):
    """A network's shape. Equal ones share a compiled training loop.

    Each reads the features through a trunk, and gives outcomes through a head for each arm.
    """

    inputs: int
    arms: int
    is_binary: bool
    trunk_sizes: tuple[int, ...]
    head_sizes: tuple[int, ...]

    def __post_init__(self) -> None:
        """The sizes may come from a file."""
        shapes = [tensor.shape for tensor in self.layout().values()] if self.trunk_sizes else [(0,)]
        if not all(type(size) is int and size > 0 for shape in shapes for size in shape):
            raise LiftwoodError("the sizes of the layers make no sense")

    @abstractmethod
    def layout(self) -> Layout: ...

    @abstractmethod
    def loss(self, xp: Namespace, weights: Weights, batch: Batch, terms: Terms) -> Array: ...

    @abstractmethod
    def outcomes(self, xp: Namespace, weights: Weights, x: Array) -> Array:
        """Arms x rows: the mean outcome had the row been given each arm."""

    def expectations(self, xp: Namespace, weights: Weights, x: Array, flags: Array) -> Array:
        """The mean outcome of each row, knowing the arm that it got."""
        return own(self.outcomes(xp, weights, x), flags)

    def unit_of_loss(self, validation_loss: float, terms: Terms) -> float:
        """What one unit of log-likelihood is in the loss, so that penalties follow the noise."""
        return 1.0

    @property
    def noise_width(self) -> int:
        return 0

    @property
    def heads(self) -> Stack:
        return self._heads("outcome", self.trunk_sizes[-1])

    @property
    def trunk(self) -> Stack:
        return Stack("trunk", (self.inputs, *self.trunk_sizes), first="input")

    @cached_property
    def size(self) -> int:
        return sum(tensor.size for tensor in self.layout().values())

    def start(self, rng: np.random.Generator, levels: Array, shares: Array) -> Array:
        """Weights that predict `levels`, each arm's average outcome or its logit, for every row."""
        layout, vector = self.layout(), np.zeros(self.size, dtype=np.float32)
        weights = unpacked(layout, vector)
        for name, tensor in layout.items():
            if tensor.role in ("input", "hidden"):
                weights[name][...] = rng.normal(0, tensor.shape[0] ** -0.5, tensor.shape)
        weights[self.heads.last_biases][:, 0, 0] = levels
        return vector

    def represent(self, xp: Namespace, weights: Weights, x: Array) -> Array:
        return elu(xp, self.trunk(xp, weights, x))

    def mean_of(self, xp: Namespace, outputs: Array) -> Array:
        return sigmoid(xp, outputs) if self.is_binary else outputs

    def _heads(self, name: str, inputs: int) -> Stack:
        return Stack(name, (inputs, *self.head_sizes, 1), self.arms, last="output")


def own(by_arm: Array, flags: Array) -> Array:
    return (by_arm * flags).sum(axis=-2)
