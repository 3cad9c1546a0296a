"""Charts, declared as data. HTML draws them with CSS and SVG, and ``.plot()`` with matplotlib.

An end of an interval that is infinite is drawn as an arrow, and what is NaN is not drawn.
"""

import abc
import datetime
import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal, Self, TypeAlias

import attrs

from splitbench.report.render import numbers

Tone: TypeAlias = Literal["good", "bad", "warning", "muted", "strong"] | None

#: The symbol and the meaning of each cell of a `Matrix`.
VERDICTS = {
    "better": ("+", "Row beats column"),
    "worse": ("−", "Column beats row"),
    "same": ("=", "Identical"),
    "unclear": ("?", "Cannot tell"),
}


def _floats(values: Iterable[float | None]) -> tuple[float, ...]:
    return tuple(math.nan if value is None else float(value) for value in values)


def _items(values: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(values)


def _grid(rows: Iterable[Iterable[Any]]) -> tuple[tuple[Any, ...], ...]:
    return tuple(map(tuple, rows))


@attrs.frozen
class Axis:
    """A label, and whether values are fractions to show as percentages, or on a log scale."""

    label: str = ""
    percent: bool = False
    log: bool = False


@attrs.frozen(kw_only=True)
class Chart(abc.ABC):
    """``.plot()`` draws the charts that are ``main``."""

    title: str = ""
    caption: str = ""
    main: bool = True

    @property
    @abc.abstractmethod
    def empty(self) -> bool:
        """Whether there is nothing to draw."""


@attrs.frozen
class Mark:
    """A point with its interval."""

    estimate: float
    low: float = math.nan
    high: float = math.nan
    tone: Tone = None


@attrs.frozen
class Entry:
    """A line of a forest plot: a mark or ``None`` for each series, and a note at its end."""

    label: str
    marks: tuple[Mark | None, ...] = attrs.field(converter=_items)
    note: str = ""


@attrs.frozen(kw_only=True)
class Forest(Chart):
    """Estimates and intervals on one axis. ``series`` names the marks if an entry has two."""

    entries: tuple[Entry, ...] = attrs.field(converter=_items)
    axis: Axis = Axis()
    series: tuple[str, ...] = attrs.field(default=(), converter=_items)
    reference: float | None = 0.0

    @property
    def empty(self) -> bool:
        return not self.entries


@attrs.frozen(kw_only=True)
class Ranks(Forest):
    """A forest plot whose marks are ranks, from 1 to the number of entries."""

    axis: Axis = Axis("Rank (1 is best)")
    reference: float | None = None


@attrs.frozen(kw_only=True)
class Matrix(Chart):
    """Each row against each column: "better", "worse", "same", "unclear", or "" for neither."""

    labels: tuple[str, ...] = attrs.field(converter=_items)
    verdicts: tuple[tuple[str, ...], ...] = attrs.field(converter=_grid)

    @property
    def empty(self) -> bool:
        return len(self.labels) < 2


@attrs.frozen
class Line:
    """Points joined in order, with a band from ``low`` to ``high`` if those are given."""

    label: str
    x: tuple[float, ...] = attrs.field(converter=_floats)
    y: tuple[float, ...] = attrs.field(converter=_floats)
    low: tuple[float, ...] = attrs.field(default=(), converter=_floats)
    high: tuple[float, ...] = attrs.field(default=(), converter=_floats)

    @classmethod
    def of(cls, label: str, x: Iterable[float], figures: Sequence[numbers.Estimated]) -> Self:
        """The line through estimates, with their intervals as its band."""
        return cls(
            label, x, *([getattr(f, k) for f in figures] for k in ("estimate", "low", "high"))
        )


@attrs.frozen
class Point:
    """A place on a plane, with an interval along each axis. It is drawn with its number."""

    label: str
    x: Mark
    y: Mark

    @property
    def cross(self) -> list[list[tuple[float, float]]]:
        x, y = self.x, self.y
        return [
            [(x.low, y.estimate), (x.high, y.estimate)],
            [(x.estimate, y.low), (x.estimate, y.high)],
        ]


@attrs.frozen(kw_only=True)
class Curve(Chart):
    """Lines on shared axes, with a rule across at ``reference`` and one upright at ``marker``."""

    lines: tuple[Line, ...] = attrs.field(converter=_items)
    points: tuple[Point, ...] = attrs.field(default=(), converter=_items)
    x_axis: Axis = Axis()
    y_axis: Axis = Axis()
    reference: float | None = None
    marker: float | None = None

    @property
    def empty(self) -> bool:
        return not any(math.isfinite(y) for line in self.lines for y in line.y)

    def dotted(self, line: Line) -> bool:
        """Whether a line has few enough points to mark each."""
        return len(line.x) <= 30


@attrs.frozen
class Bar:
    label: str
    value: float
    tone: Tone = None
    note: str = ""


@attrs.frozen(kw_only=True)
class Bars(Chart):
    """Labelled horizontal bars from zero. A bar with no note shows its value."""

    bars: tuple[Bar, ...] = attrs.field(converter=_items)
    axis: Axis = Axis()

    @property
    def empty(self) -> bool:
        return not self.bars

    def note(self, bar: Bar) -> str:
        return bar.note or (numbers.percent if self.axis.percent else numbers.number)(bar.value)


@attrs.frozen(kw_only=True)
class Histogram(Chart):
    """Counts between ``edges``, with lines over them (in counts) and a rule at ``marker``."""

    edges: tuple[float, ...] = attrs.field(converter=_floats)
    counts: tuple[float, ...] = attrs.field(converter=_floats)
    lines: tuple[Line, ...] = attrs.field(default=(), converter=_items)
    x_axis: Axis = Axis()
    y_axis: Axis = Axis()
    marker: float | None = None

    @property
    def empty(self) -> bool:
        return not any(self.counts)


@attrs.frozen(kw_only=True)
class Calendar(Chart):
    """Who holds each row on each day. A cell is an index into ``legend``, or -1 for nobody."""

    labels: tuple[str, ...] = attrs.field(converter=_items)
    days: tuple[datetime.date, ...] = attrs.field(converter=_items)
    cells: tuple[tuple[int, ...], ...] = attrs.field(converter=_grid)
    legend: tuple[str, ...] = attrs.field(converter=_items)

    @property
    def empty(self) -> bool:
        return not (self.labels and self.days)

    def dates(self) -> dict[int, str]:
        """The days to name on the axis, by index: at most eight, whole weeks apart."""
        step = 7 * math.ceil(len(self.days) / 56)
        return {i: f"{day.day} {day:%b}" for i, day in enumerate(self.days) if i % step == 0}
