from typing import TypeAlias, final

import numpy as np
from numpy.typing import NDArray

_Codes: TypeAlias = NDArray[np.uint32]
_Singles: TypeAlias = NDArray[np.float32]

@final
class EmbeddingTrainer:
    def __new__(cls, course: object) -> EmbeddingTrainer:
        """`course` is a `liftwood.embeddings.course.Course`."""
    def epoch(self, threads: int) -> tuple[float, float]:
        """The mean squared error and the mean squared score that the pass met."""
    def model(self, with_gaps: bool) -> tuple[list[_Singles], float]:
        """The users' vectors and biases and then the items', all flat, and the intercept."""

@final
class SeenPairs:
    def __new__(cls, users: _Codes, items: _Codes, user_count: int) -> SeenPairs: ...

def embedding_scores(vectors: object, users: _Codes, items: _Codes, threads: int) -> _Singles:
    """`vectors` is a `liftwood.embeddings.fitted.Vectors`. A code past the last is unseen."""

def embedding_chances(scores: _Singles) -> NDArray[np.float64]: ...
def embedding_top(
    vectors: object, users: _Codes, k: int, seen: SeenPairs, threads: int
) -> tuple[_Codes, _Singles]:
    """`k` items and scores for each user in turn. An empty place has the largest code."""
