"""From a column's vectors to its featurizer: a centre, a basis and the kernel's landmarks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from scipy import linalg

from textprior.inference.encoder import Encoder
from textprior.inference.featurizers.encoder import VectorFeatures, unit

COMPONENTS = 512  # the kernel gains nothing from more
_ROWS_FOR_BASIS = 3000
LOWER_LAYERS = 0.6  # their weight, beside the last one's
_ROWS_AT_ONCE = 4096

Fitted = TypeVar("Fitted", bound=VectorFeatures)


def fit_vector_features(
    make: Callable[..., Fitted],
    vectors: np.ndarray,
    landmarks: np.ndarray,
    seed: int,
    encoders: Sequence[Encoder] = (),
    lower_layers: float = LOWER_LAYERS,
) -> tuple[Fitted, np.ndarray]:
    """Return the featurizer that `make` builds from the fitted arrays, and the vectors' features.

    `landmarks` are positions in `vectors`, not all of which may be zero.
    """
    present = vectors.any(axis=1, keepdims=True)
    order = np.random.default_rng(seed).permutation(np.flatnonzero(present))
    sample = vectors[order[:_ROWS_FOR_BASIS]]
    centre = sample.mean(axis=0, dtype=np.float64).astype(np.float32)
    sample = sample - centre
    sizes = [(len(one.layers), one.width // len(one.layers)) for one in encoders]
    scale = layer_scales(sizes, sample, lower_layers) if encoders else _common_scale(sample)
    basis = leading_basis(unit(sample * scale), COMPONENTS, seed).astype(np.float16)
    points = unit((vectors[landmarks] - centre) * scale) @ basis.astype(np.float32)
    offset = np.zeros(basis.shape[1] + len(points), np.float32)
    uncentred = make(
        centre=centre, scale=scale, basis=basis, landmarks=points.astype(np.float16), offset=offset
    )
    features = features_of(uncentred, vectors)
    offset = (features.sum(axis=0, dtype=np.float64) / present.sum()).astype(np.float32)
    np.subtract(features, offset, out=features, where=present)
    return replace(uncentred, offset=offset), features


def features_of(featurizer: VectorFeatures, vectors: np.ndarray) -> np.ndarray:
    features = np.empty((len(vectors), len(featurizer.offset)), np.float32)
    for start in range(0, len(vectors), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        features[rows] = featurizer.features(vectors[rows])
    return features


def leading_basis(points: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Return at most `size` orthonormal columns that nearly span the leading singular vectors."""
    if len(points) <= size:
        span = points.T
    else:
        mixing = np.random.default_rng(seed).standard_normal((len(points), size), np.float32)
        span = points.T @ (points @ (points.T @ mixing))
    return linalg.qr(span, mode="economic", check_finite=False)[0]


def _common_scale(centred: np.ndarray) -> np.ndarray:
    """Bring a user's vectors near one, whatever their units, so that 32 bits hold their squares."""
    return np.full(centred.shape[1], 1 / max(np.abs(centred).max(), 1e-30), np.float32)


def layer_scales(
    sizes: Sequence[tuple[int, int]], centred: np.ndarray, lower_layers: float = LOWER_LAYERS
) -> np.ndarray:
    """Return a factor for each dimension, which divides each layer by its spread.

    `sizes` has each encoder's number of layers, and the length of one.
    """
    variances, scales, start = np.mean(centred**2, axis=0), [], 0
    for layers, size in sizes:
        for layer in range(layers):
            spread = np.sqrt(variances[start : start + size].sum())
            start += size
            weight = 1.0 if layer == layers - 1 else lower_layers
            scales.append(np.full(size, weight / max(spread, 1e-3), np.float32))
    return np.concatenate(scales)
