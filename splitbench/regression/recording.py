"""``record``: store per-test scores as the baseline of a regression check."""

import os
from collections.abc import Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any, Unpack

import attrs
import numpy as np

from splitbench.contract.errors import InputError, PluginError
from splitbench.corpus.options import DEMO
from splitbench.options.keywords import JobKeywords
from splitbench.ranking.groups import GroupName, prepare
from splitbench.ranking.scored import ScoredBoard, score_boards
from splitbench.regression import boards
from splitbench.regression.archive import is_record, write_record
from splitbench.regression.checking import run_check
from splitbench.regression.lineup import steps_of
from splitbench.regression.matching import Fingerprint, fingerprint, in_stored_order
from splitbench.regression.outcomes import Recorded, RecordedBoard
from splitbench.regression.paths import default_record, relative
from splitbench.regression.rerun import plan_rerun
from splitbench.regression.stored import (
    Chooser,
    Record,
    Step,
    StoredBoard,
    StoredCorpus,
    StoredEntry,
    StoredFunction,
    StoredGroup,
)
from splitbench.runs.jobs import Job, resolve
from splitbench.runs.lineup import Candidate
from splitbench.runs.specification import Choices, as_list, specify


def record(
    corpus: Any = None,
    output: str | os.PathLike[str] | None = None,
    *,
    methodologies: Any = None,
    extend: bool = False,
    margin: float | str | None = None,
    absolute_margin: float | Mapping[str, float] | None = None,
    **options: Unpack[JobKeywords],
) -> Recorded:
    """Score methodologies on a corpus, and store the scores for ``check`` to compare with.

    Parameters
    ----------
    corpus, methodologies, **options
        What to score and how, as for ``leaderboard``.
    output
        The file to write. By default the registry's ``record``, or else ``registry.record``
        beside it. An earlier record is replaced, which accepts any change.
    extend
        Check against ``output`` first. Only if that passes, record the corpus as it is now, with
        its new experiments, under the recorded settings.
    margin, absolute_margin
        Those of that check.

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
    if not extend:
        if margin is not None or absolute_margin is not None:
            raise InputError(
                "A record holds no margin. Give it to check, or in [check] of a registry."
            )
        jobs = resolve(specify(corpus, choices))
        listed: Chooser = "registry" if jobs[0].registry.entries else "default"
        return _write(jobs, _target(jobs, output), "argument" if choices.methodologies else listed)
    rerun = plan_rerun(corpus, output, choices)
    if len(rerun.jobs) < len(rerun.record.corpora):
        raise InputError(f"{rerun.path} holds several corpora. Name none, to extend them all.")
    checked = run_check(rerun, margin, absolute_margin)
    if not checked.ok:
        return Recorded(record=str(rerun.path), written=False, check=checked)
    jobs = [job for job, _ in rerun.jobs]
    return attrs.evolve(_write(jobs, rerun.path, rerun.record.entries_from), check=checked)


def _target(jobs: Sequence[Job], output: str | os.PathLike[str] | None) -> Path:
    league = jobs[0].registry
    path = default_record(league) if output is None else Path(output)
    if path is None:
        raise InputError("Say where to write the record, with -o FILE.")
    if output is None and [job.name for job in jobs] != [c.name for c in league.corpora]:
        raise InputError(f"{path} is for all corpora of {league.path}. Name none, or add -o FILE.")
    if path.is_file() and path.stat().st_size and not is_record(path):
        raise InputError(
            f"{path} is not a record, so it is left alone. Remove it, or name another."
        )
    return path


def _write(jobs: Sequence[Job], path: Path, entries_from: Chooser) -> Recorded:
    first, folder = jobs[0], path.parent
    candidates = first.lineup.candidates
    if first.catalog.load_problems and entries_from == "default":
        raise _failure(first.catalog.load_problems)
    run = _Run(folder)
    corpora = tuple(map(run.score, jobs))
    scored = {label for board in run.boards for label in board.performances}
    left = {
        k: why for k, why in sorted(run.skipped.items()) if k not in scored and candidates[k].chosen
    }
    notes = [f"{label} is not recorded: {reason}." for label, reason in left.items()]
    if not scored or (left and scored <= {baseline for _, baseline in first.lineup.boards}):
        raise InputError(" ".join(["There is nothing to record.", *notes]))

    entries = tuple(
        StoredEntry(
            label=label,
            methodology=_text(candidates[label]),
            chosen_by=_chooser(candidates[label], first),
            steps=steps_of(candidates[label]),
        )
        for label in sorted(scored)
    )
    functions = {
        scorer.label: StoredFunction(
            label=scorer.label,
            kind=scorer.function.kind,
            better=scorer.function.better,
            baseline=baseline,
            step=Step.of(scorer.function),
        )
        for scorer, baseline in first.lineup.boards
    }
    made = Record(
        versions={name: metadata.version(name) for name in ("splitbench", "numpy", "scipy")},
        folder=relative(folder.resolve(), Path.cwd()),
        registry=relative(first.registry.path, folder) if first.registry.path else None,
        plugins=tuple(relative(file, folder) for file in first.choices.plugin_files),
        entries_from=entries_from,
        entries=entries,
        functions=tuple(functions.values()),
        corpora=corpora,
    )
    write_record(made, path)
    return Recorded(
        record=str(path),
        written=True,
        boards=tuple(run.boards),
        notes=tuple(notes),
        problems=first.catalog.problems,
    )


def _text(candidate: Candidate) -> str:
    chosen = candidate.entry.methodology
    return chosen.strip() if isinstance(chosen, str) else candidate.label


def _chooser(candidate: Candidate, job: Job) -> Chooser:
    if any(candidate.entry is entry for entry in job.registry.entries):
        return "registry"
    return "argument" if candidate.chosen else "default"


def _failure(reasons: Sequence[str]) -> PluginError:
    return PluginError("\n".join([*reasons, "Nothing was recorded. Fix that, or choose with -m."]))


@attrs.define
class _Run:
    """Scores corpora for a record in ``folder``, and gathers what the user is to be told."""

    folder: Path
    boards: list[RecordedBoard] = attrs.field(factory=list)
    skipped: dict[str, str] = attrs.field(factory=dict)

    def score(self, job: Job) -> StoredCorpus:
        prepared = prepare(job)
        ordered = {name: in_stored_order(each) for name, each in prepared.groups.items()}
        tests = {name: fingerprint(each) for name, each in ordered.items()}
        stored: dict[GroupName, dict[str, StoredBoard]] = {}
        splittings = {}
        for scored in score_boards(attrs.evolve(prepared, groups=ordered)):
            if failed := scored.judged.failed:
                raise _failure([f"{label} {reason}" for label, reason in failed.items()])
            name, label = (scored.tests.metric, scored.tests.segment), scored.scorer.label
            self.skipped |= scored.judged.skipped
            splittings[name] = scored.splitting
            if scored.names and label not in stored.setdefault(name, {}):
                board = stored[name][label] = boards.store(
                    scored, tests[name], job.settings.timeout
                )
                self.boards.append(_summary(scored, board, tests[name]))
        groups = (
            StoredGroup(
                metric=name[0],
                segment=name[1],
                splitting=splittings.get(name, {}),
                tests=columns,
                boards=tuple(stored.get(name, {}).values()),
            )
            for name, columns in tests.items()
        )
        return StoredCorpus(
            name=job.name,
            sources=tuple(self._sources(job.source)),
            reading=prepared.corpus.options.to_dict(),
            settings=job.settings.about("scores"),
            groups=tuple(groups),
        )

    def _sources(self, source: Any) -> Iterator[str]:
        sources = as_list(source)
        if all(isinstance(each, str | os.PathLike) for each in sources):
            for each in sources:
                yield DEMO if each == DEMO else relative(each, self.folder)


def _summary(scored: ScoredBoard, board: StoredBoard, tests: Fingerprint) -> RecordedBoard:
    return RecordedBoard(
        corpus=scored.corpus,
        metric=scored.tests.metric,
        segment=scored.tests.segment,
        notes=scored.notes,
        performance=board.performance,
        tests=len(board.test),
        experiments=boards.experiments_in(board, tests),
        performances={
            label: float(np.average(scores, weights=board.weight))
            for label, scores in board.scores.items()
        },
    )
