"""A parcel of work that any worker can do."""

import pickle
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

import attrs

from splitbench.contract.arrays import Floats
from splitbench.contract.errors import InputError
from splitbench.corpus.units.batches import Batch
from splitbench.corpus.units.samples import Kept
from splitbench.execution import guard
from splitbench.execution.executors import Unsendable
from splitbench.execution.memory import keep_freed_memory
from splitbench.reduction.chains import Reducer
from splitbench.reduction.code import core_version
from splitbench.reduction.plain import Plain, Prepared, prepare
from splitbench.reduction.reducers import Caller, Fault


@attrs.frozen(eq=False)
class Reduced:
    """One experiment's results, with each reducer's output or fault."""

    plain: Plain
    outputs: Mapping[str, Floats | Fault]


@attrs.frozen(eq=False)
class Job:
    """Experiments in memory or still in their files, and the reducers that each one lacks."""

    source: Batch | Sequence[Prepared]
    wanted: Mapping[str, Sequence[str]]
    caller: Caller
    kept: Kept
    digest: bool

    @property
    def labels(self) -> list[str]:
        return sorted({label for labels in self.wanted.values() for label in labels})

    def only(self, labels: Sequence[str]) -> Self:
        wanted = {name: [k for k in own if k in labels] for name, own in self.wanted.items()}
        return attrs.evolve(self, wanted=wanted)

    def run(self, reducers: Mapping[str, Reducer]) -> list[Reduced]:
        experiments: Iterable[Prepared] = (
            prepare(self.source, self.caller.plan, self.kept, self.digest)
            if isinstance(self.source, Batch)
            else self.source
        )
        results, caller, out = [], self.caller, set()
        with guard.time_limits():
            for experiment in experiments:
                labels = [label for label in self.wanted[experiment.name] if label not in out]
                outputs = {label: caller.reduce(reducers[label], experiment) for label in labels}
                out |= {label for label, output in outputs.items() if isinstance(output, Fault)}
                results.append(Reduced(experiment.plain, outputs))
                if any(experiment.tests) and len(labels) == len(self.labels):
                    caller = attrs.evolve(caller, probe=False)
        return results


def run_sent(job: Job, pickled: Mapping[str, bytes], version: str) -> list[Reduced]:
    """Do a job in a worker."""
    if version != core_version():
        raise InputError("A worker has another version of splitbench. Install the same on all.")
    keep_freed_memory()
    reducers = {}
    with guard.prints_to_stderr():
        for label, payload in pickled.items():
            try:
                reducers[label] = pickle.loads(payload)
            except Exception as error:
                raise Unsendable(f"{label} cannot be loaded by a worker: {error}") from None
        return job.run(reducers)
