import datetime
import errno
import gzip
import io
import json
import pickle
import sys
import warnings
import zipfile
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from textprior.inference.schema import Schema
from textprior.runtime import reading
from textprior.runtime.errors import InputError, InputWarning
from textprior.table.read import ReadOptions, read_batches, read_table

TABLE = pl.DataFrame({"label": ["neg", "pos"], "text": ["très mal emballé", "good, really"]})
ANSWERS = ["accept", "reject", "ignore"]


def saved(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


FILES = {
    "csv": saved(TABLE.write_csv),
    "tsv": TABLE.write_csv(separator="\t").encode(),
    "json": saved(TABLE.write_json),
    "jsonl": saved(TABLE.write_ndjson),
    "parquet": saved(TABLE.write_parquet),
    "arrow": saved(TABLE.write_ipc),
    "xlsx": saved(TABLE.write_excel),
    "fasttext": "__label__neg très mal emballé\n\ngood, really __label__pos\n".encode(),
}


@pytest.mark.parametrize("kind", FILES)
def test_formats_read_alike_however_they_arrive(read, monkeypatch, kind):
    content = FILES[kind]
    assert read(content, f"d[1].{kind.upper()}").equals(TABLE)
    assert read(gzip.compress(content), f"d.{kind}.gz").equals(TABLE)
    assert read(content, "d.txt").equals(TABLE)
    members = {f"d/d.{kind}": content, "__MACOSX/._d.csv": "", "d/.DS_Store": ""}
    assert read(zipped(members), "d.zip").equals(TABLE)
    assert read(content, "d.ss", format=kind).equals(TABLE)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert read_table(["-"]).equals(TABLE)


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
def test_json_as_pandas_writes_it(read, orient):
    content = pd.DataFrame(TABLE.to_dict(as_series=False)).to_json(orient=orient, indent=1)
    assert read(content, "d.json").select("label", "text").equals(TABLE)


def test_other_json_layouts(read):
    assert read(json.dumps({"count": 2, "rows": TABLE.to_dicts()}), "d.json").equals(TABLE)
    assert read(json.dumps(TABLE.to_dict(as_series=False)), "d.json").equals(TABLE)
    assert read(FILES["jsonl"], "d.json").equals(TABLE)
    assert read(FILES["json"], "d.jsonl").equals(TABLE)
    assert read('["a", "b"]', "d.json")["text"].to_list() == ["a", "b"]
    assert read('{"text": "a", "tags": ["x"]}', "d.json").rows() == [("a", ["x"])]


@pytest.mark.parametrize("line", ['{"text": "b"', "[1]", '{"text": "b", "text": "c"}'])
def test_a_bad_json_line(read, line):
    content = f'{{"text": "a"}}\n{line}\n{{"text": "c"}}\n'
    with pytest.raises(InputError, match=r"d.jsonl, line 2: .*skip_bad_rows=True"):
        read(content, "d.jsonl")
    with pytest.warns(InputWarning, match="1 bad row"):
        assert read(content, "d.jsonl", skip_bad_rows=True)["text"].to_list() == ["a", "c"]


def test_json_lines_may_change_keys_and_types(tmp_path):
    path = tmp_path / "d.jsonl"
    path.write_text('{"text":"a","user":2}\n{"Text":"\\ud83d"}\n{"user":"007","text":"c"}\n{}\n')
    assert [batch.columns for batch in read_batches(path, rows=1)] == [["text", "user"]] * 4
    assert read_table([path]).rows() == [("a", "2"), ("\ufffd", None), ("c", "007"), (None, None)]


def test_a_list_column_may_start_late_or_change_type(tmp_path):
    paths = [tmp_path / name for name in ("a.jsonl", "b.jsonl", "c.jsonl")]
    for path, tags in zip(paths, [None, [1, 2], ["x"]], strict=True):
        path.write_text(json.dumps({"text": "t", "tags": tags}))
    assert read_table(paths[:2])["tags"].to_list() == [None, [1, 2]]
    assert read_table(paths)["tags"].to_list() == [None, ["1", "2"], ["x"]]


def test_fasttext_refuses_several_labels(read):
    with pytest.raises(InputError, match="line 2: it has several labels, 'a', 'b'"):
        read("__label__a x\n__label__a __label__b y\n", "d.txt")


@pytest.mark.parametrize("name", ["d.ss", "d.txt"])
def test_tang_reviews(read, name):
    content = 'u1\t\tp1\t\t5\t\t" good . <sssss> very good . <sssss> \nu2\t\tp1\t\t1\t\tbad\t!\n'
    assert read(content, name).to_dicts() == [
        {"user": "u1", "product": "p1", "label": "5", "text": '" good .\nvery good .'},
        {"user": "u2", "product": "p1", "label": "1", "text": "bad\t!"},
    ]
    with pytest.raises(InputError, match="line 3"):
        read(content + "u3\t\tp1\n", name)


def test_a_folder_per_class(tmp_path):
    for label, text in TABLE.rows():
        (tmp_path / label).mkdir()
        (tmp_path / label / "1.txt").write_bytes(f"{text}\r\n".encode("cp1252"))
        (tmp_path / label / ".DS_Store").write_bytes(b"\0")
    (tmp_path / "pos" / "loop").symlink_to(tmp_path)
    with pytest.warns(InputWarning, match="1 file was guessed"):
        table = read_table([tmp_path])
    assert table.drop("file").equals(TABLE)
    assert table["file"].to_list() == ["neg/1.txt", "pos/1.txt"]
    (tmp_path / "train.csv").write_text("text,label\n")
    with pytest.raises(InputError, match="name the files themselves"):
        read_table([tmp_path])


def test_a_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "d.xlsx") as book:
        book.add_worksheet("Cover").write("A1", "Notes")
        sheet = book.add_worksheet("Data")
        sheet.write("A1", "Reviews")
        for number, row in enumerate([("text", "user"), ("a", 2), ("b", "007"), ("c", 0.5)]):
            sheet.write_row(2 + number, 0, row)
    with pytest.warns(InputWarning) as caught:
        assert read_table([tmp_path / "d.xlsx"]).rows() == [("a", "2"), ("b", "007"), ("c", "0.5")]
    assert "'Data' and not 'Cover'" in str(caught[0].message)
    assert "header is at line 3" in str(caught[1].message)


