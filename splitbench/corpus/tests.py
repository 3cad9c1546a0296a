"""The tests of one board, as parallel arrays."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers, Keys, indices, read_only
from splitbench.contract.chunks import elementwise
from splitbench.contract.experiments import Experiments
from splitbench.contract.views import Columns, Estimate
from splitbench.storage import keys


@attrs.frozen
class Concern:
    """What a check found. If it is ``fatal``, the data contradict the method: no figures follow."""

    kind: str
    text: str
    fatal: bool = False


@attrs.frozen(eq=False)
class Snapshots:
    """Running totals, with an element for each look at each test.

    Those of a whole corpus also say of which ``experiment``, and ``group`` of metric and segment.
    """

    test: Integers
    age: Floats
    estimate: Floats
    std_error: Floats
    units: Floats | None = None
    experiment: Integers | None = None
    group: Integers | None = None

    def progress(self) -> tuple[Integers, Floats]:
        """Each look's last look, and its share of that one's sample. They must be in order."""
        last = np.searchsorted(self.test, self.test, side="right") - 1
        size = self.std_error**-2 if self.units is None else self.units
        return last, size / size[last]


@attrs.frozen(eq=False, slots=False, kw_only=True)
class Tests:
    """One metric's tests in one segment. The tests of an experiment are adjacent.

    Every array has one element for each test. Signs are already turned, so higher is better.

    Attributes
    ----------
    estimate, variance
        Treatment minus control on the full sample, and its sampling variance.
    weight
        The weight on the board. Where k arms take turns as control, it includes 1/k.
    turns
        That k, where arms take turns.
    experiment
        An integer that is equal within an experiment and differs between experiments.
    experiment_key, key
        Stable hashes of the experiment's and the test's identity. They depend on neither row
        order, the metric, nor its unit.
    experiment_id, arm, control
        Names as text, where the table has them. Unnamed arms get a label that does not depend on
        row order and is the same for every metric.
    row
        The row of the table, as the user counts it.
    origin, factor
        The test's row or record as it was read, and what its sign and scale were multiplied by.
    series, age, every_snapshot
        What ``snapshots`` reads: the test's series among the whole corpus's, and its age here.
    mismatched
        Whether its experiment has a sample-ratio mismatch, where more do than chance allows.
    error_factor, error_variance
        What A/A tests had the standard error multiplied by; and the variance of the square of the
        factor by which it may still be wrong.
    position
        The index in the whole group, which ``take`` preserves.
    control_variance
        The part of ``variance`` that comes from the control arm, which other tests may share.
    successes_control, successes_treatment
        Event counts, where the table gives them.
    per_success
        ``estimate`` over the plain difference of rates: it holds the sign and any rescaling.
    reduced
        Each unit-level methodology's full-sample output, by its label.
    covariance, control_covariance
        By other metric's name: the covariance of this estimate with the same test's estimate of
        that metric, and the part of it that comes from the control arm.
    checksums
        Positive numbers that change when a unit corpus's covariates or strata do.
    pooled
        The metrics that share this board, if several do.
    stopped_early, widening
        Whether tests ended on their results, and by what factor a hint of that widens intervals.
    heavy_tails
        Whether outcomes are so heavy-tailed that absolute squared errors have no honest interval.
    notes, concerns
        Sentences for this board's reader, such as what was left out; and what the checks found.
    """

    __test__ = False

    estimate: Floats
    variance: Floats
    weight: Floats
    experiment: Integers
    experiment_key: Keys
    key: Keys
    turns: Array | None = None
    experiment_id: Array | None = None
    arm: Array | None = None
    control: Array | None = None
    row: Integers | None = None
    origin: Integers | None = None
    factor: Floats | None = None
    series: Integers | None = None
    age: Floats | None = None
    every_snapshot: Snapshots | None = None
    mismatched: Array | None = None
    error_factor: Floats | None = None
    error_variance: Floats | None = None
    position: Integers = attrs.field(
        default=attrs.Factory(lambda self: indices(len(self.estimate)), takes_self=True)
    )
    control_variance: Floats | None = None
    n_control: Floats | None = None
    n_treatment: Floats | None = None
    successes_control: Floats | None = None
    successes_treatment: Floats | None = None
    per_success: Floats | None = None
    context: Mapping[str, Array] = attrs.field(factory=dict)
    reduced: Mapping[str, Estimate] = attrs.field(factory=dict)
    covariance: Mapping[str, Floats] = attrs.field(factory=dict)
    control_covariance: Mapping[str, Floats] = attrs.field(factory=dict)
    checksums: Mapping[str, Floats] = attrs.field(factory=dict)
    metric: str | None = None
    segment: str | None = None
    pooled: tuple[str, ...] = ()
    stopped_early: bool = False
    widening: float = 1.0
    heavy_tails: bool = False
    notes: tuple[str, ...] = ()
    concerns: tuple[Concern, ...] = ()

    def __len__(self) -> int:
        return len(self.estimate)

    @cached_property
    def z(self) -> Floats:
        return read_only(elementwise(lambda x, v: x / np.sqrt(v), self.estimate, self.variance))

    @property
    def contradiction(self) -> str | None:
        """Why these tests can give no figures, if they cannot."""
        return " ".join(concern.text for concern in self.concerns if concern.fatal) or None

    def snapshots(self) -> Snapshots | None:
        """Return each test's usable looks up to the one that was read, by test and then by age.

        They have the tests' sign and scale, and ``test`` is an index into these tests.
        """
        looks = self.every_snapshot
        if looks is None or self.series is None or self.age is None or self.factor is None:
            return None
        index = np.full(looks.test.max() + 1, -1)
        index[self.series] = np.arange(len(self))
        test = index[looks.test]
        usable = np.isfinite(looks.estimate + looks.std_error) & (looks.std_error > 0)
        kept = np.flatnonzero(usable & (test >= 0) & (looks.age <= self.age[test]))
        kept = kept[np.lexsort((looks.age[kept], test[kept]))]
        factor = self.factor[test[kept]]
        estimate, std_error = looks.estimate[kept] * factor, looks.std_error[kept] * np.abs(factor)
        if self.error_factor is not None:
            std_error *= self.error_factor[test[kept]]
        units = None if looks.units is None else looks.units[kept]
        return Snapshots(test[kept], looks.age[kept], estimate, std_error, units)

    @cached_property
    def starts(self) -> Integers:
        """The index of each experiment's first test."""
        return run_starts(self.experiment)

    @property
    def decision_starts(self) -> Integers:
        """The index of the first test of each launch decision. Here each test is one."""
        return indices(len(self))

    @property
    def arms(self) -> Integers:
        """The number of treatment arms in each test's launch decision."""
        return np.broadcast_to(1, len(self))

    @property
    def metrics(self) -> tuple[str, ...]:
        """The metrics that a decision may read, the reward first."""
        return (self.metric or "outcome",)

    def as_experiments(self) -> Experiments:
        """Return a block whose decisions have one number of arms, unsplit."""
        arms = int(self.arms[0])

        def by_arm(values: Array) -> Array:
            return values.reshape(-1, arms)

        estimates, covariance = self._vectors(arms)
        return Experiments(
            metrics=self.metrics,
            estimates=estimates.reshape(1, -1, arms, len(self.metrics)),
            joint_covariance=covariance,
            context=Columns(self.context, by_arm),
            sizes=Columns(self.sizes, by_arm),
            weight=by_arm(self.weight).mean(axis=1),
        )

    def _vectors(self, arms: int) -> tuple[Floats, Floats]:
        """The T × M estimates, and their E × K × M × K × M covariance."""
        return self.estimate, self.variance.reshape(-1, 1, 1, 1, 1)

    def copies(self, estimates: Floats) -> Self:
        """Return copies of these tests, as further experiments, for copies·T × M estimates."""
        copy, source = np.divmod(np.arange(len(estimates)), len(self))
        copies = self.take(source)
        return attrs.evolve(
            copies,
            estimate=estimates[:, 0],
            key=keys.mix(copies.key, copy.astype(np.uint64)),
            experiment=copies.experiment + copy * (int(self.experiment.max()) + 1),
        )

    @property
    def sizes(self) -> dict[str, Floats]:
        found = {"n_control": self.n_control, "n_treatment": self.n_treatment}
        return {name: size for name, size in found.items() if size is not None}

    def take(self, index: slice | Array) -> Self:
        """Return the tests at ``index``, which must keep each experiment's tests adjacent."""
        if isinstance(index, np.ndarray) and index.dtype == bool:
            index = np.flatnonzero(index)  # once, and not again for each column

        def pick(value: Any) -> Any:
            if isinstance(value, np.ndarray):
                return value[index]
            if isinstance(value, Estimate):
                return Estimate(pick(value.value), pick(value.variance))
            if hasattr(value, "items"):
                return {name: pick(item) for name, item in value.items()}
            return value

        held = ((field.name, getattr(self, field.name)) for field in attrs.fields(type(self)))
        return type(self)(**{name: pick(value) for name, value in held if value is not None})

    def blocks(self, size: int) -> Iterator[slice]:
        """Yield runs of whole experiments with about ``size`` tests each."""
        wanted = np.arange(0, len(self), size)
        cuts = np.unique(self.starts[np.searchsorted(self.starts, wanted, side="right") - 1])
        yield from map(slice, cuts.tolist(), [*cuts[1:].tolist(), len(self)])

    def experiment_label(self, index: int) -> str:
        """Name the experiment of the test at ``index``."""
        if self.experiment_id is not None:
            return str(self.experiment_id[index])
        return f"row {self.position[index] + 1 if self.row is None else self.row[index]}"

    def label(self, index: int) -> str:
        """Name the test at ``index``, for a message."""
        prefix = "" if self.experiment_id is None else "experiment "
        arm = "" if self.arm is None else f", arm {self.arm[index]}"
        return f"{prefix}{self.experiment_label(index)}{arm}"


def run_starts(codes: Array) -> Integers:
    """The index at which each run of equal codes begins."""
    first = np.ones(len(codes), dtype=bool)
    first[1:] = codes[1:] != codes[:-1]
    return indices(len(first)) if first.all() else np.flatnonzero(first)


def run_members(starts: Integers, total: int, runs: Array) -> Integers:
    """The indices of all elements of the chosen runs, run by run."""
    stops = np.where(runs + 1 < len(starts), starts.take(runs + 1, mode="clip"), total)
    return ranges(starts[runs], stops)


def ranges(starts: Integers, stops: Integers) -> Integers:
    """The indices from each start up to its stop, one range after another."""
    offsets = np.repeat(stops - np.cumsum(stops - starts), stops - starts)
    members: Integers = offsets + np.arange(len(offsets))
    return members
