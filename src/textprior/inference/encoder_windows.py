"""A text as the windows of tokens that an encoder reads."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from textprior.inference.caching import cached

if TYPE_CHECKING:
    from tokenizers import Tokenizer

Window = tuple[int, ...]
"""Token ids, with the encoder's own opening and closing tokens."""

# Of a longer text only the two ends are tokenized: the windows never reach the rest.
_HEAD_CHARACTERS, _TAIL_CHARACTERS = 15_000, 5_000


@dataclass(frozen=True, eq=False)
class WindowReader:
    """Cuts a text into windows of at most `length` tokens.

    tokenizer_json: the bytes of a tokenizer.json, which holds no code.
    opening, closing: the ids around each window's text, such as [CLS] and a prefix, and [SEP].
    """

    tokenizer_json: np.ndarray
    opening: list[int]
    closing: list[int]
    length: int

    @cached
    def tokenizer(self) -> "Tokenizer":
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_buffer(self.tokenizer_json.tobytes())
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer

    @property
    def room(self) -> int:
        """The tokens of text in a full window."""
        return self.length - len(self.opening) - len(self.closing)

    def ids(self, text: str) -> list[int]:
        # One text at a time, since the thread pool behind a batch does not survive a fork.
        return self.tokenizer.encode(readable(text), add_special_tokens=False).ids

    def windows(self, ids: list[int], most: int) -> list[Window]:
        return [(*self.opening, *ids[part], *self.closing) for part in self._parts(len(ids), most)]

    def spans(self, text: str, most: int) -> list[np.ndarray]:
        """For each window, (tokens of text, 2): where they start and end in `text`."""
        shown = readable(text)
        offsets = self.tokenizer.encode(shown, add_special_tokens=False).offsets
        spans = np.array(offsets, np.int64).reshape(-1, 2)
        spans[spans[:, 1] > _HEAD_CHARACTERS] += len(text) - len(shown)
        return [spans[part] for part in self._parts(len(spans), most)]

    def state(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), tuple(self.state().values())

    def _parts(self, tokens: int, most: int) -> list[slice]:
        """The first windows. Where several are too few, the last one holds the text's end."""
        starts = list(range(0, tokens, self.room))
        if len(starts) > most > 1:
            starts[most - 1] = tokens - self.room
        return [slice(start, start + self.room) for start in starts[:most]]


def readable(text: str) -> str:
    """What the tokenizer is given. Some make tokens of mere spaces, and none takes a surrogate."""
    if len(text) > _HEAD_CHARACTERS + _TAIL_CHARACTERS:
        text = f"{text[:_HEAD_CHARACTERS]} {text[-_TAIL_CHARACTERS:]}"
    return "" if text.isspace() else text.encode(errors="replace").decode()
