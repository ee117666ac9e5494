"""What `train` shows before it fits in passes: a sample's preview, with all rows' counts."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from textprior.labels.cells import Spellings
from textprior.tasks.train.passes.training import TrainingInPasses
from textprior.tasks.train.preview import preview_of
from textprior.training.passes.sizes import MOST_DENSE_CLASSES
from textprior.training.plan import Plan


def preview_in_passes(training: TrainingInPasses, plan: Plan) -> dict[str, Any]:
    """In a dry run, the rows that are held out or left out are estimates."""
    preview, census, total = preview_of(training, plan), training.census, training.spooled.rows
    if census is None:
        rows = round(total * training.training_share)
        held_out = round(rows * training.test_share / (1 - training.test_share))
        known, sizes = Spellings(plan.task.labels.names), np.zeros(plan.task.n_classes + 1)
        for label, count in training.spooled.labels.items():
            sizes[known.find(label)] += count * (1 - training.test_share)
        empty = [one["empty_texts"] * rows / len(plan.train) for one in preview["classes"]]
        scale = total / len(training.table)
        preview["left_out"] = {why: round(n * scale) for why, n in training.left_out.items()}
    else:
        rows, held_out = census.rows["training"], census.rows["test"]
        sizes, _, empty = census.classes
    for one, size, blank in zip(preview["classes"], sizes, empty, strict=False):
        one.update(rows=round(size), empty_texts=round(blank))
    if "groups" in (preview["split"] or {}):
        preview["split"]["groups"] = None
    folder = training.run.folder or Path(tempfile.gettempdir(), "textprior")
    free = shutil.disk_usage(folder.parent).free if folder.parent.is_dir() else 0
    passes = {"disk": _disk(training, plan, rows), "scratch": str(folder), "free": free}
    return preview | {"rows": rows, "held_out_rows": held_out, "passes": passes}


def _disk(training: TrainingInPasses, plan: Plan, rows: int) -> int:
    """The chunks, the packed rows, and the saved counts and weights; on the high side."""
    sample, sizes, classes = plan.train, training.sizes, plan.task.n_classes
    features: float = 2 * sum(len(sample.tokens(name).ids) for name in sample.texts)
    features += sum(sum(map(len, ids)) for ids in sample.fields.values())
    features = rows * (features / len(sample) + 3 * len(sample.numbers) + 3)
    chunks = sum(chunk.size for chunk in training.spooled.chunks) * (1 + training.test_share)
    chunks += 3 * features  # their tokens, which replace them and then give way to packed rows
    weights = min(sizes.weights, features * (4 if classes <= MOST_DENSE_CLASSES else 1))
    chunks += 8 * features * (training.run.cluster is not None)  # each job's counts, or its change
    texts = min(sizes.vocabulary_bytes, sample.text_bytes * rows / len(sample))
    remembered = 8 * min(rows, sizes.fingerprints)
    return int(
        chunks + 8 * features + 40 * weights + 2 * texts + remembered + 4 * sizes.sample_bytes
    )
