"""The geometry of category maps: learnt vectors, and mixtures of the bases, on a plane."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len, set_cell_size
from scipy.linalg import orthogonal_procrustes

from textprior.inference.dataset import Dataset, objects
from textprior.inference.model import CategoryMap
from textprior.report.evidence import Evidence
from textprior.runtime.display import counted, printable
from textprior.training.trained import Trained

SIZE = np.array([340, 250])
_MARGIN = 24
_MOST_POINTS = 400
_MOST_POINTS_IN_EPOCH = 150
_MOST_NAMES = 9
_COLOURS = 8
_NAME_CELLS = 16
_CELL_WIDTH, _LINE_HEIGHT = 6.2, 13  # of the lettering, in the units of SIZE


class Point(NamedTuple):
    x: float
    y: float
    radius: float
    style: str
    tip: str


class Label(NamedTuple):
    x: float
    y: float
    text: str


@dataclass(frozen=True)
class Plane:
    """`corners`: where each basis alone would stand. `flat`: only x is learnt; y is frequency."""

    points: list[Point]
    labels: list[Label] = field(default_factory=list)
    corners: list[Label] = field(default_factory=list)
    flat: bool = False


@dataclass(frozen=True)
class FieldMaps:
    categories: int
    ends: tuple[str, str] | None  # the classes between which the vectors are coloured
    vectors: Plane
    mixtures: Plane | None
    epochs: list[tuple[int, Plane, Plane | None]]


def field_maps(evidence: Evidence, name: str, found: CategoryMap) -> FieldMaps | None:
    """The maps of one field's commonest categories, or None where they do not differ."""
    if len(found.names) < 2 or not np.ptp(found.vectors, axis=0).any():
        return None
    trained = evidence.trained
    shown, rows = _commonest(trained, name, found, _MOST_POINTS)
    sampled = found.history[-1].names if found.history else []
    leans = _leans(evidence, name, list(dict.fromkeys(shown.names + sampled)))
    places, flat = _turned(shown, leans)
    if flat:
        places[:, 1] = np.log(np.maximum(rows, 1))
    places = _fitted(places)
    points = _points(places, shown, rows, leans)
    vectors = Plane(points, _labels(points, shown.names), flat=flat)
    ends = (trained.labels.names[0], trained.labels.names[-1]) if leans else None
    epochs = _epochs(trained, name, found.history, leans)
    return FieldMaps(len(found.names), ends, vectors, _mixtures(shown, rows), epochs)


def _leans(evidence: Evidence, name: str, categories: list[str]) -> dict[str, int]:
    """From 0 to 4, how each category alone moves a few texts along the classes' order, if any."""
    trained, classes = evidence.trained, len(evidence.trained.labels)
    if classes > 2 and trained.labels.values is None:
        return {}
    cells = [[], *([category] for category in categories)]
    texts = {column: objects(some * len(cells)) for column, some in evidence.samples.items()}
    each = len(evidence.samples[trained.schema.text[0]])
    tried = objects([tuple(cell) for cell in cells for _ in range(each)])
    others = [field for field in trained.schema.meta if field != name]
    rows = Dataset(
        texts, dict.fromkeys(trained.schema.meta, tried), token_rules=trained.schema.token_rules
    ).blank(*others)
    places = (trained.probabilities(rows) @ np.arange(classes)).reshape(-1, each).mean(axis=1)
    leans = places[1:] - places[0]
    usual = np.quantile(np.abs(leans), 0.9)
    if usual < 1e-4:
        return {}
    steps = np.digitize(leans / usual, [-0.6, -0.2, 0.2, 0.6])
    return dict(zip(categories, steps.tolist(), strict=True))


def _turned(shown: CategoryMap, leans: dict[str, int]) -> tuple[np.ndarray, bool]:
    """`principal_plane`, whose signs are arbitrary, with the higher classes to the right."""
    places, flat = principal_plane(shown.vectors)
    if places[:, 0] @ [leans.get(name, 0) for name in shown.names] < 0:
        places[:, 0] *= -1
    return places, flat


def principal_plane(vectors: np.ndarray) -> tuple[np.ndarray, bool]:
    """(n, 2) principal components, and whether the vectors lie on one line."""
    centred = vectors.astype(np.float64) - vectors.mean(axis=0)
    # From the (n, n) Gram matrix, because a directly customized layer has very long vectors.
    variances, axes = np.linalg.eigh(centred @ centred.T)
    places = axes[:, :-3:-1] * np.sqrt(np.maximum(variances[:-3:-1], 0))
    return places, bool(variances[-2] <= 1e-8 * variances[-1])


