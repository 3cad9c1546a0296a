"""Charts for a page. Text is HTML and positions are percentages, so they read at any width."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

from splitbench.report.render import charts, numbers
from splitbench.report.render.scales import Scale, forest_scale, markers, plane_scales
from splitbench.report.render.tags import Content, Html, optional, tag

#: Past this many columns a matrix has no room for symbols, and equal neighbours are merged.
#: Past this many rows an axis at the foot is out of sight, and is repeated at the top.
_ROOMY = 24
_COLOURS = 6


def figure(chart: charts.Chart) -> Html:
    match chart:
        case charts.Forest():
            drawing = _forest(chart)
        case charts.Bars():
            drawing = _bars(chart)
        case charts.Matrix():
            drawing = _matrix(chart)
        case charts.Calendar():
            drawing = _calendar(chart)
        case charts.Curve() | charts.Histogram():
            drawing = _plane(chart)
        case _:
            raise TypeError(f"No page can draw a {type(chart).__name__}.")
    return tag(
        "figure", optional("figcaption", chart.title), drawing, optional("p.caption", chart.caption)
    )


def _legend(keys: Iterable[tuple[str, str]]) -> Html | None:
    """Name each style, which is a list of classes."""
    items = [tag("li", tag(f"i.{style}"), name) for style, name in keys if name]
    return tag("ul.legend", items) if items else None


def _place(scale: Scale, start: float, end: float | None = None) -> str:
    left = scale.at(start)
    return f"left:{left:.2f}%" + ("" if end is None else f";width:{scale.at(end) - left:.2f}%")


def _ticks(scale: Scale) -> list[Html]:
    return [tag("span", scale.label(tick), style=_place(scale, tick)) for tick in scale.ticks]


def _tracks(
    rows: Iterable[tuple[str, Content, str]], scale: Scale, reference: float | None
) -> Html:
    """Rows of a label, shapes on a shared axis, and a note."""
    rules = [tag("i.rule", style=_place(scale, tick)) for tick in scale.ticks]
    if reference is not None:
        rules.append(tag("i.rule.reference", style=_place(scale, reference)))
    lines = [
        tag("div.line", tag("span.name", name), tag("div.track", rules, shapes), tag("small", note))
        for name, shapes, note in rows
    ]
    axis = tag("div.axis", tag("div.ticks", _ticks(scale)), optional("p", scale.axis.label))
    top = tag("div.line.foot", tag("div.axis", tag("div.ticks.top", _ticks(scale))))
    return tag(
        "div.tracks", top if len(lines) > _ROOMY else None, lines, tag("div.line.foot", axis)
    )


def _forest(chart: charts.Forest) -> Content:
    scale = forest_scale(chart)

    def shapes(entry: charts.Entry) -> Iterator[Html]:
        for series, mark in enumerate(entry.marks):
            if mark is not None:
                figures = numbers.interval(mark, as_percent=scale.axis.percent)
                hint = "" if isinstance(chart, charts.Ranks) else figures
                kind = "div.mark.hollow" if series else "div.mark"
                yield tag(kind, _mark(mark, scale), tone=mark.tone, title=hint)

    rows = ((entry.label, shapes(entry), entry.note) for entry in chart.entries)
    keys = list(zip(("dot", "dot.hollow"), chart.series, strict=False))
    marks = (mark for entry in chart.entries for mark in entry.marks if mark)
    if any(any(scale.overflow(mark)) for mark in marks):
        keys.append(("arrow.right", "Runs off the scale"))
    return _legend(keys), _tracks(rows, scale, chart.reference)


def _mark(mark: charts.Mark, scale: Scale) -> Iterator[Html]:
    if not (math.isnan(mark.low) or math.isnan(mark.high)):
        yield tag("i.range", style=_place(scale, mark.low, mark.high))
    for side in itertools.compress(("left", "right"), scale.overflow(mark)):
        yield tag(f"i.arrow.{side}")
    if scale.low <= mark.estimate <= scale.high:
        yield tag("i.dot", style=_place(scale, mark.estimate))


def _bars(chart: charts.Bars) -> Content:
    scale = Scale.over([0, *(bar.value for bar in chart.bars)], chart.axis)

    def shape(bar: charts.Bar) -> Html | None:
        if math.isnan(bar.value):
            return None
        return tag("i.bar", style=_place(scale, *sorted((0, bar.value))), tone=bar.tone)

    rows = ((bar.label, shape(bar), chart.note(bar)) for bar in chart.bars)
    return _tracks(rows, scale, None if chart.axis.log else 0.0)


def _strips(
    kind: str, head: Content, rows: Iterable[tuple[Content, Content]], columns: int
) -> Html:
    """Rows of a label and a strip that is cut into ``columns`` equal parts."""
    lines = [tag("div.line", tag("span.name", name), tag("div.strip", cut)) for name, cut in rows]
    top = tag("div.line.head", tag("span.name"), tag("div.strip", head))
    return tag(f"div.strips.{kind}", top, lines, style=f"--columns:{columns}")


def _runs(styles: Iterable[str], texts: dict[str, str] | None = None) -> Iterator[Html]:
    """One element for each run of equal cells, which keeps large grids light."""
    for style, run in itertools.groupby(styles):
        text = (texts or {}).get(style)
        yield tag("i", tone=style, style=f"flex:{len(list(run))}", title=text)


def _matrix(chart: charts.Matrix) -> Content:
    size = len(chart.labels)

    def cells(name: str, verdicts: Sequence[str]) -> Iterator[Html]:
        for other, verdict in zip(chart.labels, verdicts, strict=True):
            symbol, meaning = charts.VERDICTS.get(verdict, ("", ""))
            hint = meaning and f"{name} against {other}: {verdict}"
            yield tag("i", symbol, tone=verdict, title=hint)

    rows = (
        ([tag("b", str(place)), name], cells(name, row) if size <= _ROOMY else _runs(row))
        for place, (name, row) in enumerate(zip(chart.labels, chart.verdicts, strict=True), 1)
    )
    step = 1 if size <= _ROOMY else 5 * math.ceil(size / 50)
    head = (tag("i", str(k + 1), style=f"flex:{min(step, size - k)}") for k in range(0, size, step))
    used = {verdict for row in chart.verdicts for verdict in row}
    keys = ((f"swatch.{v}", meaning) for v, (_, meaning) in charts.VERDICTS.items() if v in used)
    return _legend(keys), _strips("matrix" if size <= _ROOMY else "dense", head, rows, size)


def _calendar(chart: charts.Calendar) -> Content:
    styles = [f"series-{index % _COLOURS}" for index in range(len(chart.legend))]
    holders = dict(zip(styles, chart.legend, strict=True))
    rows = (
        (name, _runs((styles[cell] if cell >= 0 else "" for cell in row), holders))
        for name, row in zip(chart.labels, chart.cells, strict=True)
    )
    length, dates = len(chart.days), chart.dates()
    ends = [*list(dates)[1:], length]
    head = (
        tag("i", date, style=f"flex:{end - start}")
        for (start, date), end in zip(dates.items(), ends, strict=True)
    )
    keys = ((f"swatch.{style}", name) for style, name in zip(styles, chart.legend, strict=True))
    return _legend(keys), _strips("calendar", head, rows, length)


def _plane(chart: charts.Curve | charts.Histogram) -> Content:
    across, up = plane_scales(chart)

    def path(style: str, *strokes: Iterable[tuple[float, float]]) -> Html:
        points = ([f"{across.at(x):.2f},{100 - up.at(y):.2f}" for x, y in s] for s in strokes)
        return tag(f"path.{style}", d="".join("M" + " ".join(p) for p in points if p))

    shapes = [path("rule", *([(across.low, y), (across.high, y)] for y in up.ticks))]
    if isinstance(chart, charts.Histogram):
        bins = zip(itertools.pairwise(chart.edges), chart.counts, strict=True)
        boxes = ([(a, 0), (a, height), (b, height), (b, 0)] for (a, b), height in bins if height)
        shapes.append(path("bins", *boxes))
    elif chart.reference is not None:
        level = chart.reference
        shapes.append(path("reference", [(across.low, level), (across.high, level)]))
    if chart.marker is not None:
        shapes.append(path("marker", [(chart.marker, up.low), (chart.marker, up.high)]))
    first = isinstance(chart, charts.Histogram)
    styles = [f"series-{(first + index) % _COLOURS}" for index in range(len(chart.lines))]
    for style, line in reversed(list(zip(styles, chart.lines, strict=True))):
        band = [p for p in zip(line.x, line.low, line.high, strict=False) if _known(p)]
        outline = [(x, low) for x, low, _ in band] + [(x, high) for x, _, high in band[::-1]]
        stretches = itertools.groupby(zip(line.x, line.y, strict=True), _known)
        strokes = [list(points) for known, points in stretches if known]
        shapes += [path(f"band.{style}", outline), path(f"trace.{style}", *strokes)]
        if isinstance(chart, charts.Curve) and chart.dotted(line):
            shapes.append(path(f"dots.{style}", *([p, p] for stroke in strokes for p in stroke)))
    points = list(enumerate(chart.points if isinstance(chart, charts.Curve) else (), 1))
    crosses = [arm for _, point in points for arm in point.cross if all(map(_known, arm))]
    shapes += [path("cross", *crosses)] if crosses else []
    numbered = [
        tag("b.point", text, style=f"left:{across.at(x):.2f}%;bottom:{up.at(y):.2f}%")
        for text, x, y in markers(chart, across, up)
    ]

    drawing = tag(
        "svg",
        shapes,
        viewBox="0 0 100 100",
        preserveAspectRatio="none",
        role="img",
        aria_label=chart.title or up.axis.label or "Chart",
    )
    heights = [tag("span", up.label(y), style=f"bottom:{up.at(y):.2f}%") for y in up.ticks]
    margin = max((len(up.label(y)) for y in up.ticks), default=0) + 1
    axis = tag("div.axis", tag("div.ticks", _ticks(across)), optional("p", across.axis.label))
    return (
        _legend((f"swatch.{s}", line.label) for s, line in zip(styles, chart.lines, strict=True)),
        _legend(("number", f"{number} {point.label}") for number, point in points),
        optional("p.upright", up.axis.label),
        tag(
            "div.plane",
            tag("div.area", heights, drawing, numbered),
            axis,
            style=f"margin-left:{margin}ch",
        ),
    )


def _known(values: Iterable[float]) -> bool:
    return not any(map(math.isnan, values))
