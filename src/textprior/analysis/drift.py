"""Whether the metadata of new rows looks like that of the rows that validated the model."""

from scipy.special import bdtrc

from textprior.inference.dataset import Dataset
from textprior.runtime.errors import warn
from textprior.training.trained import Trained

FEWEST_ROWS = 10
_LEAST_RISE = 0.2


class Drift:
    """Counts, batch by batch, the rows whose field is blank or was never seen in training."""

    def __init__(self, trained: Trained) -> None:
        self._trained = trained
        self.rows = 0
        self.unseen = dict.fromkeys(trained.categories, 0)

    def add(self, data: Dataset) -> None:
        self.rows += len(data)
        for name, categories in self._trained.categories.items():
            self.unseen[name] += int(categories.unseen(data.fields[name]).sum())

    def notes(self) -> list[str]:
        return [
            f"{name!r} is blank or unseen in {count:,} of {self.rows:,} rows "
            f"({count / self.rows:.0%}); those rely on the text and the other fields."
            for name, count in self.unseen.items()
            if count
        ]

    def warn(self) -> None:
        if self.rows < FEWEST_ROWS:
            return
        for name, count in self.unseen.items():
            share, usual = count / self.rows, self._trained.summary["fields"][name]["unseen"]
            if share >= usual + _LEAST_RISE and bdtrc(count - 1, self.rows, usual) < 0.001:
                warn(
                    f"{name!r} is blank or unseen in {share:.0%} of these rows, against "
                    f"{usual:.0%} in validation, so expect less than the validation score. Check "
                    "that the column holds the same ids as in training, or train on newer rows."
                )
