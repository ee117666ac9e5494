"""The geometry of line charts. The templates draw them as SVG."""

from dataclasses import dataclass, field

import numpy as np

from textprior.report.evidence import FREQUENCY_BANDS, Evidence
from textprior.report.intervals import share_interval

# One unit is about one pixel on a phone, so that lettering stays legible there.
LEFT, RIGHT, TOP, BOTTOM = 40, 326, 10, 190
_CURVE_POINTS = 80
_FEWEST_ON_CURVE = 10  # rows; the precision of fewer is noise
_STYLES = ("first", "second")


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    tip: str
    whisker: tuple[float, float] | None = None


@dataclass(frozen=True)
class Line:
    style: str
    points: list[tuple[float, float]]
    dots: list[Dot] = field(default_factory=list)


@dataclass
class Chart:
    """x runs from 0 to 1, and y over the round range of shares that holds `low` to `high`."""

    x_title: str
    x_ticks: list[tuple[float, str, str]]  # value, label, and a second line
    low: float = 0.0
    high: float = 1.0
    lines: list[Line] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.step = next(s for s in (0.01, 0.02, 0.05, 0.1, 0.2) if self.high - self.low <= 5 * s)
        self.low = min(np.floor(self.low / self.step + 1e-9) * self.step, 1 - self.step)
        self.high = max(np.ceil(self.high / self.step - 1e-9) * self.step, self.low + self.step)

    @property
    def y_ticks(self) -> list[float]:
        return np.arange(self.low, self.high + self.step / 2, self.step).tolist()

    def x(self, value: float) -> float:
        return round(float(LEFT + value * (RIGHT - LEFT)), 1)

    def y(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(float(BOTTOM - np.clip(share, 0, 1) * (BOTTOM - TOP)), 1)


def calibration_chart(bins: list[np.ndarray]) -> Chart:
    """bins: for each model, (3, bins): rows, summed confidence and correct rows."""
    lines = [Line("guide", [(0, 0), (1, 1)])]
    for style, counts in zip(_STYLES, bins, strict=False):
        # A bin of a few rows swings wildly, and would draw the eye from the bins that matter.
        shown = counts[0] >= min(_FEWEST_ON_CURVE, counts[0].max() / 4)
        dots = [
            _share_dot(confidence / rows, correct, rows, f"Sure at {confidence / rows:.0%}")
            for rows, confidence, correct in counts[:, shown].T
        ]
        lines.append(_through(style, dots))
    return Chart("Confidence", _percent_ticks(), lines=lines)


def coverage_chart(models: list[Evidence], operating: tuple[float, float] | None) -> Chart:
    """`operating`: the (coverage, precision) of the first model's own threshold."""
    lines = []
    for style, model in zip(_STYLES, models, strict=False):
        _, rows, correct = model.coverage_curve()
        fewest = min(max(_FEWEST_ON_CURVE, model.rows / 50), model.rows / 2)
        at = np.unique(np.searchsorted(rows, np.linspace(fewest, model.rows, _CURVE_POINTS)))
        points = list(zip(rows[at] / model.rows, correct[at] / rows[at], strict=True))
        lines.append(Line(style, points, [Dot(*points[-1], f"All rows: {points[-1][1]:.1%}")]))
    if operating is not None:
        lines.append(Line("chosen", [operating], [Dot(*operating, "The model's threshold")]))
    heights = [y for line in lines for _, y in line.points]
    return Chart("Share of rows kept", _percent_ticks(), min(heights), max(heights), lines)


def frequency_chart(counts: np.ndarray) -> Chart:
    """counts: (2 + models, bands): rows, then the correct rows of each model and the baseline."""
    used = np.flatnonzero(counts[0])
    rows, *models, baseline = counts[:, used]
    names = np.array(list(FREQUENCY_BANDS))[used]
    places = (np.arange(len(used)) + 0.5) / len(used)
    # A band of a few rows keeps its dot, but is too noisy to bend a line.
    solid = np.flatnonzero(rows >= min(_FEWEST_ON_CURVE, rows.max()))
    guesses = zip(places[solid], (baseline / rows)[solid], strict=True)
    lines = [_through("guide", [Dot(x, y, f"Baseline: {y:.1%}") for x, y in guesses])]
    for number, (style, correct) in enumerate(zip(_STYLES, models, strict=False)):
        apart = (number - (len(models) - 1) / 2) * 0.025
        own = [_share_dot(*band) for band in zip(places + apart, correct, rows, names, strict=True)]
        lines.append(Line(style, [(own[band].x, own[band].y) for band in solid], own))
    dots = [dot for line in lines for dot in line.dots]
    heights = [y for dot in dots for y in dot.whisker or (dot.y,)]
    ticks = [(x, str(name), f"{n:,.0f}") for x, name, n in zip(places, names, rows, strict=True)]
    title = "Times seen in training, and rows scored"
    return Chart(title, ticks, min(heights), max(heights), lines)


def _share_dot(x: float, correct: float, rows: float, name: str) -> Dot:
    tip = f"{name}: {correct:,.0f} of {rows:,.0f} right, {correct / rows:.1%}"
    return Dot(x, correct / rows, tip, share_interval(correct, rows))


def _through(style: str, dots: list[Dot]) -> Line:
    return Line(style, [(dot.x, dot.y) for dot in dots], dots)


def _percent_ticks() -> list[tuple[float, str, str]]:
    return [(share, f"{share:.0%}", "") for share in (0, 0.25, 0.5, 0.75, 1)]
