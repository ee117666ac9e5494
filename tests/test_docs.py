import re
import runpy
import shlex
from pathlib import Path

import pytest

from textprior.cli import main
from textprior.workflows.demo import write_demo_tables

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)


@pytest.mark.parametrize("name", ["python.md", "linear.md", "solver.md"])
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(blocks(ROOT / "docs" / name, "python")[0], {})


def test_the_readme_runs_on_the_tables_of_the_demo(tmp_path, monkeypatch, capsys):
    write_demo_tables(tmp_path / "textprior-demo")
    monkeypatch.chdir(tmp_path / "textprior-demo")
    for line in blocks(ROOT / "README.md", "sh")[1].splitlines():
        assert main(shlex.split(line)[1:]) == 0, capsys.readouterr().err
    assert len(Path("predictions.csv").read_text().splitlines()) == 2001
    capsys.readouterr()
    exec(blocks(ROOT / "README.md", "python")[0], {})
    assert "superb" in capsys.readouterr().out


def test_the_job_in_service_runs_and_finds_what_the_page_says(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page, printed = (ROOT / "docs" / "service.md").read_text("utf-8"), {}
    for line in (
        "".join(re.findall(r"```sh\n(.*?)```", page, re.S)).replace("\\\n", "").splitlines()
    ):
        program, *arguments = shlex.split(line, comments=True)
        if program == "python":
            runpy.run_path(str(ROOT / arguments[0]))
        else:
            assert main(arguments) == 0, capsys.readouterr().err
            printed[arguments[0]] = "".join(capsys.readouterr())
    assert re.search("1 pair.*delivery +shipping", printed["audit"], re.S)
    assert "each class" in printed["calibrate"] and "'app'" in printed["train"]
    assert len(Path("to-label.csv").read_text().splitlines()) == 51


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
