"""A board's tables."""

import itertools
from collections.abc import Iterator

from splitbench.inference.standings import Comparison, Standing
from splitbench.ranking.boards import Board, Returns, Row
from splitbench.report.builders.leaderboard import wording
from splitbench.report.render import numbers
from splitbench.report.render.document import Cell, Column, Paragraph, Table
from splitbench.scoring.scores import ROUNDING

#: Tables of pairs and of curves hold only so many rows of a board.
_LEADERS = 8


def ranking(board: Board, measure: wording.Measure) -> Table:
    """The board itself: the split's figures beside the full sample's."""
    columns = [Column("Rank", "right"), Column("Methodology"), Column("Verdict")]
    for group in wording.samples(board):
        columns += _figure_columns(board, measure.title, group)

    def cells(row: Row) -> Iterator[str | Cell]:
        yield from _rank_and_name(row)
        yield Cell(row.verdict + "*" * _disagrees(board, row), wording.TONES.get(row.verdict))
        for standing in wording.standings(board, row):
            yield from _figure(measure, standing)

    return Table(columns, map(cells, board.rows), " ".join(_footnotes(board, measure)))


def short_ranking(board: Board, measure: wording.Measure) -> Table:
    """The board in one line a row, with hindsight and the full sample's estimate beside θ."""
    unit = f" ×1e{measure.exponent}" if measure.exponent else ""
    columns = [Column("Rank", "right", drop=2), Column("Methodology"), Column("Verdict")]
    columns += _figure_columns(board, measure.title + unit)
    columns += [Column("Full", "right", drop=1)] * (len(wording.samples(board)) - 1)
    columns += [Column("Hindsight")] * any(row.hindsight for row in board.rows)

    def cells(row: Row) -> Iterator[str | Cell]:
        yield from (*_rank_and_name(row), _verdict(row.verdict), *_figure(measure, row))
        if full := wording.full_sample(board, row):
            yield measure.point(full)
        if row.hindsight:
            yield "" if row.verdict == "baseline" else _verdict(row.hindsight.verdict)

    return Table(columns, map(cells, board.rows))


def hindsight(board: Board, measure: wording.Measure) -> Table:
    """Each comparison with the baseline on the corpus's own experiments."""
    measure = measure.comparative
    rows = (
        (row.methodology, _verdict(row.hindsight.verdict), *_figure(measure, row.hindsight))
        for row in board.rows
        if row.hindsight and row.verdict != "baseline"
    )
    columns = [Column("Methodology"), Column("Verdict"), *_figure_columns(board, measure.title)]
    return Table(columns, rows)


def _rank_and_name(row: Row) -> tuple[str, Cell]:
    return wording.rank_range(row), Cell(row.methodology, "strong" if row.rank_high == 1 else None)


def _figure_columns(board: Board, title: str, group: str = "") -> list[Column]:
    level = numbers.level(board.confidence_level)
    return [Column(text, "right", group=group) for text in (title, f"{level} interval")]


def _figure(measure: wording.Measure, comparison: Comparison) -> tuple[str, Cell]:
    ends = numbers.spread(measure.mark(comparison), as_percent=measure.is_percent)
    return measure.point(comparison), Cell(ends, "muted")


def fragile(board: Board) -> Paragraph:
    """Name the verdicts that rest on one experiment."""
    resting: dict[str, list[str]] = {}
    for row in board.rows:
        if row.survives is False:
            resting.setdefault(row.drivers[0].experiment, []).append(row.methodology)
    sentences = (
        f"Without experiment {experiment}, the verdict on {wording.some(names)} does not hold."
        for experiment, names in resting.items()
    )
    return Paragraph(" ".join(sentences), "warning")


def _disagrees(board: Board, row: Row) -> bool:
    full = wording.full_sample(board, row)
    return full is not None and full.verdict != row.verdict


def _footnotes(board: Board, measure: wording.Measure) -> Iterator[str]:
    differing: dict[str, list[str]] = {}
    for row in board.rows:
        if row.full_sample and _disagrees(board, row):
            differing.setdefault(row.full_sample.verdict, []).append(row.methodology)
    if differing:
        said = (
            f"{verdict} for {wording.some(names, None)}" for verdict, names in differing.items()
        )
        verdicts = "; ".join(said if len(differing) > 1 else differing)
        yield f"* On the full sample the verdict is {verdicts}."
    if measure.field == "difference" and board.rows:
        own = board[board.baseline].performance
        what = f"{wording.quantity(board)} of {wording.named(board.baseline)}"
        if own.low == own.high == 0:
            yield f"No percentages, as the {what} is zero."
        else:
            yield f"No percentages, as the {what} is too uncertain to divide by."


def returns(board: Board) -> Table:
    """Each rule's return over the corpus, beside what its winners' estimates add up to."""
    on_full = bool(board.rows) and board.rows[0].full_sample is not None
    columns = [Column("Methodology"), Column("Launches", "right")]
    columns += [*_figure_columns(board, "Total return"), Column("Naive sum", "right")]
    rows = (
        (
            row.methodology,
            f"{earned.launches:,.0f}",
            numbers.number(earned.total.estimate, signed=True),
            Cell(numbers.spread(earned.total), "muted"),
            numbers.number(_naive(earned), signed=True),
        )
        for row in board.rows
        if (earned := row.returns)
    )
    caption = (
        f"The return is the {wording.quantity(board)} summed over the corpus, on "
        f"{wording.share(1 if on_full else board.alpha)}. The naive sum takes each "
        "test's estimate at face value. Winners are partly lucky, so it tends to be too high: "
        "that is the winner's curse."
    )
    return Table(columns, rows, caption)


