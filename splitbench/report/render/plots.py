"""A document's main charts, drawn with matplotlib."""

import io
import itertools
import math
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from splitbench.contract.errors import InputError
from splitbench.report.render import charts
from splitbench.report.render import document as doc
from splitbench.report.render.escaping import for_matplotlib
from splitbench.report.render.scales import Scale, forest_scale, markers, plane_scales

_SERIES = ("#3a6fd8", "#e8912d", "#189a8c", "#b455b6", "#d6494f", "#7d8590")
_GREY = "#6b7280"
_TONES = {"good": "#0e8f68", "bad": "#d9552f", "warning": "#bd7c08", "muted": _GREY}
_VERDICTS = {"better": "#0e8f68", "worse": "#d9552f", "same": "#6f7f9c", "unclear": "#e5e7eb"}
_WIDTH, _ROW_HEIGHT = 9.0, 0.3  # inches


class ReportFigure(Figure):
    """A figure that shows itself in a notebook, without pyplot and its global state."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def draw(document: doc.Document) -> Figure:
    found = list(_charts(doc.shown(document.blocks, html=True), ""))
    found = [(title, chart) for title, chart in found if chart.main] or found
    if not found:
        raise InputError("This result has nothing to plot.")
    heights = [_height(chart) for _, chart in found]
    figure = ReportFigure(figsize=(_WIDTH, sum(heights) + 0.4), layout="constrained")
    figure.suptitle(_text(document.title), fontweight="bold")
    panels = figure.subplots(len(found), squeeze=False, height_ratios=heights)[:, 0]
    for axes, (title, chart) in zip(panels, found, strict=True):
        axes.set_title(_text(title), loc="left", fontsize="medium")
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_axisbelow(True)
        _draw(axes, chart)
    return figure


def _charts(blocks: Iterable[doc.Block], heading: str) -> Iterator[tuple[str, charts.Chart]]:
    for block in blocks:
        if isinstance(block, doc.Section):
            yield from _charts(block.blocks, heading or block.title)
        elif isinstance(block, charts.Chart):
            yield block.title or heading, block


def _height(chart: charts.Chart) -> float:
    match chart:
        case charts.Forest(entries=rows) | charts.Bars(bars=rows):
            return 1.3 + _ROW_HEIGHT * len(rows)
        case charts.Matrix(labels=labels) | charts.Calendar(labels=labels):
            return 1.3 + _ROW_HEIGHT * 0.6 * len(labels)
    return 3.6


def _draw(axes: Axes, chart: charts.Chart) -> None:
    match chart:
        case charts.Forest():
            _forest(axes, chart)
        case charts.Bars(bars=bars):
            colours = [_TONES.get(bar.tone or "", _SERIES[0]) for bar in bars]
            drawn = axes.barh(range(len(bars)), [bar.value for bar in bars], color=colours)
            axes.bar_label(drawn, [_text(chart.note(bar)) for bar in bars], padding=3)
            _rows(axes, [bar.label for bar in bars])
            _axis(axes, "x", Scale.over([0, *(bar.value for bar in bars)], chart.axis))
        case charts.Matrix(labels=labels):
            codes = {verdict: code for code, verdict in enumerate(charts.VERDICTS)}
            keys = [(meaning, _VERDICTS[v]) for v, (_, meaning) in charts.VERDICTS.items()]
            _grid(axes, [[codes.get(v, -1) for v in row] for row in chart.verdicts], keys)
            _rows(axes, [f"{name}  {place}" for place, name in enumerate(labels, 1)])
            places = range(0, len(labels), math.ceil(len(labels) / 25))
            axes.set_xticks(places, [str(place + 1) for place in places])
        case charts.Calendar():
            keys = [(name, _SERIES[i % len(_SERIES)]) for i, name in enumerate(chart.legend)]
            _grid(axes, chart.cells, keys)
            _rows(axes, chart.labels)
            axes.set_xticks([day - 0.5 for day in chart.dates()], list(chart.dates().values()))
        case charts.Curve() | charts.Histogram():
            _plane(axes, chart)


def _text(text: str, width: int = 80) -> str:
    return textwrap.fill(for_matplotlib(text), width)


def _rows(axes: Axes, labels: Sequence[str]) -> None:
    axes.set_yticks(range(len(labels)), [_text(label, 44) for label in labels], fontsize="small")
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def _axis(axes: Axes, which: Literal["x", "y"], scale: Scale) -> None:
    axes.set(**{f"{which}scale": "log" if scale.axis.log else "linear"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_ticks(scale.ticks, [scale.label(tick) for tick in scale.ticks])
    axis.set_ticks([], minor=True)
    axis.set_label_text(_text(scale.axis.label, 80 if which == "x" else 40))
    axis.grid(color="#e5e7eb")
    axes.set(**{f"{which}lim": (scale.low, scale.high)})


def _legend(axes: Axes, keys: Iterable[tuple[str, Line2D]]) -> None:
    named = [(_text(name, 28), handle) for name, handle in keys if name]
    if named:
        names, handles = zip(*named, strict=True)
        axes.legend(
            handles, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small"
        )


def _forest(axes: Axes, chart: charts.Forest) -> None:
    scale = forest_scale(chart)
    for row, entry in enumerate(chart.entries):
        for series, mark in enumerate(entry.marks):
            if mark is None:
                continue
            y = row + 0.32 * (series - (len(entry.marks) - 1) / 2)
            colour = _TONES.get(mark.tone or "", _SERIES[0])
            ends = np.clip([mark.low, mark.high], scale.low, scale.high)
            axes.plot(ends, [y, y], color=colour, linewidth=1 if series else 2)
            axes.plot(mark.estimate, y, "o", color=colour, ms=5, mfc="white" if series else colour)
            arrows = ((scale.low, "<"), (scale.high, ">"))
            for edge, arrow in itertools.compress(arrows, scale.overflow(mark)):
                axes.plot(edge, y, arrow, color=colour, ms=5, clip_on=False)
    if chart.reference is not None:
        axes.axvline(chart.reference, color=_GREY, linewidth=1, zorder=1)
    _rows(axes, [entry.label for entry in chart.entries])
    _axis(axes, "x", scale)
    dots = (Line2D([], [], marker="o", color=_GREY, mfc=fill) for fill in (_GREY, "white"))
    _legend(axes, zip(chart.series, dots, strict=False))


def _grid(axes: Axes, cells: Sequence[Sequence[int]], keys: Sequence[tuple[str, str]]) -> None:
    axes.imshow(
        np.ma.masked_less(cells, 0),
        cmap=ListedColormap([colour for _, colour in keys]),
        vmin=-0.5,
        vmax=len(keys) - 0.5,
        aspect="auto",
        interpolation="nearest",
    )
    axes.hlines(np.arange(len(cells)) + 0.5, -0.5, len(cells[0]) - 0.5, color="white")
    _legend(axes, ((name, Line2D([], [], color=colour, linewidth=6)) for name, colour in keys))


def _plane(axes: Axes, chart: charts.Curve | charts.Histogram) -> None:
    across, up = plane_scales(chart)
    if isinstance(chart, charts.Histogram):
        axes.stairs(chart.counts, chart.edges, fill=True, color=_SERIES[0], alpha=0.7)
    elif chart.reference is not None:
        axes.axhline(chart.reference, color=_GREY, linewidth=1)
    if chart.marker is not None:
        axes.axvline(chart.marker, color=_GREY, linewidth=1, linestyle="--")
    keys = []
    for index, line in enumerate(chart.lines, isinstance(chart, charts.Histogram)):
        colour = _SERIES[index % len(_SERIES)]
        if line.low:
            low, high = np.clip([line.low, line.high], up.low, up.high)
            axes.fill_between(line.x, low, high, color=colour, alpha=0.15, linewidth=0)
        dots = "." if isinstance(chart, charts.Curve) and chart.dotted(line) else ""
        keys.append((line.label, axes.plot(line.x, line.y, color=colour, marker=dots)[0]))
    for number, point in enumerate(chart.points if isinstance(chart, charts.Curve) else (), 1):
        for arm in point.cross:
            axes.plot(*zip(*arm, strict=True), color=_GREY, linewidth=1, alpha=0.6)
        keys.append((f"{number} {point.label}", Line2D([], [], linestyle="")))
    pill = {"boxstyle": "round,rounding_size=0.7", "color": _SERIES[0]}
    for text, x, y in markers(chart, across, up):
        axes.text(x, y, text, color="white", size="x-small", ha="center", va="center", bbox=pill)
    _axis(axes, "x", across)
    _axis(axes, "y", up)
    _legend(axes, keys)
