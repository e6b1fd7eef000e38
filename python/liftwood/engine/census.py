"""What scoring met, summed over batches and threads."""

from collections import Counter
from collections.abc import Mapping, Sequence
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from liftwood.engine.bins import BINS, Binning, bins_of, spread_sample
from liftwood.errors import warn
from liftwood.tables import Column
from liftwood.tables.levels import unseen_message

# Enough to tell drift from noise in a single batch, at about 1% of the time that scoring it takes.
_MOST_COUNTED_IN_A_BATCH = 2048


class Census:
    """With `counts_bins`, it also counts a spread-out sample of each batch by feature and bin."""

    def __init__(self, counts_bins: bool = False) -> None:
        self.rows = 0
        #: By feature, the rows with a level that the model never saw.
        self.unseen: Counter[str] = Counter()
        #: The rows that `bin_counts` rests on.
        self.counted = 0
        self._counts_bins = counts_bins
        self._estimated: NDArray[np.float64] | float = 0.0
        self._lock = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of a lazy query in another process counts for itself."""
        return Census, (self._counts_bins,)

    def add(self, rows: int, unseen: Mapping[str, int]) -> None:
        with self._lock:
            self.rows += rows
            self.unseen.update(unseen)

    def count_bins(self, binning: Binning, columns: Sequence[Column]) -> None:
        rows = len(columns[0][0])
        if not self._counts_bins or not rows:
            return
        chosen = spread_sample(rows, min(rows, _MOST_COUNTED_IN_A_BATCH))
        sample = [
            (values.take(chosen), None if missing is None else missing.take(chosen))
            for values, missing in columns
        ]
        bins = binning.bins
        counts = bins.count(bins_of(bins, sample), np.zeros(len(chosen), dtype=np.uint8), 1, 1)
        with self._lock:
            self.counted += len(chosen)
            # Weighted, so that a small file counts for no more than its rows.
            self._estimated = self._estimated + counts.reshape(-1, BINS) * (rows / len(chosen))

    def bin_counts(self, features: int) -> NDArray[np.int64]:
        """Features x bins: the shares of all rows, as counts out of `counted`."""
        estimated = np.broadcast_to(self._estimated, (features, BINS))
        scale = self.counted / max(float(estimated[0].sum()), 1)
        return np.array(np.rint(estimated * scale), dtype=np.int64)

    def warn(self) -> None:
        if self.unseen:
            warn(unseen_message(dict(self.unseen.most_common())))
