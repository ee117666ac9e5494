"""The settings of the linear model."""

import math
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Self

from textprior.groups.members import read_word_lists
from textprior.runtime.errors import InputError, Parameter, warn
from textprior.training.base import Config

STRENGTHS = ("l1", "l2", "group_l2")
GROUP_PENALTIES = ("lda", "lsi", "sentence", "graph", "word2vec", "custom")
TERMS: dict[str, tuple[str, ...]] = {
    "none": (),
    "lasso": ("l1",),
    "ridge": ("l2",),
    "elastic": ("l1", "l2"),
    "network": ("l2", "group_l2"),
    **dict.fromkeys(GROUP_PENALTIES, STRENGTHS),
}
"""The strengths that each penalty has."""

_CHOICES = {
    "penalty": ("auto", *TERMS),
    "loss": ("logistic", "squared_hinge"),
    "features": ("tfidf", "counts"),
    "solver": ("auto", "admm"),
}


@dataclass(kw_only=True)
class Linear(Config):
    """A linear model of words and metadata, with a penalty that can keep or drop groups of words.

    It minimises Σ loss + l1·‖θ‖₁ + l2·‖θ‖² + group_l2·Σ_g w_g‖θ_g‖₂.

    Parameters
    ----------
    penalty : str
        "none", "lasso", "ridge", "elastic" or "network"; or a group lasso over "sentence", "lda",
        "lsi", "graph", "word2vec" or "custom" groups. The default, "auto", is "custom" where there
        are `word_groups`, and otherwise "word2vec".
    word_groups : list of lists of str, or path, optional
        The groups, or a UTF-8 file with one group a line. In the file, spaces or commas part the
        words. Case is ignored.
    l1, l2, group_l2 : float or "auto"
        The strengths; "auto" tunes one. The loss is a sum, so a fixed strength pulls less as rows
        are added. For "network", `group_l2` is the pull of a word towards its neighbours.
    loss : {"logistic", "squared_hinge"}
        The loss of each row.
    features : {"tfidf", "counts"}
        Tf-idf of words and pairs of words, or raw counts of words. With counts, tuning follows
        Skianis, Rousseau and Vazirgiannis (EMNLP 2016).
    solver : {"auto", "admm"}
        "admm" is that paper's solver. It is far slower, and its ρ is tuned too.

    Examples
    --------
    >>> from textprior import Linear, TextClassifier
    >>> texts = ["a great lamp", "superb value", "great fan", "an awful lamp", "poor fan", "awful"]
    >>> labels = ["good"] * 3 + ["bad"] * 3
    >>> model = Linear(word_groups=[["great", "superb"], ["awful", "poor"]])
    >>> TextClassifier(model=model).fit(texts, labels).predict(["superb lamp"]).tolist()
    ['good']
    """

    kind: ClassVar[str] = "linear"

    penalty: str = "auto"
    word_groups: Sequence[Collection[str]] | str | os.PathLike[str] | None = None
    l1: float | str = "auto"
    l2: float | str = "auto"
    group_l2: float | str = "auto"
    loss: str = "logistic"
    features: str = "tfidf"
    solver: str = "auto"

    @classmethod
    def paper(cls, penalty: str = "auto", **settings: Any) -> Self:
        """Return the paper's settings: word counts, with strengths from {0.01, 0.1, 1, 10, 100}.

        Parameters
        ----------
        penalty : str
            The penalty, as for the class.
        **settings
            Settings that override the paper's.

        Examples
        --------
        >>> from textprior import Linear
        >>> Linear.paper("sentence").features
        'counts'
        """
        return cls(penalty=penalty, features="counts").set_params(**settings)

    @property
    def _penalty(self) -> str:
        if self.penalty != "auto":
            return self.penalty
        return "word2vec" if self.word_groups is None else "custom"

    def _check(self) -> None:
        for name, choices in _CHOICES.items():
            value = getattr(self, name)
            if value not in choices:
                raise InputError(f"{name} is {value!r}. Choose one of: {', '.join(choices)}.")
        for name in STRENGTHS:
            self._check_strength(name)
        if self._penalty == "custom":
            if self.word_groups is None:
                raise InputError(
                    "The penalty 'custom' needs groups. Give ",
                    Parameter("word_groups"),
                    " lists of words, or a text file with one group a line.",
                )
            read_word_lists(self.word_groups)
        elif self.word_groups is not None:
            warn(
                f"The penalty {self._penalty!r} leaves word_groups unused. To use them, give ",
                Parameter("penalty", "custom"),
                ".",
            )

    def _check_strength(self, name: str) -> None:
        value = getattr(self, name)
        if value == "auto":
            return
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        if not (is_number and 0 <= float(value) < math.inf):
            raise InputError(f"{name} is {value!r}. Give a number from 0 up, or 'auto'.")
        if value and name not in TERMS[self._penalty]:
            warn(f"The penalty {self._penalty!r} has no {name}, so {name}={value} is unused.")
