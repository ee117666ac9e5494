"""What a scorer does with what training could not teach: a missing number, or an unknown text."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import logit

from textprior.inference.alphabet import KNOWN_WORD, NEW_WORDS, NO_WORD
from textprior.inference.dataset import Dataset, objects
from textprior.inference.featurizers.number import Number
from textprior.inference.featurizers.words import Length
from textprior.inference.lexicon import UnknownTexts
from textprior.inference.scorer import Scorer
from textprior.inference.targets import Target
from textprior.labels.base import LabelKind
from textprior.training.base import Validation
from textprior.validation.calibration import with_no_zeros

_ENOUGH_MISSING = 10
_ENOUGH_WORDLESS = 0.01  # of the rows; fewer have little say in the bias
_MOST_CELLS = 200_000  # rows × classes
_RIDGE = 2.0
_MOST_MATCHED_ROWS, _PSEUDO_ROWS = 2_000, 20
_MOST_CALIBRATIONS, _MATCHING_STEPS = 8, 12
_FIRST_CHARACTERS = 24
_CLOSE_ENOUGH = 0.03  # in the log odds of a share


def with_fallbacks(
    scorer: Scorer, validation: Validation, train: Dataset, labels: LabelKind
) -> tuple[Scorer, Validation]:
    """Return the scorer with both fallbacks, and the validation scores as they then are."""
    scorer, validation = _with_missing_numbers(scorer, validation, train, labels)
    shares = with_no_zeros(labels.class_shares(train))
    return with_unknown_texts(scorer, validation, train, labels, shares)


def with_unknown_texts(
    scorer: Scorer, validation: Validation, train: Dataset, labels: LabelKind, shares: np.ndarray
) -> tuple[Scorer, Validation]:
    """Give a text without a known word the class `shares`, on average over the metadata.

    A text without any word is an exception if training had enough of them to learn from.
    """
    covers = np.zeros(KNOWN_WORD + 1, bool)
    covers[NEW_WORDS] = True
    wordless = np.sum(scorer.familiarity(train) == NO_WORD)
    covers[NO_WORD] = wordless < max(_ENOUGH_MISSING, _ENOUGH_WORDLESS * len(train))
    # A hashed word of a training row is that row's own, which its fold never saw.
    unknown = _unknown_rows(scorer, validation.rows, covers, validation.method != "dev rows")
    lengths = _length_scores(scorer, validation.rows.take(unknown))

    rows = train.take(_sample(len(train), len(labels), _MOST_MATCHED_ROWS if train.metadata else 1))
    of_texts = rows.texts | rows.embeddings
    tables = {key: table for key, table in scorer.weights.items() if key.column not in of_texts}
    blank_scores = replace(scorer, weights=tables).plain_scores(rows)
    goal = shares
    if train.metadata:  # that of these rows goes with their own shares
        weights = rows.w / train.w.mean()
        counts = labels.class_totals(rows.y, weights)
        goal = (counts + _PSEUDO_ROWS * shares) / (weights.sum() + _PSEUDO_ROWS)
    if not labels.exclusive and len(unknown) >= _ENOUGH_MISSING:
        # Where such texts seldom have a label, calibration would make up for it on all other rows.
        carried = validation.rows.y[unknown].sum(axis=0)
        goal = np.minimum(goal, (carried + goal) / (len(unknown) + 1))

    # The shift depends on the calibration, which the unknown rows' new scores move in turn.
    some = _sample(len(validation.rows), len(labels), len(validation.rows))
    changed, total = validation, np.zeros(len(labels))
    for _ in range(_MOST_CALIBRATIONS):
        target = labels.calibrate(changed.scores[some], changed.rows.take(some), shares)
        more = _matching_shift(target, blank_scores + total, goal)
        total += more
        shift = _as_contrasts(scorer, total)
        changed = _moved(validation, unknown, scorer.contrasts.restore(shift) - lengths)
        if not (len(unknown) and more.any()):
            break
    return replace(scorer, unknown=UnknownTexts(shift, covers)), changed


def _unknown_rows(
    scorer: Scorer, rows: Dataset, covers: np.ndarray, named_only: bool
) -> np.ndarray:
    """Return the places of the rows whose familiarity is covered.

    Nearly every text has a known word among its first few, so only the others are read whole.
    """
    starts = {
        name: objects([text[:_FIRST_CHARACTERS].rpartition(" ")[0] for text in texts])
        for name, texts in rows.texts.items()
    }
    at_first = scorer.familiarity(replace(rows, texts=starts), named_only)
    rest = np.flatnonzero(at_first != KNOWN_WORD)
    return rest[covers[scorer.familiarity(rows.take(rest), named_only)]]


def _sample(rows: int, classes: int, most: int) -> np.ndarray:
    """Return the places of a fixed sample of `most` rows, or fewer with many classes."""
    count = min(rows, most, max(_MOST_CELLS // classes, 1))
    return np.sort(np.random.default_rng(0).permutation(rows)[:count])


def _length_scores(scorer: Scorer, rows: Dataset) -> np.ndarray:
    """Return what the lengths of the rows' texts add to their scores."""
    blocks = {key: scorer.featurizers[key].transform(rows) for key in scorer.affinities}
    gamma = scorer.gamma(blocks, len(rows))
    values = np.zeros((len(rows), scorer.bias.shape[1]))
    for key, table in scorer.weights.items():
        if key.kind == Length.kind:
            block = scorer.featurizers[key].transform(rows)
            values += scorer.scale(key.column, gamma) * block.times(table)
    return scorer.contrasts.restore(values)


def _matching_shift(target: Target, scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return what to add to the rows' scores for their mean probabilities to be the shares."""

    def gaps(shift: np.ndarray) -> np.ndarray:
        means = target.probabilities(scores + shift).mean(axis=0)
        return logit(shares.clip(1e-6, 1 - 1e-6)) - logit(means.clip(1e-30, 1 - 1e-15))

    shift = np.zeros(len(shares))
    for _ in range(_MATCHING_STEPS):
        step = gaps(shift)
        if np.abs(step).max() < _CLOSE_ENOUGH:
            break
        # How far a score moves a probability is up to the target, so the step's size is searched.
        trials = [shift + size * step for size in 2.0 ** np.arange(-5, 5)]
        shift = min([shift, *trials], key=lambda trial: float(np.square(gaps(trial)).sum()))
    return shift


def _as_contrasts(scorer: Scorer, shift: np.ndarray) -> np.ndarray:
    """Return a shift of the classes' scores as one of the contrasts, whatever their lengths."""
    matrix = scorer.contrasts.matrix
    return shift if matrix is None else np.linalg.pinv(matrix) @ shift


def _moved(validation: Validation, rows: np.ndarray, change: np.ndarray) -> Validation:
    """Return the validation with `change` added to all the scores of these rows."""

    def moved(scores: np.ndarray) -> np.ndarray:
        scores = scores.copy()
        scores[rows] += change
        return scores

    if not len(rows):
        return validation
    return replace(
        validation,
        scores=moved(validation.scores),
        text_only=None if validation.text_only is None else moved(validation.text_only),
        blank={name: moved(scores) for name, scores in validation.blank.items()},
        without={name: moved(scores) for name, scores in validation.without.items()},
    )


def _with_missing_numbers(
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
        weights[key] = np.vstack([table[:-1], _as_contrasts(scorer, shift)], dtype=np.float32)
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
