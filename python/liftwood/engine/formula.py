"""A model's outputs as arithmetic on its ensembles, and that arithmetic as a head for Rust."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from liftwood.engine import _core
from liftwood.engine.outside import Floats, OutsideModel
from liftwood.tables import Column


class Computed(ABC):
    """A source that is not trees, and works out all its outputs at once from the features."""

    @property
    @abstractmethod
    def width(self) -> int: ...

    @abstractmethod
    def outputs(self, columns: Sequence[Column], threads: int) -> Floats:
        """Outputs x rows."""


Source = _core.Ensemble | OutsideModel | Computed


@dataclass(frozen=True, eq=False)
class Term:
    """One number for each row: an output of a source, or an operation on other terms."""

    operation: str
    operands: tuple["Term", ...] = ()
    weights: tuple[float, ...] = ()
    bias: float = 0.0
    source: Source | None = None
    output: int = 0

    def __add__(self, other: "Term") -> "Term":
        return weighted([(self, 1.0), (other, 1.0)])

    def __sub__(self, other: "Term") -> "Term":
        return weighted([(self, 1.0), (other, -1.0)])

    def __mul__(self, other: "Term") -> "Term":
        return Term("product", (self, other))

    def __truediv__(self, other: "Term") -> "Term":
        return Term("ratio", (self, other))

    def sigmoid(self) -> "Term":
        return Term("sigmoid", (self,))


def outputs_of(source: Source) -> list[Term]:
    return [Term("source", source=source, output=output) for output in range(source.width)]


def weighted(parts: Iterable[tuple[Term, float]], bias: float = 0.0) -> Term:
    """Terms of weight 0 are dropped, so that their trees are neither kept nor scored."""
    kept = [(term, float(weight)) for term, weight in parts if weight != 0]
    terms, weights = tuple(term for term, _ in kept), tuple(weight for _, weight in kept)
    return Term("weighted", terms, weights, float(bias))


def constant(value: float) -> Term:
    return weighted([], value)


def compiled(outputs: Sequence[Term]) -> tuple[list[Source], _core.Head]:
    """The sources that `outputs` read, in the order of the head's inputs."""
    terms: dict[Term, None] = {}

    def visit(term: Term) -> None:
        if term not in terms:
            for operand in term.operands:
                visit(operand)
            terms[term] = None

    for output in outputs:
        visit(output)
    starts: dict[Source, int] = {}
    inputs = 0
    for term in terms:
        if term.source is not None and term.source not in starts:
            starts[term.source], inputs = inputs, inputs + term.source.width
    registers: dict[Term, int] = {}
    steps: list[tuple[str, list[int], Sequence[float], float]] = []
    for term in terms:
        if term.source is not None:
            registers[term] = starts[term.source] + term.output
        else:
            registers[term] = inputs + len(steps)
            operands = [registers[operand] for operand in term.operands]
            steps.append((term.operation, operands, term.weights, term.bias))
    return list(starts), _core.Head.of(inputs, steps, [registers[term] for term in outputs])
