"""Checks of methodologies that read units, or their moments."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.errors import NotApplicable
from splitbench.contract.units import Arm, ArmMoments, Moments, Units
from splitbench.execution.executors import Unsendable
from splitbench.reduction.chains import Reducer
from splitbench.reduction.code import Code
from splitbench.testing.subject import SCALES, Configuration, Fault, Subject, agree
from splitbench.testing.summaries import VARIANCE_FIX, as_column, check_variance_unit

#: One test's views: a ``Units`` for each partition, or one ``Moments`` for all.
Sample: TypeAlias = Sequence[Any]
_Columns: TypeAlias = Mapping[str, Array]

_STRATA = 3
_COVARIATES = ("covariate", "second covariate")
#: So many null tests measure an estimate's variance to within a factor of two, with room to spare.
_NULL_TESTS = 120
_TOO_SMALL, _TOO_LARGE = 3.0, 30.0


@attrs.frozen(kw_only=True)
class World:
    """How units are made up. ``outcome`` changes normal outcomes with mean 10 and variance 1."""

    outcome: Callable[[Floats], Floats] = np.asarray
    covariates: Callable[[Floats], Floats] = np.asarray
    units: int = 300
    partitions: int = 6
    ratio: bool = False


class UnitSubject(Subject[Sample]):
    extreme_fix = (
        "A training split can hold two units an arm, zeros, negatives or a constant covariate. "
        "Guard divisions and logarithms: fall back on the view's difference(), or raise "
        "NotApplicable to be skipped on such a corpus"
    )

    def __init__(self, label: str, configurations: Sequence[Configuration]) -> None:
        step = configurations[0].steps[0]
        super().__init__(label, step.kind, configurations)
        self._moments = step.level == "moments"
        self._needs = step.needs
        self._output = step.output
        each = "for each partition, shaped like control.n" if self._moments else "for the one test"
        self.contract = (
            f"Return {step.output.contract}, {each}. Name in needs= each column that it reads"
        )

    @property
    def checks(self) -> tuple[str, ...]:
        return (*super().checks, "element-wise", *["variance"] * (not self._output.decides))

    def ordinary(self) -> Sample:
        return self._sample(World())

    def extremes(self) -> Iterator[tuple[str, Sample]]:
        for scale in SCALES:
            yield f"outcomes near {scale:g}", self._sample(World(outcome=lambda y: y * scale))  # noqa: B023
        worlds = {
            "outcomes that are mostly zeros": World(outcome=lambda y: y * (y > 12)),
            "outcomes that are 0 or 1": World(outcome=lambda y: 1.0 * (y > 11)),
            "outcomes that are all zero": World(outcome=np.zeros_like),
            "outcomes below zero": World(outcome=lambda y: y - 11),
            "heavy-tailed outcomes": World(outcome=lambda y: np.exp(5 * (y - 10))),
            "a constant covariate": World(covariates=np.ones_like),
            "arms of two units": World(units=2),
            "a ratio metric": World(ratio=True),
        }
        for words, world in worlds.items():
            yield words, self._sample(world)

    def answer(self, built: Any, inputs: Sample) -> Floats:
        """Partitions × (value, variance). The variance is NaN where none is given."""
        reducer = Reducer(self.configuration.steps)
        return np.vstack([reducer(view, built=[built])[:2].T for view in inputs])

    def check_picklable(self) -> None:
        """It can travel to a worker with the code and the globals that it uses."""
        super().check_picklable()
        reducer = Reducer(self.configuration.steps)
        try:
            Code.of(reducer).pickled(reducer)
        except Unsendable as problem:
            raise Fault(str(problem), self.pickle_fix) from problem

    def check_element_wise(self) -> None:
        """A partition's answer depends on no other partition, and on no earlier call."""
        world = World()
        together = self.run(self._sample(world))
        for part in (slice(1), slice(-1, None), slice(None, None, -1)):
            if not agree(together[part], self.run(self._sample(world, part))):
                raise Fault(
                    "lets other partitions change a partition's answer, which leaks the held-out "
                    "units",
                    "Take no sum or mean along the first axis, and keep nothing between calls",
                )

    def check_variance(self) -> None:
        """A variance that it passes on is near the variance that its estimates show."""
        usual, factor = self.run(self.ordinary()).T, 4.0
        if np.isnan(usual[1]).all():
            raise NotApplicable("returns no variance")
        scaled = self.run(self._sample(World(outcome=lambda y: y * factor))).T
        check_variance_unit((usual[0], usual[1]), (scaled[0], scaled[1]), factor=factor)
        world = World(partitions=_NULL_TESTS)
        values, variances = self.run(self._sample(world)).T
        # A posterior variance may well exceed the estimate's own, but hardly the plain one's.
        claimed, seen, plain = variances.mean(), values.var(ddof=1), 2 / world.units
        if claimed * _TOO_SMALL < seen - 1e-12 or claimed > _TOO_LARGE * max(seen, plain):
            raise Fault(
                f"gives a variance of {claimed:.2g}, where its estimates vary by {seen:.2g} over "
                f"{_NULL_TESTS} tests with no effect",
                f"{VARIANCE_FIX}. For a difference of means, add each arm's variance over its n",
            )

    def _sample(self, world: World, part: slice = slice(None)) -> Sample:
        rng, setup = self.rng(), self.configuration.setup
        control, treatment = (
            {name: values[part] for name, values in self._arm(world, rng).items()} for _ in range(2)
        )
        about: dict[str, Any] = {
            "context": {name: as_column(values)[0] for name, values in setup.context.items()},
            "covariate_names": _COVARIATES,
        }
        if self._moments:
            return [_moments(control, treatment, about)]
        return [
            Units(
                *(Arm({k: v[p] for k, v in arm.items()}) for arm in (control, treatment)), **about
            )
            for p in range(len(control["outcome"]))
        ]

    def _arm(self, world: World, rng: np.random.Generator) -> _Columns:
        """Each column as partitions × units. Partitions share no unit, and there is no effect."""
        shape = (world.partitions, world.units)
        before, noise = rng.standard_normal((*shape, len(_COVARIATES))), rng.standard_normal(shape)
        columns: dict[str, Array] = {
            "outcome": world.outcome(10 + 0.6 * before[..., 0] + 0.8 * noise),
            "covariates": world.covariates(10 + before),
            "stratum": rng.integers(_STRATA, size=shape),
        }
        if world.ratio or "denominator" in self._needs:
            columns["denominator"] = 1.0 + rng.poisson(2, shape)
            columns["outcome"] = columns["outcome"] * columns["denominator"]
        return columns


def _moments(control: _Columns, treatment: _Columns, about: Mapping[str, Any]) -> Moments:
    def by_stratum() -> Moments:
        strata = np.arange(_STRATA)[:, None]
        arms = (_of(arm, arm["stratum"][:, None] == strata) for arm in (control, treatment))
        return Moments(*arms, **about)

    arms = (_of(arm, np.ones(arm["outcome"].shape)) for arm in (control, treatment))
    return Moments(*arms, by_stratum=by_stratum, **about)


def _of(arm: _Columns, member: Array) -> ArmMoments:
    """The moments of the units that ``member`` picks along its last axis."""
    metric = [arm[name] for name in ("outcome", "denominator") if name in arm]
    values = np.dstack([*metric, arm["covariates"]])
    values = values if member.ndim == 2 else values[:, None]
    n = member.sum(axis=-1, dtype=float)
    means = (values * member[..., None]).sum(axis=-2) / np.maximum(n, 1)[..., None]
    centred = (values - means[..., None, :]) * member[..., None]
    covariance = centred.swapaxes(-1, -2) @ centred / np.maximum(n - 1, 1)[..., None, None]
    return ArmMoments(n, means, covariance, "denominator" in arm)
