"""The league's report: its leaderboard, who is in it, and how the standings moved."""

from collections.abc import Iterator, Sequence

import attrs

from splitbench.leagues.results import League, Snapshot
from splitbench.phrases import counted
from splitbench.ranking.boards import Board
from splitbench.report.builders import leaderboard
from splitbench.report.builders.leaderboard import tables, wording
from splitbench.report.render import numbers
from splitbench.report.render.charts import Axis, Curve, Line
from splitbench.report.render.document import (
    Block,
    Cell,
    Column,
    Document,
    HtmlOnly,
    Notes,
    Section,
    Table,
)

#: How many records get a column, and how many entries a line.
_COLUMNS, _LINES = 5, 6


def document(result: League) -> Document:
    page = leaderboard.document(result)
    current = {name for origin in result.provenance for name in origin.records}
    moves = [
        Section(wording.title(board, result.boards), _moves(board, origin.history))
        for board, origin in zip(result.boards, result.provenance, strict=True)
        if len(origin.history) > 1
    ]
    explained = (
        "Each entry's rank, and its distance from the baseline, with the latest record first. "
        "These are estimates alone: the boards above say which differences are sure."
    )
    history = Section("How the standings moved", moves, explained)
    entries = Section("Entries", [_entries(result)])
    notes = Notes(result.notes, "Notes")

    def site() -> Iterator[Block]:
        yield from (_standings(board, result.boards) for board in result.boards)
        yield from (entries, history, notes)
        yield Section("Every board in full", page.blocks, folded=True)

    def text() -> Iterator[Block]:
        yield from (*page.blocks, entries)
        if result.details or len(result.records) > len(current):
            yield history
        yield notes

    return attrs.evolve(
        page,
        title=page.title.replace("Leaderboard", "League", 1),
        subtitle=f"From {counted(len(current), 'record')}",
        blocks=[HtmlOnly(site, text)],
    )


def _standings(board: Board, boards: Sequence[Board]) -> Section:
    measure = wording.Measure.of(board)
    return Section(
        wording.title(board, boards),
        [
            tables.short_ranking(board, measure),
            Notes(board.concerns, "Concerns", "warning"),
            Notes(board.notes),
        ],
        f"{measure.describe(board)}; {wording.direction(board)}. "
        f"{counted(board.experiments, 'experiment')}, on {wording.share(board.alpha)}.",
    )


def _entries(result: League) -> Table:
    columns = [
        Column("Entry"),
        Column("Owner"),
        Column("Version"),
        Column("Reference", drop=1),
        Column("Runs", drop=3),
        Column("Record", drop=2),
    ]
    several = len({entry.record for entry in result.entries}) > 1
    rows = [
        (
            f"{e.methodology} (formerly {', '.join(e.formerly)})" if e.formerly else e.methodology,
            e.owner or "",
            e.version,
            e.reference or "",
            "" if e.steps.startswith(e.methodology) else e.steps,
            e.record * several,
        )
        for e in result.entries
    ]
    filled = [column for column, *cells in zip(columns, *rows, strict=True) if any(cells)]
    return Table(columns, rows).keeping(filled.__contains__)


def _moves(board: Board, history: Sequence[Snapshot]) -> list[Table | Curve]:
    places = [{place.methodology: place for place in each.places} for each in history]
    names = list(dict.fromkeys(name for each in reversed(places[-_COLUMNS:]) for name in each))
    percent = wording.Measure.of(board).is_percent and all(
        place.relative is not None for each in history for place in each.places
    )
    figures = [
        {name: p.relative if percent else p.difference for name, p in each.items()}
        for each in places
    ]

    def cell(name: str, step: int) -> Cell:
        if name not in places[step]:
            return Cell("")
        figure = figures[step][name]
        rank, before = places[step][name].rank, places[step - 1].get(name) if step else None
        moved = before.rank - rank if before else 0
        shown = (
            numbers.percent(figure, signed=True) if percent else numbers.number(figure, signed=True)
        )
        arrow = " ↑" if moved > 0 else " ↓" if moved < 0 else ""
        return Cell(
            f"{rank}{arrow}" + f" ({shown})" * bool(figure),
            "good" if moved > 0 else "bad" if moved else None,
        )

    steps = range(len(history))[-_COLUMNS:][::-1]
    table = Table(
        [
            Column("Entry"),
            *(
                Column(f"{k + 1}. {history[k].record}", "right", drop=n)
                for n, k in enumerate(steps)
            ),
        ],
        [
            *([Cell(name), *(cell(name, step) for step in steps)] for name in names),
            [
                Cell("Experiments", "muted"),
                *(Cell(f"{history[k].experiments:,}", "muted") for k in steps),
            ],
        ],
    )
    lines = []
    for name in names[:_LINES]:
        points = [(k + 1, each[name]) for k, each in enumerate(figures) if name in each]
        lines.append(Line(name, *zip(*points, strict=True)))
    curve = Curve(
        lines=lines,
        x_axis=Axis("Record, in order"),
        y_axis=Axis("Against the baseline", percent),
        caption=f"The first {_LINES} entries." * (len(names) > _LINES),
        main=False,
    )
    return [table, curve]
