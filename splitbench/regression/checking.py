"""``check``: did a change make any methodology worse?"""

import os
from collections.abc import Iterator, Mapping
from typing import Any, Unpack

import attrs
import numpy as np
import pandas as pd

from splitbench.contract.errors import InputError
from splitbench.corpus.tests import Tests
from splitbench.options.keywords import JobKeywords
from splitbench.ranking.groups import GroupName, prepare
from splitbench.ranking.scored import ScoredBoard, score_boards
from splitbench.regression import boards
from splitbench.regression.comparison import Criteria
from splitbench.regression.lineup import edits, steps_of
from splitbench.regression.margins import Margins
from splitbench.regression.matching import Match, match
from splitbench.regression.outcomes import STATUSES, Change, Check, CheckedBoard
from splitbench.regression.rerun import Rerun, plan_rerun
from splitbench.regression.stored import StoredBoard, StoredCorpus, StoredGroup
from splitbench.results import plain
from splitbench.runs.jobs import Job
from splitbench.runs.specification import Choices
from splitbench.tables.names import counted, listing

_SHOWN = 5


def check(
    corpus: Any = None,
    against: str | os.PathLike[str] | None = None,
    *,
    methodologies: Any = None,
    margin: float | str | None = None,
    absolute_margin: float | Mapping[str, float] | None = None,
    **options: Unpack[JobKeywords],
) -> Check:
    """Score the recorded experiments with today's code, and compare with the record.

    Parameters
    ----------
    corpus
        What ``leaderboard`` takes. By default, the corpora that were recorded.
    against
        The record. By default, that of the registry in the current folder.
    methodologies
        The marked functions and classes that were recorded, since a record holds no code. What
        was named by text, a registry or a plugin file is found again without this.
    margin
        The loss that may pass, as a share of the recorded performance's size: ``0.01`` or ``"1%"``
        by default.
    absolute_margin
        A loss that may pass however small that size is, in the performance's unit. One number, or
        one for each ``"performance"``, ``"metric"`` or ``"metric/performance"``.
    **options
        Those of ``leaderboard``. Settings that would change the scores must be the recorded ones.

    Returns
    -------
    Check
        True if no methodology has regressed, is inconclusive, has failed or has gone.

    Raises
    ------
    InputError
        If the record cannot be read, or a recorded experiment is changed or missing.
    """
    rerun = plan_rerun(corpus, against, Choices.of({**options, "methodologies": methodologies}))
    return run_check(rerun, margin, absolute_margin)


def run_check(rerun: Rerun, margin: Any, absolute_margin: Any) -> Check:
    stated = rerun.league.check
    margins = Margins(
        stated.margin if margin is None else margin,
        stated.absolute_margin if absolute_margin is None else absolute_margin,
    )
    groups = [group for stored in rerun.record.corpora for group in stored.groups]
    if not any(board.scores for group in groups for board in group.boards):
        raise InputError(f"{rerun.path} holds no scores, so there is nothing to compare.")
    margins.refuse_unknown((g.metric, board.performance) for g in groups for board in g.boards)

    found: list[CheckedBoard] = []
    runs = []
    notes, new, skipped = list(rerun.notes), 0, dict[str, str]()
    for job, stored in rerun.jobs:
        prepared = prepare(job)
        corpus = prepared.corpus
        selection = _select(stored, corpus.name, prepared.groups)
        splittings = {group.name: group.splitting for group in stored.groups}
        scored = {}
        for board in score_boards(
            attrs.evolve(prepared, groups=selection.groups, splittings=splittings)
        ):
            scored[board.tests.metric, board.tests.segment, board.scorer.label] = board
            skipped |= board.judged.skipped
        for group in stored.groups:
            for then in group.boards:
                now = scored.get((*group.name, then.performance))
                found.append(_board(rerun, job, corpus.name, group, then, now, margins))
        runs.append(job.describe(corpus))
        notes += selection.notes
        new += selection.new_experiments
    seen = {row.methodology for board in found for row in board.rows}
    notes += [
        f"{label} is not in the record and is not checked: {reason}."
        for label, reason in sorted(skipped.items())
        if label not in seen and rerun.current.lineup.candidates[label].chosen
    ]
    made_by, version = rerun.record.versions["splitbench"], runs[0]["versions"]["splitbench"]
    if made_by != version and any(row.movers for board in found for row in board.rows):
        notes.append(f"The record was made by splitbench {made_by}, and this is {version}.")
    return Check(
        record=str(rerun.path),
        margin=margins.share,
        absolute_margin=margins.amounts,
        boards=tuple(found),
        new_experiments=new,
        notes=tuple(notes),
        problems=rerun.jobs[0][0].catalog.problems,
        runs=tuple(runs),
        recorded_versions=rerun.record.versions,
    )


