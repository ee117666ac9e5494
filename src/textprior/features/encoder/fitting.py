"""From a column's vectors to its featurizer: a centre, a basis and the kernel's landmarks."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from textprior.inference.encoder import Encoder
from textprior.inference.featurizers.encoder import EncoderFeatures, unit

COMPONENTS = 512  # the kernel gains nothing from more
_ROWS_FOR_BASIS = 3000
_LOWER_LAYERS = 0.6  # their weight, beside the last one's
_ROWS_AT_ONCE = 4096


def fit_encoder_features(
    column: str,
    encoders: list[Encoder],
    windows: int,
    vectors: np.ndarray,
    landmarks: np.ndarray,
    seed: int,
) -> tuple[EncoderFeatures, np.ndarray]:
    """With the features of `vectors`, not all of which may be zero. `landmarks` are among them."""
    read = vectors.any(axis=1, keepdims=True)
    sample = vectors[
        np.random.default_rng(seed).permutation(np.flatnonzero(read))[:_ROWS_FOR_BASIS]
    ]
    centre = sample.mean(axis=0)
    scale = _layer_scales(encoders, sample - centre)
    basis = leading_basis(unit((sample - centre) * scale), COMPONENTS, seed).astype(np.float16)
    points = unit((vectors[landmarks] - centre) * scale) @ basis.astype(np.float32)
    offset = np.zeros(basis.shape[1] + len(points), np.float32)
    plain = EncoderFeatures(
        column, encoders, windows, centre, scale, basis, points.astype(np.float16), offset, True
    )
    features = features_of(plain, vectors)
    offset = (features.sum(axis=0, dtype=np.float64) / read.sum()).astype(np.float32)
    return replace(plain, offset=offset), np.subtract(features, offset, out=features, where=read)


def features_of(featurizer: EncoderFeatures, vectors: np.ndarray) -> np.ndarray:
    features = np.empty((len(vectors), len(featurizer.offset)), np.float32)
    for start in range(0, len(vectors), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        features[rows] = featurizer.features(vectors[rows])
    return features


def leading_basis(points: np.ndarray, size: int, seed: int) -> np.ndarray:
    """(features, ≤ size): orthonormal, and spanning nearly what the leading singular vectors do."""
    if len(points) <= size:
        span = points.T
    else:
        mixing = np.random.default_rng(seed).standard_normal((len(points), size), np.float32)
        span = points.T @ (points @ (points.T @ mixing))
    return linalg.qr(span, mode="economic", check_finite=False)[0]


def _layer_scales(encoders: list[Encoder], centred: np.ndarray) -> np.ndarray:
    """Layers differ in how far apart they put texts, so each is divided by its spread."""
    variances, scales, start = np.mean(centred**2, axis=0), [], 0
    for encoder in encoders:
        size = encoder.width // len(encoder.layers)
        for layer in encoder.layers:
            spread = np.sqrt(variances[start : (start := start + size)].sum())
            weight = 1.0 if layer == encoder.layers[-1] else _LOWER_LAYERS
            scales.append(np.full(size, weight / max(spread, 1e-3), np.float32))
    return np.concatenate(scales)
