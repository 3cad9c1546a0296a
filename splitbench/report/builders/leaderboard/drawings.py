"""A board's charts."""

from splitbench.ranking.boards import Board
from splitbench.report.builders.leaderboard import wording
from splitbench.report.render import charts, numbers

#: More bands than this hide each other.
_CURVES = 4
#: A larger matrix cannot be read.
_PAIRED = 100


def forest(board: Board, measure: wording.Measure) -> charts.Forest:
    return charts.Forest(
        entries=[
            charts.Entry(
                row.methodology, map(measure.mark, wording.standings(board, row)), row.verdict
            )
            for row in board.rows
        ],
        axis=measure.axis(board),
        series=wording.samples(board),
        caption=(
            f"Lines are {numbers.level(board.confidence_level)} intervals. "
            "Green is better than the baseline, red is worse, and blue is unclear."
        ),
    )


def ranks(board: Board) -> charts.Ranks:
    return charts.Ranks(
        title="Rank intervals",
        entries=[
            charts.Entry(
                row.methodology,
                [
                    charts.Mark(s.rank, s.rank_low, s.rank_high)
                    for s in wording.standings(board, row)
                ],
                wording.rank_range(row),
            )
            for row in board.rows
        ],
        series=wording.samples(board),
        caption="The dot is the rank by estimate. The line covers every rank that the data allow.",
        main=False,
    )


def pairs(board: Board) -> charts.Matrix | None:
    if board.inference is None:
        return None
    names, verdict = [row.methodology for row in board.rows[:_PAIRED]], board.inference.verdict
    return charts.Matrix(
        title="Every pair" + f" of the first {_PAIRED} rows" * (len(board.rows) > _PAIRED),
        labels=names,
        verdicts=[["" if a == b else verdict(a, b) for b in names] for a in names],
        caption=f"{wording.sample(board.alpha)}. Columns are numbered as the rows are.",
        main=False,
    )


def curve(board: Board, measure: wording.Measure) -> charts.Curve:
    """How the leaders' comparisons with the baseline move as they are given more data."""
    measure = measure.comparative
    lines = []
    for name in wording.challengers(board)[:_CURVES]:
        points = [point for point in board.curve if name in point.comparisons]
        marks = [measure.mark(point.comparisons[name]) for point in points]
        lines.append(charts.Line.of(name, [point.alpha for point in points], marks))
    return charts.Curve(
        lines=lines,
        x_axis=charts.Axis("α, the share of each test's data that a methodology sees"),
        y_axis=measure.axis(board),
        reference=0.0,
        marker=board.alpha,
        caption=(
            f"The best placed methodologies, with {numbers.level(board.confidence_level)} bands. "
            "The dashed line is this board's α. In use, a methodology sees all the data: α = 1."
        ),
        main=False,
    )
