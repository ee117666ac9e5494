"""A frozen pretrained encoder: pieces in, one state for each out, under low-rank updates."""

import os
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from textprior.inference.model import State
from textprior.inference.tokens import Tokens
from textprior.neural.transformer.loading import (
    load_pretrained,
    model_from_state,
    model_state,
)
from textprior.neural.transformer.reading import SEPARATOR, PieceReader
from textprior.runtime.errors import InputError

EMBEDDING = "embedding"  # the name of the table of pieces, beside those of the linear layers
_USUAL_LENGTH = 256
_TOKENS_AT_ONCE = {"cpu": 2048, "cuda": 32768, "mps": 8192}
_PROBE_SHAPE = (2, 3)

Updates = Mapping[str, tuple[Tensor, Tensor]]
"""Layer → D (1 or rows, inputs, rank) and U (rank, outputs), which add x·D·U to its output."""

# Not an attribute of the encoder, which threads and the runs of a fit share.
_updates: ContextVar[Updates] = ContextVar("updates")


def has_bfloat16(device: torch.device) -> bool:
    """Return whether the device multiplies in bfloat16 itself; emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type == "mps":
        return torch.backends.mps.is_macos_or_newer(14, 0)
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))


class TorchEncoder(nn.Module):
    """A pretrained encoder that torch runs.

    max_length: the tokens of a window, with the prefix and the special ones that frame it.
    layers: the inputs and outputs of each linear layer that can take an update.
    mixed: whether to compute in bfloat16, which only a fit turns on.
    """

    def __init__(
        self, model: Any, tokenizer: Tokenizer, prefix: str, max_length: int | str
    ) -> None:
        super().__init__()
        self.model, self.tokenizer, self.mixed = model, tokenizer, False
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # "[SEP]" in a text is text
        framed = tokenizer.encode("a")
        inside = np.flatnonzero(np.logical_not(framed.special_tokens_mask))
        self.prefix = prefix.strip()
        prefix_ids = tokenizer.encode(self.prefix, add_special_tokens=False).ids
        self._before = framed.ids[: inside[0]] + prefix_ids
        self._after = framed.ids[inside[-1] + 1 :]
        self._padding = getattr(model.config, "pad_token_id", None) or 0
        self.max_length = self._checked(max_length)
        self.width, self.layers = self._probe()
        for name in self.layers:
            model.get_submodule(name).register_forward_hook(partial(_add_update, name))
        model.get_input_embeddings().register_forward_hook(partial(_add_update, EMBEDDING))

    @classmethod
    def load(
        cls,
        source: str | os.PathLike[str],
        device: torch.device,
        max_length: int | str = "auto",
        prefix: str | None = None,
    ) -> Self:
        """Load an encoder onto the CPU, with the kind of attention that suits `device`."""
        model, tokenizer, trained_with = load_pretrained(source, _attention(device))
        return cls(model, tokenizer, trained_with if prefix is None else prefix, max_length)

    def state(self) -> State:
        return {
            **model_state(self.model),
            "tokenizer": self.tokenizer.to_str(),
            "prefix": self.prefix,
            "max_length": self.max_length,
        }

    @classmethod
    def from_state(cls, state: State, device: torch.device) -> Self:
        model = model_from_state(state, _attention(device))
        tokenizer = Tokenizer.from_str(state["tokenizer"])
        prefix = state.get("prefix", "")  # models before format 3 were trained without one
        return cls(model, tokenizer, prefix, state["max_length"]).to(device)

    @property
    def room(self) -> int:
        """The pieces of text in a window."""
        return self.max_length - len(self._before) - len(self._after)

    def reader(self, windows: int = 1) -> PieceReader:
        return PieceReader(self.tokenizer, windows * self.room)

    def train(self, mode: bool = True) -> Self:
        """Its dropout stays off: on a CPU that costs a quarter of a step."""
        return self

    def forward(self, texts: Tokens, updates: Updates | None = None) -> Tensor:
        """Return the states, (pieces, width). A long row is read as windows of equal length."""
        counts = np.maximum(1, -(-texts.lengths // self.room))
        rows = np.repeat(np.arange(len(texts)), counts)
        within = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
        starts = texts.pointers[rows] + texts.lengths[rows] * within // counts[rows]
        ids = np.where(texts.ids == SEPARATOR, (self._after or [self._padding])[-1], texts.ids)
        windows = Tokens([], ids, np.append(starts, len(ids)))
        positions = Tokens([], np.arange(len(ids)), windows.pointers)
        device, states, order = self.model.device, [], []
        for group in self.groups(windows.lengths):
            owners = torch.as_tensor(rows[group], device=device)
            own = {
                name: (down if len(down) == 1 else down[owners], up)
                for name, (down, up) in (updates or {}).items()
            }
            states.append(self._run(windows.take(group), own))
            order.append(positions.take(group).ids)
        return torch.cat(states)[torch.as_tensor(np.argsort(np.concatenate(order)), device=device)]

    def groups(self, lengths: np.ndarray) -> Iterator[np.ndarray]:
        """Positions, longest first, that are few and alike enough to be padded together."""
        most, order = _TOKENS_AT_ONCE[self.model.device.type], np.argsort(-lengths, kind="stable")
        while len(order):
            longest = lengths[order[0]] + 2
            padding = np.cumsum(longest - 2 - lengths[order[: max(1, most // longest)]])
            count = np.count_nonzero(padding <= most // 10)
            yield order[:count]
            order = order[count:]

    def _run(self, windows: Tokens, updates: Updates) -> Tensor:
        first, ends = len(self._before), len(self._before) + windows.lengths[:, None]
        steps = np.arange(max(1, ends.max() + len(self._after)))
        inside = (steps >= first) & (steps < ends)
        ids = np.full(inside.shape, self._padding, np.int64)
        ids[:, :first], ids[inside] = self._before, windows.ids
        np.put_along_axis(ids, ends + np.arange(len(self._after)), np.array([self._after]), axis=1)
        present = (steps < ends + len(self._after)).astype(np.int64)
        device, token = self.model.device, _updates.set(updates)
        try:
            with torch.autocast(device.type, torch.bfloat16, enabled=self.mixed):
                states = self.model(
                    input_ids=torch.as_tensor(ids, device=device),
                    attention_mask=torch.as_tensor(present, device=device),
                )[0]
        finally:
            _updates.reset(token)
        return states[torch.as_tensor(inside, device=device)].float()

    def _checked(self, max_length: int | str) -> int:
        limit = getattr(self.model.config, "max_position_embeddings", None) or 512
        table = getattr(getattr(self.model, "embeddings", None), "position_embeddings", None)
        if (padding := getattr(table, "padding_idx", None)) is not None:
            limit -= padding + 1  # RoBERTa counts its positions from there
        length = min(limit, _USUAL_LENGTH) if max_length == "auto" else int(max_length)
        least = len(self._before) + len(self._after) + 1
        if not least <= length <= limit:
            raise InputError(
                f"max_length is {length:,}, and this encoder reads {least} to {limit:,} tokens at "
                "once. Choose within that. To read longer texts, raise windows."
            )
        return length

    def _probe(self) -> tuple[int, dict[str, tuple[int, int]]]:
        """Return the width of a state, and the linear layers that read one token at a time."""
        linear = {m: name for name, m in self.model.named_modules() if isinstance(m, nn.Linear)}
        regular: dict[nn.Linear, bool] = {}

        def note(layer: Any, inputs: tuple[Tensor, ...]) -> None:
            regular[layer] = regular.get(layer, True) and inputs[0].shape[:-1] == _PROBE_SHAPE

        hooks = [layer.register_forward_pre_hook(note) for layer in linear]
        ids = torch.full(_PROBE_SHAPE, self.tokenizer.encode("a", add_special_tokens=False).ids[0])
        try:
            states = self.model(input_ids=ids, attention_mask=torch.ones_like(ids))[0]
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(
                f"A {self.model.config.model_type!r} model cannot encode plain text ({error}). "
                "Choose an encoder such as BERT, DistilBERT, RoBERTa or MPNet."
            ) from error
        for hook in hooks:
            hook.remove()
        sizes = {linear[m]: (m.in_features, m.out_features) for m in linear if regular.get(m)}
        return states.shape[-1], sizes


def _add_update(name: str, layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
    if (update := _updates.get({}).get(name)) is None:
        return output
    (down, up), source = update, output if name == EMBEDDING else inputs[0]
    low = source @ (down[0] if len(down) == 1 else down)
    return torch.addmm(output.flatten(0, 1), low.flatten(0, 1), up).view_as(output)


def _attention(device: torch.device) -> str | None:
    """On a CPU, the fused kernel's backward pass is slower in bfloat16 than plain products."""
    return "eager" if device.type == "cpu" else None
