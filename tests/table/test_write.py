import csv
import json
import os
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import fastexcel
import polars as pl
import pytest

from textprior.runtime.display import printable
from textprior.runtime.errors import InputError, InputWarning
from textprior.table.read import read_table
from textprior.table.write import check_output, write_batches

RISKY = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", "--\ncmd"]
HARMLESS = ["-1", "+2.5", "-1e-3", "a=b", "<script>", "--", "+", "+/-", "=>", "-1,200.5", "-5 %"]
FRAME = pl.DataFrame({"=name": RISKY + HARMLESS, "p": -0.1})

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


@pytest.mark.parametrize(("name", "separator"), [("o.csv", ","), ("O.TSV", "\t")])
def test_formulas_stay_text_in_a_spreadsheet(tmp_path, name, separator):
    def written(**options):
        write_batches(FRAME.iter_slices(3), tmp_path / name, **options)
        return list(csv.reader((tmp_path / name).read_text().splitlines(True), delimiter=separator))

    with pytest.warns(InputWarning, match="before 7 cells of '=name'.*raw=True"):
        rows = written()
    cells = [f"'{cell}" for cell in RISKY] + HARMLESS
    assert rows == [["'=name", "p"], *([cell, "-0.1"] for cell in cells)]
    assert written(raw=True) == [["=name", "p"], *([cell, "-0.1"] for cell in RISKY + HARMLESS)]


def test_a_workbook_has_exact_text_cells(tmp_path):
    texts = [
        *RISKY,
        *HARMLESS,
        "好评",
        "007",
        "{=1}",
        "http://a.b",
        "<r><t>&</t></r>",
        "\x1b_x0041_",
    ]
    frame = pl.DataFrame({"text": texts, "p": 0.25, "id": 2**60, "ok": True})
    write_batches(frame.with_columns(tags=["a"]).iter_slices(4), tmp_path / "o.xlsx")
    found = fastexcel.read_excel(tmp_path / "o.xlsx").load_sheet(0).to_polars()
    assert found.rows() == [(text, 0.25, str(2**60), True, '["a"]') for text in texts]
    with zipfile.ZipFile(tmp_path / "o.xlsx") as book:
        assert b"<f>" not in book.read("xl/worksheets/sheet1.xml")
    with pytest.raises(InputError, match="limit of 32,767 characters in a cell, which row 2"):
        write_batches([pl.DataFrame({"text": ["a", "b" * 32_768]})], tmp_path / "o.xlsx")


@pytest.mark.parametrize("name", ["o.json", "o.jsonl", "o.jsonl.gz", "o.parquet", "o.parquet.gz"])
def test_other_formats_are_exact(tmp_path, name):
    write_batches(FRAME.iter_slices(3), tmp_path / name)
    assert read_table([tmp_path / name]).equals(FRAME)


def test_a_column_may_change_type_between_batches(tmp_path):
    write_batches([pl.DataFrame({"id": [cell]}) for cell in (None, 2, "a")], tmp_path / "o.parquet")
    assert pl.read_parquet(tmp_path / "o.parquet")["id"].to_list() == [None, "2", "a"]


def test_odd_column_names(read, tmp_path):
    table = read('{"^a$": ["=x"], "*": ["y"], "\\ud83d": ["z"]}', "d.json")
    with pytest.warns(InputWarning, match="1 cell of"):
        write_batches([table], tmp_path / "o.csv")
    assert (tmp_path / "o.csv").read_text("utf-8") == "^a$,*,\ufffd\n'=x,y,z\n"


def test_no_rows(tmp_path):
    for name in ("o.csv", "o.parquet"):
        write_batches([FRAME.clear()], tmp_path / name, raw=True)
        assert read_table([tmp_path / name]).shape == (0, 2)
    write_batches([FRAME.clear()], tmp_path / "o.json")
    assert json.loads((tmp_path / "o.json").read_text()) == []


