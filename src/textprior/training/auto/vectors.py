"""The featurizer of a column of pretrained vectors, whether an encoder's or the user's own."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from textprior.features.encoder.fitting import LOWER_LAYERS, features_of, fit_vector_features
from textprior.inference.encoder import Encoder
from textprior.inference.featurizers.base import FeatureBlock
from textprior.inference.featurizers.encoder import EmbeddingFeatures, VectorFeatures
from textprior.training.auto.features import Features
from textprior.training.auto.sizes import landmark_count


def embedding_features(features: Features) -> None:
    """Add a featurizer for each column of the user's vectors."""
    for column, own in features.train.embeddings.items():
        if own.any():
            dev = own[:0] if features.dev is None else features.dev.embeddings[column]
            extra = features.extra.rows.embeddings[column]
            add_vector_features(features, partial(EmbeddingFeatures, column), own, dev, extra)


def add_vector_features(
    features: Features,
    make: Callable[..., VectorFeatures],
    own: np.ndarray,
    dev: np.ndarray,
    extra: np.ndarray,
    encoders: Sequence[Encoder] = (),
) -> None:
    """Fit a featurizer to the vectors of the training rows, `own`, and of `features.extra`."""
    task, known = features.task, np.vstack([own, extra])
    # Labelled rows first: the pool, which is shuffled, only fills the places that they leave.
    order = np.random.default_rng(task.seed).permutation(len(own) + len(features.extra.named))
    order = np.concatenate([order, np.arange(len(order), len(known))])
    present = np.asarray(known.any(axis=1))
    count = landmark_count(len(known), task.n_classes) if len(own) else 1  # a kernel needs rows
    # Lower layers mostly tell a name from a sentence, which misleads a plain likeness.
    learns = len(own) or features.extra.can_self_train(task.n_classes)
    lower_layers = LOWER_LAYERS if learns else 0.0
    landmarks = order[present[order]][:count]
    featurizer, values = fit_vector_features(
        make, known, landmarks, task.seed, encoders, lower_layers
    )
    own_values, extra_values = np.split(values, [len(own)])
    features.add(featurizer, FeatureBlock(own_values), FeatureBlock(features_of(featurizer, dev)))
    features.extra_blocks[featurizer.key] = FeatureBlock(extra_values)