def test_merged_cells_hidden_sheets_and_far_formats(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "d.xlsx") as book:
        old, sheet = book.add_worksheet("Old"), book.add_worksheet("New")
        old.write_column("A1", ["text", "stale"])
        old.write_column("B1", ["label", "x"])
        sheet.activate()
        old.hide()
        sheet.write_column("C2", ["text", "a", "b", "c", "d"])
        sheet.write("D2", "label")
        sheet.merge_range("D3:D5", "p")
        sheet.write_blank("XFD1048576", None, book.add_format({"bold": True}))
    with pytest.warns(InputWarning, match="'New' and not 'Old'"):
        table = read_table([tmp_path / "d.xlsx"])
    assert table.rows() == [("a", "p"), ("b", "p"), ("c", "p"), ("d", None)]


def test_a_sheet_keeps_only_fifteen_digits_of_a_number(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "d.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("B1", ["text", "exact", "user"])
        sheet.write_row("B2", ["a", str(2**60 + 1), 2**60 + 1])
    assert read_table([tmp_path / "d.xlsx"], wanted=["text", "exact"])["exact"][0] == str(2**60 + 1)
    with pytest.warns(InputWarning, match="'user' has long ids that were rounded"):
        read_table([tmp_path / "d.xlsx"], wanted=["text", "user"])


def test_an_arrow_stream_and_a_zip_with_a_readme(read):
    assert read(saved(TABLE.write_ipc_stream), "d").equals(TABLE)
    with pytest.warns(InputWarning, match="may be cut off"):
        read(saved(TABLE.write_ipc_stream)[:-30], "d")
    assert read(zipped({"README.md": "hi", "d.csv": FILES["csv"]}), "d.zip").equals(TABLE)


@pytest.mark.parametrize("kind", ["ndjson", "json", "parquet"])
def test_nested_keys_become_columns(read, kind):
    table = pl.DataFrame({"text": ["a", "b"], "by": [{"app": {"os": "x"}}, None]})
    found = read(saved(getattr(table, f"write_{kind}")), f"d.{kind}", ["text", "by.app.os", "by.z"])
    assert found["by.app.os"].to_list() == ["x", None]
    assert "by.z" not in found


def test_unused_columns_that_would_cost_much_are_not_built(read):
    rows = [{"text": "a", "team": "t", f"key{number}": 1} for number in range(30_000)]
    content = "\n".join(map(json.dumps, rows)) + '\n{"text": "b", "x": 1, "x": 2}'
    assert read(content, "d.jsonl", ["text", "key7"]).columns == ["text", "team", "key7"]
    heavy = saved(TABLE.with_columns(vector=[0.5], image=pl.lit(b"\xff")).write_parquet)
    assert read(heavy, "d.parquet", ["text"]).columns == ["label", "text"]
    assert read(heavy, "d.parquet").width == 4


def test_prodigy_rejections_are_not_labels(read):
    rows = [{"text": "t", "label": "a", "_task_hash": 1, "answer": x} for x in ANSWERS]
    content = "\n".join(map(json.dumps, rows))
    with pytest.warns(InputWarning, match="2 rows that Prodigy marks.*line 2"):
        assert read(content, "d.jsonl")["label"].to_list() == ["a", None, None]
    with pytest.warns(InputWarning, match="1 row that Prodigy marks"):
        answers = read(content, "d.jsonl", ["text", "answer"])["answer"]
    assert answers.to_list() == ["accept", "reject", None]
    assert len(read(content, "d.jsonl", ["text"])) == 3


def test_spacy_and_label_studio(read):
    line = '{"text": "t", "cats": {"a": 0.0, "b": 1.0}}'
    assert read(line, "d.jsonl", ["text", "cats"])["cats"].to_list() == [["b"]]
    task = {"data": {"text": "t"}, "annotations": [{"result": [{"value": {"choices": ["a"]}}]}]}
    with pytest.raises(InputError, match=r"d\.json: .*JSON-MIN"):
        read(json.dumps([task]), "d.json")
    paths = ["data.text", "annotations.result.value.choices"]
    assert read(json.dumps([task]), "d.json", paths).select(paths).rows() == [("t", ["a"])]


def test_a_comma_after_every_fasttext_label(read):
    content = "__label__a,one, two\n__label__b, three\n"
    with pytest.warns(InputWarning, match="end of the label"):
        assert read(content, "d.txt").rows() == [("a", "one, two"), ("b", "three")]
    assert read(content, "d.txt", format="fasttext")["label"][0] == "a,one,"
    assert read("__label__a,b x\n__label__c y\n", "d.txt")["label"].to_list() == ["a,b", "c"]


def test_several_files_are_matched_by_name(tmp_path):
    paths = [tmp_path / name for name in ("a.csv", "b.jsonl", "c.csv")]
    paths[0].write_text("text,label\na,0\n")
    paths[1].write_text('{"LABEL": 1, "Text ": "b"}\n')
    paths[2].write_text("text\nc\n")
    assert read_table(paths[:2]).to_dict(as_series=False) == {
        "text": ["a", "b"],
        "label": ["0", "1"],
    }
    with pytest.raises(InputError, match=r"c.csv has no column 'label'"):
        read_table(paths, wanted=["text", "label"])
    with pytest.warns(InputWarning, match=r"c.csv has no column 'label'"):
        assert read_table(paths).row(2) == ("c", None)


@pytest.mark.parametrize("kind", ["csv", "ndjson", "json", "parquet"])
def test_batches_make_up_the_table(tmp_path, kind):
    table = pl.DataFrame({"text": [f"row {number}" for number in range(25)], "label": "a"})
    getattr(table, f"write_{kind}")(tmp_path / f"d.{kind}")
    batches = list(read_batches(tmp_path / f"d.{kind}", rows=10))
    assert [len(batch) for batch in batches] == [10, 10, 5]
    assert pl.concat(batches).equals(table)


@pytest.mark.parametrize("line", [b"text,label\n", b'{"text": "a", "label": "b"}\n'])
def test_the_first_batch_comes_before_the_stream_is_read(monkeypatch, line):
    stream = io.BytesIO(line + line.replace(b"label", b"x" * 100) * 100_000)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stream))
    assert len(next(read_batches("-", rows=100))) == 100
    assert stream.tell() < 2_500_000


