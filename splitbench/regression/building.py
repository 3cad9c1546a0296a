"""Score jobs into a record, or into part of an earlier one."""

import os
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from splitbench.contract.errors import InputError, PluginError
from splitbench.corpus.corpus import once_each
from splitbench.corpus.options import DEMO
from splitbench.ranking.groups import GroupName, Prepared, prepare
from splitbench.ranking.scored import ScoredBoard, score_boards
from splitbench.regression import boards
from splitbench.regression.lineup import stored_entry
from splitbench.regression.matching import Fingerprint, experiments_in, fingerprint, in_stored_order
from splitbench.regression.outcomes import RecordedBoard
from splitbench.regression.paths import relative
from splitbench.regression.stored import (
    Chooser,
    Findings,
    Record,
    Step,
    StoredBoard,
    StoredCorpus,
    StoredFunction,
    StoredGroup,
)
from splitbench.runs.jobs import Job
from splitbench.runs.registry import Registry
from splitbench.runs.specification import Choices, as_list
from splitbench.storage.urls import is_path, public


@attrs.frozen(eq=False)
class Scored:
    """A record that is not yet written, with what the user is to be told of it."""

    record: Record
    boards: tuple[RecordedBoard, ...] = ()
    notes: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()


def whole(job: Job) -> Prepared:
    """Prepare all of a job's corpus, in the order in which a record holds it."""
    prepared = prepare(job)
    ordered = {name: in_stored_order(tests) for name, tests in prepared.groups.items()}
    return attrs.evolve(prepared, groups=ordered)


def blank(folder: Path, registry: Registry, choices: Choices, entries_from: Chooser) -> Record:
    """Return a record that says how it is made, and holds nothing yet."""
    return Record(
        versions={name: metadata.version(name) for name in ("splitbench", "numpy", "scipy")},
        folder=relative(folder.resolve(), Path.cwd()),
        registry=relative(registry.path, folder) if registry.path else None,
        plugins=tuple(relative(file, folder) for file in choices.plugin_files),
        entries_from=entries_from,
        entries=(),
        functions=(),
        corpora=(),
    )


def score_record(corpora: Sequence[Prepared], folder: Path, entries_from: Chooser) -> Scored:
    """Score each corpus for a record in ``folder``."""
    job = corpora[0].job
    candidates, run = job.lineup.candidates, _Run(folder)
    stored = tuple(map(run.score, corpora))
    groups = [tests for prepared in corpora for tests in prepared.groups.values()]
    scored = {label for board in run.boards for label in board.performances}
    left = {
        k: why for k, why in sorted(run.skipped.items()) if k not in scored and candidates[k].chosen
    }
    notes = [f"{label} is not recorded: {reason}." for label, reason in left.items()]
    refused = [[t.contradiction] if t.contradiction else [] for t in groups]
    notes += [f"Not recorded. {cause}" for cause in once_each(groups, refused)]
    if not scored or (left and scored <= {baseline for _, baseline in job.lineup.boards}):
        raise InputError(" ".join(["There is nothing to record.", *notes]))
    functions = {
        scorer.label: StoredFunction(
            label=scorer.label,
            kind=scorer.function.kind,
            better=scorer.function.better,
            baseline=baseline,
            step=Step.of(scorer.function),
            summary=scorer.function.summary,
            reads=scorer.function.reads,
            nonnegative=scorer.is_nonnegative,
            relative=scorer.function.relative,
        )
        for scorer, baseline in job.lineup.boards
    }
    made = attrs.evolve(
        blank(folder, job.registry, job.choices, entries_from),
        entries=tuple(stored_entry(candidates[label]) for label in sorted(scored)),
        functions=tuple(functions.values()),
        corpora=stored,
    )
    absent = (f"{label} {each.reason}" for label, each in job.lineup.unavailable.items())
    return Scored(made, tuple(run.boards), tuple(notes), tuple(absent))


def failure(reasons: Sequence[str]) -> PluginError:
    return PluginError("\n".join([*reasons, "Nothing was recorded. Fix that, or choose with -m."]))


