"""Notes and absences, each said once however many boards it applies to."""

from collections.abc import Iterator, Sequence
from typing import Literal

import attrs

from splitbench.phrases import listing, series
from splitbench.ranking.boards import Absence, Board
from splitbench.report.builders.leaderboard import wording
from splitbench.report.render.charts import Tone
from splitbench.report.render.document import Notes

_TONES: dict[str, Tone] = {"Concerns": "warning", "Failed": "bad"}


@attrs.frozen
class _Remark:
    list: Literal["Concerns", "Notes", "Skipped", "Failed"]
    text: str
    methodology: str = ""


def remarks(
    boards: Sequence[Board], together: bool = False
) -> tuple[list[Notes], dict[Board, list[Notes]]]:
    """Return what several boards share, and what is left for each unless all go ``together``."""
    applies: dict[_Remark, list[Board]] = {}
    for board in boards:
        for remark in dict.fromkeys(_remarks_of(board)):
            applies.setdefault(remark, []).append(board)
    shared: list[tuple[_Remark, str]] = []
    own: dict[Board, list[tuple[_Remark, str]]] = {board: [] for board in boards}
    for remark, among in applies.items():
        scope = _scope(remark, among, boards)
        if scope is None and together:
            places = (wording.place(b, boards) or wording.quantity(b) for b in among)
            scope = _named_together(list(dict.fromkeys(places)))
        if scope is None:
            for board in among:
                own[board].append((remark, ""))
        else:
            shared.append((remark, scope))
    return _lists(shared), {board: _lists(found, " on this board") for board, found in own.items()}


def _named_together(places: Sequence[str]) -> str:
    metrics = [place.removeprefix("metric ") for place in places if place.startswith("metric ")]
    if 2 < len(metrics) == len(places) and "," not in "".join(metrics):
        return f"metrics {listing(metrics, 5)}"
    return series(places, 4)


def _remarks_of(board: Board) -> Iterator[_Remark]:
    def absent(absences: Sequence[Absence], name: Literal["Skipped", "Failed"]) -> list[_Remark]:
        return [_Remark(name, absence.reason, absence.methodology) for absence in absences]

    # A contradiction is the board's finding.
    concerns = (t for t in board.concerns if board.rows or t not in (board.contradiction or ""))
    yield from (_Remark("Concerns", text) for text in concerns)
    yield from (_Remark("Notes", note) for note in board.notes)
    yield from absent(board.skipped, "Skipped")
    yield from absent(board.failed, "Failed")


def _scope(remark: _Remark, among: Sequence[Board], boards: Sequence[Board]) -> str | None:
    """Name the boards that a remark applies to: "" if that is plain, None if they have no name."""
    first = among[0]

    def alike(*fields: str) -> bool:
        key = [getattr(first, field) for field in fields]
        return list(among) == [b for b in boards if [getattr(b, f) for f in fields] == key]

    kind = "" if remark.methodology else f"{wording.NOUNS[first.kind]}s"
    if alike():
        return ""
    if alike("kind") and (remark.methodology or len(among) > 1):
        return kind
    if len(among) == 1:
        return None
    if alike("corpus"):
        return first.corpus
    if alike("corpus", "kind"):
        return ", ".join(filter(None, (first.corpus, kind)))
    if alike("corpus", "metric", "segment"):
        return wording.place(first, boards)
    return None


def _lists(found: Sequence[tuple[_Remark, str]], where: str = "") -> list[Notes]:
    """Methodologies that are absent for one reason share a line."""
    grouped: dict[tuple[str, str, str], list[str]] = {}
    for remark, scope in found:
        grouped.setdefault((remark.list, scope, remark.text), []).append(remark.methodology)
    lines: dict[str, list[str]] = {"Concerns": [], "Notes": [], "Skipped": [], "Failed": []}
    for (name, scope, text), methodologies in grouped.items():
        who = series(methodologies)
        place = f"M{scope[1:]}" if scope.startswith("metrics ") else scope and f"For {scope}"
        lead = f"{who} ({scope})" if who and scope else who or place
        lines[name].append(f"{lead}: {text}" if lead else text)
    return [Notes(items, name + where, _TONES.get(name)) for name, items in lines.items()]
