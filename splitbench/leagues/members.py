"""The records of a league, and which of their boards are one board."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs

from splitbench.contract.errors import InputError
from splitbench.corpus.options import ReadOptions
from splitbench.regression.archive import read_record
from splitbench.regression.renames import renames
from splitbench.regression.stored import (
    Record,
    StoredBoard,
    StoredCorpus,
    StoredEntry,
    StoredFunction,
    StoredGroup,
)
from splitbench.runs.settings import Settings
from splitbench.storage.files import INPUTS


@attrs.frozen(eq=False)
class Member:
    """A record, with its entries under their latest names. A ``past`` one is history alone."""

    name: str
    path: str
    record: Record
    past: bool


@attrs.frozen(eq=False, slots=False)
class Sheet:
    """One record's scores on one board."""

    member: Member
    corpus: StoredCorpus
    group: StoredGroup
    function: StoredFunction
    board: StoredBoard

    def entry(self, label: str) -> StoredEntry:
        return next(entry for entry in self.member.record.entries if entry.label == label)


def read_members(
    records: Sequence[str | os.PathLike[str]], history: Sequence[str | os.PathLike[str]]
) -> list[Member]:
    """Read each file once, the history first, and follow entries from name to name."""
    current = {Path(path).resolve(): Path(path) for path in records}
    earlier = {Path(path).resolve(): Path(path) for path in history}
    paths = {place: path for place, path in earlier.items() if place not in current} | current
    INPUTS.update(paths)
    stems = Counter(path.name.removesuffix(".record") for path in paths.values())
    members: list[Member] = []
    for (place, path), record in zip(
        paths.items(), _followed([read_record(path) for path in paths.values()]), strict=True
    ):
        name = path.name.removesuffix(".record")
        if stems[name] > 1:
            name = f"{place.parent.name}/{name}"
        while name in (member.name for member in members):
            name += "′"
        members.append(Member(name, os.fspath(path), record, place not in current))
    return members


def _followed(records: list[Record]) -> Iterator[Record]:
    moves: list[dict[str, str]] = []
    known: dict[str, StoredEntry] = {}
    for record in records:
        entries = {entry.label: entry for entry in record.entries}
        # Two teams may well run one methodology under two names, so likeness needs an owner.
        gone = [
            e
            for e in known.values()
            if e.owner or any(e.label in n.formerly for n in record.entries)
        ]
        renamed = renames(gone, [e for e in record.entries if e.label not in known])
        renamed = {old: new for old, new in renamed.items() if old not in entries}
        for move in moves if renamed else ():
            move |= {label: renamed.get(now, now) for label, now in move.items()}
        known = {label: entry for label, entry in known.items() if label not in renamed}
        # A record may also come after one that already has its entry's next name.
        heirs = {
            old: e.label for e in known.values() for old in e.formerly if e.label not in entries
        }
        moves.append({k: k if k in known else heirs.get(k, k) for k in entries})
        known |= {label: entry for label, entry in entries.items() if moves[-1][label] == label}
    for record, move in zip(records, moves, strict=True):
        yield record if all(old == new for old, new in move.items()) else record.relabelled(move)


def sheets_by_board(members: Sequence[Member]) -> list[list[Sheet]]:
    """Return, for each board of a current record, the sheets that belong on it, oldest first."""
    # A lone corpus is the same one whatever each team calls it. Its numbers will tell.
    lone = all(len(member.record.corpora) <= 1 for member in members if not member.past)
    boards = defaultdict[Any, list[Sheet]](list)
    for member in members:
        functions = {function.label: function for function in member.record.functions}
        for corpus in member.record.corpora:
            place = None if lone and not member.record.corpora[1:] else Path(corpus.title).stem
            for group in corpus.groups:
                for board in group.boards:
                    function = functions[board.performance]
                    step = function.step.name, tuple(sorted(function.step.parameters.items()))
                    sheet = Sheet(member, corpus, group, function, board)
                    boards[place, group.name, step].append(sheet)
    _refuse_strangers([member for member in members if not member.past], boards)
    return [sheets for sheets in boards.values() if not sheets[-1].member.past]


def _refuse_strangers(members: Sequence[Member], boards: dict[Any, list[Sheet]]) -> None:
    holders = defaultdict[Any, set[Member]](set)
    for (place, group, _), sheets in boards.items():
        holders[place, group] |= {sheet.member for sheet in sheets if not sheet.member.past}
    for member in members:
        shared = [len(each) for each in holders.values() if member in each]
        if not shared:
            raise InputError(f"{member.path} holds no scores of methodologies.")
        if members[1:] and max(shared) == 1:
            raise InputError(
                f"{member.path} shares no corpus, metric and segment with the other records, so it "
                "cannot be paired with them."
            )


def pairing_settings(corpus: StoredCorpus) -> dict[str, Any]:
    """Return the options that must agree for two records' scores to estimate the same thing."""
    settings, reading = Settings(**corpus.settings).about("scores"), ReadOptions(**corpus.reading)
    del settings["confidence_level"]
    return settings | {
        name: getattr(reading, name) for name in ("scale", "horizon", "pool_metrics")
    }
