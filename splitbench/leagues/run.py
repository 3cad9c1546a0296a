"""``league``: rank methodologies from their records, without running any."""

import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from splitbench.contract.errors import InputError, unknown_name
from splitbench.execution.threads import one_blas_thread
from splitbench.leagues.history import snapshots
from splitbench.leagues.members import read_members, sheets_by_board
from splitbench.leagues.merging import merged
from splitbench.leagues.pairing import Paired, Version, pair, rows_in, versions
from splitbench.leagues.results import League, LeagueEntry, LeftOut, Provenance
from splitbench.phrases import counted, listing
from splitbench.ranking.boards import Board
from splitbench.ranking.run import board_of
from splitbench.regression.matching import experiments_in
from splitbench.runs.registry import MOST_ENTRIES, Entry
from splitbench.runs.settings import Settings
from splitbench.runs.specification import as_list


@one_blas_thread()
def league(
    *records: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    history: Sequence[str | os.PathLike[str]] = (),
    baseline: str | Sequence[str] | None = None,
    confidence_level: float | None = None,
    hindsight: bool = False,
    details: bool = False,
) -> League:
    """Rank the methodologies of several records on the experiments that all of them hold.

    A test's splits depend on its identity alone, so scores from different times and environments
    are paired as those of one run are. No plugin is loaded, and no corpus is read.

    Parameters
    ----------
    *records
        Files that ``record`` wrote, or a list of them, the oldest first. An entry whose scores
        differ between them gets a row for each version, named ``entry@version``.
    history
        Earlier records, the oldest first. They only show how the standings moved.
    baseline
        The row to compare with, one for each kind of board. By default the last record's.
    confidence_level
        By default the last record's.
    hindsight
        Also compare on these very experiments, into each row's ``hindsight``.
    details
        Print every board in full.

    Returns
    -------
    League
        A ``Leaderboard``, with its ``entries`` and each board's ``provenance``.

    Raises
    ------
    InputError
        If a record cannot be read, or its settings or data cannot be paired with the others'.
    """
    paths = [path for each in records for path in as_list(each)]
    if not paths:
        raise InputError("Name at least one record. splitbench record makes one.")
    members = read_members(paths, as_list(history))
    options = {"confidence_level": confidence_level, "hindsight": hindsight}
    baselines, notes = as_list(baseline), list[str]()
    boards, provenance, entries = [], [], dict[str, LeagueEntry]()
    matched = functools.cache(rows_in)  # a group's boards share its tests
    for sheets in sheets_by_board(members):
        paired = []
        for sheet in sheets:
            try:
                paired.append(pair(sheet, sheets[-1], *matched(sheet.group, sheets[-1].group)))
            except InputError:
                # Settings may have changed since an earlier record, which must not stop today's.
                if not sheet.member.past:
                    raise
                notes.append(f"The history leaves out {sheet.member.name}, which cannot be paired.")
        board, origin, named = _board(paired, baselines, options)
        boards.append(board)
        provenance.append(origin)
        entries |= {name: _entry(name, version) for name, version in named.items()}
    for name in set(baselines) - {board.baseline for board in boards}:
        raise unknown_name("baseline", name, entries, "Give one for each kind of board.")
    return League(
        boards=tuple(boards),
        details=details,
        records={member.name: member.path for member in members},
        entries=tuple(entries[name] for name in sorted(entries)),
        provenance=tuple(provenance),
        notes=tuple(dict.fromkeys(notes)),
    )


def _board(
    sheets: Sequence[Paired], baselines: Sequence[str], options: Mapping[str, Any]
) -> tuple[Board, Provenance, Mapping[str, Version]]:
    current = [each for each in sheets if not each.sheet.member.past]
    latest, names = current[-1].sheet, tuple(each.sheet.member.name for each in current)
    rows = np.logical_and.reduce([each.index >= 0 for each in current])
    if not rows.any():
        raise InputError(f"No experiment is in all of {listing(names)} with the same data.")
    named = versions(current, rows)
    if len(named) > MOST_ENTRIES + 1:  # a run may add its baseline
        raise InputError(f"A board has at most {MOST_ENTRIES:,} entries, not {len(named):,}.")
    own = [name for name, version in named.items() if version.sheets[-1] is current[-1]]
    usual = next((name for name in own if named[name].label == latest.function.baseline), own[0])
    baseline = next((name for name in baselines if name in named), usual)
    given = {key: value for key, value in options.items() if value is not None}
    settings = Settings(**{**latest.corpus.settings, **given})
    scored = merged(current, rows, named, baseline, settings)

    shared = experiments_in(latest.group.tests, latest.board.test[rows])
    held = (experiments_in(each.sheet.group.tests, each.sheet.board.test) for each in current)
    origin = Provenance(
        records=names,
        left_out=tuple(
            LeftOut(record=name, experiments=count - shared)
            for name, count in zip(names, held, strict=True)
            if count > shared
        ),
        restated=tuple(sorted({name for each in current for name in each.restated})),
        history=tuple(snapshots(sheets, named[baseline].label)) if scored.names else (),
    )
    scored = attrs.evolve(scored, notes=(*_omissions(origin), *scored.notes))
    credits = {
        name: Entry(methodology=name, owner=version.entry.owner, reference=version.entry.reference)
        for name, version in named.items()
    }
    return board_of(scored, settings, credits), origin, named


def _omissions(origin: Provenance) -> Iterator[str]:
    if origin.left_out:
        parts = (f"{counted(e.experiments, 'experiment')} of {e.record}" for e in origin.left_out)
        yield f"Left out, as not every record holds them with the same data: {listing(parts, 5)}."
    if origin.restated:
        yield f"Restated between records, and so left out: {listing(origin.restated, 5)}."


def _entry(name: str, version: Version) -> LeagueEntry:
    former = (
        label for each in version.sheets for label in each.sheet.entry(version.label).formerly
    )
    return LeagueEntry(
        methodology=name,
        steps=version.entry.spelled,
        owner=version.entry.owner,
        version=version.entry.version,
        reference=version.entry.reference,
        record=version.sheets[-1].sheet.member.name,
        formerly=tuple(dict.fromkeys(former)),
    )
