"""Get every experiment reduced: from the cache, here, or by workers once that is worth it."""

import contextlib
import itertools
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import attrs

from splitbench.contract.arrays import Floats
from splitbench.contract.errors import InputError
from splitbench.contract.methodology import Methodology
from splitbench.corpus.units.batches import Batch, Survey
from splitbench.execution import supervisor
from splitbench.reduction.cache import Cache
from splitbench.reduction.fingerprints import Fingerprint, core_version, fingerprint
from splitbench.reduction.jobs import Job, Reduced, Unsendable, run_sent
from splitbench.reduction.plain import Plain, Prepared, prepare
from splitbench.reduction.pools import Pool, Processes, Promise, Threads, pickled
from splitbench.reduction.reducers import Caller, Fault
from splitbench.splitting.partitions import PartitionScheme

#: Seconds of work ahead that repay starting processes, and that a job for one should take.
_WORTH_PROCESSES = 2.5
_JOB_SECONDS = 0.1
#: Threads help with reading where experiments have this many rows: smaller ones hold the GIL.
_WORTH_THREADS = 20_000
#: They run reducers too from this many rows, for up to this many seconds of work.
_SHARED_ROWS, _SHARED_SECONDS = 100_000, 8.0
#: Rows that may be read ahead, or wait for a worker.
_ROWS_IN_FLIGHT = 6_000_000
#: On how many experiments each reducer's answers are probed.
_PROBES = 3
#: What a crash in a thread is blamed on. The command then starts again without threads, and so
#: finds the reducer at fault.
_THREADS = "reducers in threads"


