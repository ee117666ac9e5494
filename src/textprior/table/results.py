"""Tables of results, in the kind of frame that the user passed."""

from typing import Any

import polars as pl


def like_input(table: pl.DataFrame, frame: Any) -> Any:
    """For a pandas `frame`, a pandas table whose index is that of the rows in its `row` column."""
    if not hasattr(frame, "iloc"):
        return table
    import pandas as pd

    # polars' own conversion needs pyarrow.
    columns = {column.name: column.to_list() for column in table}
    return pd.DataFrame(columns, index=frame.index[table["row"].to_numpy().astype(int) - 1])
