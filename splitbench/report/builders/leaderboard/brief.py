"""The short report: the leading boards, the advice on each board, and what must be known."""

import re
from collections.abc import Iterator, Sequence

import attrs

from splitbench.ranking.boards import Board, Leaderboard
from splitbench.report.builders import learned
from splitbench.report.builders.leaderboard import advice, drawings, finding, tables, wording
from splitbench.report.builders.leaderboard.remarks import remarks
from splitbench.report.render import numbers
from splitbench.report.render.document import Block, Cell, Column, Notes, Section, Table

#: Past this many rows in all, boards are summed up by their advice.
_MOST_ROWS = 72
_TRAILS = "* Behind within noise, but best on effects fitted to the tests."
_FIRST_ROW = re.compile(r" \(first at [^()]*\)")


def text(result: Leaderboard) -> Iterator[Block]:
    """What a terminal, Markdown and a notebook show without ``--details``."""
    boards, families = result.boards, finding.families(result.boards)
    shown = [board for family in families for board in finding.leading(family)]
    if len(shown) > len(families) and sum(len(board.rows) for board in shown) > _MOST_ROWS:
        shown = []
    for board in shown:
        measure = wording.Measure.of(board)
        title = f"{wording.title(board, boards)}, on {wording.share(board.alpha)}"
        yield Section(title, [tables.short_ranking(board, measure), tables.fragile(board)])
    if len(boards) == len(families):
        yield learned.in_brief(boards)
    for board in boards:
        measure = wording.Measure.of(board)
        asked = [tables.curve(board, measure), tables.sensitivity(board, measure)]
        if any(row.sensitivity for row in board.rows):
            asked.append(tables.influence(board))
        yield Section(f"{wording.title(board, boards)}: how far to trust it", asked)
    rest = [board for board in boards if board not in shown or len(shown) > len(families)]
    yield _advice([board for family in families for board in family if board in rest], boards)
    key = " ".join(_key(boards, bool(rest))) if any(board.rows for board in boards) else ""
    for own in _remarks(result):
        yield Notes([*own.items, key]) if own.title == "Notes" else own


def cover(result: Leaderboard) -> Section:
    """With the finding above it, a page that could be sent alone."""
    boards, families = result.boards, finding.families(result.boards)
    leads = [own[0] for own in map(finding.leading, families) if len(own) == 1][:2]
    charts = [
        attrs.evolve(
            drawings.forest(board, wording.Measure.of(board)),
            title=wording.title(board, boards),
            main=False,
        )
        for board in leads
        if len(boards) <= len(leads)
    ]
    weighing = dict.fromkeys(wording.weighing(board) for board in boards if board.rows)
    return Section(
        "The advice on each board",
        [
            _advice([board for family in families for board in family], boards),
            Notes(weighing, "How tests were weighed"),
            Notes(result.concerns, "Concerns", "warning"),
            *charts[:1],
        ],
        "Shown: the past experiments establish it, with a doubt if marked by ?. Best bet: they "
        "favour it, short of proof. "
        "Risk: the most that it could plausibly lose to another.",
        cover=True,
    )


def _advice(listed: Sequence[Board], boards: Sequence[Board]) -> Table:
    """A line for each board: what to use, how sure that is, and the most that it could lose."""
    advised = [board for board in listed if board.recommendation]
    level = numbers.level(boards[0].confidence_level)
    questions = {wording.subject(board) for board in advised}
    by_kind = len(questions) == len({board.kind for board in advised})

    def heading(board: Board) -> str:
        return wording.NOUNS[board.kind] if by_kind else wording.quantity(board)

    rows: list[Sequence[str | Cell]] = []
    for earlier, board in zip([None, *advised], advised, strict=False):
        assert board.recommendation is not None
        if earlier and heading(earlier) != heading(board):
            rows.append(["", Cell(heading(board).capitalize(), "strong"), "", "", ""])
        pick, sure = board[board.recommendation.methodology], advice.strength(board)
        rows.append(
            [
                wording.place(board, boards) or "all tests",
                pick.methodology,
                Cell(sure + "*" * _trails(board), "good" if sure == "shown" else None),
                "" if pick.verdict == "baseline" else advice.gain(board, pick),
                advice.worst_case(board),
            ]
        )
    first = heading(advised[0]).capitalize() if advised else ""
    columns = [Column("For"), Column(first), Column("Advice")]
    columns += [Column(f"Change ({level} interval)", "right"), Column("Risk", "right")]
    rules = [
        b[b.recommendation.methodology] for b in advised if b.recommendation and b.kind == "rule"
    ]
    cutoffs = [learned.in_practice(pick.learned) for pick in rules]
    said = "; ".join(x or pick.methodology for x, pick in zip(cutoffs, rules, strict=True))
    caption = [
        f"{'Row by row, the rules come' if cutoffs[1:] else 'The rule comes'} to: {said}."
    ] * any(cutoffs)
    caption += [_TRAILS] * any(map(_trails, advised))
    return Table(columns, rows, " ".join(caption))


def _trails(board: Board) -> bool:
    """Whether the advice is to switch to a row whose own estimate is behind the baseline's."""
    assert board.recommendation is not None
    return board[board.recommendation.methodology].rank > board[board.baseline].rank


def _remarks(result: Leaderboard) -> Iterator[Notes]:
    """Say each thing once, without what only repeats the boards that were asked for."""
    chosen = {name for run in result.runs for name in run.get("methodologies", ())}
    asked = [board for board in result.boards if not board.added_because]
    several = len({(board.metric, board.segment) for board in asked}) > 1
    short = []
    for board in asked:
        extra = [b for b in result.boards if b.added_because and b.performance == board.performance]
        absent = [*board.skipped, *(a for other in extra for a in other.skipped)]
        short.append(
            attrs.evolve(
                board,
                notes=tuple(_FIRST_ROW.sub("", note) if several else note for note in board.notes),
                skipped=tuple(
                    a for a in absent if a.methodology in chosen or not a.reason.startswith("needs")
                ),
                concerns=(*board.concerns, *(c for other in extra for c in _own(other, asked))),
                failed=(*board.failed, *(a for other in extra for a in other.failed)),
            )
        )
    yield from remarks(short, together=True)[0]
    yield Notes(result.problems, "Plugins that did not load", "bad")


def _own(added: Board, asked: Sequence[Board]) -> Iterator[str]:
    """An added board's concerns, without those that it only inherits."""
    inherited = {text[1:] for board in asked for text in board.concerns}
    return (text for text in added.concerns if not any(map(text.endswith, inherited)))


def _key(boards: Sequence[Board], has_advice: bool) -> Iterator[str]:
    rows = [row for board in boards for row in board.rows]
    if any(board.added_because for board in boards):
        yield "Typical test: added to give each an equal say."
    if any(row.hindsight for row in rows):
        yield "Verdict: future tests. Hindsight: these."
    if any(wording.full_sample(board, row) for board in boards for row in board.rows):
        yield "Full: all data."
    if has_advice:
        yield "Risk: most it could lose."
    yield "More: --details."