@attrs.define
class _Run:
    folder: Path
    boards: list[RecordedBoard] = attrs.field(factory=list)
    skipped: dict[str, str] = attrs.field(factory=dict)

    def score(self, prepared: Prepared) -> StoredCorpus:
        job = prepared.job
        paths = (job.settings.looks or 1) > 1 and not job.settings.per_experiment
        tests = {name: fingerprint(each, paths) for name, each in prepared.groups.items()}
        stored: dict[GroupName, dict[str, StoredBoard]] = {}
        splittings = {}
        for scored in score_boards(prepared, hindsight=True):
            failed = scored.measured.failed.keys() - job.lineup.unavailable.keys()
            if failed:
                raise failure([f"{k} {scored.measured.failed[k]}" for k in sorted(failed)])
            name, label = (scored.tests.metric, scored.tests.segment), scored.scorer.label
            self.skipped |= scored.measured.skipped
            splittings[name] = scored.splitting
            if scored.names and label not in stored.setdefault(name, {}):
                board = boards.store(scored, tests[name], job.settings.timeout)
                stored[name][label] = board
                self.boards.append(_summary(scored, board, tests[name]))
        groups = (
            StoredGroup(
                metric=name[0],
                segment=name[1],
                splitting=splittings.get(name, {}),
                tests=columns,
                findings=Findings.of(prepared.groups[name]),
                boards=tuple(stored.get(name, {}).values()),
            )
            for name, columns in tests.items()
        )
        sources = as_list(job.source)
        if not all(isinstance(each, str | os.PathLike) for each in sources):
            sources = []
        return StoredCorpus(
            name=job.name,
            sources=tuple(
                relative(s, self.folder) if is_path(s) and s != DEMO else public(s) for s in sources
            ),
            reading=prepared.corpus.options.to_dict(),
            settings=job.settings.about("scores"),
            groups=tuple(groups),
        )


def _summary(scored: ScoredBoard, board: StoredBoard, tests: Fingerprint) -> RecordedBoard:
    return RecordedBoard(
        corpus=scored.corpus,
        metric=scored.tests.metric,
        segment=scored.tests.segment,
        notes=scored.notes,
        concerns=scored.concerns,
        performance=board.performance,
        tests=len(board.test),
        experiments=experiments_in(tests, board.test),
        performances={
            label: float(np.average(scores, weights=board.weight))
            for label, scores in board.scores.items()
        },
    )


def combined(kept: Record, fresh: Record) -> Record:
    """Add entries that were scored on a record's own tests to those that it keeps."""
    corpora = []
    for old, new in zip(kept.corpora, fresh.corpora, strict=True):
        groups = (
            attrs.evolve(
                b,
                tests={**b.tests, **a.tests},
                splitting=b.splitting or a.splitting,
                boards=_boards(a, b),
            )
            for a, b in zip(old.groups, new.groups, strict=True)
        )
        corpora.append(attrs.evolve(new, groups=tuple(groups)))
    functions = {function.label: function for function in (*kept.functions, *fresh.functions)}
    plugins = {Path(file).name: file for file in (*kept.plugins, *fresh.plugins)}
    return attrs.evolve(
        kept,
        registry=fresh.registry,
        plugins=tuple(plugins.values()),
        entries=tuple(sorted((*kept.entries, *fresh.entries), key=lambda entry: entry.label)),
        functions=tuple(functions.values()),
        corpora=tuple(corpora),
    )


def _boards(kept: StoredGroup, fresh: StoredGroup) -> tuple[StoredBoard, ...]:
    if kept.modelled != fresh.modelled:
        raise InputError(boards.OTHER_METHOD.capitalize() + ".")
    found = {board.performance: board for board in kept.boards}
    for new in fresh.boards:
        old = found.setdefault(new.performance, new)
        if not (np.array_equal(old.test, new.test) and boards.probes_agree(old.probe, new.probe)):
            raise InputError(f"{new.performance} does not score as it did for the other entries.")
        both: dict[str, Any] = {
            k: {**old.by_label[k], **columns} for k, columns in new.by_label.items()
        }
        found[new.performance] = attrs.evolve(new, **both)
    return tuple(found.values())
