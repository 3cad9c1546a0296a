"""``check``: did a change make any methodology worse?"""

import os
from collections.abc import Iterator, Mapping, Sequence
from importlib import metadata
from typing import Any, Unpack

import attrs

from splitbench.contract.errors import InputError
from splitbench.options.keywords import JobKeywords
from splitbench.ranking.boards import Absence
from splitbench.ranking.groups import prepare
from splitbench.ranking.scored import ScoredBoard, score_boards
from splitbench.regression import boards
from splitbench.regression.comparison import Criteria
from splitbench.regression.lineup import edits, steps_of
from splitbench.regression.margins import Margins, share_of
from splitbench.regression.matching import experiments_in
from splitbench.regression.outcomes import STATUSES, Change, Check, CheckedBoard
from splitbench.regression.protocols import ERROR, check_protocols
from splitbench.regression.rerun import Rerun, plan_rerun
from splitbench.regression.selection import Selection, select
from splitbench.regression.stored import StoredBoard, StoredGroup
from splitbench.results import plain
from splitbench.runs.jobs import Job, plugin_files
from splitbench.runs.registry import Registry
from splitbench.runs.specification import Choices, as_list


def check(
    corpus: Any = None,
    against: str | os.PathLike[str] | None = None,
    *,
    methodologies: Any = None,
    margin: float | str | None = None,
    absolute_margin: float | Mapping[str, float] | None = None,
    restated: float | str | None = None,
    only: str | Sequence[str] | None = None,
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
    restated
        The share of recorded experiments that may have changed or gone, such as ``"1%"``. They are
        left out and listed. By default none may.
    only
        Check these entries alone, or those of these owners.
    **options
        Those of ``leaderboard``. Settings that would change the scores must be the recorded ones.

    Returns
    -------
    Check
        True if no methodology has regressed, is inconclusive, has failed or has gone.

    Raises
    ------
    InputError
        If the record cannot be read, or a recorded experiment is changed or missing, beyond
        ``restated``.
    """
    choices = Choices.of({**options, "methodologies": methodologies})
    rerun = plan_rerun(corpus, against, choices, only=as_list(only))
    return run_check(rerun, margin, absolute_margin, restated)


def restated_share(given: Any, registry: Registry) -> float:
    return share_of(registry.check.restated if given is None else given, "--restated")


def run_check(rerun: Rerun, margin: Any, absolute_margin: Any, restated: Any) -> Check:
    share = restated_share(restated, rerun.registry)
    stated = rerun.registry.check
    margins = Margins(
        stated.margin if margin is None else margin,
        stated.absolute_margin if absolute_margin is None else absolute_margin,
    )
    groups = [group for stored in rerun.record.corpora for group in stored.groups]
    if not (rerun.record.replays or any(group.boards for group in groups)):
        raise InputError(f"{rerun.path} holds no scores, so there is nothing to compare.")
    named = [(group.metric, each.label) for group in groups for each in rerun.record.functions]
    margins.refuse_unknown(named + [(None, ERROR)] * bool(rerun.record.replays))

    found: list[CheckedBoard] = []
    runs = []
    notes, new, skipped = list(rerun.notes), 0, dict[str, str]()
    left_out: list[str] = []
    for job, stored in (
        rerun.jobs if rerun.current.lineup.candidates or rerun.record.entries else ()
    ):
        selection = select(stored, prepare(job), share)
        corpus, scored = selection.prepared.corpus, {}
        for board in score_boards(selection.prepared, hindsight=True):
            scored[board.tests.metric, board.tests.segment, board.scorer.label] = board
            skipped |= board.measured.skipped
        for group in stored.groups:
            for then in group.boards:
                now = scored.get((*group.name, then.performance))
                found.append(_board(rerun, job, selection, group, then, now, margins))
        runs.append(job.describe(corpus))
        notes += selection.notes
        new += selection.new_experiments
        left_out += selection.restated
    replayed, unchecked = check_protocols(
        rerun.registry, rerun.catalog, rerun.record.replays, margins, rerun.only
    )
    found += replayed
    absent, unchecked = rerun.current.lineup.unavailable, {**rerun.current.unchecked, **unchecked}
    seen = {row.methodology for board in found for row in board.rows}
    notes += [
        f"{label} is not in the record and is not checked: {reason}."
        for label, reason in sorted(skipped.items())
        if label not in seen and rerun.current.lineup.candidates[label].chosen
    ]
    made_by, version = rerun.record.versions["splitbench"], metadata.version("splitbench")
    if made_by != version and any(row.movers for board in found for row in board.rows):
        notes.append(f"The record was made by splitbench {made_by}, and this is {version}.")
    return Check(
        record=str(rerun.path),
        margin=margins.share,
        absolute_margin=margins.amounts,
        boards=tuple(found),
        new_experiments=new,
        restated=tuple(left_out),
        unchecked=tuple(Absence(*item) for item in sorted(unchecked.items())),
        plugin_files=tuple(plugin_files(rerun.choices, rerun.registry)),
        notes=tuple(notes),
        problems=(*rerun.catalog.problems, *(f"{k} {each.reason}" for k, each in absent.items())),
        runs=tuple(runs),
        recorded_versions=rerun.record.versions,
    )


def _board(
    rerun: Rerun,
    job: Job,
    selection: Selection,
    group: StoredGroup,
    then: StoredBoard,
    now: ScoredBoard | None,
    margins: Margins,
) -> CheckedBoard:
    current, label = rerun.current, then.performance
    intact = selection.intact[group.name]
    function = next(f for f in rerun.record.functions if f.label == label)
    reason = current.gone_functions.get(label)
    if now is not None and not boards.scores_alike(
        then, function, now, group.tests, job.settings.timeout
    ):
        reason = f"the performance function {label} has itself changed"
    if now is not None and now.tests.stopped_early != group.modelled:
        reason = boards.OTHER_METHOD
    if now is not None and now.tests.contradiction:
        reason = f"the data contradict the method. {now.tests.contradiction}"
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
        found = boards.changes(then, now, group.tests, intact, criteria)
        rows = {r.methodology: r for r in found if r.methodology not in job.lineup.unavailable}
    for entry in rerun.record.entries:
        name = entry.label
        if name in then.scores and name not in rows:
            reason = current.gone.get(name, f"is no longer among the {function.kind}s")
            rows[name] = Change(methodology=name, status="gone", reason=reason)
        if name in then.scores and name in current.lineup.candidates:
            edited = [f"renamed from {current.renamed[name]}"] if name in current.renamed else []
            edited += edits(entry.steps, steps_of(current.lineup.candidates[name]))
            rows[name] = attrs.evolve(rows[name], edits=tuple(dict.fromkeys(edited)))
    compared = then.test[intact[then.test]]
    return CheckedBoard(
        corpus=selection.prepared.corpus.name,
        metric=group.metric,
        segment=group.segment,
        performance=label,
        tests=len(compared),
        experiments=experiments_in(group.tests, compared),
        better=function.better,
        alpha=job.settings.alpha,
        confidence_level=job.settings.confidence_level,
        rows=tuple(sorted(rows.values(), key=lambda r: (STATUSES.index(r.status), r.methodology))),
        concerns=() if now is None else tuple(each.text for each in now.tests.concerns),
        notes=() if now is None else (*now.notes, *_resplit(group, now)),
    )


def _resplit(group: StoredGroup, now: ScoredBoard) -> Iterator[str]:
    if plain(now.splitting) != plain(group.splitting):
        yield "This splitbench splits tests otherwise than the record did, which moves scores."
