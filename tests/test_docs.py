"""The manual's examples, run page by page on the first rows of the demo's tables."""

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

from tests.neural.transformer.test_loading import hub_failure
from tests.serve.server import wait_until
from textprior.cli import main
from textprior.tasks.demo import write_demo_tables

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TEST_ROWS = 100
NOT_RUN = ("pip ", "make ", "python -m benchmarks.")  # they install, fetch or run these tests
RUN_ELSEWHERE = ("textprior compare yelp",)  # in workflows/test_customization.py
QUICKER = ["--set=epochs=1", "--set=max_length=10"]
ENCODER = re.compile("--quality high|--model transformer")

# What a page says of its examples' output.
PRINTED = {
    "README.md": ["superb"],
    "routing.md": ["1 pair.*delivery +shipping", "each class", "'app'"],
    "server.md": ['"prediction"'],
    "taxonomy.md": ["Accepted to level.*Level 1: .*Where paths go wrong"],
    "scale.md": ["Training in passes"],
    "results.md": ["Row 44: predicted"],
}
WRITTEN = {"README.md": {"predictions.csv": TEST_ROWS}, "routing.md": {"to-label.csv": 50}}


def examples(page):
    return re.findall(r"```(sh|python)\n(.*?)```", page.read_text("utf-8"), re.S)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    train, test = write_demo_tables(folder)
    for path, rows in ((train, 250), (test, TEST_ROWS)):
        pl.read_csv(path).head(rows).write_csv(path)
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
    elif words[0] == "python":
        runpy.run_path(words[1])
    else:
        subprocess.run(words, check=True, timeout=120, env=os.environ | {"no_proxy": "*"})


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_the_examples_run(page, demo, tmp_path, monkeypatch, capfd):
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    monkeypatch.chdir(shutil.copytree(demo, tmp_path / "textprior-demo"))
    with ExitStack() as jobs:
        for language, code in examples(page):
            if language == "python":
                exec(code, {})
                continue
            for line in on_a_free_port(code).replace("\\\n", "").splitlines():
                if not line.startswith(NOT_RUN + RUN_ELSEWHERE):
                    run_line(line, jobs)
    printed = "".join(capfd.readouterr())
    for pattern in PRINTED.get(page.name, []):
        assert re.search(pattern, printed, re.S), pattern
    for name, rows in WRITTEN.get(page.name, {}).items():
        assert len(pl.read_csv(name)) == rows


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
