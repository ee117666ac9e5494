"""A frozen pretrained encoder, run by ONNX Runtime.

A text's vector is the mean of its tokens' states at several layers, side by side. Windows are
batched only with others of their length, and each token is quantized by its own scale, so a
vector is the same to the last bit whatever else is in the batch.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from textprior.inference.caching import cached
from textprior.runtime.errors import require_extra, warn

if TYPE_CHECKING:
    from tokenizers import Tokenizer

Window = tuple[int, ...]
"""Token ids, with the encoder's own opening and closing tokens."""

# Of a longer text only the two ends are tokenized: the windows never reach the rest.
_HEAD_CHARACTERS, _TAIL_CHARACTERS = 15_000, 5_000
_TOKENS_AT_ONCE = 192  # more would leave the processor's cache
_PROBE = "A probe, 1 of 2: does this machine read the text as the one that trained the model did?"
_PROBE_TOLERANCE = 0.1  # of the vector's length; rounding on another processor stays far below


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
        """Return where the tokens of each window start and end in `text`."""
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
        """Return the first windows. If several are too few, the last one holds the text's end."""
        starts = list(range(0, tokens, self.room))
        if len(starts) > most > 1:
            starts[most - 1] = tokens - self.room
        return [slice(start, start + self.room) for start in starts[:most]]


def readable(text: str) -> str:
    """Prepare a text for a tokenizer. Some make tokens of spaces, and none takes a surrogate."""
    if len(text) > _HEAD_CHARACTERS + _TAIL_CHARACTERS:
        text = f"{text[:_HEAD_CHARACTERS]} {text[-_TAIL_CHARACTERS:]}"
    return "" if text.isspace() else text.encode(errors="replace").decode()


@dataclass(eq=False)
class Encoder:
    """The layers and the tokenizer of one encoder.

    graph: an ONNX model from (windows, tokens, embedding) to each kept layer's states.
    embeddings: int8 (vocabulary, embedding), each row to be multiplied by its entry in `scales`.
    positions: (window length, embedding). layers: those that the graph gives, counted from 1.
    probe: a fixed text's vector, as the machine that built the graph found it.
    """

    name: str
    reader: WindowReader
    graph: np.ndarray
    embeddings: np.ndarray
    scales: np.ndarray
    positions: np.ndarray
    layers: list[int]
    probe: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))

    def __post_init__(self) -> None:
        self._sessions: dict[int, Any] = {}
        if not self.probe.size:
            self.probe = self._read_probe()

    @property
    def width(self) -> int:
        return len(self.probe)

    def vectors(self, texts: Sequence[str], most_windows: int, threads: int = 1) -> np.ndarray:
        """Return the vectors, (texts, width). A text without tokens gets zeros."""
        rows = [self.reader.windows(self.reader.ids(text), most_windows) for text in texts]
        batches = in_batches(dict.fromkeys(window for row in rows for window in row))
        if min(threads, len(batches)) > 1:
            with ThreadPoolExecutor(threads) as pool:
                found = list(pool.map(self.means, batches))
        else:
            found = [self.means(batch) for batch in batches]
        means = {window: mean for part in found for window, mean in part.items()}
        return pooled(rows, means, self.width)

    def means(self, batch: Sequence[Window]) -> dict[Window, np.ndarray]:
        """Return the mean state of each window, in 16 bits. All must be of one length."""
        sums = np.hstack([layer.sum(axis=1) for layer in self._states(batch)])
        return dict(zip(batch, (sums / np.float32(len(batch[0]))).astype(np.float16), strict=True))

    def token_states(self, text: str, most_windows: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each token's span in the text, and states whose mean is the text's vector.

        The opening and closing tokens belong to no word, so their states are shared out evenly.
        """
        reader = self.reader
        windows = reader.windows(reader.ids(text), most_windows)
        if not windows:
            return np.zeros((0, 2), np.int64), np.zeros((0, self.width), np.float32)
        states = [np.concatenate(self._states([window]), axis=2)[0] for window in windows]
        own = np.vstack(
            [part[len(reader.opening) : len(part) - len(reader.closing)] for part in states]
        )
        total = sum(map(len, windows))
        own *= len(own) / total
        own += sum(part.sum(axis=0) for part in states) / total - own.mean(axis=0)
        return np.vstack(reader.spans(text, most_windows)), own

    def state(self) -> dict[str, Any]:
        values = {item.name: getattr(self, item.name) for item in fields(self)}
        return values | {"reader": self.reader.state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        require_extra("high", "onnxruntime", "tokenizers")
        state = dict(state, reader=WindowReader(**state["reader"]))
        encoder = cls(**state)
        error = np.linalg.norm(encoder._read_probe() - encoder.probe)
        if not error <= _PROBE_TOLERANCE * np.linalg.norm(encoder.probe):
            warn(
                f"The encoder {encoder.name} computes differently here than where the model was "
                "trained, so predictions may be worse. Check them with `textprior evaluate`, and "
                "use the same versions of onnxruntime and tokenizers, or train on this machine."
            )
        return encoder

    def __reduce__(self) -> tuple[Any, tuple]:
        return self.from_state, (self.state(),)

    def _read_probe(self) -> np.ndarray:
        [window] = self.reader.windows(self.reader.ids(_PROBE), 1)
        return self.means([window])[window].astype(np.float32)

    def _states(self, batch: Sequence[Window]) -> list[np.ndarray]:
        ids = np.array(batch)
        inputs = self.embeddings[ids] * self.scales[ids][..., None] + self.positions[: ids.shape[1]]
        # A session's locks may have been held at a fork, so each process opens its own.
        process = os.getpid()
        if process not in self._sessions:
            self._sessions.setdefault(process, _open_session(self.graph))
        return self._sessions[process].run(None, {"embedded": inputs})


def in_batches(windows: Iterable[Window]) -> list[list[Window]]:
    """Return batches whose windows are of one length, so that none is padded."""
    by_length = defaultdict(list)
    for window in windows:
        by_length[len(window)].append(window)
    batches = []
    for length, same in by_length.items():
        size = max(1, _TOKENS_AT_ONCE // length)
        batches += [same[start : start + size] for start in range(0, len(same), size)]
    return batches


def pooled(
    rows: Sequence[Sequence[Window]], means: Mapping[Window, np.ndarray], width: int
) -> np.ndarray:
    """Return the mean over all the tokens of each row's windows, (rows, width)."""
    vectors = np.zeros((len(rows), width), np.float32)
    for vector, windows in zip(vectors, rows, strict=True):
        total = sum(map(len, windows))
        for window in windows:
            vector += means[window].astype(np.float32) * np.float32(len(window) / total)
    return vectors


def _open_session(graph: np.ndarray) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library is imported
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # No pool of its own: callers run batches side by side, which scales better.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # The graph is fused already, and the optimizer would swap in a slower layer norm.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph.tobytes(), options, ["CPUExecutionProvider"])
