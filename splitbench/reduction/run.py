"""``reduce_corpus``: from a corpus of units to tests, and the splitters that replay them."""

import contextlib
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs
import numpy as np

from splitbench.contract.arrays import Floats
from splitbench.contract.methodology import Methodology
from splitbench.contract.views import Estimate
from splitbench.corpus.tests import Tests
from splitbench.corpus.units import UnitCorpus
from splitbench.corpus.units.batches import Survey, batches_of, is_streamed
from splitbench.execution import guard
from splitbench.execution.executors import Cluster, Inline, Threads, available_cores
from splitbench.reduction.cache import Cache, Files
from splitbench.reduction.code import Code
from splitbench.reduction.dispatch import Dispatcher
from splitbench.reduction.jobs import keep_freed_memory
from splitbench.reduction.plain import FIELDS
from splitbench.reduction.progress import progress
from splitbench.reduction.replay import LEAST_VARIANCE, Folds
from splitbench.reduction.store import Store, default_folder
from splitbench.splitting.partitions import PartitionScheme, too_small_note
from splitbench.splitting.splitter import Splitter


@attrs.frozen(eq=False)
class Reduction:
    """Each metric and segment's tests with their splitter, and the reducers that are out."""

    groups: tuple[tuple[Tests, Splitter], ...]
    failed: Mapping[str, str] = attrs.field(factory=dict)
    skipped: Mapping[str, str] = attrs.field(factory=dict)
    notes: tuple[str, ...] = ()


def reduce_corpus(
    corpus: UnitCorpus,
    reducers: Mapping[str, Methodology],
    *,
    alphas: Sequence[float],
    draws: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: bool | str | Path = True,
    timeout: float | None = guard.DEFAULT_TIMEOUT,
) -> Reduction:
    """Split each experiment's units, and apply each reducer to every training split.

    Parameters
    ----------
    reducers
        Methodologies at the level of units or moments, by the label of their output.
    alphas
        The training shares. 1 stands for the ladder from which the full sample is extrapolated.
    draws
        The partitions at each α, rounded up to whole rounds of folds.
    jobs, scheduler
        How many cores to use, by default all; or the address of a Dask scheduler.
    cache
        A folder for each experiment's results, or True for the user's own, or False.
    """
    plan = PartitionScheme.of(alphas, draws, seed)
    unmet = {label: why for label, reducer in reducers.items() if (why := corpus.unmet(reducer))}
    reducers = {label: reducers[label] for label in sorted(reducers) if label not in unmet}
    schema = corpus.schema if reducers else corpus.schema.plain()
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
        on_units = any(reducer.level == "units" for reducer in reducers.values())
        with batches_of(survey, schema, work.restore(names)) as batches:
            work.run(batches, isolate=on_units and (jobs or 0) > 1)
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
        groups=tuple(_replay(tests, origins, work) for tests in found.groups),
        failed={label: fault.reason for label, fault in work.faults.items() if not fault.skipped},
        skipped=unmet | {label: f.reason for label, f in work.faults.items() if f.skipped},
        notes=found.notes,
    )


def _replay(
    tests: Tests, origins: Sequence[tuple[str, int]], work: Dispatcher
) -> tuple[Tests, Splitter]:
    """Gather a group's arrays, in the sign and scale of its board."""

    def gather(label: str | None, *powers: int) -> Floats:
        assert tests.origin is not None and tests.factor is not None
        rows = [
            (work.plains[name].values if label is None else work.outputs[name][label])[i]
            for name, i in map(origins.__getitem__, tests.origin)
        ]
        table: Floats = np.stack(rows, axis=-1)
        table *= tests.factor ** np.array(powers)[:, None, None]
        return table

    reduced = {
        label: gather(label, *((0, 0) if reducer.output.decides else (1, 2)))
        for label, reducer in work.reducers.items()
        if label not in work.faults
    }
    least = LEAST_VARIANCE * tests.variance
    whole = {
        label: Estimate(value, np.where(variance == 0, least, variance))
        for label, own in reduced.items()
        for value, variance in [own[:, -1]]
    }
    splitter = Folds(work.plan, gather(None, *FIELDS.values()), reduced)
    return attrs.evolve(tests, reduced=whole), splitter
