"""What fitted methodologies learned, for the reports that show them."""

import math
from collections.abc import Iterator, Sequence

from splitbench.inference.means import Interval
from splitbench.phrases import series
from splitbench.ranking.boards import Board
from splitbench.ranking.learned import Learned
from splitbench.report.render import numbers
from splitbench.report.render.charts import Axis, Curve, Line
from splitbench.report.render.document import Column, Section, Table

#: A chart with more curves than this cannot be read.
_MOST_CURVES = 4
#: At most 4% of tests fall between such a cut-off and zero.
_NEXT_TO_ZERO = 0.1


def cutoff(learned: Learned | None) -> str:
    """Write a fitted rule's cut-off, as in ``z > +0.99``, or nothing."""
    return f"z > {learned.cutoff.estimate:+.2f}" if learned and learned.cutoff else ""


def in_practice(learned: Learned | None) -> str:
    """Say what a fitted rule comes to, in words where its cut-off is next to zero or at an end."""
    if not (learned and learned.cutoff):
        return ""
    z = learned.cutoff.estimate
    if abs(z) == 8:
        return f"ship {'nothing' if z > 0 else 'everything'}"
    return "ship whatever is ahead" if abs(z) <= _NEXT_TO_ZERO else cutoff(learned)


def phrase(learned: Learned) -> str:
    """Say what a methodology does, or failing that the first thing that it learned."""
    if (z := learned.cutoff) is not None:
        if abs(z.estimate) == 8:
            return f"launches {'nothing' if z.estimate > 0 else 'everything'}"
        return f"{cutoff(learned)}{_ends(z)}: {significance(z.estimate, learned.p_value or 0)}"
    if learned.kept is not None:
        kept = numbers.interval(learned.kept, as_percent=True, signed=False)
        return f"keeps {kept} of an estimate at z = 2"
    return next(_parameters(learned), "")


def _ends(z: Interval) -> str:
    if not math.isfinite(z.low):
        return ""
    if z.low <= -8:
        return " (unbounded)" if z.high >= 8 else f" (below {z.high:+.2f})"
    return f" (above {z.low:+.2f})" if z.high >= 8 else f" ({z.low:+.2f} to {z.high:+.2f})"


def significance(z: float, p_value: float) -> str:
    """Put a cut-off in terms of its two-sided p-value."""
    if abs(z) <= _NEXT_TO_ZERO:
        return "whatever is ahead"
    return f"{'a gain' if z > 0 else 'all but a loss'} at p < {numbers.number(p_value, digits=2)}"


def in_brief(boards: Sequence[Board]) -> Table:
    """A line for each fitted methodology."""
    rows = (row for board in boards for row in board.rows)
    said = {row.methodology: phrase(row.learned) for row in rows if row.learned}
    columns = [Column("Fitted"), Column("What it learned, for a test of median precision")]
    return Table(columns, [each for each in said.items() if each[1]])


def section(board: Board) -> Section:
    """A table of what each fitted row learned, and the charts of it."""
    fitted = {row.methodology: row.learned for row in board.rows if row.learned}
    blocks = [table(fitted, board.confidence_level), response(fitted), cutoffs(board)]
    return Section("What was learned", blocks)


def table(fitted: dict[str, Learned], confidence_level: float) -> Table:
    rows = []
    for name, learned in fitted.items():
        said = filter(None, dict.fromkeys([phrase(learned), *_parameters(learned)]))
        rows += [("" if index else name, text) for index, text in enumerate(said)]
    typical = series({numbers.number(each.std_error) for each in fitted.values()})
    return Table(
        [Column("Methodology"), Column("Fitted on all the tests")],
        rows,
        f"For a test with the median standard error, {typical}. In brackets are "
        f"{numbers.level(confidence_level)} intervals. "
        "P-values are two-sided, and a positive effect is a better one.",
    )


def response(fitted: dict[str, Learned]) -> Curve:
    """Draw the estimate that comes out against the one that goes in."""
    lines: list[Line] = []
    for name, learned in fitted.items():
        if (found := learned.response) is not None and len(lines) < _MOST_CURVES:
            parts = (found.z, found.output, found.low, found.high)
            lines.append(Line(name, *(learned.std_error * part for part in parts)))
    return Curve(
        title="Estimate in, estimate out",
        lines=[*lines, Line("unchanged", lines[0].x, lines[0].x)] if lines else [],
        x_axis=Axis("Estimate of a test with the median standard error"),
        y_axis=Axis("Estimate that comes out"),
        reference=0.0,
        main=False,
    )


def cutoffs(board: Board) -> Curve:
    """Draw the cut-off that paid best against the cost of a launch."""
    costs = [point.cost for point in board.cutoffs]
    return Curve(
        title="The best cut-off at each cost of a launch",
        caption="The rule across is z = 1.96, or p = 0.05.",
        lines=[Line.of("", costs, [point.cutoff for point in board.cutoffs])],
        x_axis=Axis("Cost of a launch, in the metric's unit"),
        y_axis=Axis("Launch above this z"),
        reference=1.96,
        main=False,
    )


def _parameters(learned: Learned) -> Iterator[str]:
    for name, value in learned.parameters.items():
        yield f"{name}: {numbers.interval(value, signed=False)}"
