"""``reduce_corpus``: from a corpus of units to tests, and the splitters that replay them."""

import contextlib
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs
import numpy as np

from splitbench.contract.arrays import Floats
from splitbench.contract.errors import InputError
from splitbench.contract.methodology import Methodology
from splitbench.contract.views import Estimate
from splitbench.corpus.tests import Tests
from splitbench.corpus.units import UnitCorpus
from splitbench.corpus.units.batches import batches_of
from splitbench.corpus.units.survey import Survey, is_streamed
from splitbench.execution import guard
from splitbench.execution.executors import Cluster, Inline, Threads, available_cores
from splitbench.execution.memory import keep_freed_memory
from splitbench.reduction.cache import Cache, Files
from splitbench.reduction.chains import Reducer, most_needed
from splitbench.reduction.code import Code
from splitbench.reduction.dispatch import Dispatcher
from splitbench.reduction.plain import FIELDS
from splitbench.reduction.progress import progress
from splitbench.reduction.replay import LEAST_VARIANCE, Folds
from splitbench.reduction.store import Store, default_folder
from splitbench.splitting.partitions import PartitionScheme, too_small_note
from splitbench.splitting.splitter import Splitter

#: The most experiments × partitions. Each takes about 150 bytes.
MAX_PARTITIONS = 30_000_000


@attrs.frozen(eq=False)
class Reduction:
    """Each metric and segment's tests with their splitter, and the reducers that are out."""

    groups: tuple[tuple[Tests, Splitter], ...]
    failed: Mapping[str, str] = attrs.field(factory=dict)
    skipped: Mapping[str, str] = attrs.field(factory=dict)
    notes: tuple[str, ...] = ()


def reduce_corpus(
    corpus: UnitCorpus,
    chains: Mapping[str, Sequence[Methodology]],
    *,
    alphas: Sequence[float],
    draws: int | None = None,
    seed: int = 0,
    looks: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: bool | str | Path = True,
    timeout: float | None = guard.DEFAULT_TIMEOUT,
) -> Reduction:
    """Split each experiment's units, and apply each reducer to every training split.

    Parameters
    ----------
    chains
        The steps of each methodology that read units or moments, by the label of their output.
    alphas
        The training shares. 1 stands for the ladder from which the full sample is extrapolated.
    draws
        The partitions at each α, rounded up to whole rounds of folds.
    looks
        Where units have a date, also estimate on those that had entered by each of these looks.
    jobs, scheduler
        How many cores to use, by default all; or the address of a Dask scheduler.
    cache
        A folder for each experiment's results, or True for the user's own, or False.
    """
    plan = PartitionScheme.of(alphas, draws, seed)
    unmet = {k: why for k, steps in chains.items() for why in map(corpus.unmet, steps) if why}
    reducers = {k: Reducer(tuple(chains[k])) for k in sorted(chains) if k not in unmet}
    corpus = corpus.for_steps([step for label in reducers for step in chains[label]])
    schema = (corpus.schema if reducers else corpus.schema.plain()).with_looks(looks)
    codes = {label: Code.of(reducer) for label, reducer in reducers.items()}
    files, cores = Files(corpus.table), jobs or available_cores()
    corpus.require_unchanged()
    keep_freed_memory()

    with guard.prints_to_stderr(), contextlib.ExitStack() as stack:
        workers = stack.enter_context(Cluster(scheduler) if scheduler else Inline())
        remote = scheduler and all(map(is_streamed, corpus.table.pieces()))
        with Threads(min(cores, 8)) as threads:
            survey = Survey.of(corpus.table, schema, (workers if remote else threads).map)
        names = sorted(survey.extents)
        if len(names) * plan.size > MAX_PARTITIONS:
            raise InputError(
                f"{len(names):,} experiments × {plan.size:,} partitions is more than the limit of "
                f"{MAX_PARTITIONS:,}. Ask for fewer --draws, or choose experiments with --where."
            )
        store = Store(default_folder() if cache is True else Path(cache)) if cache else None
        if store:
            stack.callback(store.close)
        digests = {label: code.digest for label, code in codes.items()}
        rows = sum(survey.extents[name].rows for name in names)
        work = Dispatcher(
            reducers=reducers,
            codes=codes,
            plan=plan,
            survey=survey,
            cache=Cache(store, reducers, digests, plan, schema, survey, files),
            timeout=timeout,
            cores=cores,
            workers=workers,
            advance=stack.enter_context(progress(rows)),
        )
        with batches_of(survey, schema, work.restore(names)) as batches:
            work.run(batches, isolate=bool(most_needed(reducers)) and (jobs or 0) > 1)
    corpus.require_unchanged()

    noun = "buckets" if "bucket" in schema.roles else "units"
    found = corpus.assemble(
        survey,
        [work.plains[name].summary for name in names],
        plan.fewest_units,
        functools.partial(too_small_note, alphas=plan.alphas, noun=noun),
    )
    origins = [(name, i) for name in names for i in range(len(work.plains[name].values))]
    return Reduction(
        groups=tuple(_replay(tests, origins, work, schema.looks) for tests in found.groups),
        failed={label: fault.reason for label, fault in work.faults.items() if not fault.skipped},
        skipped=unmet | {label: f.reason for label, f in work.faults.items() if f.skipped},
        notes=found.notes,
    )


