import json
import re
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("torch")

from tests.neural.flipping import flipping_rows, small
from tests.training.jobs import contest_of
from textprior import InputError, Linear
from textprior.cli import main
from textprior.runtime import memory
from textprior.tasks.compare.customization import VARIANTS, compare_customization, tabulate


def test_the_table_has_means_spreads_and_a_test_of_basis_against_direct():
    def runs(*rights):
        return [{"parameters": 9, "correct": np.arange(10) < n, "settings": {}} for n in rights]

    results = {variant: runs(5, 7) for variant in VARIANTS}
    results["linear", "basis"] = runs(9, 9)
    rows = {row["model"]: row for row in tabulate(results).rows}
    assert (rows["plain"]["accuracy"], rows["plain"]["spread"]) == pytest.approx((0.6, 0.02**0.5))
    assert rows["linear, basis"]["p_value"] == pytest.approx(0.5**4)
    assert rows["bias, basis"]["p_value"] == 1 and rows["bias, direct"]["p_value"] is None
    assert "RMSE" not in tabulate(results).headers


def test_a_model_too_large_is_a_dash_and_results_repeat(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 550 * 10**6)
    rows = flipping_rows(40).with_row_index("id").cast({"id": str})
    classifier = small(["id"], epochs=1, word_dim=250, batch_size=16)
    first, again = (
        compare_customization(contest_of(classifier, rows, rows["label"]), seeds=1) for _ in "ab"
    )
    assert first == again
    assert [cells[0] for cells in first.cells if cells[1] == "-"] == ["embedding, direct"]
    assert first.rows[-2]["parameters"] > 32 * 250 * 250 and first.rows[-1]["p_value"] is None


def test_other_models_and_tables_without_metadata_are_refused():
    rows = flipping_rows(40)
    with pytest.raises(InputError, match="model='bilstm'"):
        compare_customization(contest_of(small().set_params(model=Linear()), rows, rows["label"]))
    with pytest.raises(InputError, match="meta="):
        compare_customization(contest_of(small([]), rows, rows["label"]))


def test_the_documented_yelp_experiment_runs_on_files_of_its_format(tmp_path, monkeypatch, capsys):
    for seed, part in enumerate(["train", "dev", "test"]):
        lines = [
            f"{user}\t\t/{shop}\t\t{5 if label == 'good' else 2}\t\t{text} . <sssss> so so !\n"
            for text, user, shop, label in flipping_rows(24, seed).iter_rows()
        ]
        (tmp_path / f"yelp-2013-seg-20-20.{part}.ss").write_text("".join(lines))
    (tmp_path / "glove.840B.300d.txt").write_text("sweet 1 0 0\nsalty 0 1 0\nfood 0 0 1\n")
    page = (Path(__file__).parents[2] / "docs" / "methods" / "papers.md").read_text()
    command = re.search(r"^textprior (compare yelp.*?[^\\])$", page, re.MULTILINE | re.DOTALL)
    smaller = ["--set=hidden=4", "--set=epochs=1", "--set=bases=2", "--json"]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["textprior", *command[1].replace("\\", "").split(), *smaller])
    assert main() == 0
    rows = json.loads(capsys.readouterr().out)["rows"]
    assert [len(row["accuracies"]) for row in rows] == [3] * 11
    for row in rows:  # every error is of three stars
        errors = np.sqrt(9 * (1 - np.array(row["accuracies"])))
        assert row["label_rmse"] == pytest.approx(errors.mean())
