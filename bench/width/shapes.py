"""Tables and models that differ from the usual one in a single way."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from bench.forests import DEPTH, THREADS


@dataclass(frozen=True)
class Shape:
    features: int = 30
    #: How many of the features are text, and with how many levels.
    texts: int = 0
    levels: int = 0
    null_share: float = 0.0
    arms: int = 2
    base_rate: float = 0.2
    is_weighted: bool = False
    depth: int | None = DEPTH
    trees: int = 100
    #: Of the rows asked for, so that the peers fit in memory and in time.
    row_share: float = 1.0

    @property
    def is_of_forests(self) -> bool:
        return (self.depth, self.trees) != (DEPTH, 100)


SHAPES = {
    "plain": Shape(),
    "500-features": Shape(features=500, row_share=0.2),
    "categories": Shape(texts=26, levels=24),
    "5000-levels": Shape(texts=4, levels=5_000),
    "60%-nulls": Shape(null_share=0.6),
    "10-arms": Shape(arms=10),
    "0.3%-rate": Shape(base_rate=0.003),
    "weights": Shape(is_weighted=True),
    "no-depth-limit": Shape(depth=None, row_share=0.2),
    "1000-trees": Shape(trees=1_000, row_share=0.2),
}


class Table:
    """A simulated experiment of one shape, as a polars frame."""

    def __init__(self, shape: Shape, rows: int, seed: int = 0):
        self.shape, self.rows, self.seed = shape, rows, seed
        random = np.random.default_rng(seed)
        x = [random.standard_normal(rows, dtype=np.float32) for _ in range(shape.features)]
        arm = random.integers(shape.arms, size=rows, dtype=np.int8)
        response = np.tanh(np.choose(arm % 3, x[-3:])) + 0.5 * np.tanh(x[0])
        rate = shape.base_rate * np.exp(0.4 * np.tanh(x[1] + x[-4]) + 0.4 * response * (arm > 0))
        self.names = [f"x{at}" for at in range(shape.features)]
        self.levels = pl.Series([f"level-{at}" for at in range(shape.levels)], dtype=pl.String)
        columns = [pl.Series(name, values) for name, values in zip(self.names, x, strict=True)]
        for at in range(shape.texts):
            # A few levels are common and many are rare, as in real tables.
            codes = shape.levels * (0.5 + 0.4999 * np.tanh(x[at])) ** 2
            columns[at] = self.levels.gather(codes.astype(int)).alias(self.names[at])
        if shape.null_share:
            gaps = (np.flatnonzero(random.random(rows) < shape.null_share) for _ in columns)
            columns = [
                each.clone().scatter(at, None) for each, at in zip(columns, gaps, strict=True)
            ]
        #: It ranks the effects of arm 1.
        self.score = x[-2]
        self.weight = random.lognormal(0, 0.5, rows) if shape.is_weighted else None
        self.arm, self.y = arm, (random.random(rows) < rate).astype(np.int8)
        roles = {"arm": arm, "y": self.y} | ({"w": self.weight} if shape.is_weighted else {})
        self.frame = pl.DataFrame(columns).hstack(pl.DataFrame(roles))

    def experiment(self):
        import liftwood as lw

        weight = "w" if self.shape.is_weighted else None
        roles = {"treatment": "arm", "outcome": "y", "control": 0, "weight": weight}
        texts = self.names[: self.shape.texts]
        return lw.Experiment(self.frame, **roles, features=self.names, categorical=texts)

    def matrix(self) -> np.ndarray:
        """What a peer needs, by the quickest way that polars has, with the levels known."""
        texts = self.names[: self.shape.texts]
        codes = pl.col(texts).cast(pl.Enum(self.levels)).to_physical().cast(pl.Float32)
        return self.frame.select(self.names).with_columns(codes).to_numpy()

    def of_at_most(self, rows: int) -> "Table":
        return self if self.rows <= rows else Table(self.shape, rows, self.seed)

    @cached_property
    def earlier(self) -> "Table":
        """For the models that other jobs need."""
        return Table(self.shape, min(max(self.rows, 5_000), 100_000), self.seed + 1)

    @cached_property
    def forest(self):
        return self.earlier.fit_forest("kl")

    @cached_property
    def auto(self):
        import liftwood as lw

        return lw.AutoUplift(n_jobs=THREADS).fit(self.earlier.experiment())

    def fit_forest(self, criterion: str):
        import liftwood as lw

        sizes = (self.shape.trees, self.shape.depth, self.leaf_rows, self.drawn_features)
        return lw.UpliftForest(criterion, *sizes, n_jobs=THREADS).fit(self.experiment())

    @property
    def leaf_rows(self) -> int:
        return 100 if self.rows > 5_000 else 20

    @property
    def drawn_features(self) -> int:
        return int(self.shape.features**0.5)
