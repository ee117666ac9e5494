"""What a missing number adds to the scores, where training had too few to learn from."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.number import Number
from textprior.inference.scorer import Scorer
from textprior.labels.base import LabelKind
from textprior.training.base import Validation

_ENOUGH_MISSING = 10
_MOST_CELLS = 200_000  # rows × classes
_RIDGE = 2.0


def with_fallbacks(
    scorer: Scorer, validation: Validation, train: Dataset, labels: LabelKind
) -> tuple[Scorer, Validation]:
    """Give "missing" the weights that best suit the validation rows with that column blank.

    Without them it would count as a typical value, and a typical rating decides against any text.
    """
    if not train.numbers:
        return scorer, validation
    weights, blank, rows = dict(scorer.weights), dict(validation.blank), validation.rows
    for key, number in scorer.featurizers.items():
        if not isinstance(number, Number) or key.column not in blank:
            continue
        table = weights.get(key, np.zeros((len(number.scale), scorer.bias.shape[1]), np.float32))
        learnt = table[-1].any() or np.isnan(train.numbers[key.column]).sum() >= _ENOUGH_MISSING
        if learnt or np.array_equal(blank[key.column], validation.scores):
            continue
        shift = _best_shift(blank[key.column], rows, labels)
        shift -= _best_shift(validation.scores, rows, labels)  # which is not for the gap to mend
        blank[key.column] = blank[key.column] + shift
        # Linear's one contrast is not of unit length.
        matrix = scorer.contrasts.matrix
        own = shift if matrix is None else np.linalg.pinv(matrix) @ shift
        weights[key] = np.vstack([table[:-1], own], dtype=np.float32)
    return replace(scorer, weights=weights), replace(validation, blank=blank)


def _best_shift(scores: np.ndarray, rows: Dataset, labels: LabelKind) -> np.ndarray:
    """(classes,): what, added to every row's scores, gives the least log loss."""
    some = slice(None, None, scores.size // _MOST_CELLS + 1)
    values, y, weights = scores[some].T, rows.y[some], rows.w[some] / (rows.w.mean() or 1)

    def cost(shift: np.ndarray) -> tuple[float, np.ndarray]:
        loss, slopes = labels.loss(values + shift[:, None], y, weights)
        return loss + _RIDGE / 2 * float(shift @ shift), slopes.sum(axis=1) + _RIDGE * shift

    options = {"maxiter": 15, "ftol": 1e-5}
    return minimize(cost, np.zeros(len(values)), jac=True, method="L-BFGS-B", options=options).x
