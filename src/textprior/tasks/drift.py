"""Whether the metadata of new rows looks like that of the rows that validated the model."""

import numpy as np
from scipy.special import bdtrc

from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.encoder import EncoderFeatures
from textprior.runtime.display import quoted
from textprior.runtime.errors import warn
from textprior.training.trained import Trained
from textprior.validation.ranges import far_counts, usual_range

FEWEST_ROWS = 10
_LEAST_RISE = 0.2
# Of `far_counts`: the share of training's own rows, and the share that is worth a warning.
_USUALLY_FAR, _TOO_FAR = (0.02, 0.1, 0.1), (0.25, 0.8, 0.8)


class Drift:
    """Counts, batch by batch, empty texts, and values that are blank or unlike training's."""

    def __init__(self, trained: Trained) -> None:
        self._trained = trained
        self.rows = self.empty = 0
        self.unseen = dict.fromkeys(trained.categories, 0)
        self._other_case: dict[str, tuple[str, str]] = {}  # column → an id, and training's
        self.missing = dict.fromkeys([*trained.schema.number, *trained.schema.date], 0)
        self._far = {name: np.zeros(3, int) for name in self.missing}
        self._no_vector = dict.fromkeys(trained.schema.embedding, 0)
        featurizers = getattr(trained.model, "featurizers", {}).values()
        self._cut = {one: 0 for one in featurizers if isinstance(one, EncoderFeatures)}

    def add(self, data: Dataset) -> None:
        self.rows += len(data)
        for name, categories in self._trained.categories.items():
            self.unseen[name] += int(categories.unseen(data.fields[name]).sum())
            for pair in categories.in_other_case(data.fields[name]).items():
                self._other_case.setdefault(name, pair)
        self.empty += int(data.empty_texts().sum())
        for name, vectors in data.embeddings.items():
            self._no_vector[name] += int(np.sum(~vectors.any(axis=1)))
        for encoded in self._cut:
            self._cut[encoded] += encoded.cut_count(data)
        for name, values in data.numbers.items():
            self.missing[name] += int(np.isnan(values).sum())
            self._far[name] += far_counts(self._trained.summary.fields[name], values)

    def notes(self) -> list[str]:
        counts = [(f"{name!r} is blank or unseen", n) for name, n in self.unseen.items()]
        counts += [(f"{name!r} is missing", n) for name, n in self.missing.items()]
        counts += [(f"{name!r} has no vector", n) for name, n in self._no_vector.items()]
        return [
            f"{what} in {count:,} of {self.rows:,} rows ({count / self.rows:.0%}); "
            "those rely on the text and the other fields."
            for what, count in counts
            if count
        ] + [
            f"{encoded.column!r} is too long for the encoder in {count:,} of {self.rows:,} rows; "
            "only the other views read all of it."
            for encoded, count in self._cut.items()
            if count
        ]

    def warn(self) -> None:
        if self.empty:
            warn(
                f"The text is empty in {self.empty:,} of {self.rows:,} rows; "
                "those rely on metadata and the commonest labels."
            )
        for name, (given, known) in self._other_case.items():
            warn(
                f"{name!r} holds {quoted(given)} where training had {quoted(known)}. This model "
                "tells that column's values apart by letter case, so it counts as unseen. Spell "
                "it as in training."
            )
        if self.rows < FEWEST_ROWS:
            return
        for name, count in self.unseen.items():
            share, usual = count / self.rows, self._trained.summary.fields[name]["unseen"]
            if _is_clear(count, self.rows, usual, usual + _LEAST_RISE):
                warn(
                    f"{name!r} is blank or unseen in {share:.0%} of these rows, against "
                    f"{usual:.0%} in validation, so expect less than the validation score. Check "
                    "that the column holds the same ids as in training, or train on newer rows."
                )
        for name in self.missing:
            self._warn_of_number(name, self._trained.summary.fields[name])

    def _warn_of_number(self, name: str, facts: dict) -> None:
        missing, usual = self.missing[name], facts["unseen"]
        if _is_clear(missing, self.rows, usual, usual + _LEAST_RISE):
            warn(
                f"{name!r} is missing in {missing / self.rows:.0%} of these rows, against "
                f"{usual:.0%} in training, so expect less than the validation score. Check that "
                "the column is filled in as it was then."
            )
        places = "outside", "at or below the low end of", "at or above the high end of"
        for count, place, *shares in zip(
            self._far[name], places, _USUALLY_FAR, _TOO_FAR, strict=True
        ):
            if _is_clear(count, known := self.rows - missing, *shares):
                low, high = (self._trained.schema.show(name, end) for end in usual_range(facts))
                warn(
                    f"{name!r} has drifted: {count / known:.0%} of its values are {place} "
                    f"training's usual range, {low} to {high}. Check that its unit and format "
                    "are the same, or train on newer rows."
                )
                break


def _is_clear(count: int, rows: int, usual: float, least: float) -> bool:
    """Whether `count` is at least this share of the rows, and no chance at the usual share."""
    return count >= max(least * rows, 1) and bool(bdtrc(count - 1, rows, usual) < 0.001)
