"""Get every experiment reduced: from the cache, or by the run's one executor."""

import contextlib
import functools
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future

import attrs

from splitbench.contract.arrays import Floats
from splitbench.contract.errors import InputError
from splitbench.corpus.units.batches import Batch
from splitbench.corpus.units.samples import Kept
from splitbench.corpus.units.survey import Survey
from splitbench.execution import supervisor
from splitbench.execution.executors import Inline, Processes, Threads, Unsendable, Workers
from splitbench.reduction.cache import Cache
from splitbench.reduction.chains import Reducer, most_needed
from splitbench.reduction.code import Code, core_version
from splitbench.reduction.jobs import Job, Reduced, run_sent
from splitbench.reduction.plain import Plain, Prepared, prepare
from splitbench.reduction.reducers import Caller, Fault
from splitbench.splitting.partitions import PartitionScheme

#: Seconds of work that are timed before the executor is chosen, and that repay starting processes.
_PILOT_SECONDS, _WORTH_PROCESSES = 0.1, 3.0
#: Threads help where experiments have this many rows: smaller ones hold the GIL.
_WORTH_THREADS = 50_000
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
    workers
        The executor. Where none is given, ``run`` chooses one.
    advance
        Told the rows of each experiment that is done.
    """

    reducers: Mapping[str, Reducer]
    codes: Mapping[str, Code]
    plan: PartitionScheme
    survey: Survey
    cache: Cache
    timeout: float | None
    cores: int
    workers: Workers = attrs.field(factory=Inline)
    advance: Callable[[int], None]

    plains: dict[str, Plain] = attrs.field(factory=dict)
    outputs: dict[str, dict[str, Floats]] = attrs.field(factory=dict)
    faults: dict[str, Fault] = attrs.field(factory=dict)
    _payloads: Mapping[str, bytes] = attrs.field(factory=dict)
    _until_done: contextlib.ExitStack = attrs.field(factory=contextlib.ExitStack)
    _sent: deque[tuple[Job, Future[list[Reduced]]]] = attrs.field(factory=deque)
    _passed: Counter[str] = attrs.field(factory=Counter)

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

    def run(self, batches: Sequence[Batch], isolate: bool) -> None:
        """Reduce these batches. ``isolate`` uses processes without first timing the work."""
        total = sum(batch.size for batch in batches)
        large = total > _WORTH_THREADS * sum(len(batch.names) for batch in batches)
        threads = min(self.cores, 8) if large else 1
        with self._until_done:
            jobs = self._jobs(batches, Threads(threads) if threads > 1 else Inline())
            self._until_done.callback(jobs.close)
            if batches and (isolate or not self.workers.is_local):
                self._use_other_processes()
            elif self.cores > 1:
                self._choose(self._pilot(jobs, batches, threads), threads, jobs)
            for job in jobs:
                self._send(job)
            while self._sent:
                self._collect()

    def _pilot(self, jobs: Iterator[Job], batches: Sequence[Batch], threads: int) -> float:
        """Do the first jobs here, and return how many seconds of the rest others could take on."""
        total, done = sum(batch.size for batch in batches), 0
        counts_reading = threads == 1 and all(batch.reads_files for batch in batches)
        last, loading, working = time.perf_counter(), 0.0, 0.0
        for job in jobs:
            before = time.perf_counter()
            reading = (before - last) * counts_reading
            self._send(job)
            last = time.perf_counter()
            # The first job waits for its whole batch to be read.
            loading += 0 if done else reading
            working += last - before + (reading if done else 0)
            done += self._rows(job.wanted)
            if loading + working > _PILOT_SECONDS:
                return loading * (len(batches) - 1) + working * (total / done - 1)
        return 0.0

    def _choose(self, seconds: float, threads: int, jobs: Iterator[Job]) -> None:
        """Choose the executor for this much work. Threads share pure reducers alone."""
        if supervisor.casualty(_THREADS) or not all(r.pure for r in self.reducers.values()):
            threads = 1
        if seconds / threads > _WORTH_PROCESSES:
            self._use_other_processes(meanwhile=jobs)
        elif threads > 1:
            self._until_done.enter_context(supervisor.calling(_THREADS, None))
            self.workers = self._own(Threads(threads))

    def _use_other_processes(self, meanwhile: Iterable[Job] = ()) -> None:
        """Turn to the cluster, or start local processes. ``meanwhile`` is done as they start."""
        try:
            self._payloads = {k: self.codes[k].pickled(r) for k, r in self.reducers.items()}
            if not self.workers.is_local:
                return
            processes = self._processes(min(self.cores, len(self.survey.extents)))
        except Unsendable as problem:
            self._stay_here(problem)
            return
        self._own(processes)
        for job in meanwhile:
            self._send(job)
            if processes.started.done():
                break
        self.workers = processes

    def _processes(self, count: int) -> Processes:
        return Processes(count, [code.identity for code in self.codes.values()])

    def _own(self, workers: Workers) -> Workers:
        self._until_done.push(
            lambda _, error, __: workers.shutdown(False, cancel_futures=bool(error))
        )
        return workers

    def _stay_here(self, problem: Unsendable) -> None:
        if not self.workers.is_local:
            raise InputError(f"{problem}. Fix that, or run without --scheduler.") from problem
        self.workers = Inline()

    def _jobs(self, batches: Sequence[Batch], readers: Workers) -> Generator[Job, None, None]:
        """Yield batches that the workers can read, and the others' experiments in parcels."""
        reading: deque[tuple[int, Future[Iterator[Prepared]]]] = deque()
        total = sum(batch.size for batch in batches)
        ahead = readers.count if readers.count > 1 else 0

        def read(batch: Batch) -> Iterator[Prepared]:
            experiments = prepare(batch, *self._reading)
            return iter(list(experiments)) if ahead else experiments

        with readers:
            for batch in batches:
                enough = len(batches) >= 2 * self.workers.count or not self.workers.is_local
                if batch.reads_files and enough and not self.workers.shares_memory:
                    yield self._job(batch, batch.names)
                    continue
                reading.append((batch.size, readers.submit(read, batch)))
                while len(reading) > ahead or sum(rows for rows, _ in reading) > _ROWS_IN_FLIGHT:
                    yield from self._parcels(reading.popleft()[1].result(), total)
            while reading:
                yield from self._parcels(reading.popleft()[1].result(), total)

    def _parcels(self, experiments: Iterator[Prepared], total: int) -> Iterator[Job]:
        """Yield experiments one by one, or in parcels that repay being sent."""
        while True:
            parcel, room = [], 1 if self.workers.shares_memory else total / self.workers.count / 32
            while room > 0 and (experiment := next(experiments, None)):
                parcel.append(experiment)
                self.outputs[experiment.name] |= self.cache.outputs(experiment.plain)
                room -= self._rows([experiment.name])
            if not parcel:
                return
            yield self._job(parcel, [experiment.name for experiment in parcel])

    @functools.cached_property
    def _reading(self) -> tuple[PartitionScheme, Kept, bool]:
        return self.plan, most_needed(self.reducers), self.cache.keeps_outputs

    def _rows(self, names: Iterable[str]) -> int:
        return sum(self.survey.extents[name].rows for name in names)

    def _wanted(self, name: str) -> list[str]:
        return [k for k in self.reducers if k not in self.faults and k not in self.outputs[name]]

    def _job(self, source: Batch | list[Prepared], names: Iterable[str]) -> Job:
        wanted = {name: self._wanted(name) for name in names}
        probe = any(self._passed[k] < _PROBES for labels in wanted.values() for k in labels)
        caller = Caller(plan=self.plan, timeout=self.timeout, probe=probe)
        return Job(source, wanted, caller, *self._reading[1:])

    def _submit(self, job: Job, workers: Workers) -> Future[list[Reduced]]:
        if not (job.labels or isinstance(job.source, Batch)):
            workers = Inline()
        if workers.shares_memory:
            return workers.submit(job.run, self.reducers)
        payloads = {label: self._payloads[label] for label in job.labels}
        return workers.submit(run_sent, job, payloads, core_version())

    def _send(self, job: Job) -> None:
        self._sent.append((job, self._submit(job, self.workers)))
        while self._sent and (self._sent[0][1].done() or self._is_full()):
            self._collect()

    def _is_full(self) -> bool:
        held = sum(self._rows(j.wanted) for j, _ in self._sent if not isinstance(j.source, Batch))
        return len(self._sent) > self.workers.count * (1 if held > _ROWS_IN_FLIGHT else 3)

    def _collect(self) -> None:
        job, future = self._sent.popleft()
        try:
            results = future.result()
        except Unsendable as problem:
            self._stay_here(problem)
            results = job.run(self.reducers)
        except self.workers.deaths:
            for _, unfinished in self._sent:
                unfinished.cancel()
            results = self._find_the_cause(job)
            live = [label for label in self.reducers if label not in self.faults]
            again = [other.only(live) for other, _ in self._sent]
            self._sent = deque((other, self._submit(other, self.workers)) for other in again)
        self._accept(job, results)

    def _find_the_cause(self, job: Job) -> list[Reduced]:
        """A worker died. Redo its job a reducer at a time, and blame any that kills another."""
        # A cluster's workers may serve others, so only local ones are put at risk.
        workers = self.workers if self.workers.is_local else self._processes(1)
        try:
            results = self._submit(job.only([]), workers).result()
        except workers.deaths:
            raise InputError(
                f"Workers keep dying as they read experiment {min(job.wanted)}, perhaps for lack "
                "of memory. Run again with fewer --jobs: what is done has been kept."
            ) from None
        merged = {result.plain.summary.experiment: dict(result.outputs) for result in results}
        for label in (label for label in job.labels if label not in self.faults):
            try:
                for result in self._submit(job.only([label]), workers).result():
                    merged[result.plain.summary.experiment] |= result.outputs
            except workers.deaths:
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
