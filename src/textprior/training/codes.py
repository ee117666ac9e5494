"""What scikit-learn assumes of classes: that they may be passed as codes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from textprior.labels.cells import Spellings
from textprior.training.settings import Settings


def for_codes(settings: Settings, labels: Any) -> dict[str, Any]:
    """The parameters to fit with instead, if the labels are 0…k−1 and not the names given.

    `cross_val_predict` passes each name's place among the sorted names, and takes the columns of
    `predict_proba` to be in that order.
    """
    weights = settings.class_weight if isinstance(settings.class_weight, Mapping) else {}
    given = weights if settings.order is None else settings.order
    coded = isinstance(labels, np.ndarray) and labels.dtype.kind in "iu" and labels.ndim == 1
    if not coded or not len(labels) or isinstance(given, str) or not hasattr(given, "__iter__"):
        return {}
    names, present = list(given), np.unique(labels).tolist()
    named = Spellings(names)
    if present[0] < 0 or present[-1] >= len(names) or min(map(named.find, present)) >= 0:
        return {}
    codes = np.argsort(np.argsort(np.array(names))).tolist()
    changes: dict[str, Any] = {}
    if settings.order is not None:
        changes["order"] = codes
    if weights and min(map(named.find, weights)) >= 0:
        by_code = {codes[named.find(name)]: weight for name, weight in weights.items()}
        changes["class_weight"] = {code: w for code, w in by_code.items() if code in present}
    return changes
