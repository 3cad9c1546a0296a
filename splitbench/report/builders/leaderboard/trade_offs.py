"""What stopping rules earn against the sample that they use: a chart, a table and a sentence."""

import math
from collections.abc import Iterator, Sequence

import attrs

from splitbench.inference.means import Interval
from splitbench.ranking.boards import Board, Row
from splitbench.report.builders.leaderboard import wording
from splitbench.report.builders.leaderboard.wording import named
from splitbench.report.render import charts, numbers
from splitbench.report.render.document import Column, Section, Table
from splitbench.runs.jobs import SAMPLE_USED

#: The sentence quotes the quickest rule that keeps this share of the baseline's value.
_MOST = 0.9


@attrs.frozen(eq=False)
class TradeOff:
    """A board of value, and that of the sample used on the same tests."""

    value: Board
    sample: Board

    @property
    def rows(self) -> list[Row]:
        """The rules that are on both, the quickest first and then the most valuable."""
        timed = {row.methodology for row in self.sample.rows}
        rows = [row for row in self.value.rows if row.methodology in timed]
        return sorted(rows, key=lambda row: (round(self.used(row).estimate, 9), row.rank))

    def used(self, row: Row) -> Interval:
        return self.sample[row.methodology].performance

    def waits(self, row: Row) -> bool:
        return math.isclose(self.used(row).estimate, 1)

    @property
    def frontier(self) -> list[Row]:
        """The rules that, by their estimates, no quicker one beats."""
        found: list[Row] = []
        for row in self.rows:
            if not found or row.rank < found[-1].rank:
                found.append(row)
        return found

    @property
    def has_shares(self) -> bool:
        """Whether the baseline's value is surely positive, so that shares of it have a meaning."""
        bounded = all(wording.is_bounded(row.relative) for row in self.value.rows)
        return bounded and self.value[self.value.baseline].performance.estimate > 0

    def kept(self, row: Row) -> charts.Mark:
        """The share of the baseline's value, or else the difference from it."""
        figure = row.relative if self.has_shares and row.relative else row.difference
        whole = float(self.has_shares)
        return charts.Mark(whole + figure.estimate, whole + figure.low, whole + figure.high)

    def worth(self, row: Row) -> str:
        shares = self.has_shares
        return numbers.interval(self.kept(row), as_percent=shares, signed=not shares)

    def traffic(self, row: Row) -> str:
        return numbers.interval(self.used(row), as_percent=True, signed=False)


def trade_offs(boards: Sequence[Board]) -> Iterator[TradeOff]:
    """Pair each board of the sample used with the first of value on the same tests."""

    def place(board: Board) -> tuple[str | None, ...]:
        return board.kind, board.corpus, board.metric, board.segment, board.scale

    values = {place(b): b for b in reversed(boards) if b.better == "higher" and b.rows}
    for sample in boards:
        if sample.performance == SAMPLE_USED and place(sample) in values:
            pair = TradeOff(values[place(sample)], sample)
            if not all(map(pair.waits, pair.rows)):
                yield pair


def sentence(pair: TradeOff, boards: Sequence[Board]) -> str:
    baseline = pair.value[pair.value.baseline]
    early = [row for row in pair.rows if not pair.waits(row) and row is not baseline]
    if not early:
        used = f"{named(baseline.methodology)} uses {pair.traffic(baseline)} of the traffic."
        return f"{_title(pair, boards)}: {used}"
    least = (_MOST - 1) * abs(baseline.performance.estimate)
    quick = (row for row in early if row.difference.estimate >= least)
    row = next(quick, min(early, key=lambda row: row.rank))
    what, against = wording.quantity(pair.value), named(baseline.methodology)
    unit = "in standard errors" if pair.value.scale == "standardized" else "a test"
    earns = (
        f"{'earns' if row.difference.estimate > 0 else 'keeps'} {pair.worth(row)} "
        f"of the {what} of {against}"
        if pair.has_shares
        else f"differs from {against} in {what} by {pair.worth(row)} {unit},"
    )
    text = f"{named(row.methodology)} {earns} on {pair.traffic(row)} of the traffic."
    if row.verdict == "unclear":
        text += " This corpus cannot tell which of the two earns more."
    best = pair.frontier[-1]
    if pair.waits(best) and best is not baseline and row.difference.estimate > 0:
        text += (
            f" Any gain may come from a lower bar, and not from stopping: {named(best.methodology)}"
            " waits until the end, and has the highest estimate."
        )
    return f"{_title(pair, boards)}: {text}"


def section(pair: TradeOff, boards: Sequence[Board]) -> Section:
    board, frontier = pair.value, pair.frontier
    rows = [r for r in pair.rows if not pair.waits(r) or r in frontier or r.verdict == "baseline"]
    what = wording.quantity(board).capitalize()
    value = (
        f"{what} {'as a share of' if pair.has_shares else 'less'} that of {named(board.baseline)}"
    )
    marks = [
        charts.Point(
            row.methodology, charts.Mark(used.estimate, used.low, used.high), pair.kept(row)
        )
        for row in rows
        for used in [pair.used(row)]
    ]
    edge = [mark for mark, row in zip(marks, rows, strict=True) if row in frontier]
    level = numbers.level(board.confidence_level)
    chart = charts.Curve(
        lines=[charts.Line("Frontier", [m.x.estimate for m in edge], [m.y.estimate for m in edge])],
        points=marks,
        x_axis=charts.Axis("Share of the planned sample that is used", percent=True),
        y_axis=charts.Axis(value, percent=pair.has_shares),
        reference=float(pair.has_shares),
        caption=f"Higher and further left is better. Crosses are {level} intervals.",
    )
    columns = [Column("Methodology"), Column("Sample used", "right"), Column("Value", "right")]
    table = Table(
        [*columns, Column("Frontier", drop=1)],
        [(r.methodology, pair.traffic(r), pair.worth(r), "yes" * (r in frontier)) for r in rows],
        "A rule is on the frontier if no quicker one has a higher estimate of value.",
    )
    about = f"{value}, with {level} intervals. {wording.sample(board.alpha)}."
    return Section(_title(pair, boards), [chart, table], about)


def _title(pair: TradeOff, boards: Sequence[Board]) -> str:
    where = wording.place(pair.value, boards)
    return "Value against sample used" + (f" ({where})" if where else "")
