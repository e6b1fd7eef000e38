"""Hashes that never change: splits and saved models depend on them, and polars' own may."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood.tables import spell

Hashes = NDArray[np.uint64]

_GOLDEN_GAP = np.uint64(0x9E3779B97F4A7C15)
_TEXTS_AT_ONCE = 1 << 14


def mixed(values: Hashes) -> Hashes:
    """The SplitMix64 finaliser, which maps different inputs to different outputs."""
    bits = values ^ (values >> np.uint64(30))
    bits *= np.uint64(0xBF58476D1CE4E5B9)
    bits ^= bits >> np.uint64(27)
    bits *= np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return bits


def random_keys(count: int, seed: int) -> Hashes:
    """`count` different keys in a random order."""
    start = mixed(np.array([seed], dtype=np.uint64))
    return mixed(np.arange(1, count + 1, dtype=np.uint64) * _GOLDEN_GAP + start)


def hash_ids(ids: pl.Series) -> Hashes:
    """A hash of each id, in no particular order; 7, 7.0 and "007" hash alike."""
    if ids.dtype.is_integer() and ids.dtype not in (pl.UInt64, pl.Int128, pl.UInt128):
        parts = [_bits(ids)]
    else:
        spelled = spell(ids)
        whole = spelled.cast(pl.Int64, strict=False)
        texts = spelled.filter(whole.is_null())
        starts = range(0, len(texts), _TEXTS_AT_ONCE)
        parts = [_bits(whole.drop_nulls())]
        parts += [_hash_texts(texts.slice(start, _TEXTS_AT_ONCE)) for start in starts]
    values = np.concatenate(parts) + _GOLDEN_GAP
    # One mix alone could be run backwards to give the id.
    return mixed(values) + mixed(~values)


def _bits(integers: pl.Series) -> Hashes:
    return integers.cast(pl.Int64).to_numpy().view(np.uint64)


def _hash_texts(texts: pl.Series) -> Hashes:
    # The terminator gives the empty text a byte, which `reduceat` needs.
    data = np.frombuffer((texts.str.join("\n").item() + "\n").encode(), dtype=np.uint8)
    lengths = texts.str.len_bytes().to_numpy().astype(np.int64) + 1
    starts = np.cumsum(lengths) - lengths
    places = np.arange(len(data)) - np.repeat(starts, lengths)
    return np.add.reduceat(random_keys(int(lengths.max()), 0)[places] * data, starts)
