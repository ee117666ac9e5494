"""The geometry of line charts. The templates draw them as SVG."""

from dataclasses import dataclass, field

import numpy as np

from textprior.labels.tally import Curve
from textprior.report.results import FREQUENCY_BANDS, EffectCurves
from textprior.validation.intervals import ratio, ratio_interval, share_interval

# One unit is about one pixel on a phone, so that lettering stays legible there.
LEFT, RIGHT, TOP, BOTTOM = 40, 326, 10, 190
_CURVE_POINTS = 80
_FEWEST_ON_CURVE = 10  # rows; the precision of fewer is noise
_LEAST_EFFECT_AXIS = 0.08  # so that a slight effect looks slight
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
    y_names: dict[float, str] = field(default_factory=dict)  # in place of the shares

    def __post_init__(self) -> None:
        self.step = next(s for s in (0.01, 0.02, 0.05, 0.1, 0.2) if self.high - self.low <= 5 * s)
        self.low = min(np.floor(self.low / self.step + 1e-9) * self.step, 1 - self.step)
        self.high = max(np.ceil(self.high / self.step - 1e-9) * self.step, self.low + self.step)

    @property
    def y_ticks(self) -> dict[float, str]:
        shares = np.arange(self.low, self.high + self.step / 2, self.step).tolist()
        return self.y_names or {share: f"{share:z.0%}" for share in shares}

    def x(self, value: float) -> float:
        return round(float(LEFT + value * (RIGHT - LEFT)), 1)

    def y(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(float(BOTTOM - np.clip(share, 0, 1) * (BOTTOM - TOP)), 1)


def calibration_chart(bins: list[np.ndarray], x_title: str) -> Chart:
    """Chart the share right against the confidence, from each model's `calibration_bins`."""
    lines = [Line("guide", [(0, 0), (1, 1)])]
    for style, counts in zip(_STYLES, bins, strict=False):
        # A bin of a few rows swings wildly, and would draw the eye from the bins that matter.
        shown, dots = counts[0] >= min(_FEWEST_ON_CURVE, counts[0].max() / 4), []
        for rows, confidence, right in counts[:, shown].T:
            tip = f"At {confidence / rows:.0%}: {right:,.0f} of {rows:,.0f}, {right / rows:.1%}"
            dots.append(Dot(confidence / rows, right / rows, tip, share_interval(right, rows)))
        lines.append(_line_through(style, dots))
    return Chart(x_title, _percent_ticks(), lines=lines)


def coverage_chart(curves: list[Curve], chosen: tuple[float, float] | None, x_title: str) -> Chart:
    """Chart precision against coverage. `chosen` is the point of the first model's thresholds."""
    lines = []
    for style, curve in zip(_STYLES, curves, strict=False):
        reliable = curve.coverage[curve.kept >= min(_FEWEST_ON_CURVE, curve.kept[-1] / 2)]
        steps = np.linspace(min(max(reliable[0], 0.02), reliable[-1]), reliable[-1], _CURVE_POINTS)
        at = np.unique(np.searchsorted(curve.coverage, steps))
        points = list(zip(curve.coverage[at], curve.precision[at], strict=True))
        lines.append(Line(style, points, [Dot(*points[-1], f"At the end: {points[-1][1]:.1%}")]))
    if chosen is not None:
        lines.append(Line("chosen", [chosen], [Dot(*chosen, "The model's threshold")]))
    heights = [y for line in lines for _, y in line.points]
    return Chart(x_title, _percent_ticks(), min(heights), max(heights), lines)


def frequency_chart(found: dict[str, tuple[int, np.ndarray]]) -> Chart:
    """Chart the score by how often training saw a row's category.

    `found` gives each band's rows, and the summed `ratio_terms` of each model and the baseline.
    """
    names = [name for name in FREQUENCY_BANDS if name in found]
    rows = np.array([found[name][0] for name in names])
    *models, baseline = zip(*(found[name][1] for name in names), strict=True)
    places = (np.arange(len(names)) + 0.5) / len(names)
    # A band of a few rows keeps its dot, but is too noisy to bend a line.
    reliable = np.flatnonzero(rows >= min(_FEWEST_ON_CURVE, rows.max()))
    guesses = [(places[band], ratio(baseline[band])[0]) for band in reliable]
    lines = [_line_through("guide", [Dot(x, y, f"Baseline: {y:.1%}") for x, y in guesses])]
    for number, (style, bands) in enumerate(zip(_STYLES, models, strict=False)):
        apart = (number - (len(models) - 1) / 2) * 0.025
        dots = []
        for x, name, sums in zip(places + apart, names, bands, strict=True):
            score = ratio(sums)[0]
            dots.append(Dot(x, score, f"{name}: {score:.1%}", ratio_interval(sums)))
        lines.append(Line(style, [(dots[band].x, dots[band].y) for band in reliable], dots))
    heights = [dot.y for line in lines for dot in line.dots]
    heights += [y for line in lines[1:] for band in reliable for y in line.dots[band].whisker or ()]
    ticks = [(x, name, f"{n:,}") for x, name, n in zip(places, names, rows, strict=True)]
    title = "Times seen in training, and rows scored"
    return Chart(title, ticks, min(heights), max(heights), lines)


def effect_chart(effect: EffectCurves) -> Chart:
    """Chart a number's effect. The points are evenly spaced, so the axis runs by quantiles."""
    count = len(effect.points)
    places = np.linspace(0.05, 0.8 if effect.missing else 0.95, count).tolist()
    room = (places[-1] - places[0]) * (RIGHT - LEFT) / (7 * max(map(len, effect.points)) + 10)
    every = int(np.ceil((count - 1) / max(room, 1)))
    ticks = [(x, point, "") for x, point in zip(places, effect.points, strict=True)][::every]

    def shown(y: float) -> str:
        return _short(float(np.interp(y, [0, 1], effect.unit))) if effect.unit else f"{y:.1%}"

    lines = []
    for number, (name, chances) in enumerate(effect.lines.items()):
        at = zip(places, effect.points, chances.tolist(), strict=True)
        lines.append(
            _line_through(f"b{number}", [Dot(x, y, f"{name} at {p}: {shown(y)}") for x, p, y in at])
        )
        if name in effect.missing:
            y = effect.missing[name]
            lines[-1].dots.append(Dot(0.98, y, f"{name} when blank: {shown(y)}"))
    ticks += [(0.98, "blank", "")] if effect.missing else []
    heights = [dot.y for line in lines for dot in line.dots]
    spare = max(_LEAST_EFFECT_AXIS - (max(heights) - min(heights)), 0) / 2
    title = effect.column[:40] if effect.along in ("value", "date") else effect.along.capitalize()
    chart = Chart(title, ticks, max(min(heights) - spare, 0), min(max(heights) + spare, 1), lines)
    if effect.unit:
        chart.y_names = {y: shown(y) for y in chart.y_ticks}
    return chart


def scatter_chart(points: list[np.ndarray]) -> Chart:
    """Chart each model's estimates against the true values. The furthest lie on the edge."""
    low, high = np.quantile(np.vstack(points), [0.005, 0.995])
    span = (high - low) or 1.0
    lines = [Line("guide", [(0, 0), (1, 1)])]
    for style, own in zip(_STYLES, points, strict=False):
        places = np.clip((own - low) / span, 0, 1).tolist()
        tips = [f"True {truth:,.6g}, predicted {estimate:,.6g}" for truth, estimate in own]
        lines.append(
            Line(style, [], [Dot(x, y, tip) for (x, y), tip in zip(places, tips, strict=True)])
        )
    power = 10 ** np.floor(np.log10(span / 5))
    step = next(power * size for size in (1, 2, 5, 10) if span <= 5 * power * size)
    values = np.arange(np.ceil(low / step), (low + span) / step + 1e-9) * step
    names = {float((value - low) / span): _short(value) for value in values}
    x_ticks = [(place, name, "") for place, name in names.items()]
    return Chart("True value across, estimate up", x_ticks, lines=lines, y_names=names)


def _short(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e4, "k")):
        if abs(value) >= size:
            return f"{value / (1e3 if suffix == 'k' else size):.4g}{suffix}"
    return f"{value:z.4g}"


def _line_through(style: str, dots: list[Dot]) -> Line:
    return Line(style, [(dot.x, dot.y) for dot in dots], dots)


def _percent_ticks() -> list[tuple[float, str, str]]:
    return [(share, f"{share:.0%}", "") for share in (0, 0.25, 0.5, 0.75, 1)]
