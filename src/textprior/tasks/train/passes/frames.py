"""A frame as the bytes of a scratch file, and back."""

import polars as pl

from textprior.training.passes.scratch import Scratch


def frame_bytes(frame: pl.DataFrame) -> bytes:
    """Under the oldest rules, by which strings are copied out of the batch that held them."""
    return frame.write_ipc(None, compression="lz4", compat_level=pl.CompatLevel.oldest()).getvalue()


def load_frame(scratch: Scratch, name: str) -> pl.DataFrame:
    """By a plain read: the pages of a mapped file would count as memory."""
    with scratch.reading(name) as file:
        try:
            return pl.read_ipc(file.read())
        except pl.exceptions.PolarsError as error:
            raise EOFError from error
