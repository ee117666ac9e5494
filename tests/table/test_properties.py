"""Any table reads back equal, and any bytes end in a table or an InputError."""

import csv
import gzip
import io
import json
import random
import warnings
from contextlib import suppress

import polars as pl
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from tests.table.damage import damaged
from tests.table.test_read import FILES, zipped
from textprior.inference.schema import Schema
from textprior.labels.one_class import OneClass
from textprior.runtime.errors import InputError
from textprior.table.read import read_table
from textprior.table.write import write_batches

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=list(HealthCheck),
)
# Carriage returns are left out: the reader turns every line end into a line feed.
cells = st.text(st.sampled_from("ab0.é漢😀\0 ,;|\t\n\"'\\#{"), max_size=8)


@st.composite
def tables(draw):
    others = draw(st.lists(st.sampled_from(["label", "user id", "a,b", 'q"', "é;"]), unique=True))
    names = draw(st.permutations(["text", *others]))
    row = st.tuples(*[cells] * len(names)).filter(lambda row: "".join(row).strip())
    return names, draw(st.lists(row, min_size=1, max_size=6))


def with_nulls(rows):
    return [tuple(cell or None for cell in row) for row in rows]


@seeded
@given(
    table=tables(),
    separator=st.sampled_from(",;\t|"),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    preamble=st.sampled_from(["", "\n", "sep={}\n"]),
    pack=st.sampled_from([bytes, gzip.compress]),
)
def test_any_dialect_reads_back_equal(
    read, table, separator, end, quoting, encoding, preamble, pack
):
    names, rows = table
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="\n")
    writer.writerows([names, *rows])
    content = (preamble.format(separator) + text.getvalue()).replace("\n", end)
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = read(pack(content.encode(encoding)))
    # A cell whose every line is a whole row is announced, and in TSV read as those rows.
    assume(separator != "\t" or not any("opening quote" in str(w.message) for w in caught))
    others = [w for w in caught if "look like whole rows" not in str(w.message)]
    assert (found.columns, found.rows(), others) == (names, with_nulls(rows), [])


@settings(seeded, max_examples=60)
@given(table=tables(), ascii_only=st.booleans(), kind=st.sampled_from(["json", "jsonl"]))
def test_any_json_reads_back_equal(read, table, ascii_only, kind):
    names, rows = table
    objects = [dict(zip(names, row, strict=True)) for row in rows]
    parts = [objects] if kind == "json" else objects
    content = "\n".join(json.dumps(part, ensure_ascii=ascii_only) for part in parts)
    assert read(content, f"d.{kind}").to_dicts() == objects


@settings(seeded, max_examples=60)
@given(table=tables(), kind=st.sampled_from(["csv", "json", "jsonl.gz", "parquet"]))
def test_what_is_written_reads_back_equal(tmp_path, table, kind):
    names, rows = table
    frame = pl.DataFrame(with_nulls(rows), dict.fromkeys(names, pl.String), orient="row")
    write_batches(frame.iter_slices(2), tmp_path / f"d.{kind}")
    found = read_table([tmp_path / f"d.{kind}"])
    assert (found.columns, found.rows()) == (names, frame.rows())


def use(read, content, name):
    """Read as training would. Whether that gave a table."""
    with suppress(InputError), warnings.catch_warnings(action="ignore"):
        table = read(content, name)
        assert len(Schema.of("text", multi={"label": ";"}).dataset(table)) == len(table)
        OneClass().fit(table.get_column("label", default=[]))
        return True
    return False


PACKED = {"csv.gz": gzip.compress(FILES["csv"], mtime=0), "zip": zipped({"d.csv": FILES["csv"]})}


@pytest.mark.parametrize("kind", [*FILES, *PACKED])
def test_a_damaged_file_gives_a_table_or_our_error(read, kind):
    content = (FILES | PACKED)[kind]
    rng = random.Random(kind)
    outcomes = {use(read, damaged(content, rng), f"d.{kind}") for _ in range(100)}
    assert False in outcomes
    assert use(read, content, f"d.{kind}")


scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3)
keys = st.sampled_from(["text", "label", "Text", "data", "columns", ""])
documents = st.recursive(
    scalars, lambda s: st.lists(s, max_size=3) | st.dictionaries(keys, s), max_leaves=6
)


@seeded
@given(
    content=st.binary(max_size=60) | documents.map(lambda value: json.dumps(value).encode()),
    kind=st.sampled_from(["txt", "csv", "json", "jsonl", "ss"]),
)
def test_any_bytes_give_a_table_or_our_error(read, content, kind):
    """It fails by raising anything else."""
    use(read, content, f"d.{kind}")
