"""The geometry of category maps: learnt vectors, and mixtures of the bases, on a plane."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len, set_cell_size
from scipy.linalg import orthogonal_procrustes

from textprior.inference.model import CategoryMap
from textprior.report.results import LearntCategories
from textprior.runtime.display import counted, printable

SIZE = np.array([340, 250])
_MARGIN = 24
_MOST_NAMES = 9
_COLOURS = 8
_NAME_CELLS = 16
_CELL_WIDTH, _LINE_HEIGHT = 6.2, 13  # of the lettering, in the units of SIZE


class MapPoint(NamedTuple):
    x: float
    y: float
    radius: float
    style: str
    tip: str


class MapLabel(NamedTuple):
    x: float
    y: float
    text: str


@dataclass(frozen=True)
class MapPlane:
    """One map. `corners` are the pure bases. If it is `flat`, y is only the frequency."""

    points: list[MapPoint]
    labels: list[MapLabel] = field(default_factory=list)
    corners: list[MapLabel] = field(default_factory=list)
    flat: bool = False


@dataclass(frozen=True)
class FieldMaps:
    categories: int
    ends: tuple[str, str] | None  # the classes between which the vectors are coloured
    vectors: MapPlane
    mixtures: MapPlane | None
    epochs: list[tuple[int, MapPlane, MapPlane | None]]


def field_maps(found: LearntCategories) -> FieldMaps:
    shown, rows, leans = found.shown, found.rows_of(found.shown), found.leans
    places, flat = _oriented_plane(shown, leans)
    if flat:
        places[:, 1] = np.log(np.maximum(rows, 1))
    points = _points(_scaled_to_frame(places), shown, rows, leans)
    vectors = MapPlane(points, _labels(points, shown.names), flat=flat)
    return FieldMaps(found.count, found.ends, vectors, _mixtures(shown, rows), _epochs(found))


def _oriented_plane(shown: CategoryMap, leans: dict[str, int]) -> tuple[np.ndarray, bool]:
    """Return `principal_plane`, flipped so that the higher classes lie to the right."""
    places, flat = principal_plane(shown.vectors)
    if places[:, 0] @ [leans.get(name, 0) for name in shown.names] < 0:
        places[:, 0] *= -1
    return places, flat


def principal_plane(vectors: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return the (n, 2) principal components, and whether the vectors lie on one line."""
    centred = vectors.astype(np.float64) - vectors.mean(axis=0)
    # From the (n, n) Gram matrix, because a directly customized layer has very long vectors.
    variances, axes = np.linalg.eigh(centred @ centred.T)
    places = axes[:, :-3:-1] * np.sqrt(np.maximum(variances[:-3:-1], 0))
    return places, bool(variances[-2] <= 1e-8 * variances[-1])


def _scaled_to_frame(places: np.ndarray) -> np.ndarray:
    """Stretch each axis to fill the frame, with y upward."""
    spread = np.ptp(places, axis=0)
    shares = np.full(places.shape, 0.5)
    np.divide(places - places.min(axis=0), spread, out=shares, where=spread > 1e-6 * spread.max())
    shares[:, 1] = 1 - shares[:, 1]
    return _MARGIN + shares * (SIZE - 2 * _MARGIN)


def _mixtures(shown: CategoryMap, rows: np.ndarray) -> MapPlane | None:
    """Place each category at the γ-weighted mean of the corners of a regular polygon."""
    if shown.gamma is None:
        return None
    count = shown.gamma.shape[1]
    angles = 2 * np.pi * np.arange(count) / count
    corners = np.stack([np.sin(angles), np.cos(angles)], axis=1)
    corners = _scaled_to_frame(np.array([[0.0, 0], [1, 0]]) if count == 2 else corners)
    places = shown.gamma @ corners
    if count == 2:
        places[:, 1] = _scaled_to_frame(np.log(np.maximum(rows, 1))[:, None].repeat(2, axis=1))[
            :, 1
        ]
    numbered = [
        MapLabel(x, y, str(n)) for n, (x, y) in enumerate(corners.round(1).tolist(), start=1)
    ]
    return MapPlane(_points(places, shown, rows, {}), corners=numbered, flat=count == 2)


def _epochs(found: LearntCategories) -> list[tuple[int, MapPlane, MapPlane | None]]:
    """Return each epoch's maps, rotated to match the last epoch's."""
    planes = []
    for epoch, shown in found.epochs.items():
        last, _ = _oriented_plane(found.epochs[max(found.epochs)], found.leans)
        places, rows = principal_plane(shown.vectors)[0], found.rows_of(shown)
        places = _scaled_to_frame(places @ orthogonal_procrustes(places, last)[0])
        vectors = MapPlane(_points(places, shown, rows, found.leans))
        planes.append((epoch, vectors, _mixtures(shown, rows)))
    return planes


def _points(
    places: np.ndarray, shown: CategoryMap, rows: np.ndarray, leans: dict[str, int]
) -> list[MapPoint]:
    """Return the categories' dots. Without `leans`, each takes the colour of its main basis."""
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
        points.append(MapPoint(x, y, radii[place], style, tip))
    return points


def _labels(points: list[MapPoint], names: list[str]) -> list[MapLabel]:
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
            labels.append(MapLabel(round(float(x), 1), round(float(middle[1]), 1), text))
        if len(labels) == _MOST_NAMES:
            break
    return labels
