"""``record``: store per-test scores as the baseline of a regression check."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import attrs

from splitbench.contract.errors import InputError, unknown_name
from splitbench.loading.discovery import Catalog
from splitbench.options.keywords import JobKeywords
from splitbench.phrases import listing
from splitbench.ranking.groups import prepare
from splitbench.regression.archive import is_record, read_record, write_record
from splitbench.regression.building import Scored, blank, combined, failure, score_record, whole
from splitbench.regression.checking import restated_share, run_check
from splitbench.regression.lineup import stored_entry
from splitbench.regression.outcomes import Recorded
from splitbench.regression.paths import default_record
from splitbench.regression.protocols import record_protocols, recorded_boards
from splitbench.regression.renames import renames
from splitbench.regression.rerun import plan_rerun
from splitbench.regression.selection import select
from splitbench.regression.stored import Chooser, Record
from splitbench.regression.summary import write_summary
from splitbench.runs.jobs import Job, catalog_for, resolve
from splitbench.runs.lineup import Lineup, told_the_cost
from splitbench.runs.registry import Registry
from splitbench.runs.specification import Choices, Specification, specify


def record(
    corpus: Any = None,
    output: str | os.PathLike[str] | None = None,
    *,
    methodologies: Any = None,
    extend: bool = False,
    margin: float | str | None = None,
    absolute_margin: float | Mapping[str, float] | None = None,
    restated: float | str | None = None,
    **options: Unpack[JobKeywords],
) -> Recorded:
    """Score methodologies on a corpus, and store the scores for ``check`` to compare with.

    Parameters
    ----------
    corpus, methodologies, **options
        What to score and how, as for ``leaderboard``.
    output
        The file to write. By default the registry's ``record``, or else ``registry.record``
        beside it. Recording again accepts any change. With ``methodologies``, only those are
        scored again, and the record's other entries are kept as they are.
    extend
        Check against ``output`` first. Only if that passes, record the corpus as it is now, with
        its new experiments, under the recorded settings.
    margin, absolute_margin, restated
        Those of that check. Restated experiments are then recorded as they are now.

    Returns
    -------
    Recorded
        False if the check before extending failed.

    Raises
    ------
    InputError
        If a file, name or option is wrong.
    PluginError
        If a methodology fails. Nothing is written, since the record would not protect it.
    """
    choices = Choices.of({**options, "methodologies": methodologies})
    if extend:
        rerun = plan_rerun(corpus, output, choices, every_corpus=True)
        checked = run_check(rerun, margin, absolute_margin, restated)
        if not checked.ok:
            return Recorded(record=str(rerun.path), written=False, check=checked)
        jobs, path, earlier = [job for job, _ in rerun.jobs], rerun.path, rerun.record
        scored = _score_all(jobs, path, earlier.entries_from) if jobs else Scored(earlier)
        named = [each.entry.label for each in earlier.replays.protocols] if earlier.replays else []
        whole_registry = earlier.entries_from != "argument"
        written = _write(
            scored, path, earlier, rerun.registry, rerun.catalog, None if whole_registry else named
        )
        return attrs.evolve(written, check=checked)
    if margin is not None or absolute_margin is not None:
        raise InputError("A record holds no margin. Give it to check, or in [check] of a registry.")
    run = specify(corpus, choices, protocols=True)
    path, registry = _target(run, output), run.registry
    former = _earlier(path, choices)
    listed = {entry.label for entry in registry.protocols}
    protocols = [m for m in choices.methodologies if isinstance(m, str) and m in listed]
    others = [m for m in choices.methodologies if m not in protocols]
    if others and not run.corpora:
        raise unknown_name(f"protocol of {registry.path}:", str(others[0]), listed)
    if run.corpora and (others or not protocols):
        jobs = resolve(attrs.evolve(run, choices=attrs.evolve(choices, methodologies=others)))
        catalog = jobs[0].catalog
        if former:
            today = [*map(stored_entry, jobs[0].lineup.candidates.values())]
            former = former.relabelled(renames(former.entries, today))
        scored = _score(corpus, jobs, path, former, restated)
    else:
        catalog, empty = (
            catalog_for(choices, registry),
            blank(path.parent, registry, choices, "argument"),
        )
        scored = Scored(former if former and protocols else empty)
    return _write(
        scored, path, former, registry, catalog, protocols if choices.methodologies else None
    )


def _score(
    corpus: Any, jobs: Sequence[Job], path: Path, former: Record | None, restated: Any
) -> Scored:
    job = jobs[0]
    if former and (kept := _kept(former, job)):
        try:
            return _score_some(corpus, path, job, former.keeping(kept), restated)
        except InputError as error:
            raise InputError(
                f"{path} also holds {listing(sorted(kept), 5)}, which must stay comparable. "
                f"{error} To start anew, remove the record or name another."
            ) from error
    source: Chooser = "registry" if job.registry.entries else "default"
    if job.choices.methodologies and not (former and former.entries_from == source == "registry"):
        source = "argument"
    return _score_all(jobs, path, source)


def _target(run: Specification, output: str | os.PathLike[str] | None) -> Path:
    registry = run.registry
    path = default_record(registry) if output is None else Path(output)
    if path is None:
        raise InputError("Say where to write the record, with -o FILE.")
    if output is None and [each.name for each in run.corpora] != [c.name for c in registry.corpora]:
        raise InputError(
            f"{path} is for all corpora of {registry.path}. Name none, or add -o FILE."
        )
    if path.is_file() and path.stat().st_size and not is_record(path):
        raise InputError(
            f"{path} is not a record, so it is left alone. Remove it, or name another."
        )
    return path


def _earlier(path: Path, choices: Choices) -> Record | None:
    """The record that is to be replaced. A damaged one matters only if some of it must be kept."""
    try:
        return read_record(path) if path.is_file() and is_record(path) else None
    except InputError as error:
        if choices.methodologies:
            raise InputError(f"{error} With -m, remove it first.") from error
        return None


def _named(job: Job) -> set[str]:
    """The labels that the caller asked to have recorded."""
    lineup = job.lineup
    return lineup.candidates.keys() - (lineup.implied if job.choices.methodologies else set())


def _kept(earlier: Record, job: Job) -> set[str]:
    """The earlier entries that this run does not replace, and must not drop."""
    if job.choices.methodologies:
        others = [entry for entry in earlier.entries if entry.label not in _named(job)]
        # A baseline that came along with the same entries is no one else's.
        alone = all(e.label in job.lineup.implied and e.chosen_by != "registry" for e in others)
        return set() if alone else {entry.label for entry in others}
    absent = job.lineup.unavailable.values()
    return {e.label for e in earlier.entries if any(e.is_of(each.entry) for each in absent)}


def _score_all(jobs: Sequence[Job], path: Path, entries_from: Chooser) -> Scored:
    if jobs[0].catalog.load_problems and entries_from == "default":
        raise failure(jobs[0].catalog.load_problems)
    return score_record(list(map(whole, jobs)), path.parent, entries_from)


def _score_some(corpus: Any, path: Path, job: Job, kept: Record, restated: Any) -> Scored:
    """Score the named entries on the recorded tests, and put them beside the ``kept`` ones."""
    choices, lineup = job.choices, job.lineup
    rerun = plan_rerun(corpus, path, choices, every_corpus=True)
    for reason in rerun.current.gone_functions.values():
        raise InputError(reason)
    boards = {scorer.label: (scorer, base) for scorer, base in rerun.current.lineup.boards}
    kinds = {scorer.function.kind for scorer, _ in boards.values()}
    asked = choices.performance or choices.baseline or job.registry.boards
    boards |= {
        s.label: (s, base) for s, base in lineup.boards if asked or s.function.kind not in kinds
    }
    labels = (_named(job) | ({base for _, base in boards.values()} & lineup.implied)) - kept.labels
    candidates = {label: each for label, each in lineup.candidates.items() if label in labels}
    lineup = told_the_cost(Lineup(candidates, tuple(boards.values())))

    corpora, notes = [], [f"Kept as they were recorded: {listing(sorted(kept.labels), 10)}."]
    for recorded, stored in rerun.jobs:
        prepared = prepare(attrs.evolve(recorded, lineup=lineup))
        found = select(stored, prepared, restated_share(restated, rerun.registry))
        if found.restated and prepared.unit_splitters:
            raise InputError("Take the restated experiments in first, with record --extend.")
        if found.new_experiments or found.restated:
            notes.append("The experiments stay as recorded too. record --extend takes in the rest.")
        corpora.append(found.prepared)
    scored = score_record(corpora, path.parent, "argument")
    record = combined(kept, scored.record)
    absent = tuple(f"{label} {each.reason}" for label, each in job.lineup.unavailable.items())
    return Scored(record, scored.boards, (*scored.notes, *dict.fromkeys(notes)), absent)


def _write(
    scored: Scored,
    path: Path,
    earlier: Record | None,
    registry: Registry,
    catalog: Catalog,
    protocols: Sequence[str] | None,
) -> Recorded:
    """Add the named ``protocols``, or else all, and write the record with its summary."""
    replays, problems = record_protocols(
        registry, catalog, earlier.replays if earlier else None, protocols
    )
    if not (replays or scored.record.entries):
        raise InputError(" ".join(["There is nothing to record.", *problems]))
    former = {entry.label: entry.formerly for entry in (earlier.entries if earlier else ())}
    entries = (
        attrs.evolve(e, formerly=tuple(dict.fromkeys((*former.get(e.label, ()), *e.formerly))))
        for e in scored.record.entries
    )
    made = attrs.evolve(scored.record, entries=tuple(entries), replays=replays)
    write_record(made, path)
    return Recorded(
        record=str(path),
        written=True,
        boards=(*scored.boards, *(recorded_boards(replays) if protocols != [] else ())),
        notes=(*scored.notes, *write_summary(made, path)),
        problems=(*catalog.problems, *scored.problems, *problems),
    )
