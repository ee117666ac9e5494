import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CASE = """
import subprocess, sys
from benchmarks.cache import cached

def compute():
    from benchmarks import used
    if sys.argv[1:]:
        subprocess.run([sys.executable, "-c", "sum(range(5_000_000))"])
    print("ran", end=" ")
    return used.VALUE

print(cached(("case", 1), compute))
"""


@pytest.fixture
def run(tmp_path):
    """Write these files of a small repository, and run its one benchmark."""
    (folder := tmp_path / "benchmarks").mkdir()
    shutil.copy(Path(__file__).parents[2] / "benchmarks" / "cache.py", folder)

    def run(*arguments, **files):
        for name, code in ({"__init__": "", "case": CASE} | files).items():
            (folder / f"{name}.py").write_text(code)
        command = [sys.executable, "-B", "-m", "benchmarks.case", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    return run


def test_a_result_lasts_until_the_code_that_it_ran_changes(run):
    assert run(used="VALUE = 1", unused="A = 1") == "ran 1"
    assert run(used="VALUE  =  1  # a comment", unused="A = 2") == "1"
    assert run(used="VALUE = 2") == "ran 2"


def test_a_case_that_names_its_code_outlives_changes_to_the_rest(run):
    named = CASE.replace("compute))", "compute, ['benchmarks/peer.py']))")
    assert run(case=named, used="VALUE = 1", peer="A = 1") == "ran 1"
    assert run(case=named, used="VALUE = 2") == "1"
    assert run(case=named, peer="A = 2") == "ran 2"


def test_a_case_that_starts_a_process_depends_on_all_the_code(run):
    assert run("child", used="VALUE = 1", unused="A = 1") == "ran 1"
    assert run("child", unused="A = 2") == "ran 1"
