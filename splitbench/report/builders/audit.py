"""The report of an audit."""

import math
from collections.abc import Iterator
from typing import cast

from splitbench.inference.shares import Share
from splitbench.phrases import counted, series
from splitbench.ranking.boards import Board
from splitbench.report.builders.leaderboard import wording
from splitbench.report.builders.leaderboard.remarks import remarks
from splitbench.report.render import numbers
from splitbench.report.render.charts import Axis, Entry, Forest, Mark
from splitbench.report.render.document import Column, Document, Notes, Section, Table
from splitbench.studies.audit import Audit, AuditBoard

_SHARES = {
    "false_launches": "Launches that did not help",
    "replication": "Launches that would replicate",
    "power": "Average power of a test",
}
_LEGEND = (
    "A launch did not help if its true effect is zero or harmful. An effect of exactly zero cannot "
    "be told from a tiny gain, so the interval covers both readings, with the estimate between.",
    "A launch replicates if the rule would launch it again on a test of the same size. Power is "
    "a test's chance of finding its true effect, with the right sign, at p < 0.05.",
    "Model-based figures come from a distribution of effects fitted to the z-scores, of any shape. "
    "Split figures need no model. All trust the corpus's standard errors.",
)


def document(result: Audit) -> Document:
    # Titles and notes read only the fields that an audit's board shares with a leaderboard's.
    boards = cast(list[Board], list(result.boards))
    shared, own = remarks(boards)
    sections, findings = [], []
    for audited, board in zip(result.boards, boards, strict=True):
        place = wording.place(board, boards)
        place = place[:1].upper() + place[1:]
        level = numbers.level(board.confidence_level)
        columns = [
            Column("Figure"),
            Column("Estimate", "right"),
            Column(f"{level} interval", "right"),
            Column("From"),
        ]
        table = Table(columns, list(_rows(audited)))
        sections.append(Section(place, [table, _chart(audited, place), *own[board]]))
        findings.append(f"{place}: {_finding(audited)}" if place else _finding(audited))
    corpora = series(dict.fromkeys(map(wording.corpus, boards)), 3)
    return Document(
        f"Audit of {wording.named(result.boards[0].rule)}: {corpora}",
        [
            *sections,
            Section("", [*shared, Notes(result.problems, "Plugins that did not load", "bad")]),
            Section("How to read this", [Notes(_LEGEND)]),
        ],
        finding=findings,
    )


def _rows(board: AuditBoard) -> Iterator[tuple[str, str, str, str]]:
    if board.launches:
        yield (
            "Sum of the launches' estimates",
            numbers.number(board.naive_gain, signed=True),
            "",
            "",
        )
        yield (
            "Sum of their true effects",
            numbers.point(board.gain),
            numbers.bounds(board.gain),
            "split",
        )
    if ratio := board.exaggeration:
        point = f"{numbers.point(ratio, signed=False)}×" if math.isfinite(ratio.estimate) else "n/a"
        yield "Exaggeration of winners", point, numbers.bounds(ratio, signed=False), "split"
    for name, title in _SHARES.items():
        if found := getattr(board, name):
            yield title, _percent(found.estimate), _range(found), "model"


def _chart(board: AuditBoard, place: str) -> Forest:
    found = ((title, getattr(board, name)) for name, title in _SHARES.items())
    entries = [Entry(title, [Mark(s.estimate, s.low, s.high)]) for title, s in found if s]
    return Forest(title=place, entries=entries, axis=Axis(percent=True))


def _percent(share: float) -> str:
    return f"{share:.0%}"


def _range(share: Share) -> str:
    return f"{math.floor(100 * share.low + 1e-9)}% to {math.ceil(100 * share.high - 1e-9)}%"


def _finding(board: AuditBoard) -> str:
    if board.launches is None:
        return board.contradiction or "The rule could not be audited."
    tests = counted(board.tests, "test")
    if not board.launches:
        return f"The rule launches none of {tests}."
    text = (
        f"The rule launches {board.launches:,.0f} of {tests}. Their estimates add up to "
        f"{numbers.number(board.naive_gain, signed=True)}, and their true effects to "
        f"{numbers.interval(board.gain)}."
    )
    if board.false_launches:
        text += f" From {_range(board.false_launches)} of them did not help."
    return text
