"""`textprior predict`."""

from pathlib import Path
from typing import Annotated

from textprior.cli.options import Cluster, Model, Raw, ReadingFlags, Tables, option, split_list


def predict(
    model: Model,
    data: Tables,
    *,
    output: Annotated[
        Path | None,
        option("-o", "--output", value="FILE", help="Write here: csv, jsonl, parquet, xlsx..."),
    ] = None,
    keep: Annotated[
        list[str] | None, option(value="COL,COL", help="Input columns to copy to the output.")
    ] = None,
    top: Annotated[
        int | None, option(value="K", min=1, help="Give the K best labels, not every class.")
    ] = None,
    threshold: Annotated[
        float | None, option(value="P", help="Accept from this confidence, not the model's own.")
    ] = None,
    raw: Raw = False,
    cluster: Cluster = None,
    reading: ReadingFlags,
) -> None:
    """Predict a label or a number for each row.

    The output has one row per input row, in order. Without -o it is CSV on standard output.
    """
    from textprior.runtime.cluster import use_cluster
    from textprior.tasks.predict import predict_files

    with use_cluster(cluster):
        predict_files(
            model,
            data,
            output,
            read=reading.options,
            keep=split_list(keep),
            top=top,
            threshold=threshold,
            raw=raw,
        )
