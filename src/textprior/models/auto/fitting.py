"""Fit `auto`: features, then views, then the head, each within its share of the time."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from textprior.evaluation.splits import cross_validation
from textprior.features.categories import Categories
from textprior.features.tokens import tokenize
from textprior.features.vectors import read_vectors
from textprior.models.auto.assembly import assemble
from textprior.models.auto.description import describe_words
from textprior.models.auto.encoded import EncoderFeatures, Source, encoder_signals
from textprior.models.auto.evidence import Axes, Evidence
from textprior.models.auto.model import AutoModel, encode
from textprior.models.auto.offsets import offset_signals
from textprior.models.auto.signals import MANY_CLASSES, Folds, Signal, Term
from textprior.models.auto.sizes import Sizes
from textprior.models.auto.spaces import Spaces, TextFeatures
from textprior.models.auto.stacking import Stacker
from textprior.models.auto.views import Views
from textprior.models.base import Task, Validation
from textprior.runtime.budget import OutOfTime
from textprior.table.dataset import Dataset

_HEAD_FOLDS = 4
_UNSEEN_WORDS = 50_000  # the most frequent of a vector file, kept for texts to come


def fit_auto(
    train: Dataset,
    dev: Dataset | None,
    task: Task,
    without: Collection[str] = (),
    encoder: Source | None = None,
) -> tuple[AutoModel, Validation]:
    """`without` names parts to leave out, for ablations: a view, "offsets" or "bases"."""
    frozen, encoded, encoded_dev = EncoderFeatures.fit(encoder, train, dev, task)
    sizes = Sizes.of(train, task)
    tokens = {name: tokenize(column) for name, column in train.texts.items()}
    texts = {
        name: TextFeatures.fit(found, sizes.features, phrases=sizes.phrases)
        for name, found in tokens.items()
    }
    fields = {name: Categories.fit(column) for name, column in train.fields.items()}
    pretrained = _add_pretrained(texts, task)
    spaces = encode(texts, fields, train, tokens)
    folds = Folds.of(train, task.n_classes, sizes.head_rows, task.seed)

    views = Views(
        texts, tokens, pretrained, spaces, folds, sizes.features, task.seed, task.budget.share(0.6)
    )
    signals = views.word_counts() + _length_signals(spaces, folds)
    if "offsets" not in without:
        signals += offset_signals(train, spaces, folds, task.seed)
    signals += encoder_signals(encoded, folds, task.seed)
    used = ["word counts", *["encoder"] * bool(frozen), *_add_views(views, signals, task, without)]

    held = None if dev is None else (dev, encode(texts, fields, dev) | encoded_dev)
    stacker = _stacker(signals, train, held, folds, task)
    task.progress.note("Fitting the head...")
    # The rest of the time is for folding the head into the views, and for calibration.
    form, (head, bases), validation = stacker.run("bases" not in without, task.budget.share(0.75))
    if dev is None:
        validation = replace(validation, unseen=_unseen_shares(spaces, folds))
    settings = {"views": used, "ordered": form.ordered, "bases": bases.bias.shape[1]}
    settings |= {"encoder": str(encoder)} if frozen else {}
    notes: dict[str, Any] = {"settings": settings}
    if "word groups" in used:
        notes["groups"] = views.notes["groups"]
    terms = [signal.term for signal in signals]
    model = assemble(texts, fields, terms, stacker.evidence, head, bases, notes)
    model.notes.update(describe_words(model, spaces))
    return replace(model, encoder=frozen), validation


def _add_views(
    views: Views, signals: list[Signal], task: Task, without: Collection[str]
) -> list[str]:
    """Extend `signals` with each view that suits and that time allows; return their names."""
    steps = {name: step for name, step in views.steps().items() if name not in without}
    used = []
    with task.progress.bar("Fitting views of the text", len(steps)) as advance:
        for name, step in steps.items():
            try:
                found = views.budget.run(step)
            except OutOfTime:
                task.progress.note(f"Out of time: leaving out the views from {name!r} on.")
                break
            signals += found
            used += [name] * bool(found)
            advance(name)
    return used


def _add_pretrained(texts: dict[str, TextFeatures], task: Task) -> dict[str, np.ndarray]:
    """Each column's word vectors. Its vocabulary gains the file's common words, in place."""
    if task.vectors is None:
        return {}
    seen = list(dict.fromkeys(word for text in texts.values() for word in text.grams.words))
    extra = _UNSEEN_WORDS if task.n_classes < MANY_CLASSES else 0
    vectors = read_vectors(task.vectors, seen, limit=extra)
    task.progress.note(f"Word vectors cover {vectors.found[: len(seen)].mean():.0%} of the words.")
    index = {word: place for place, word in enumerate(vectors.words)}
    for name, text in texts.items():
        texts[name] = replace(text, grams=text.grams.with_words(vectors.words[len(seen) :]))
    return {
        name: vectors.matrix[[index[word] for word in text.grams.words]]
        for name, text in texts.items()
    }


def _length_signals(spaces: Spaces, folds: Folds) -> list[Signal]:
    if folds.n_classes >= MANY_CLASSES:
        return []
    return [
        Signal(
            Term(key, np.ones((1, 1), np.float32), class_scores=False), space.first[folds.scored]
        )
        for key, space in spaces.items()
        if key.kind == "length"
    ]


def _stacker(
    signals: list[Signal],
    train: Dataset,
    dev: tuple[Dataset, Spaces] | None,
    folds: Folds,
    task: Task,
) -> Stacker:
    """The head learns from out-of-fold rows, and is judged on dev rows or on folds of its own."""
    rows = train.take(folds.scored)
    training = np.arange(len(rows))
    if dev is None:
        # A tiny table may leave one time or group here, which cannot be split again.
        keys = rows.groups if rows.times is None else rows.times
        whole = keys is not None and len(np.unique(keys)) < 2
        basis = replace(rows, groups=None, times=None) if whole else rows
        splits = cross_validation(basis, _HEAD_FOLDS, task.seed + 1)
        splits = splits if len(rows) > 1 else [(training, training)]
        how = "time" if rows.times is not None else "group" if rows.groups is not None else None
        method = f"cross-validation by {how}" if how else "cross-validation"
    else:
        splits, method = [(training, np.arange(len(dev[0])) + len(rows))], "dev rows"
        rows = rows.followed_by(dev[0])
        signals = [
            replace(signal, scores=np.concatenate([signal.scores, signal.term.score(dev[1])]))
            for signal in signals
        ]
    evidence = Evidence.of(signals, Axes.of(task.labels), rows.y, rows.w)
    return Stacker(evidence, rows, training, splits, method, task)


def _unseen_shares(spaces: Spaces, folds: Folds) -> dict[str, float]:
    """For each field, the share of held rows none of whose ids were in the rows fitted on."""
    shares = {}
    for key in (key for key in spaces if key.kind == "field"):
        space = spaces[key]
        known = [space.first[held] @ space.first[fit].sum(axis=0) for fit, held in folds.splits]
        shares[key.column] = float(np.mean(np.concatenate(known) == 0))
    return shares
