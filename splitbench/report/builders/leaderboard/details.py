"""The full report: every board, with every note."""

from collections.abc import Iterator, Sequence

from splitbench.phrases import counted
from splitbench.ranking.boards import Board, Leaderboard
from splitbench.report.builders import learned
from splitbench.report.builders.leaderboard import advice, drawings, finding, tables, wording
from splitbench.report.builders.leaderboard.remarks import remarks
from splitbench.report.render import numbers
from splitbench.report.render.document import HtmlOnly, Notes, Paragraph, Section

#: A page folds the rank charts of longer boards.
_SHORT_BOARD = 15


def sections(result: Leaderboard) -> Iterator[Section]:
    shared, own = remarks(result.boards)
    for family in finding.families(result.boards):
        for board in family:
            yield _section(board, result.boards, own[board], alone=len(family) == 1)
    yield Section("", [*shared, Notes(result.problems, "Plugins that did not load", "bad")])
    yield Section("How to read this", [Notes(_legend(result.boards))])


def _section(board: Board, boards: Sequence[Board], notes: list[Notes], alone: bool) -> Section:
    """``alone`` says that the document's own finding is this board's."""
    measure = wording.Measure.of(board)
    size = counted(board.experiments, "experiment")
    if board.tests != board.experiments:
        size = f"{counted(board.tests, 'test')} in {size}"
    if board.per_experiment:
        size += ". Each experiment counts once"
        size += ", and launches at most one arm" if board.kind == "rule" else ""

    def ranking() -> Iterator[Section]:
        charts = [drawings.ranks(board), drawings.pairs(board)]
        folded = not alone or len(board.rows) > _SHORT_BOARD
        yield Section("How sure the ranking is", charts, folded=folded)

    def figures() -> Iterator[Section]:
        everything = [tables.all_figures(board), tables.pairs(board), tables.credits(board)]
        yield Section("All figures", everything, folded=True)

    returns = Section("What each rule would have earned", [tables.returns(board)], folded=not alone)
    curve = [drawings.curve(board, measure), tables.curve(board, measure)]
    errors = [tables.sensitivity(board, measure)]
    drivers = Section("Which experiments drive it", [tables.influence(board)], folded=True)
    return Section(
        wording.title(board, boards),
        [
            None if alone else Paragraph(" ".join(advice.sentences(board))),
            HtmlOnly(lambda: [drawings.forest(board, measure)]),
            tables.ranking(board, measure),
            tables.fragile(board),
            *notes,
            learned.section(board),
            Section("In hindsight", [tables.hindsight(board, measure)], folded=not alone),
            returns,
            HtmlOnly(ranking),
            Section("How it moves with α", curve, folded=not alone),
            Section("If standard errors are misreported", errors, folded=True),
            drivers if _has_sensitivity(board) else HtmlOnly([drivers]),
            HtmlOnly(figures),
        ],
        f"{measure.describe(board)}; {wording.direction(board)}. {size}.",
    )


def _has_sensitivity(board: Board) -> bool:
    return any(row.sensitivity for row in board.rows)


def _legend(boards: Sequence[Board]) -> Iterator[str]:
    ranked = [board for board in boards if board.rows]
    summaries = {wording.quantity(board): board.summary for board in ranked}
    for quantity, summary in summaries.items():
        if summary:
            yield f"{quantity[:1].upper()}{quantity[1:]}: {summary[:1].lower()}{summary[1:]}"
    yield from dict.fromkeys(map(wording.weighing, ranked))
    for alpha in sorted({board.alpha for board in ranked} - {1}):
        yield (
            f"{wording.sample(alpha)}: each methodology saw that share of every test, and was "
            "scored on the rest. Its change against the baseline is θ(κ¹,κ²,α). Rank and verdict "
            "come from this, and are about future experiments of the same kind."
        )
    if any(row.hindsight for board in ranked for row in board.rows):
        yield "Hindsight: what would have served on these very experiments. Only noise counts."
    if any(board.recommendation and board.recommendation.strength != "shown" for board in ranked):
        yield "To see how many experiments would settle a best bet, run splitbench power."
    if any(wording.sample(1) in wording.samples(board) for board in ranked):
        yield (
            f"{wording.sample(1)}: extrapolated to a methodology that sees all the data, as it "
            "would in use."
        )
    for level in sorted({board.confidence_level for board in ranked}):
        yield (
            f"A rank of 1-3 means anywhere from first to third. With {numbers.level(level)} "
            "confidence, all of a board's ranks and verdicts are right at once. Intervals hold one "
            "at a time, a lower bar, so a verdict can be unclear when its interval excludes 0."
        )
    if ranked and not any(map(_has_sensitivity, ranked)):
        yield (
            "The figures trust the corpus's standard errors. --sensitivity varies them, and lists "
            "the experiments that drive each verdict."
        )