@attrs.define(eq=False, kw_only=True)
class Dispatcher:
    """One run's state.

    Attributes
    ----------
    cores
        How many threads or local processes to use.
    pool
        The workers, if they are known from the start.
    advance
        Told the rows of each experiment that is done.
    """

    reducers: Mapping[str, Methodology]
    prints: Mapping[str, Fingerprint]
    plan: PartitionScheme
    survey: Survey
    cache: Cache
    timeout: float | None
    cores: int
    pool: Pool | None
    advance: Callable[[int], None]

    plains: dict[str, Plain] = attrs.field(factory=dict)
    outputs: dict[str, dict[str, Floats]] = attrs.field(factory=dict)
    faults: dict[str, Fault] = attrs.field(factory=dict)
    _payloads: Mapping[str, bytes] | None = None
    _stay_here: bool = False
    _until_done: contextlib.ExitStack = attrs.field(factory=contextlib.ExitStack)
    _sent: deque[tuple[Job, Promise]] = attrs.field(factory=deque)
    _passed: Counter[str] = attrs.field(factory=Counter)
    _rows_left: int = 0
    _rows_here: int = 0
    _experiments_here: int = 0
    _seconds_here: float = 0.0

    def restore(self, names: Iterable[str]) -> list[str]:
        """Take what the cache has, and return the experiments that must still be read."""
        missing = []
        for name in names:
            plain = self.cache.plain(name)
            self.outputs[name] = self.cache.outputs(plain) if plain else {}
            if plain and not self._wanted(name):
                self.plains[name] = plain
                self.advance(self._rows([name]))
            else:
                missing.append(name)
        return missing

    def run(self, batches: Sequence[Batch], eager: bool) -> None:
        """Reduce these batches. ``eager`` starts processes without first timing the work."""
        with self._until_done:
            self._run(batches, eager)

    def _run(self, batches: Sequence[Batch], eager: bool) -> None:
        self._rows_left = sum(batch.size for batch in batches)
        if batches and (self.pool or eager):
            self._start_workers()
        for experiments in self._read(batches, eager):
            for experiment in experiments:
                self.outputs[experiment.name] |= self.cache.outputs(experiment.plain)
            waiting = deque(experiments)
            experiments.clear()  # so that each is freed once it is done
            while waiting:
                away = self._has_workers(eager)
                parcel = self._parcel(waiting) if away else [waiting.popleft()]
                job = self._job(parcel, [experiment.name for experiment in parcel])
                self._send(job) if away and job.labels else self._do_here(job)
        while self._sent:
            self._collect()

    def _read(self, batches: Sequence[Batch], eager: bool) -> Iterator[list[Prepared]]:
        """Yield the batches that are read here, and send workers those that they can read."""

        def load(batch: Batch) -> list[Prepared]:
            return prepare(batch, self.plan, **self._reading)

        large = self._rows_left > _WORTH_THREADS * sum(len(batch.names) for batch in batches)
        ahead = min(self.cores, 8) if large and len(batches) > 1 and self.cores > 1 else 0
        reading: deque[tuple[int, Promise]] = deque()
        with ThreadPoolExecutor(max(ahead, 1)) as threads:
            for batch in batches:
                if batch.reads_files and self.pool and self._has_workers(eager):
                    enough = len(batches) >= 2 * self.pool.workers
                    if (enough and isinstance(self.pool, Processes)) or not self.pool.is_local:
                        self._send(self._job(batch, batch.names))
                        continue
                if not ahead:
                    started = time.perf_counter()
                    experiments = load(batch)
                    self._seconds_here += (time.perf_counter() - started) * batch.reads_files
                    yield experiments
                    continue
                reading.append((batch.size, threads.submit(load, batch)))
                while len(reading) > ahead or sum(size for size, _ in reading) > _ROWS_IN_FLIGHT:
                    yield reading.popleft()[1].result()
            while reading:
                yield reading.popleft()[1].result()

    @property
    def _reading(self) -> dict[str, bool]:
        units = any(reducer.level == "units" for reducer in self.reducers.values())
        return {"keep_units": units, "digest": self.cache.keeps_outputs}

    def _rows(self, names: Iterable[str]) -> int:
        return sum(self.survey.extents[name].rows for name in names)

    def _wanted(self, name: str) -> list[str]:
        return [k for k in self.reducers if k not in self.faults and k not in self.outputs[name]]

    def _job(self, source: Batch | list[Prepared], names: Iterable[str]) -> Job:
        wanted = {name: self._wanted(name) for name in names}
        probe = any(self._passed[k] < _PROBES for labels in wanted.values() for k in labels)
        caller = Caller(plan=self.plan, timeout=self.timeout, probe=probe)
        self._rows_left -= self._rows(wanted)
        return Job(source, wanted, caller, **self._reading)

    def _parcel(self, waiting: deque[Prepared]) -> list[Prepared]:
        assert self.pool is not None
        rows = self._rows_left / (8 * self.pool.workers)
        if self._seconds_here:
            rows = min(rows, _JOB_SECONDS * self._rows_here / self._seconds_here)
        totals = itertools.accumulate(self._rows([experiment.name]) for experiment in waiting)
        count = sum(1 for _ in itertools.takewhile(lambda total: total <= rows, totals))
        return [waiting.popleft() for _ in range(max(count, 1))]

    def _has_workers(self, eager: bool) -> bool:
        return not self._stay_here and self.pool is not None and (eager or self.pool.is_ready())

    def _start_workers(self) -> None:
        try:
            self._payloads = pickled(self.reducers, self.prints)
            codes = [found.digest for found in self.prints.values()]
            self.pool = self.pool or Processes(min(self.cores, len(self.survey.extents)), codes)
        except Unsendable as problem:
            self._give_up_workers(problem)

    def _give_up_workers(self, problem: Unsendable) -> None:
        if self.pool and not self.pool.is_local:
            raise InputError(f"{problem}. Fix that, or run without --scheduler.") from problem
        self._stay_here = True

    def _do_here(self, job: Job) -> None:
        started = time.perf_counter()
        results = job.run(self.reducers)
        self._seconds_here += time.perf_counter() - started
        self._rows_here += self._rows(job.wanted)
        self._experiments_here += len(job.wanted)
        self._accept(job, results)
        if self.pool is None and not self._stay_here and self.cores > 1:
            self._consider_workers()

    def _consider_workers(self) -> None:
        """Call in threads or processes, once the work so far shows that they would pay."""
        ahead = self._seconds_here / self._rows_here * self._rows_left
        if min(ahead, self._seconds_here) < _JOB_SECONDS:
            return
        large = self._rows_here >= _SHARED_ROWS * self._experiments_here
        if large and ahead < _SHARED_SECONDS and self._can_share():
            self._until_done.enter_context(supervisor.calling(_THREADS, None))
            self.pool = Threads(min(self.cores, 8))
        elif ahead > _WORTH_PROCESSES:
            self._start_workers()

    def _can_share(self) -> bool:
        """Whether every reducer is safe in threads, and has run without changing itself."""
        return not supervisor.casualty(_THREADS) and all(
            found.shareable and self._passed[label] and fingerprint(self.reducers[label]) == found
            for label, found in self.prints.items()
            if label not in self.faults
        )

    def _submit(self, job: Job, pool: Pool) -> Promise:
        if isinstance(pool, Threads):
            return pool.submit(job.run, self.reducers)
        assert self._payloads is not None
        job = attrs.evolve(job, caller=attrs.evolve(job.caller, expendable=pool.is_local))
        payloads = {label: self._payloads[label] for label in job.labels}
        return pool.submit(run_sent, job, payloads, core_version())

    def _send(self, job: Job) -> None:
        assert self.pool is not None
        self._sent.append((job, self._submit(job, self.pool)))

        def is_full() -> bool:
            held = [job.wanted for job, _ in self._sent if not isinstance(job.source, Batch)]
            workers = self.pool.workers if self.pool else 1
            heavy = len(self._sent) > workers and sum(map(self._rows, held)) > _ROWS_IN_FLIGHT
            return heavy or len(self._sent) > 3 * workers

        while self._sent and (is_full() or self._sent[0][1].done()):
            self._collect()

    def _collect(self) -> None:
        assert self.pool is not None
        job, promise = self._sent.popleft()
        try:
            results = self.pool.wait_for(promise)
        except Unsendable as problem:
            self._give_up_workers(problem)
            results = job.run(self.reducers)
        except self.pool.deaths:
            others = [other for other, _ in self._sent]
            for _, unfinished in self._sent:
                unfinished.cancel()
            results = self._find_the_cause(job)
            live = [label for label in self.reducers if label not in self.faults]
            again = (other.only(live) for other in others)
            self._sent = deque((other, self._submit(other, self.pool)) for other in again)
        self._accept(job, results)

    def _find_the_cause(self, job: Job) -> list[Reduced]:
        """A worker died. Redo its job a reducer at a time, and blame any that kills another."""
        assert self.pool is not None
        # A cluster's workers may serve others, so only local ones are put at risk.
        pool = self.pool if self.pool.is_local else Processes(1, [None])
        try:
            results: list[Reduced] = self._submit(job.only([]), pool).result()
        except pool.deaths:
            raise InputError(
                f"Workers keep dying as they read experiment {min(job.wanted)}, perhaps for lack "
                "of memory. Run again with fewer --jobs: what is done has been kept."
            ) from None
        merged = {result.plain.summary.experiment: dict(result.outputs) for result in results}
        for label in (label for label in job.labels if label not in self.faults):
            try:
                for result in self._submit(job.only([label]), pool).result():
                    merged[result.plain.summary.experiment] |= result.outputs
            except pool.deaths:
                near = "on" if len(job.wanted) == 1 else "on or near"
                self.faults[label] = Fault(
                    "ended its worker's process (an exit, a crash, too much memory, or a hang past "
                    f"--timeout), {near} experiment {min(job.wanted)}"
                )
        return [Reduced(r.plain, merged[r.plain.summary.experiment]) for r in results]

    def _accept(self, job: Job, results: Sequence[Reduced]) -> None:
        for result in results:
            name, fresh = result.plain.summary.experiment, {}
            splits = any(r.buckets >= self.plan.fewest_units for r in result.plain.summary.records)
            for label, output in result.outputs.items():
                if isinstance(output, Fault):
                    self.faults.setdefault(label, output)
                elif label not in self.faults:
                    fresh[label] = output
                    self._passed[label] += splits
            self.plains[name] = result.plain
            self.outputs[name] |= fresh
            self.cache.keep(result.plain, fresh)
        self.advance(self._rows(job.wanted))