def _naive(earned: Returns) -> float:
    """Estimates that cancel, as when each pair counts in both directions, leave only rounding."""
    return 0.0 if abs(earned.naive) < ROUNDING * earned.total.std_error else earned.naive


def influence(board: Board) -> Table:
    """The experiments behind each comparison with the baseline."""
    columns = [
        Column("Methodology"),
        Column("Verdict"),
        Column("Without the top experiment"),
        Column("Effective experiments", "right", drop=1),
        Column("Top experiments, with their share of the difference"),
    ]
    outcomes = {True: Cell("holds"), False: Cell("does not hold", "warning"), None: Cell("")}
    rows = (
        (
            row.methodology,
            _verdict(row.verdict),
            outcomes[row.survives],
            f"{row.effective_experiments:,.0f}",
            ", ".join(f"{d.experiment} ({numbers.percent(d.share)})" for d in row.drivers),
        )
        for row in board.rows
        if row.drivers
    )
    caption = (
        "Effective experiments: how many of equal influence would be as informative. "
        "A share is above 100% when the other experiments, together, point the other way."
    )
    return Table(columns, rows, caption)


def sensitivity(board: Board, measure: wording.Measure) -> Table:
    """Each comparison with the baseline, had the standard errors been misreported."""
    varied = [row for row in board.rows if row.sensitivity and row.verdict != "baseline"]
    measure = measure.comparative
    factors = sorted({1.0, *(s.factor for row in varied for s in row.sensitivity)})
    columns = [Column("Methodology")]
    for factor in factors:
        group = "As reported" if factor == 1 else f"Errors {wording.error_change(factor)}"
        columns += [Column(measure.title, "right", group=group), Column("Verdict", group=group)]

    def cells(row: Row) -> Iterator[str | Cell]:
        comparisons = {1.0: row} | {s.factor: s.comparison for s in row.sensitivity}
        yield row.methodology
        for found in map(comparisons.__getitem__, factors):
            yield measure.point(found)
            yield Cell(found.verdict, None if found.verdict == row.verdict else "warning")

    caption = f"{measure.describe(board)}, if the true standard errors differ from the corpus's."
    return Table(columns, map(cells, varied), caption)


def curve(board: Board, measure: wording.Measure) -> Table:
    """The leading rows' comparisons with the baseline at each α."""
    measure = measure.comparative
    titles = (f"α = {point.alpha:.3g}" for point in board.curve)
    columns = [Column("Methodology"), *(Column(title, "right") for title in titles)]

    def cells(name: str) -> Iterator[str]:
        yield name
        for point in board.curve:
            found = point.comparisons.get(name)
            yield measure.point(found) if found else numbers.MISSING

    names = wording.challengers(board)[:_LEADERS] if board.curve else []
    return Table(columns, map(cells, names), f"{measure.describe(board)}.")


def all_figures(board: Board) -> Table:
    """Every figure of every row, in the metric's own units."""
    titles = ("Rank", wording.quantity(board).capitalize(), "Difference", "Change", "p-value")
    columns = [Column("Methodology"), Column("Sample"), *(Column(t, "right") for t in titles)]

    def figures(standing: Standing) -> list[str]:
        own = numbers.interval(standing.performance, signed=False)
        return [str(standing.rank), own, *_comparison(standing)]

    rows = (
        (
            "" if full else row.methodology,
            "full" if full else f"α={board.alpha:.4g}",
            *figures(found),
        )
        for row in board.rows
        for full, found in enumerate(wording.standings(board, row))
    )
    return Table(columns, rows, "Intervals and p-values hold one at a time.")


def pairs(board: Board) -> Table:
    """The leading rows against each other."""
    leaders = [row.methodology for row in board.rows[:_LEADERS]]
    columns = [Column("Methodology"), Column("Against"), Column("Verdict")]
    columns += [Column(title, "right") for title in ("Difference", "Change", "p-value")]
    rows = []
    for first, second in itertools.combinations(leaders if board.inference else (), 2):
        found = board.compare(first, second)
        rows.append((first, second, _verdict(found.verdict), *_comparison(found)))
    scope = f"the first {_LEADERS} rows" if len(board.rows) > _LEADERS else "rows"
    return Table(columns, rows, f"Every pair of {scope}, on {wording.share(board.alpha)}.")


def _comparison(found: Comparison) -> tuple[str, str, str]:
    if found.verdict == "baseline":
        return "", "", ""
    change = numbers.interval(found.relative, as_percent=True)
    return numbers.interval(found.difference), change, numbers.p_value(found.p_value)


def credits(board: Board) -> Table:
    rows = [(r.methodology, r.owner or "", r.reference or "") for r in board.rows]
    columns = [Column("Methodology"), Column("Owner"), Column("Reference")]
    return Table(columns, [row for row in rows if any(row[1:])])


def _verdict(verdict: str) -> Cell:
    return Cell(verdict, wording.TONES.get(verdict))