def _commonest(
    trained: Trained, name: str, found: CategoryMap, count: int
) -> tuple[CategoryMap, np.ndarray]:
    rows = trained.categories[name].counts_of(found.names)
    kept = np.argsort(-rows, kind="stable")[:count]
    mixed = found.gamma is not None and found.gamma.shape[1] > 1
    gamma = np.asarray(found.gamma)[kept] if mixed else None
    return CategoryMap([found.names[i] for i in kept], found.vectors[kept], gamma), rows[kept]


def _fitted(places: np.ndarray) -> np.ndarray:
    """Each axis stretched to fill the frame, with y upward."""
    spread = np.ptp(places, axis=0)
    shares = np.full(places.shape, 0.5)
    np.divide(places - places.min(axis=0), spread, out=shares, where=spread > 1e-6 * spread.max())
    shares[:, 1] = 1 - shares[:, 1]
    return _MARGIN + shares * (SIZE - 2 * _MARGIN)


def _mixtures(shown: CategoryMap, rows: np.ndarray) -> Plane | None:
    """Each category at the γ-weighted mean of the corners of a regular polygon."""
    if shown.gamma is None:
        return None
    count = shown.gamma.shape[1]
    angles = 2 * np.pi * np.arange(count) / count
    corners = np.stack([np.sin(angles), np.cos(angles)], axis=1)
    corners = _fitted(np.array([[0.0, 0], [1, 0]]) if count == 2 else corners)
    places = shown.gamma @ corners
    if count == 2:
        places[:, 1] = _fitted(np.log(np.maximum(rows, 1))[:, None].repeat(2, axis=1))[:, 1]
    numbered = [Label(x, y, str(n)) for n, (x, y) in enumerate(corners.round(1).tolist(), start=1)]
    return Plane(_points(places, shown, rows, {}), corners=numbered, flat=count == 2)


def _epochs(
    trained: Trained, name: str, history: list[CategoryMap], leans: dict[str, int]
) -> list[tuple[int, Plane, Plane | None]]:
    """Epochs 1, 2, 4 and the last, each turned to match the last."""
    if len(history) < 2 or len(history[-1].names) < 2:
        return []
    last, _ = _turned(_commonest(trained, name, history[-1], _MOST_POINTS_IN_EPOCH)[0], leans)
    found = []
    for epoch in sorted({1, 2, min(4, max(len(history) - 1, 1)), len(history)}):
        shown, rows = _commonest(trained, name, history[epoch - 1], _MOST_POINTS_IN_EPOCH)
        places = principal_plane(shown.vectors)[0]
        places = _fitted(places @ orthogonal_procrustes(places, last)[0])
        found.append((epoch, Plane(_points(places, shown, rows, leans)), _mixtures(shown, rows)))
    return found


def _points(
    places: np.ndarray, shown: CategoryMap, rows: np.ndarray, leans: dict[str, int]
) -> list[Point]:
    """Without `leans`, a category takes the colour of its main basis."""
    crowding = np.clip(np.sqrt(120 / len(rows)), 0.65, 1.3)
    radii = (crowding * (2.2 + 4 * np.sqrt(rows / max(rows.max(), 1)))).round(1).tolist()
    points = []
    for place, (x, y) in enumerate(places.round(1).tolist()):
        tip, style = f"{shown.names[place][:60]}: {counted(int(rows[place]), 'row')}", ""
        if shown.gamma is not None:
            basis = int(shown.gamma[place].argmax())
            tip += f", {shown.gamma[place, basis]:.0%} basis {basis + 1}"
            style = f"b{basis % _COLOURS}"
        if leans:
            style = f"lean{leans[shown.names[place]]}"
        points.append(Point(x, y, radii[place], style, tip))
    return points


def _labels(points: list[Point], names: list[str]) -> list[Label]:
    """Name the outermost categories, then the commonest, wherever a name covers nothing else."""
    places = np.array([point[:2] for point in points])
    taken: list[tuple[np.ndarray, float]] = []
    labels = []
    for place in dict.fromkeys(
        [*places.argmin(axis=0), *places.argmax(axis=0), *range(len(names))]
    ):
        text = " ".join(printable(names[place][:60]).split())
        if cell_len(text) > _NAME_CELLS:
            text = set_cell_size(text, _NAME_CELLS - 1).rstrip() + "…"
        half = cell_len(text) * _CELL_WIDTH / 2 + 2
        x = np.clip(places[place, 0], half, SIZE[0] - half)
        middle = np.array([x, places[place, 1] - points[place].radius - 7])
        on_dot = (np.abs(places - middle) < [half, _LINE_HEIGHT / 2]).all(axis=1).any()
        on_name = any((np.abs(at - middle) < [half + w, _LINE_HEIGHT]).all() for at, w in taken)
        if not on_dot and not on_name:
            taken.append((middle, half))
            labels.append(Label(round(float(x), 1), round(float(middle[1]), 1), text))
        if len(labels) == _MOST_NAMES:
            break
    return labels