def _board(
    rerun: Rerun,
    job: Job,
    corpus: str,
    group: StoredGroup,
    then: StoredBoard,
    now: ScoredBoard | None,
    margins: Margins,
) -> CheckedBoard:
    current, label = rerun.current, then.performance
    function = next(f for f in rerun.record.functions if f.label == label)
    reason = current.gone_functions.get(label)
    if now is not None and not boards.scores_alike(
        then, function, now, group.tests, job.settings.timeout
    ):
        reason = f"the performance function {label} has itself changed"
    if now is None or reason:
        reason = f"cannot be compared, as {reason or 'no test is left to score'}"
        rows = {k: Change(methodology=k, status="failed", reason=reason) for k in then.scores}
    else:
        criteria = Criteria(
            better=now.scorer.function.better,
            share=margins.share,
            amount=margins.amount(group.metric, label),
            policy=now.policy,
        )
        rows = {row.methodology: row for row in boards.changes(then, now, group.tests, criteria)}
    for entry in rerun.record.entries:
        name = entry.label
        if name in then.scores and name not in rows:
            reason = current.gone.get(name, f"is no longer among the {function.kind}s")
            rows[name] = Change(methodology=name, status="gone", reason=reason)
        if name in then.scores and name in current.lineup.candidates:
            edited = edits(entry.steps, steps_of(current.lineup.candidates[name]))
            rows[name] = attrs.evolve(rows[name], edits=tuple(dict.fromkeys(edited)))
    return CheckedBoard(
        corpus=corpus,
        metric=group.metric,
        segment=group.segment,
        performance=label,
        tests=len(then.test),
        experiments=boards.experiments_in(then, group.tests),
        better=function.better,
        alpha=job.settings.alpha,
        confidence_level=job.settings.confidence_level,
        rows=tuple(sorted(rows.values(), key=lambda r: (STATUSES.index(r.status), r.methodology))),
        notes=() if now is None else (*now.notes, *_resplit(group, now)),
    )


def _resplit(group: StoredGroup, now: ScoredBoard) -> Iterator[str]:
    if plain(now.splitting) != plain(group.splitting):
        yield "This splitbench splits tests otherwise than the record did, which moves scores."


@attrs.frozen(eq=False)
class _Selection:
    """The recorded tests of today's corpus, and what else it holds."""

    groups: Mapping[GroupName, Tests]
    new_experiments: int
    notes: list[str]


def _select(stored: StoredCorpus, corpus: str, today: Mapping[GroupName, Tests]) -> _Selection:
    recorded = {group.name: group.tests for group in stored.groups}
    matches = {name: match(recorded[name], today[name]) for name in recorded if name in today}
    if problems := list(_differences(stored, matches, today)):
        raise InputError(
            f"{corpus} is not the corpus that was recorded. {' '.join(problems)} "
            "Restore the data, or record again to accept them as they are."
        )
    added = [_spelled(name) for name in today if name not in recorded]
    return _Selection(
        {name: found.tests for name, found in matches.items() if found.tests is not None},
        len(pd.unique(np.concatenate([found.new for found in matches.values()]))),
        [f"Not in the record, and so not checked: {listing(added, _SHOWN)}."] if added else [],
    )


def _differences(
    stored: StoredCorpus, matches: Mapping[GroupName, Match], today: Mapping[GroupName, Tests]
) -> Iterator[str]:
    if absent := [group.name for group in stored.groups if group.name not in today]:
        lacks, has = (listing(map(_spelled, each), _SHOWN) for each in (absent, today))
        yield f"The record has {lacks}, where the corpus has {has}."
    changed = {k: what for found in matches.values() for k, what in found.changed.items()}
    missing = sorted({name for found in matches.values() for name in found.missing})
    if changed:
        details = (f"{name} ({what})" for name, what in sorted(changed.items()))
        yield f"{counted(len(changed), 'experiment')} changed: {listing(details, _SHOWN)}."
    if missing and "experiment" in stored.groups[0].tests:
        yield f"It lacks {counted(len(missing), 'experiment')}: {listing(missing, _SHOWN)}."
    elif missing:
        count = counted(sum(len(found.missing) for found in matches.values()), "test")
        yield f"{count} without ids changed or went missing: {listing(missing, _SHOWN)}."


def _spelled(name: GroupName) -> str:
    metric = "an unnamed metric" if name[0] is None else f"the metric {name[0]}"
    return metric if name[1] is None else f"{metric} in {name[1]}"
