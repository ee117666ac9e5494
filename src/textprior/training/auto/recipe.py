"""What `auto` is made of. A new featurizer or view is one more entry here."""

from textprior.training.auto.features import Fitter, category_features, text_features
from textprior.training.auto.vectors import embedding_features
from textprior.training.auto.views import (
    bayes,
    descriptions,
    encoder,
    latent,
    logistic,
    numbers,
    offsets,
    parents,
    ridge,
    trees,
    word_vectors,
)
from textprior.training.auto.views.base import View, text_length

FEATURIZERS: list[Fitter] = [
    text_features,
    category_features,
    numbers.number_features,
    embedding_features,
]

# Cheapest and most useful first, since a time budget cuts the list short.
VIEWS = [
    View("word counts", bayes.word_counts, optional=False),
    View("length", text_length, optional=False, listed=False),
    View("offsets", offsets.category_offsets, optional=False, listed=False),
    View("numbers", numbers.number_effects, optional=False),
    View("descriptions", descriptions.descriptions, optional=False),
    View("similar rows", ridge.similar_rows, optional=False, dense=True),
    View("encoder layers", encoder.layers, optional=False),
    View("encoder kernel", encoder.kernel_ridge),
    View("encoder kernel with unlabelled rows", encoder.guessed_kernel_ridge),
    View("each class against the rest", logistic.each_against_the_rest),
    View("words and fields", logistic.words_and_fields, dense=True),
    View("trees", trees.interactions),
    View("latent words", latent.latent_words, dense=True),
    View("character counts", bayes.character_counts),
    View("phrase counts", bayes.phrase_counts),
    View("telling words", logistic.telling_words, dense=True),
    View("characters", logistic.characters, dense=True),
    View("parents", parents.parent_levels, dense=True),
    View("words by label", logistic.words_by_label),
    View("word vectors", word_vectors.word_vectors, dense=True),
    View("word groups", word_vectors.word_groups, dense=True),
]
