"""The manual's examples, run page by page on the demo's tables, and those of the docstrings."""

import doctest
import os
import re
import runpy
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import polars as pl
import pytest

import textprior
from tests.neural.transformer.test_loading import hub_failure
from tests.serve.server import wait_until
from textprior.cli import main
from textprior.tasks.demo import write_demo_tables
from textprior.tasks.samples import write_samples

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TEST_ROWS = 100
NOT_RUN = ("pip ", "make ", "python -m benchmarks.")  # they install, fetch or run these tests
DONE_BY_THE_FIXTURE = ("textprior demo",)
RUN_ELSEWHERE = ("textprior compare yelp",)  # in tasks/test_customization.py
QUICKER = ["--set=epochs=1", "--set=max_length=10"]
ENCODER = re.compile("--quality high|--model transformer")

# What a page says of its examples' output.
PRINTED = {
    "README.md": ["held-out rows", "accepted"],
    "routing.md": ["'app'"],
    "server.md": ['"prediction"'],
    "taxonomy.md": ["Where paths go wrong", "Level 1: "],
    "large-tables.md": ["Training in passes"],
    "results.md": ["Row 44: predicted"],
}
WRITTEN = {"README.md": {"routed.csv": 600}, "routing.md": {"to-label.csv": 50}}


def examples(page):
    return re.findall(r"```(sh|python)\n(.*?)```", page.read_text("utf-8"), re.S)


def without_figures(output):
    """Return the lines of some output, less the figures, whose last digits vary by processor."""
    lines = [re.sub(r"\d[\d.,]*", "0", line).split() for line in output.splitlines()]
    return {" ".join(words) for words in lines if words not in ([], ["..."])}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    train, test = write_demo_tables(folder)
    for path, rows in ((train, 250), (test, TEST_ROWS)):
        pl.read_csv(path).head(rows).write_csv(path)
    write_samples(folder)
    (folder / "glove.txt").write_text("superb 1 0\nawful -1 0\nthe 0 1\n")
    assert main(["train", str(train), "--meta=user,product", f"-o{folder}/model.tprior"]) == 0
    return folder


@contextmanager
def in_the_background(words):
    process = subprocess.Popen([sys.executable, "-m", *words], start_new_session=True)
    try:
        if "--port" in words:
            port = int(words[words.index("--port") + 1])
            wait_until(lambda: process.poll() is not None or listens(port))
        yield
        assert process.poll() is None
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def on_a_free_port(script):
    for port in re.findall(r"--port (\d+)", script):
        with socket.create_server(("127.0.0.1", 0)) as free:
            script = script.replace(port, str(free.getsockname()[1]))
    return script


def run_line(line, jobs):
    words = shlex.split(line, comments=True)
    if ENCODER.search(line) and (reason := hub_failure()):
        pytest.skip(reason)
    if words[-1] == "&":
        jobs.enter_context(in_the_background(words[:-1]))
    elif words[0] == "textprior":
        assert main(words[1:] + QUICKER * ("transformer" in words)) == 0, line
    elif words[0] == "cd":
        os.chdir(Path("..", words[1]))  # each page starts inside the demo's folder
    else:
        subprocess.run(words, check=True, timeout=120, env=os.environ | {"no_proxy": "*"})


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_the_examples_run(page, demo, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(shutil.copytree(demo, tmp_path / "textprior-demo"))
    names = {}
    with ExitStack() as jobs:
        for language, code in examples(page):
            if language == "python":
                if "mlflow" not in code:
                    exec(code, names)
                continue
            for line in filter(None, on_a_free_port(code).replace("\\\n", "").splitlines()):
                if not line.startswith(NOT_RUN + RUN_ELSEWHERE + DONE_BY_THE_FIXTURE):
                    run_line(line, jobs)
    printed = "".join(capfd.readouterr())
    for pattern in PRINTED.get(page.name, []):
        assert re.search(pattern, printed, re.S), pattern
    if page.parent.name == "guides":
        for shown in re.findall(r"```text\n(.*?)```", page.read_text("utf-8"), re.S):
            assert without_figures(shown) - without_figures(printed) == set()
    for name, rows in WRITTEN.get(page.name, {}).items():
        assert len(pl.read_csv(name)) == rows


def test_the_recipe_for_mlflow(demo, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    pytest.importorskip("mlflow")
    monkeypatch.chdir(shutil.copytree(demo, tmp_path / "textprior-demo"))
    monkeypatch.setattr(sys, "path", sys.path.copy())  # loading a model adds its code
    [recipe] = [code for _, code in examples(ROOT / "docs/guides/shipping.md") if "mlflow" in code]
    exec(recipe, {"__name__": "__main__"})
    assert Path("reviews/MLmodel").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_benchmarks_lead_somewhere(page):
    text = page.read_text("utf-8")
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
    for name in re.findall(r"[ `]benchmarks\.([a-z]\w+)", text):
        assert (ROOT / "benchmarks" / f"{name}.py").exists(), name


@pytest.mark.parametrize("name", textprior.__all__)
def test_each_public_name_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    public = getattr(textprior, name)
    assert ">>> " in public.__doc__
    assert f"::: textprior.{name}\n" in (ROOT / "docs/reference/api.md").read_text("utf-8")
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    for owner in getattr(public, "__mro__", [public]):
        if owner.__module__.startswith("textprior"):
            for example in doctest.DocTestFinder().find(owner, globs={}):
                runner.run(example)
    assert runner.tries > 0
    assert runner.failures == 0


def test_the_page_of_commands_is_their_help():
    generate = runpy.run_path(str(ROOT / "docs" / "generate.py"))
    written = generate["COMMANDS_PAGE"].read_text("utf-8")
    assert written == generate["commands_page"](), "Run `make docs`, and commit the page."
