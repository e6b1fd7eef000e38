"""The levels of a category, and the bin that each row falls in."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Decimal, InvalidOperation
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood.tables.distinct import Distinct
from liftwood.tables.notation import MISSING_WORDS, SPACES, TRUTH_WORDS
from liftwood.tables.readings import TRUE_OR_FALSE, best_reading, number_readings
from liftwood.tables.spelling import TEXT_TYPES, spell

POOLED_BIN = 255
_FEWEST_ROWS_TO_GROUP = 16_384
_NO_VALUE = {"", *map(str.lower, MISSING_WORDS)}


def tidy_text(text: str) -> str:
    """`tidy` for one value, where a query would cost far more than the work."""
    return unicodedata.normalize("NFC", text.strip(SPACES))


def is_missing_word(text: str) -> bool:
    return text.strip().lower() in _NO_VALUE


def unseen_message(unseen: Mapping[str, int]) -> str:
    found = ", ".join(f"{rows:,} in {name!r}" for name, rows in unseen.items())
    return f"Rows with a level not seen in training were scored as missing: {found}."


def spell_levels(levels: pl.Series) -> list[str]:
    """All the distinct values of a column, spelled as they would be after a trip through CSV."""
    texts = [tidy_text(text) for text in spell(levels)]
    is_text = isinstance(levels.dtype, TEXT_TYPES)
    if not is_text or any(map(is_missing_word, texts)):
        return texts
    examples = pl.Series(texts)
    found = best_reading([TRUE_OR_FALSE], examples) or number_readings(
        examples, ".,", trust_point=True
    )
    if len(found) != 1:
        return texts
    spelled = spell(found[0].read(examples)).to_list()
    # 1 and 1.0 are one value, but 1.1 and 1.10 may be two versions.
    meant = {re.sub(r"\.0+$", "", text.lower()) for text in texts}
    return spelled if len(set(spelled)) == len(meant) else texts


class LevelBins:
    """Bin 0 is for missing and unseen values. Levels follow in order, and the last bin pools."""

    def __init__(self, levels: Sequence[str]) -> None:
        self._levels = levels
        self._vocabulary = pl.Enum(levels)

    def encode(self, values: pl.Series) -> tuple[NDArray[np.uint8], int]:
        """The bins, and the number of rows whose level is unseen."""
        if isinstance(values.dtype, TEXT_TYPES) and len(values) < _FEWEST_ROWS_TO_GROUP:
            exact = self._exact_bins(values)
            if len(exact) - np.count_nonzero(exact) == values.null_count():
                return exact, 0
        if values.null_count() == len(values):
            return np.zeros(len(values), np.uint8), 0
        distinct = Distinct.of(values)
        found = np.array([self._bin(text) for text in spell(distinct.values).to_list()], np.int16)
        unseen = distinct.counts()[found < 0].sum() if (found < 0).any() else 0
        return found.clip(min=0).astype(np.uint8).take(distinct.codes), int(unseen)

    def _exact_bins(self, text: pl.Series) -> NDArray[np.uint8]:
        codes = text.cast(self._vocabulary, strict=False).to_physical()
        if codes.has_nulls():
            # The entry after the last level's is bin 0.
            codes = codes.fill_null(len(self._levels))
        bins: NDArray[np.uint8] = self._bin_of_code.take(codes.to_numpy())
        return bins

    def _bin(self, text: str | None) -> int:
        """Allows for other ways to write a level. -1 stands for an unseen one."""
        if text not in self._bin_of_level:
            text = text and tidy_text(text)
        if not text:
            return 0
        if text in self._bin_of_level:
            return self._bin_of_level[text]
        return self._bin_of_meaning.get(self._meaning(text), 0 if text in MISSING_WORDS else -1)

    def _meaning(self, text: str) -> Decimal | str:
        """What 1, 1.0, 01 and true have in common, since a change of format swaps them."""
        word = text.lower()
        if word in ("true", "false") or (self._is_yes_or_no and word in TRUTH_WORDS):
            return Decimal(TRUTH_WORDS[word])
        try:
            return (
                Decimal(text) if text[-1].isdigit() and word.strip("+-.e0123456789") == "" else text
            )
        except InvalidOperation:
            return text

    @cached_property
    def _bin_of_code(self) -> NDArray[np.uint8]:
        bins = np.arange(1, len(self._levels) + 1).clip(max=POOLED_BIN)
        return np.append(bins, 0).astype(np.uint8)

    @cached_property
    def _bin_of_level(self) -> dict[str, int]:
        return dict(zip(self._levels, self._bin_of_code.tolist(), strict=False))

    @cached_property
    def _is_yes_or_no(self) -> bool:
        return all(level.lower() in TRUTH_WORDS or level in MISSING_WORDS for level in self._levels)

    @cached_property
    def _bin_of_meaning(self) -> dict[Decimal | str, int]:
        meanings = [self._meaning(level) for level in self._levels]
        uses = Counter(meanings)
        bins = zip(meanings, self._bin_of_code.tolist(), strict=False)
        return {meaning: bin for meaning, bin in bins if uses[meaning] == 1}
