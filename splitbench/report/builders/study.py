"""The frame that the reports of studies share with the leaderboard's."""

import pprint
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar, cast

from splitbench.phrases import counted, series
from splitbench.ranking.boards import Board
from splitbench.report.builders.leaderboard import rerun, wording
from splitbench.report.builders.leaderboard.remarks import remarks
from splitbench.report.render.document import (
    Block,
    Code,
    Document,
    HtmlOnly,
    Notes,
    Paragraph,
    Section,
)
from splitbench.results import plain
from splitbench.studies.study import Study, StudyBoard

Studied = TypeVar("Studied", bound=StudyBoard[Any])


def study_document(
    title: str,
    study: Study[Studied],
    blocks: Callable[[Studied], Iterable[Block | None]],
    finding: Callable[[Studied], str],
    legend: Iterable[str],
) -> Document:
    """Give each board a section of ``blocks`` and a ``finding``, and say shared notes once."""
    # Titles and notes read only the fields that a study's board has in common with a leaderboard's.
    boards = cast(list[Board], list(study.boards))
    shared, own = remarks(boards)
    sections, findings = [], []
    for studied, board in zip(study.boards, boards, strict=True):
        name = wording.title(board, boards)
        size = counted(board.experiments, "experiment")
        about = f"Against {board.baseline}; {wording.direction(board)}. {size}."
        sections.append(Section(name, [*blocks(studied), *own[board]], about))
        said = board.contradiction or "Nothing ran beside the baseline."
        said = finding(studied) if board.rows else said
        findings.append(f"{name}. {said}" if len(boards) > 1 else said)
    corpora = series(dict.fromkeys(board.corpus for board in boards), 3)
    return Document(
        f"{title}: {corpora}",
        [
            *sections,
            Section("", [*shared, Notes(study.problems, "Plugins that did not load", "bad")]),
            Section("How to read this", [Notes(legend)]),
            HtmlOnly(lambda: [Section("How to run it again", _instructions(study))]),
        ],
        finding=findings,
    )


def _instructions(study: Study[Any]) -> Iterator[Block]:
    yield from rerun.commands(study.runs)
    yield Paragraph("The sources, options and versions of each corpus:")
    for run in study.runs:
        boards = [board for board in study.boards if board.corpus == run["corpus"]]
        facts = {key: value for key, value in run.items() if value and key != "command"}
        facts["baselines"] = {board.performance: board.baseline for board in boards}
        yield Code(pprint.pformat(plain(facts), width=88, sort_dicts=False), "python")
