"""From the state that an older model file holds to that of the next format."""

from collections.abc import Callable
from typing import Any

import numpy as np

State = dict[str, Any]

_DECISION = ("temperature", "class_boost", "target_precision", "threshold")


def _to_format_2(state: State) -> State:
    """`auto` and `linear` become one kind of scorer, and the decision rule a target."""
    trained = state["trained"]
    values = trained["labels"]["values"]
    trained["target"] = {name: trained.pop(name) for name in _DECISION} | {
        "kind": "one class",
        "classes": trained["labels"]["classes"],
        "values": None if values is None else np.array(values),
    }
    if trained["kind"] == "auto":
        trained["model"] = _auto_scorer(trained["model"])
    elif trained["kind"] == "linear":
        trained["model"] = _linear_scorer(trained["model"], trained["categories"])
    return state


def _auto_scorer(model: State) -> State:
    featurizers = []
    for name, text in model["texts"]:
        featurizers += [
            ["words", name, _words(text["grams"], "presence", None)],
            ["chars", name, {"keys": text["chars"]}],
            ["length", name, {}],
            *([kind, name, {"steps": steps}] for kind, steps in text["phrase_steps"].items()),
        ]
    featurizers += [["category", name, {"scale": None}] for name, _ in model["fields"]]
    if encoder := model["encoder"]:
        for place, (name, centre) in enumerate(encoder["centres"].items()):
            own = {"centre": centre, "encoder": None if place else encoder["encoder"]}
            featurizers.append(["torch encoder", name, own])
    renamed = {"field": "category", "encoder": "torch encoder"}
    return {
        "featurizers": featurizers,
        "contrasts": model["axes"],
        "bias": model["bias"],
        "scales": {column: scale for _, column, scale in model["scales"]},
        "notes": model["notes"],
    } | {
        name: [[renamed.get(kind, kind), *rest] for kind, *rest in model[name]]
        for name in ("weights", "affinities")
    }


def _linear_scorer(model: State, categories: list[State]) -> State:
    design, intercept, featurizers, tables = model["design"], model["intercept"], [], []
    coef = np.zeros((len(model["used"]), len(intercept)), np.float32)
    coef[model["used"] > 0] = model["coef"]
    notes = model["facts"] | {"parameters": coef.size + intercept.size}
    for name, text in design["texts"]:
        grams, idf = text["grams"], text["scale"]
        weighting = "counts" if idf is None else "binary tfidf" if text["once"] else "tfidf"
        featurizers.append(["words", name, _words(grams, weighting, idf)])
        own, coef = np.split(coef, [len(grams["words"]) + len(grams["pair_steps"])])
        tables.append(["words", name, {"values": own}])
    for (name, field), seen in zip(design["fields"], categories, strict=True):
        # The design lacked the categories whose rows all had no weight.
        places = {category: place for place, category in enumerate(seen["names"])}
        table = np.zeros((len(places), len(intercept)), np.float32)
        own, coef = np.split(coef, [len(field["names"])])
        table[[places[category] for category in field["names"]]] = own
        featurizers.append(["category", name, {"scale": design["field_scale"]}])
        tables.append(["category", name, {"values": table}])
    return {
        "featurizers": featurizers,
        "weights": tables,
        "contrasts": np.array([[-0.5], [0.5]], np.float32) if len(intercept) == 1 else None,
        "bias": intercept[None],
        "scales": {},
        "affinities": [],
        "notes": notes,
    }


def _words(grams: State, weighting: str, idf: np.ndarray | None) -> State:
    steps = grams["pair_steps"]
    return {"words": grams["words"], "steps": steps, "weighting": weighting, "idf": idf}


def _name_the_label_kind(state: State) -> None:
    """The labels hold their kind, their metric, what was ignored and the order of `classes_`."""
    settings, labels = state["settings"], state["trained"]["labels"]
    summary = state["trained"]["summary"]
    values = labels.pop("values")
    if labels.pop("multilabel", False):
        labels.update(kind="several labels", flag_columns=labels.pop("indicators"))
        if settings["metric"] == "accuracy":  # the old default, which stood for micro-F1
            settings["metric"] = None
    else:
        labels.update(kind="one class", positions=values, ignored=summary.get("ignored_labels", []))
    labels["class_labels"] = labels.pop("classes")
    labels["metric"] = summary.get("tuned_for", summary["metric"])
    labels["sorts_classes"] = bool(settings.pop("sort_classes", None))


def _name_all_words(trained: State) -> None:
    """No word was hashed, and each feature counted once wherever it stood."""
    model, no_hashes = trained["model"], np.zeros(0, np.uint32)
    if trained["kind"] == "bilstm":
        model["vocabulary"]["hashes"] = no_hashes
    if "featurizers" in model:  # and a text without a known word was scored as any other
        model["unknown"] = {"shift": np.zeros(1), "covers": [False] * 3}
    for kind, _, featurizer in model.get("featurizers", []):
        if kind == "words":
            featurizer["hashes"] = no_hashes
            featurizer["emphasis"] = {"repeats": False, "opening": 1.0}


def _let_thresholds_decide_alone(target: State) -> None:
    """With several labels a row, a threshold used to replace the cutoffs, even if it was lower."""
    by_class = target.get("class_thresholds")
    has_threshold = target["threshold"] is not None if by_class is None else min(by_class) < np.inf
    if target["kind"] == "several labels" and has_threshold:
        target["cutoffs"] = 0.0


def _to_format_3(state: State) -> State:
    _let_thresholds_decide_alone(state["trained"]["target"])
    _name_the_label_kind(state)
    _name_all_words(state["trained"])
    trained = state["trained"]
    trained["fingerprints"] = {"hashes": np.zeros(0, np.uint64), "exact": trained["fingerprints"]}
    return state


MIGRATIONS: dict[int, Callable[[Any], Any]] = {1: _to_format_2, 2: _to_format_3}
"""MIGRATIONS[n] turns a state of format n into one of format n + 1."""
