"""One round on a cluster. Weights go through the scratch folder, and the workers merge them.

Each job saves its change in as many parts as there are jobs. Then job k merges everyone's k-th
part. So no process handles more than one table of weights, however many workers there are.
"""

import pickle
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from textprior.runtime.jobs import run_jobs
from textprior.training.passes.regression import Change, Regression, Start
from textprior.training.passes.scratch import Scratch


def exchanged(
    model: Regression,
    job: Callable[[range], Change],
    stretches: list[range],
    scratch: Scratch,
    done: Callable[[int, range], None],
) -> Regression:
    """`model` with the merged changes of `job` on each stretch. `done` gets each job's rows."""
    ends = model.table.indptr
    cuts = np.searchsorted(ends, np.linspace(0, ends[-1], len(stretches) + 1))
    cuts[-1] = len(model.squares)
    spans = [(slice(*pair), slice(*ends[list(pair)])) for pair in pairwise(cuts)]
    places, saving = {}, partial(_save_change, job, scratch, spans)
    for (name, starts, rows), stretch in zip(run_jobs(saving, stretches), stretches, strict=True):
        places[name] = starts
        done(rows, stretch)
    names = list(places)
    if len(names) > 1:
        parts = [
            (f"merged-{part}", model.start(features), {n: at[part] for n, at in places.items()})
            for part, (features, _) in enumerate(spans)
        ]
        names = list(run_jobs(partial(_merge_part, scratch), parts))
    model = model.plus(map(scratch.load, names))
    scratch.remove(*places, *names)
    return model


def _save_change(
    job: Callable[[range], Change],
    scratch: Scratch,
    spans: list[tuple[slice, slice]],
    stretch: range,
) -> tuple[str, list[int], int]:
    """The file's name, where each part starts in it, and the rows."""
    change, starts = job(stretch), []
    with scratch.writing(name := f"change-{stretch.start}") as file:
        for features, weights in spans:
            starts.append(file.tell())
            part = Change(change.weights[weights], change.squares[features], change.rows)
            pickle.dump(part, file, protocol=5)
    return name, starts, change.rows


def _merge_part(scratch: Scratch, part: tuple[str, Start, dict[str, int]]) -> str:
    name, start, places = part
    scratch.save(name, start.merge(scratch.load(*place) for place in places.items()))
    return name
