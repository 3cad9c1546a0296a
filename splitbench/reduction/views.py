"""Build what a reducer is shown. Each view holds its training data alone."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.errors import NotApplicable
from splitbench.contract.units import Arm, ArmMoments, Cap, Moments, Units
from splitbench.corpus.units.candidates import context_values
from splitbench.corpus.units.corpus import ONLY_SUMS
from splitbench.corpus.units.experiments import Test
from splitbench.corpus.units.samples import Sample
from splitbench.corpus.units.sums import Sums
from splitbench.reduction import capping
from splitbench.splitting.partitions import PartitionScheme, training_buckets

#: From this many units, joining runs of buckets is quicker than picking units.
_MANY_UNITS = 10_000


@attrs.frozen(eq=False, slots=False)
class Partitions:
    """A test's partitions and then its whole sample, or those at ``rows``, for their moments.

    ``lift`` is added to the treatment's metric in each, to make decoys.
    """

    test: Test
    plan: PartitionScheme
    rows: Integers | None = None
    lift: Floats | None = None

    def moments(self, can_cap: bool) -> Moments:
        def arm(sample: Sample, apart: bool) -> ArmMoments:
            # Picking rows afterwards keeps their rounding the same, whichever are picked.
            found = sample.sums.moments(training_buckets(self.plan, sample.sums.buckets), apart)
            if self.rows is None:
                return found
            n, means, spread = (x[self.rows] for x in (found.n, found.means, found.covariance))
            return ArmMoments(n, means, spread, found.is_ratio)

        def arms(apart: bool) -> list[ArmMoments]:
            return [arm(sample, apart) for sample in (self.test.control, self.test.treatment)]

        return self._view(arms(False), lambda: arms(True), outcomes=self if can_cap else None)

    def quantile(self, share: float, zeros: bool) -> Floats:
        return capping.quantile(self._ranked, share, zeros)

    def capped(self, low: Floats, high: Floats, zeros: bool) -> Moments:
        if self._ranked[0].has_bands:
            ceilings = np.concatenate([*(arm.value for arm in self._ranked), [-np.inf, np.inf]])
            if not np.isin([low, high], ceilings).all():
                raise NotApplicable("needs unit data to cap at a limit that is no band's ceiling")

        def arms(apart: bool) -> Any:
            return zip(*(arm.capped(low, high, zeros, apart) for arm in self._ranked), strict=True)

        whole, moved = arms(False)
        cap = Cap(low, high, sum(moved) / sum(arm.n for arm in whole))
        return self._view(whole, lambda: next(arms(True)), cap=cap)

    @functools.cached_property
    def _ranked(self) -> tuple[capping.Ranked, capping.Ranked]:
        rows = slice(None) if self.rows is None else self.rows
        control, treatment = (
            capping.Ranked.of(sample, training_buckets(self.plan, sample.sums.buckets)[rows])
            for sample in (self.test.control, self.test.treatment)
        )
        return control, treatment

    def _view(self, arms: Any, by_stratum: Callable[[], Any] | None, **more: Any) -> Moments:
        control, treatment = arms
        if self.lift is not None:
            means = treatment.means.copy()
            means.T[0] += self.lift * (means.T[1] if treatment.is_ratio else 1.0)
            treatment = attrs.evolve(treatment, means=means)
        if by_stratum and self.test.has_strata:
            more["by_stratum"] = lambda: self._view(by_stratum(), None)
        names = self.test.covariate_names
        return Moments(
            control, treatment, context=_context(self.test), covariate_names=names, **more
        )


def moments_of(units: Units) -> Moments:
    """The moments of some units, as one partition."""
    arms = (units.control, units.treatment)

    def view(cells: list[Integers], strata: int, apart: bool, **more: Any) -> Moments:
        control, treatment = (
            Sums.of_units(arm.measures, cell, strata, arm.is_ratio).whole(apart)
            for arm, cell in zip(arms, cells, strict=True)
        )
        names = units.covariate_names
        return Moments(control, treatment, context=units.context, covariate_names=names, **more)

    def by_stratum() -> Moments:
        cells = [arm.stratum for arm in arms]
        return view(cells, 1 + max(int(cell.max()) for cell in cells), True)

    return view([np.zeros(arm.n, np.intp) for arm in arms], 1, False, by_stratum=by_stratum)


def turned(view: Any) -> Any:
    """The same units or moments with its outcomes negated."""
    if isinstance(view, Units):
        return view.with_outcomes(-view.control.outcome, -view.treatment.outcome)
    signs = np.append(-1.0, np.ones(view.control.means.shape[-1] - 1))
    control, treatment = (
        attrs.evolve(
            arm, means=arm.means * signs, covariance=arm.covariance * np.outer(signs, signs)
        )
        for arm in (view.control, view.treatment)
    )
    arms: Any = {"control": control, "treatment": treatment, "outcomes": None}
    return attrs.evolve(view, by_stratum=lambda: turned(view.strata), **arms)


def units_views(test: Test, plan: PartitionScheme, rows: list[int]) -> Iterator[Units]:
    """A fresh copy of the training units of each of these partitions."""
    context = _context(test)
    arms = (_arms(sample, plan, rows) for sample in (test.control, test.treatment))
    for control, treatment in zip(*arms, strict=True):
        yield Units(control, treatment, context=dict(context), covariate_names=test.covariate_names)


def _arms(sample: Sample, plan: PartitionScheme, rows: list[int]) -> Iterator[Arm]:
    members, sizes = sample.members, sample.sums.sizes.astype(np.intp)
    if members is None or members.order is None:
        raise NotApplicable(ONLY_SUMS)
    columns = {"measures": np.array([values.take(members.order) for values in members.values])}
    if members.stratum is not None:
        columns["stratum"] = members.stratum.take(members.order).astype(np.intp)
    edges = np.append(0, np.cumsum(sizes))
    for training in training_buckets(plan, sample.sums.buckets)[rows]:
        if edges[-1] < _MANY_UNITS:
            index = training.astype(bool).repeat(sizes).nonzero()[0]
            kept = {name: values.take(index, axis=-1) for name, values in columns.items()}
        else:
            runs = _runs(training, edges)
            kept = {
                name: np.concatenate([values[..., run] for run in runs], axis=-1)
                for name, values in columns.items()
            }
        measures = kept.pop("measures")
        kept["outcome"] = measures[0]
        if sample.sums.is_ratio:
            kept["denominator"] = measures[1]
        yield Arm({**kept, "covariates": measures[1 + sample.sums.is_ratio :].T})


def _runs(training: Floats, edges: Array) -> list[slice]:
    bounds = edges[np.flatnonzero(np.diff(training, prepend=0, append=0))].tolist()
    return list(map(slice, bounds[::2], bounds[1::2]))


def _context(test: Test) -> dict[str, Any]:
    return {name: context_values([cell])[0] for name, cell in test.record.context.items()}
