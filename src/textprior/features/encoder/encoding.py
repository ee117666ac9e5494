"""Encoding a table's texts for training: each distinct window once, within the time allowed."""

from collections.abc import Sequence
from random import Random
from time import monotonic

import numpy as np
import regex

from textprior.features.encoder.cache import VectorCache
from textprior.inference.encoder import Encoder, Window, in_batches, pooled
from textprior.runtime.budget import Budget, OutOfTime
from textprior.runtime.errors import Parameter, warn
from textprior.runtime.jobs import run_in_threads
from textprior.runtime.progress import Progress

_WINDOWS_A_WRITE = 500  # what a kill can lose
_SECONDS_TO_FORESEE = 1.0
_TEXTS_CHECKED = 300
_MOST_UNKNOWN, _MOST_CUT = 0.1, 0.1
# In these scripts a character is not a word, so a token for each means that the word is unknown.
_SPELLED_SCRIPT = regex.compile(r"[^\P{L}\p{Latin}\p{Han}\p{Hiragana}\p{Katakana}]{4,}")


class TextEncoding:
    """One encoder's work on one table."""

    def __init__(self, encoder: Encoder, progress: Progress) -> None:
        self.encoder, self.progress, self._cache = encoder, progress, VectorCache(encoder)
        self._ids: dict[str, list[int]] = {}
        self._means: dict[Window, np.ndarray] = {}

    def stop_early(self, encoder: Encoder) -> None:
        """Go on with a copy of the encoder that lacks its upper layers."""
        self.encoder, self._cache.width = encoder, encoder.width
        self._means = {window: mean[: encoder.width] for window, mean in self._means.items()}

    def vectors(self, texts: Sequence[str], most_windows: int, budget: Budget) -> np.ndarray:
        """Return what `Encoder.vectors` gives. `OutOfTime` comes as soon as it can be foreseen."""
        rows = [self.encoder.reader.windows(ids, most_windows) for ids in self.ids(texts, budget)]
        wanted = dict.fromkeys(w for row in rows for w in row if w not in self._means)
        self._means |= self._cache.get(wanted)
        missing = [window for window in wanted if window not in self._means]
        if missing:
            self._encode(missing, budget)
        return pooled(rows, self._means, self.encoder.width)

    def ids(self, texts: Sequence[str], budget: Budget) -> list[list[int]]:
        for text in texts:
            if text not in self._ids:
                budget.check()
                self._ids[text] = self.encoder.reader.ids(text)
        return [self._ids[text] for text in texts]

    def is_cut(self, texts: Sequence[str], most_windows: int, budget: Budget) -> np.ndarray:
        lengths = np.array([len(ids) for ids in self.ids(texts, budget)])
        return lengths > most_windows * self.encoder.reader.room

    def warn_of_cuts(self, column: str, texts: Sequence[str], most_windows: int) -> None:
        cut = self.is_cut(texts, most_windows, Budget())
        if cut.any():
            tell = warn if cut.mean() > _MOST_CUT else self.progress.note
            tell(
                f"{cut.sum():,} of the {len(cut):,} texts in {column!r} are longer than the "
                f"{most_windows * self.encoder.reader.room:,} tokens that the encoder reads of "
                "them, and are cut for it. The other views read them whole."
            )

    def warn_of_unknown(self, column: str, texts: Sequence[str]) -> None:
        reader, sample = self.encoder.reader, texts[:: max(1, len(texts) // _TEXTS_CHECKED)]
        marks = {reader.tokenizer.token_to_id(mark) for mark in ("[UNK]", "<unk>")}
        unknown = total = 0
        for text in (text[:1000] for text in sample):
            ids = reader.ids(text)
            total += len(ids)
            unknown += sum(token in marks for token in ids)
            for word in _SPELLED_SCRIPT.findall(text):
                pieces = len(reader.ids(word))
                unknown += pieces if pieces >= len(word) else 0
        if unknown > _MOST_UNKNOWN * total:
            warn(
                f"{min(unknown / total, 1):.0%} of the tokens in {column!r} are unknown to the "
                f"encoder {self.encoder.name}, so it will add little. Choose one that knows the "
                "language with ",
                Parameter("encoder", "NAME"),
                ".",
            )

    def _encode(self, windows: list[Window], budget: Budget) -> None:
        batches, total = in_batches(windows), sum(map(len, windows))
        # Shuffled, so that those that are done tell how long the others will take.
        Random(0).shuffle(batches)
        started, done = monotonic(), 0
        fresh: dict[Window, np.ndarray] = {}
        label = f"Encoding {total:,} tokens with {self.encoder.name}"
        with self.progress.bar(label, total) as advance:
            try:
                for means in run_in_threads(self.encoder.means, iter(batches)):
                    self._means |= means
                    fresh |= means
                    tokens = sum(map(len, means))
                    done += tokens
                    advance(steps=tokens)
                    if len(fresh) >= _WINDOWS_A_WRITE:
                        self._cache.put(fresh)
                        fresh = {}
                    spent = monotonic() - started
                    foreseen = spent > _SECONDS_TO_FORESEE or budget.expired
                    if foreseen and spent * (total - done) / done > budget.remaining:
                        raise OutOfTime
            finally:
                self._cache.put(fresh)