def _replay(
    tests: Tests, origins: Sequence[tuple[str, int]], work: Dispatcher, looks: int
) -> tuple[Tests, Splitter]:
    """Gather a group's arrays, in the sign and scale of its board."""

    def stored(label: str | None) -> list[Floats]:
        assert tests.origin is not None
        return [
            (work.plains[name].values if label is None else work.outputs[name][label])[i]
            for name, i in map(origins.__getitem__, tests.origin)
        ]

    def gather(label: str | None, *powers: int) -> Floats:
        assert tests.factor is not None
        table: Floats = np.stack([own[: len(powers)] for own in stored(label)], axis=-1)
        table *= tests.factor ** np.array(powers)[:, None, None]
        return table

    reduced = {
        label: gather(label, *((0, 0) if reducer.output.decides else (1, 2)))
        for label, reducer in work.reducers.items()
        if label not in work.faults
    }
    least = LEAST_VARIANCE * tests.variance
    corrected = 1.0 if tests.error_factor is None else tests.error_factor**2
    whole = {
        label: Estimate(value, np.where(variance == 0, least, variance * corrected))
        for label, own in reduced.items()
        for value, variance in [own[:, -1]]
    }
    plain = gather(None, *FIELDS.values(), *(1, 2) * (looks - 1))
    interim = [plain[row : row + 2] for row in range(len(FIELDS), len(plain), 2)]
    splitter = Folds(work.plan, plain[: len(FIELDS)], reduced, interim)
    caps = (_cap_note(work.reducers[label], stored(label)) for label in reduced)
    notes = tuple(dict.fromkeys([*tests.notes, *filter(None, caps)]))
    return attrs.evolve(tests, reduced=whole, notes=notes), splitter


def _cap_note(reducer: Reducer, outputs: Sequence[Floats]) -> str | None:
    """Say at what a reducer capped the tests' whole samples, in the unit of the file."""
    low, high, moved = np.array([own[2:, -1] for own in outputs if own[2:].size]).reshape(-1, 3).T
    limits = [
        f"{side} at {np.median(own):.4g}"
        + (
            f" in the median test ({own.min():.4g} to {own.max():.4g} in all)"
            if np.ptp(own)
            else ""
        )
        for side, limit in (("above", high), ("below", low))
        if (own := limit[np.isfinite(limit)]).size
    ]
    if not limits:
        return None
    last = max((k for k, step in enumerate(reducer.steps) if step.caps_only), default=None)
    name = reducer.label if last is None else Reducer(reducer.steps[: last + 1]).label
    return (
        f"{name} capped outcomes {' and '.join(limits)}, which moved "
        f"{100 * np.nanmedian(moved):.2g}% of all units."
    )