def test_a_header_alone_is_an_empty_table(read):
    assert read("text,label\n").schema == {"text": pl.String, "label": pl.String}


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"", "d.csv", "is empty"),
        (b"\n", "d.jsonl", "no rows"),
        (b'[{"text": "a"},\n{"te', "d.json", "line 2"),
        (b"[" * 100_000, "d.json", "nested too deeply"),
        (FILES["parquet"][:-9], "d.parquet", "not a readable Parquet"),
        (FILES["xlsx"][:-99], "d.xlsx", "not a readable xlsx"),
        (gzip.compress(FILES["csv"])[:-9], "d.csv.gz", "cut-off gzip"),
        (b"\xd0\xcf\x11\xe0", "d.xls", "Save it as xlsx"),
        (FILES["arrow"][:-30], "d.arrow", "not a readable Arrow"),
        (zipped({"a.csv": "", "b.csv": ""}), "d.zip", "'a.csv', 'b.csv'.*one table"),
        (zipped({"a.zip": zipped({"a.csv": ""})}), "d.zip", "zip inside a zip"),
        (zipped({"a.csv": "text\na\n"})[:-9], "d.zip", "not a readable zip"),
        (zipped({"content.xml": ""}), "d.ods", "OpenDocument"),
        (pickle.dumps(["text"] * 9), "d.csv", "Python pickle"),
        (b"SQLite format 3\0text", "d.db", "SQLite"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "d.csv", "not text.*image/png"),
        (b"<!DOCTYPE html><table>", "d.xls", "XML or HTML"),
        (bytes(range(256)), "d.csv", "not text"),
        (b"\x28\xb5\x2f\xfd", "d.csv.zst", "zstd"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_file_and_the_cause(read, content, name, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(content, name)


def test_a_wrong_path_or_format(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*absent\.csv"):
        read_table([tmp_path / "absent.csv"])
    with pytest.raises(InputError, match=r"no format 'xml'.*csv, tsv"):
        read_table([tmp_path], ReadOptions(format="xml"))


def numbers_in(paths, mark):
    """The column `kg`, as training would read it."""
    schema = Schema.of("text", number={"kg": mark})
    table = read_table(paths, ReadOptions(numbers=schema.number))
    with warnings.catch_warnings(action="ignore"):
        schema = schema.settled(table)
    return schema.dataset(table).numbers["kg"].tolist()


def save_cells(path, cells):
    if path.suffix == ".xlsx":
        with xlsxwriter.Workbook(path, {"default_date_format": "[h]:mm:ss"}) as book:
            sheet = book.add_worksheet()
            sheet.write_column("B1", ["text", *"a" * len(cells)])
            sheet.write_column("C1", ["kg", *cells])
    elif path.suffix == ".json":
        path.write_text(json.dumps({"text": ["a"] * len(cells), "kg": cells}))
    else:
        path.write_text("\n".join(json.dumps({"text": "a", "kg": cell}) for cell in cells))
    return path


@pytest.mark.parametrize("name", ["d.xlsx", "d.json", "d.jsonl"])
def test_a_real_number_is_that_number_under_a_decimal_comma(tmp_path, name):
    path = tmp_path / name
    assert numbers_in(save_cells(path, [1.125, 2, 1e-12]), ",") == [1.125, 2, 1e-12]
    assert numbers_in(save_cells(path, [1.125, "1.125"]), ",") == [1.125, 1125]
    assert numbers_in(save_cells(path, [1.125, 2.5, "3,5"]), None) == [1.125, 2.5, 3.5]
    assert str(numbers_in(save_cells(path, [1.125, "NaN"]), ",")) == "[1.125, nan]"
    other = save_cells(tmp_path / "other.jsonl", ["3,5"])
    assert numbers_in([save_cells(path, [1.125]), other], None) == [1.125, 3.5]


def test_a_sheet_gives_durations_as_seconds(tmp_path):
    cells = [datetime.timedelta(minutes=90), datetime.timedelta(hours=50)]
    assert numbers_in(save_cells(tmp_path / "d.xlsx", cells), None) == [5400, 180_000]


def test_an_absent_spacy_key_is_no_negative(read):
    def labels(*rows):
        content = "\n".join(json.dumps({"text": "t", "cats": cats}) for cats in rows)
        return read(content, "d.jsonl", ["text", "cats"], labels="cats")["cats"].to_list()

    assert labels({"a": 1}, {"b": 1, "c": 1}, {}) == [["a"], ["b", "c"], None]
    with pytest.raises(InputError, match="row 1 has no score for 'c'"):
        labels({"a": 1, "b": 0}, {"a": 0, "b": 1, "c": 1})


def test_a_table_in_hive_partitions(tmp_path):
    rows = {"text": ["a", "b", "c"], "label": ["R&D / EU", "ops", "ops"], "year": [7, 7, 8]}
    pd.DataFrame(rows).to_parquet(tmp_path / "d", partition_cols=["label", "year"], index=False)
    (tmp_path / "d" / "_SUCCESS").touch()
    for paths in (tmp_path / "d", sorted(tmp_path.glob("d/*/*/*.parquet"))):
        assert read_table(paths).to_dict(as_series=False) == rows


def test_a_partition_may_be_null_or_an_id(tmp_path):
    for value in ("007", "__HIVE_DEFAULT_PARTITION__"):
        (tmp_path / f"user={value}").mkdir()
        TABLE.head(1).write_parquet(tmp_path / f"user={value}" / "000000_0")
    assert read_table(tmp_path)["user"].to_list() == ["007", None]


def test_only_the_parts_of_one_table_are_joined(tmp_path):
    for number in range(2):
        TABLE.write_parquet(tmp_path / f"part-0000{number}.snappy.parquet")
    assert len(read_table(tmp_path)) == 4
    TABLE.write_parquet(tmp_path / "test.parquet")
    with pytest.raises(InputError, match="name the files themselves"):
        read_table(tmp_path)


@pytest.mark.parametrize("address", ["s3://bucket/d.csv", Path("https://me:secret@host.invalid/d")])
def test_an_address_is_not_read(address):
    with pytest.raises(InputError, match=r"addresses are not read.* \| textprior") as refusal:
        read_table(address)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_a_failing_disk_is_not_taken_for_damage(read, monkeypatch, kind):
    def fail():
        raise OSError(errno.EIO, "Input/output error")

    def readinto(self, buffer):
        return reading.retried(fail, self.name)

    monkeypatch.setattr(reading, "_SECONDS_BEFORE_RETRIES", ())
    monkeypatch.setattr(reading._RetryingFile, "readinto", readinto)
    with pytest.raises(reading.ReadFailed):
        read(FILES[kind], f"d.{kind}")