def test_standard_output_is_csv_and_safe_on_a_terminal(capsys, monkeypatch):
    frame = pl.DataFrame({"text": ["\x1b[2Jé"], "tags": [["a"]]})
    write_batches([frame], None)
    assert capsys.readouterr().out == 'text,tags\n\x1b[2Jé,"[""a""]"\n'
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    write_batches([frame.drop("tags")], None)
    assert capsys.readouterr().out == "text\n\\x1b[2Jé\n"


def test_printable():
    assert printable("\x1b]0;x\x07\r\x9b\u202e\0") == r"\x1b]0;x\x07\r\x9b\u202e\x00"
    assert printable("é 漢 👩‍🔬\tहिन्दी\n") == "é 漢 👩‍🔬\tहिन्दी\n"


@pytest.mark.parametrize("name", ["o.xls", "o", "o.gz", "absent/o.csv", ""])
def test_a_bad_output_is_refused_up_front(tmp_path, name):
    with pytest.raises(InputError, match="Cannot"):
        check_output(tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["o.csv", "o.json.gz", "o.parquet", "o.xlsx"])
def test_a_bad_batch_leaves_the_earlier_file(tmp_path, name):
    def batches():
        yield FRAME
        raise InputError("bad row")

    (tmp_path / name).write_text("earlier")
    with pytest.raises(InputError, match="bad row"):
        write_batches(batches(), tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


STOPPED = """
import sys
from textprior.table.read import read_batches
from textprior.table.write import write_batches

write_batches(read_batches("-"), sys.argv[1])
"""


@posix_only
@pytest.mark.parametrize(("start", "name"), [(b"text\n", "o.xlsx"), (b"PAR1\x15", "o.parquet")])
def test_sigterm_leaves_no_copy_of_the_rows(tmp_path, start, name):
    command = [sys.executable, "-c", STOPPED, tmp_path / name]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as run:
        # This returns once most is read. The pipe stays open, as that of a stalled writer would.
        run.stdin.write(start + (b"a" * 999 + b"\n") * 3_000)
        run.stdin.flush()
        assert list(tmp_path.iterdir())
        run.terminate()
        assert run.wait(120) == -signal.SIGTERM
    assert not list(tmp_path.iterdir())


INTERRUPTED = """
import os, resource, sys
import polars as pl
from textprior.runtime.errors import InputError
from textprior.table.write import write_batches

def batches(kill):
    for number in range(20):
        yield pl.DataFrame({"text": [os.urandom(10_000).hex()]})
    if kill:
        os.kill(os.getpid(), 9)

# A cap on the size of files fails a write as a full disk does.
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, resource.RLIM_INFINITY))
for path in sys.argv[2:]:
    try:
        write_batches(batches(kill=False), path)
    except InputError as error:
        print(error, flush=True)
resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
write_batches(batches(kill=True), sys.argv[1])
"""


@posix_only
def test_a_kill_or_a_full_disk_leaves_the_earlier_file(tmp_path):
    names = ("killed.csv", "o.csv", "o.jsonl.gz", "o.parquet", "o.xlsx")
    paths = [tmp_path / name for name in names]
    for path in paths:
        path.write_text("earlier")
    run = subprocess.run(
        [sys.executable, "-c", INTERRUPTED, *paths], capture_output=True, text=True
    )
    assert run.returncode == -9, run.stderr
    assert run.stdout.count("Cannot write") == 4
    assert list(map(Path.read_text, paths)) == ["earlier"] * 5


def test_several_columns_may_be_marked_or_signed(tmp_path):
    cells = {"a": ["-1.5"], "b": ["-1 200,50 €"], "c": ["@ann"], "d": ["=A1"]}
    with pytest.warns(InputWarning, match="2 cells of 'c', 'd'"):
        write_batches([pl.DataFrame(cells)], tmp_path / "d.csv")
    assert read_table(tmp_path / "d.csv").row(0) == ("-1.5", "-1 200,50 €", "'@ann", "'=A1")
