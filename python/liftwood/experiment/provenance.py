"""What a model remembers of its training rows, so that it is never judged on them.

A table is known by the order in which its arms and outcomes rise and fall, which survives
any file format, any choice of features and any renaming. Values are never compared row by
row: in a table of few distinct rows, most held-out rows equal some training row.
"""

import base64
import hashlib
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from liftwood.engine import Binning
from liftwood.errors import LiftwoodError
from liftwood.experiment.columns import Floats, Mask
from liftwood.experiment.hashing import hash_ids

if TYPE_CHECKING:
    from liftwood.experiment.experiment import Experiment

# Saved models depend on these numbers.
_MOST_PROBES = 1 << 14
_SKETCH_IDS = 1 << 10
_END_ROWS = 1 << 10
# Sorted or alternating arms compress to fewer bytes, and unrelated tables can share those.
_BYTES_OF_DISTINCTIVE_ARMS = 64
_DISTINCTIVE_BINS = 50

_FIX = (
    "On its own training rows even pure noise looks like a strong model. Hold rows out before "
    "fitting, with train, test = experiment.split(test_share=0.3), and judge it on test."
)


def _probed(rows: int) -> slice:
    return slice(0, rows, -(-rows // _MOST_PROBES))


def _digest(rows: int, *patterns: bytes) -> str:
    return hashlib.sha256(b"".join([b"%d:" % rows, *patterns])).hexdigest()[:32]


def _packed(flags: Mask) -> bytes:
    return np.packbits(flags).tobytes()


@dataclass(frozen=True)
class Ancestor:
    """A table that an experiment was split from, or the experiment's own."""

    arms_digest: str
    outcomes_digest: str
    has_distinctive_arms: bool
    #: For evenly spaced rows of that table, their place in the experiment, or -1.
    places: NDArray[np.int64]

    @classmethod
    def of(cls, arm_codes: NDArray[np.uint8], outcomes: Floats) -> "Ancestor":
        rows = len(arm_codes)
        arms, values = arm_codes[_probed(rows)], np.ascontiguousarray(outcomes[_probed(rows)])
        changes = _packed(arms[1:] != arms[:-1])
        # Sorted, so that an outcome and its negative agree.
        moves = sorted([_packed(values[1:] > values[:-1]), _packed(values[1:] < values[:-1])])
        return cls(
            arms_digest=_digest(rows, changes),
            outcomes_digest=_digest(rows, *moves),
            has_distinctive_arms=len(zlib.compress(changes)) > _BYTES_OF_DISTINCTIVE_ARMS,
            places=np.arange(*_probed(rows).indices(rows)),
        )

    def subset(self, rows: Mask) -> "Ancestor":
        kept = (self.places >= 0) & rows[self.places]
        places = np.where(kept, np.searchsorted(np.flatnonzero(rows), self.places), -1)
        return Ancestor(self.arms_digest, self.outcomes_digest, self.has_distinctive_arms, places)


@dataclass(frozen=True)
class _Share:
    """A table, and a bit for each of its probed rows that was fitted on."""

    arms_digest: str
    outcomes_digest: str
    fitted: bytes

    def overlaps(self, table: Ancestor, same_outcome: bool) -> bool:
        same_table = self.arms_digest == table.arms_digest and (
            self.outcomes_digest == table.outcomes_digest
            or (table.has_distinctive_arms and not same_outcome)
        )
        held = _packed(table.places >= 0)
        return same_table and bool(int.from_bytes(self.fitted) & int.from_bytes(held))


@dataclass(frozen=True, repr=False)
class Provenance:
    """Recognises the rows of an experiment later, without holding any of them."""

    rows: int
    outcome: str
    shares: tuple[_Share, ...]
    #: Digests of the first and last rows, which a table shares with its own head or tail.
    ends: tuple[str, ...]
    #: The smallest hashes of the ids: a random sample that any other table can be searched for.
    id_sketch: bytes
    #: A digest of each arm's rows and sum of outcomes, which no order of the rows changes.
    #: Empty if the rows came from several tables.
    totals: str = ""

    @classmethod
    def of(cls, experiment: "Experiment") -> "Provenance":
        shares = tuple(
            _Share(table.arms_digest, table.outcomes_digest, _packed(table.places >= 0))
            for table in experiment.lineage
        )
        sketch = b"" if experiment.ids is None else _smallest(hash_ids(experiment.ids))
        return cls(
            len(experiment),
            experiment.outcome,
            shares,
            _ends(experiment),
            sketch,
            _totals(experiment),
        )

    def including(self, other: "Provenance") -> "Provenance":
        """Recognises the rows of both."""
        sketch = _smallest(np.frombuffer(self.id_sketch + other.id_sketch, dtype="<u8"))
        shares, ends = self.shares + other.shares, self.ends + other.ends
        return Provenance(self.rows + other.rows, self.outcome, shares, ends, sketch)

    def refuse_overlap(self, experiment: "Experiment") -> None:
        """Raise if `experiment` holds rows that the model was fitted on."""
        same_outcome = experiment.outcome == self.outcome
        if set(self.ends).intersection(_ends(experiment)) or any(
            share.overlaps(table, same_outcome)
            for table in experiment.lineage
            for share in self.shares
        ):
            raise LiftwoodError(
                "The model was fitted on some or all of these rows: they are its training "
                f"rows, the table those came from, or another split of that table. {_FIX}"
            )
        if self.id_sketch and experiment.ids is not None:
            sketch = np.frombuffer(self.id_sketch, dtype="<u8")
            hashes = hash_ids(experiment.ids)
            if shared := np.count_nonzero(np.isin(sketch, hashes[hashes <= sketch[-1]])):
                raise LiftwoodError(
                    f"The model was fitted on some or all of these rows: the id column "
                    f"{experiment.id!r} holds {shared:,} of the {len(sketch):,} training ids "
                    f"that it remembers. {_FIX} If these ids only number the rows of each "
                    "table, exclude the column instead of naming it as the id."
                )

    def refuse_reordered(
        self, experiment: "Experiment", binning: Binning, counts: NDArray[Any]
    ) -> None:
        """Raise if `experiment` is the training table in another order.

        `counts` are the training rows in each of the model's bins. Only many of them, all equal,
        are evidence, and only with equal totals: the same people may be in a new experiment.
        """
        is_suspect = len(experiment) == self.rows and np.count_nonzero(counts) >= _DISTINCTIVE_BINS
        if not is_suspect or _totals(experiment) != self.totals:
            return
        binning.schema.check(experiment.source)
        matrix = binning.matrix(experiment.source, self.rows, 1)
        found = binning.bins.count(matrix, np.zeros(self.rows, np.uint8), 1, 1)
        if np.array_equal(found, counts.ravel()):
            raise LiftwoodError(
                f"The model was fitted on all of these rows, in another order. {_FIX}"
            )

    def to_dict(self) -> dict[str, Any]:
        tables = [
            {"arms": s.arms_digest, "outcomes": s.outcomes_digest, "fitted": _text(s.fitted)}
            for s in self.shares
        ]
        return {
            "rows": self.rows,
            "outcome": self.outcome,
            "tables": tables,
            "ends": list(self.ends),
            "ids": _text(self.id_sketch),
            "totals": self.totals,
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Provenance":
        try:
            shares = tuple(
                _Share(str(table["arms"]), str(table["outcomes"]), _bytes(table["fitted"]))
                for table in saved["tables"]
            )
            sketch = np.frombuffer(_bytes(saved["ids"]), dtype="<u8").tobytes()
            ends = tuple(str(digest) for digest in saved["ends"])
            rows, totals = int(saved["rows"]), str(saved["totals"])
            return cls(rows, str(saved["outcome"]), shares, ends, sketch, totals)
        except (KeyError, TypeError, ValueError) as error:
            raise LiftwoodError(
                f"The record of the model's training rows is damaged ({error!r}). "
                "Fit and save the model again."
            ) from error

    def __repr__(self) -> str:
        return f"Provenance({self.rows:,} rows, table {self.shares[0].arms_digest[:8]})"


def _ends(experiment: "Experiment") -> tuple[str, ...]:
    ends = (
        Ancestor.of(experiment.arm_codes[rows], experiment.outcomes[rows])
        for rows in (slice(_END_ROWS), slice(-_END_ROWS, None))
    )
    return tuple(end.arms_digest + end.outcomes_digest for end in ends if end.has_distinctive_arms)


def _totals(experiment: "Experiment") -> str:
    sums = np.abs(np.bincount(experiment.arm_codes, experiment.outcomes))
    arms = sorted(b"%d %.7g;" % arm for arm in zip(experiment.arm_counts, sums, strict=True))
    return _digest(len(experiment), *arms)


def _smallest(hashes: NDArray[np.uint64]) -> bytes:
    hashes = np.sort(hashes)
    distinct = np.append(hashes[:1], hashes[1:][hashes[1:] != hashes[:-1]])
    return bytes(distinct[:_SKETCH_IDS].astype("<u8"))


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _bytes(text: str) -> bytes:
    return base64.b64decode(text, validate=True)
