"""The report of ``alpha_curve``."""

import math
from collections.abc import Iterator

from splitbench.phrases import series
from splitbench.report.builders.study import study_document
from splitbench.report.render import charts, numbers
from splitbench.report.render.document import Block, Cell, Column, Document, Table
from splitbench.studies.alpha import AlphaBoard, AlphaCurves, AlphaPoint

_DRAWN = 6
_ALPHA = charts.Axis("α, the share of each test's data that a methodology sees")
_LEGEND = (
    "α is the share of each test that a methodology sees. In use it sees all of it: α = 1, which "
    "is extrapolated.",
    "Bias is the distance from the figure at α = 1, beside its standard error. SD is the figure's "
    "own noise. Error joins bias and SD as a root mean square, and * marks the least. Percentages "
    "in these columns are points.",
    "Read the figure at α = 1 for how large a gain is. An α picked for its small error is picked "
    "partly by luck.",
)


def document(result: AlphaCurves) -> Document:
    return study_document("The α curve", result, _blocks, _finding, _LEGEND)


def _blocks(board: AlphaBoard) -> Iterator[Block]:
    if not board.rows:
        return
    percent = board.rows[0].measure == "relative"
    title = "Change" if percent else "Difference"
    drawn = list(board.curves.items())[:_DRAWN]
    level = numbers.level(board.confidence_level)
    yield charts.Curve(
        lines=[charts.Line.of(n, [p.alpha for p in ps], [*map(_figure, ps)]) for n, ps in drawn],
        x_axis=_ALPHA,
        y_axis=charts.Axis(f"{title} against {board.baseline}", percent=percent),
        reference=0.0,
        caption=f"The best placed methodologies, with {level} bands.",
    )
    yield charts.Curve(
        lines=[charts.Line(n, [p.alpha for p in ps], [p.rmse for p in ps]) for n, ps in drawn],
        x_axis=_ALPHA,
        y_axis=charts.Axis("Error for the full-sample figure", percent=percent),
        main=False,
    )
    columns = [Column("Methodology"), Column("α", "right"), Column(title, "right")]
    columns += [Column(f"{level} interval", "right", drop=1)]
    columns += [Column("Bias", "right"), Column("Its SE", "right", drop=2)]
    columns += [Column("SD", "right"), Column("Error", "right")]
    yield Table(columns, (row for points in board.curves.values() for row in _rows(points)))


def _figure(point: AlphaPoint) -> numbers.Estimated:
    return point.relative if point.relative and point.measure == "relative" else point.difference


def _least_error(points: list[AlphaPoint]) -> AlphaPoint | None:
    return min((p for p in points if p.rmse > 0), key=lambda p: p.rmse, default=None)


def _rows(points: list[AlphaPoint]) -> Iterator[list[str | Cell]]:
    percent, best = points[0].measure == "relative", _least_error(points)
    write = numbers.percent if percent else numbers.number
    for point in points:
        yield [
            point.methodology if point is points[0] else "",
            f"{point.alpha:.3g}",
            numbers.point(_figure(point), as_percent=percent),
            numbers.bounds(_figure(point), as_percent=percent),
            "" if point.alpha == 1 else write(point.bias, signed=True, digits=2),
            "" if point.alpha == 1 else write(point.bias_std_error, digits=2),
            write(math.sqrt(point.variance), digits=2),
            Cell(f"* {write(point.rmse, digits=2)}", "strong")
            if point is best
            else write(point.rmse, digits=2),
        ]


def _finding(board: AlphaBoard) -> str:
    name, points = next(iter(board.curves.items()))
    percent = points[0].measure == "relative"
    first, full = points[0], points[-1]
    said = (
        f"On the full sample, {name} differs from {board.baseline} by "
        f"{numbers.interval(_figure(full), as_percent=percent)}; a split at α = {first.alpha:.3g} "
        f"says {numbers.point(_figure(first), as_percent=percent)}."
    )
    flips = [
        other
        for other, curve in board.curves.items()
        if {"better", "worse"} <= {point.verdict for point in curve}
    ]
    if flips:
        said += f" The verdict on {series(flips, 3)} reverses with α."
    return said
