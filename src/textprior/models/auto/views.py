"""Which views a table gets, cheapest and most useful first."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from textprior.features.phrases import SHAPES
from textprior.features.tokens import Tokens
from textprior.models.auto.bayes import NaiveBayes
from textprior.models.auto.logistic import Logistic, held_losses, tune_ridge
from textprior.models.auto.meaning import DenseRidge, word_lift
from textprior.models.auto.signals import Folds, Signal, View, cross_fit
from textprior.models.auto.spaces import Key, Spaces, TextFeatures
from textprior.runtime.budget import Budget

_MOST_CHAR_CELLS = 40_000_000  # of the matrix of rows by n-grams
_MOST_CHAR_WORK = 5e8  # cells × classes
_FEWEST_TOKENS_FOR_VECTORS = 5_000
_MOST_TOKENS_FOR_VECTORS = 1_000_000
_MOST_WORDS_WITH_VECTORS = 20_000
_GROUP_STRENGTHS = (0.01, 0.04)
_GROUPS_SHOWN = 12


@dataclass
class Views:
    """Each step gives the signals of one view, or none where it does not suit the table."""

    texts: dict[str, TextFeatures]
    tokens: dict[str, Tokens]
    pretrained: dict[str, np.ndarray]  # column → (words, dim)
    spaces: Spaces
    folds: Folds
    most_features: int
    seed: int
    budget: Budget
    notes: dict[str, Any] = field(default_factory=dict)

    def steps(self) -> dict[str, Callable[[], list[Signal]]]:
        """All but `word_counts`, which every model has."""
        return {
            "words and fields": lambda: self._fit(replace(self._joint, trust=0.5)),
            "character counts": lambda: self._fit(NaiveBayes(self._of("chars"), self.folds)),
            "phrase counts": lambda: self._fit(NaiveBayes(self._of(*SHAPES), self.folds)),
            "telling words": self._telling_words,
            "characters": self._characters,
            "word vectors": self._word_vectors,
            "word groups": self._word_groups,
        }

    def word_counts(self) -> list[Signal]:
        return self._fit(NaiveBayes(self._of("words"), self.folds))

    def _telling_words(self) -> list[Signal]:
        view = replace(self._logistic("words"), by_class_contrast=True)
        return self._fit(replace(view, penalty=self._joint.penalty))

    def _characters(self) -> list[Signal]:
        cells = sum(
            int(np.diff(space.second.indptr)[space.first.indices].sum())
            for space in self._of("chars").values()
            if space.second is not None
        )
        if cells > _MOST_CHAR_CELLS or cells * self.folds.n_classes > _MOST_CHAR_WORK:
            return []
        return self._fit(replace(self._logistic("chars"), penalty=self._joint.penalty))

    def _word_vectors(self) -> list[Signal]:
        signals = []
        for key, vectors in self._vectors.items():
            lift = word_lift(vectors, self.spaces[key], self.seed)
            self.budget.check()
            view = DenseRidge.through(key, self.spaces[key], lift, self.folds, self.seed)
            self.budget.check()
            signals += self._fit(view)
        return signals

    def _word_groups(self) -> list[Signal]:
        """The joint regression again, under a group lasso over clusters of word vectors."""
        from textprior.groups.word_vectors import word_vector_groups

        groups = {}
        for key, vectors in self._vectors.items():
            common = vectors * self._is_common(key, 2)[:, None]
            groups[key] = word_vector_groups(common, clusters=500, neighbours=1, seed=self.seed)
        if not any(groups.values()):
            return []
        views = [self._joint, *(self._joint.with_groups(groups, s) for s in _GROUP_STRENGTHS)]
        best = views[int(np.argmin(held_losses(views, self.spaces)))]
        if best is self._joint:
            return []
        signals = self._fit(best)
        self.notes["groups"] = self._describe_groups(groups, signals)
        return signals

    @cached_property
    def _joint(self) -> Logistic:
        from textprior.solver.solve import solve  # noqa: F401  (load it before threads race to)

        return tune_ridge(self._logistic("words", "field"), self.spaces)

    @cached_property
    def _vectors(self) -> dict[Key, np.ndarray]:
        """For each column that has them: pretrained, or else learnt from its own text."""
        from textprior.groups.cooccurrence import learn_vectors

        found = {}
        for column, text in self.texts.items():
            key, tokens = Key("words", column), self.tokens[column]
            if column in self.pretrained:
                found[key] = self.pretrained[column]
            elif len(tokens.ids) >= _FEWEST_TOKENS_FOR_VECTORS:
                step = -(-len(tokens.ids) // _MOST_TOKENS_FOR_VECTORS)
                sample = tokens.take(np.arange(0, len(tokens), step))
                common = np.flatnonzero(self._is_common(key, 3))
                only = sample.only([text.grams.words[word] for word in common])
                learnt = learn_vectors(only, dim=50, seed=self.seed)
                found[key] = np.zeros((len(text.grams.words), learnt.shape[1]), np.float32)
                found[key][common] = learnt
        return {key: vectors for key, vectors in found.items() if vectors.any()}

    def _is_common(self, key: Key, least: int) -> np.ndarray:
        """Whether each word is in `least` rows or more, and among the most frequent."""
        words = len(self.texts[key.column].grams.words)
        rows = np.bincount(self.spaces[key].first.indices, minlength=words)[:words]
        if words > _MOST_WORDS_WITH_VECTORS:
            least = max(least, np.sort(rows)[-_MOST_WORDS_WITH_VECTORS] + 1)
        return rows >= least

    def _describe_groups(
        self, groups: dict[Key, list[np.ndarray]], signals: list[Signal]
    ) -> dict[str, Any]:
        weights = {signal.term.key: signal.term.weights for signal in signals}
        ranked = sorted(
            (-float(np.abs(weights[key][group]).mean()), key.column, group[:10].tolist())
            for key, found in groups.items()
            for group in found
        )
        words = [[self.texts[column].grams.words[w] for w in group] for _, column, group in ranked]
        kept = sum(size < 0 for size, _, _ in ranked)
        return {
            "count": len(words),
            "kept_count": kept,
            "kept": words[:kept][:_GROUPS_SHOWN],
            "zeroed": words[kept:][:_GROUPS_SHOWN],
        }

    def _of(self, *kinds: str) -> Spaces:
        return {key: space for key, space in self.spaces.items() if key.kind in kinds}

    def _logistic(self, *kinds: str) -> Logistic:
        return Logistic.over(self._of(*kinds), self.folds, self.budget, self.most_features)

    def _fit(self, view: View) -> list[Signal]:
        return cross_fit(view, self.spaces, self.folds)
