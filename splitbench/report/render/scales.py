"""The range and ticks of a chart's axis, which pages and matplotlib share."""

import math
from collections.abc import Iterable
from typing import Self

import attrs

from splitbench.report.render import charts

_MARGIN = 0.04
_TICKS = 5
#: A marker's width and height, in hundredths of a chart's.
_MARKER = 2.0, 6.0
#: A forest plot's axis reaches at most this many times the bulk's range beyond the bulk.
_REACH = 2.0


@attrs.frozen
class Scale:
    low: float
    high: float
    axis: charts.Axis
    ticks: tuple[float, ...]

    @classmethod
    def over(cls, values: Iterable[float | None], axis: charts.Axis) -> Self:
        """A scale that holds all the finite values, with a margin."""
        known = _finite(values)
        if axis.log:
            known = [math.log10(value) for value in known if value > 0]
        low, high = min(known, default=0.0), max(known, default=0.0)
        span = high - low
        size = 1.0 if axis.log else abs(high) or 2.0
        margin = _MARGIN * span if span > 1e-7 * size else size / 2
        low, high = low - margin, high + margin
        if not axis.log:
            return cls(low, high, axis, _round_values(low, high))
        powers = [10.0**power for power in _round_values(low, high, whole=True)]
        low, high = 10**low, 10**high
        if len(powers) < 3:
            first = math.floor(math.log10(low))
            steps = (m * 10.0**power for power in range(first, first + 4) for m in (1, 2, 5))
            powers = [value for value in steps if low <= value <= high]
            powers = powers[:: 1 + (len(powers) > 8)]
        return cls(low, high, axis, tuple(powers) if len(powers) > 1 else _round_values(low, high))

    def at(self, value: float) -> float:
        """Where a value lies, from 0 to 100. What is off the scale lies on its edge."""
        value = min(max(value, self.low), self.high)
        if self.axis.log:
            return 100 * math.log(value / self.low) / math.log(self.high / self.low)
        return 100 * (value - self.low) / (self.high - self.low)

    def overflow(self, mark: charts.Mark) -> tuple[bool, bool]:
        """Whether a mark runs off the low end, and off the high end."""
        values = (mark.low, mark.estimate, mark.high)
        return any(v < self.low for v in values), any(v > self.high for v in values)

    def label(self, tick: float) -> str:
        value, unit = (100 * tick, "%") if self.axis.percent else (tick, "")
        plain = value == 0 or 1e-3 <= abs(value) < 1e7
        text = f"{value:,.10g}" if plain else f"{value:.10g}"
        return text.replace("e-0", "e-").replace("e+0", "e") + unit


def forest_scale(chart: charts.Forest) -> Scale:
    """Hold every interval, unless a few far ones would squash the rest. The first always fits."""
    if isinstance(chart, charts.Ranks):
        last = len(chart.entries)
        ticks = range(last + 1) if last <= 12 else _round_values(1, last + 0.5, whole=True)
        return Scale(0.5, last + 0.5, chart.axis, (1, *(t for t in ticks if t > 1 + last / 20)))
    ranges = [
        _finite(v for mark in entry.marks if mark for v in (mark.low, mark.estimate, mark.high))
        for entry in chart.entries
    ]
    ranges = [values for values in ranges if values]
    lows, highs = sorted(map(min, ranges)), sorted(map(max, ranges))
    ends = [*lows[:1], *highs[-1:]]
    if (far := len(ranges) // 4) and not chart.axis.log:
        bulk = _finite([lows[far], highs[-1 - far], *ranges[0], chart.reference])
        if reach := _REACH * (max(bulk) - min(bulk)):
            ends = [
                v for values in ranges for v in values if -reach <= v - min(bulk) <= 1.5 * reach
            ]
    return Scale.over([*ends, chart.reference], chart.axis)


def plane_scales(chart: charts.Curve | charts.Histogram) -> tuple[Scale, Scale]:
    """The scales of x and y."""
    xs = [chart.marker, *(x for line in chart.lines for x in line.x)]
    ys = [y for line in chart.lines for y in (*line.y, *line.low, *line.high)]
    if isinstance(chart, charts.Curve):
        xs += [x for point in chart.points for x in attrs.astuple(point.x)[:3]]
        ys += [y for point in chart.points for y in attrs.astuple(point.y)[:3]]
        return Scale.over(xs, chart.x_axis), Scale.over([*ys, chart.reference], chart.y_axis)
    heights = Scale.over([0, *ys, *chart.counts], chart.y_axis)
    heights = heights if chart.y_axis.log else attrs.evolve(heights, low=0.0)
    return Scale.over([*xs, *chart.edges], chart.x_axis), heights


def _finite(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None and math.isfinite(value)]


def _round_values(low: float, high: float, whole: bool = False) -> tuple[float, ...]:
    rough = max((high - low) / _TICKS, float(whole))
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(m * power for m in (1, 2, 5, 10) if m * power >= rough * (1 if whole else 0.85))
    return tuple(k * step for k in range(math.ceil(low / step), math.floor(high / step) + 1))


def markers(chart: charts.Chart, across: Scale, up: Scale) -> list[tuple[str, float, float]]:
    """Number a chart's points. Those that would hide each other share one marker, at the first."""
    found: dict[tuple[float, float], list[str]] = {}
    for number, point in enumerate(getattr(chart, "points", ()), 1):
        own = x, y = point.x.estimate, point.y.estimate
        near = (
            place
            for place in found
            if abs(across.at(place[0]) - across.at(x)) < _MARKER[0]
            and abs(up.at(place[1]) - up.at(y)) < _MARKER[1]
        )
        found.setdefault(next(near, own), []).append(str(number))
    return [(", ".join(numbers), *place) for place, numbers in found.items()]
