"""Build what a reducer is shown. Each view is a fresh copy of its training data alone."""

import functools
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.units import Arm, ArmMoments, Moments, Units
from splitbench.corpus.units.candidates import context_values
from splitbench.corpus.units.experiments import Test
from splitbench.corpus.units.samples import Sample
from splitbench.splitting.partitions import PartitionScheme, training_buckets

#: From this many units, joining runs of buckets is quicker than picking units.
_MANY_UNITS = 10_000


def moments_view(
    test: Test,
    plan: PartitionScheme,
    sign: float,
    rows: Integers | None = None,
    lift: Floats | None = None,
) -> Moments:
    """The moments of every partition and then the whole sample, or of those at ``rows``.

    ``lift`` is added to the treatment's metric in each, to make decoys.
    """
    fields = {"context": _context(test), "covariate_names": test.covariate_names}

    def arm(sample: Sample, apart: bool) -> ArmMoments:
        # Picking rows afterwards keeps their rounding the same, whichever are picked.
        found = sample.sums.moments(training_buckets(plan, sample.sums.buckets), apart)
        if rows is None:
            return found
        return ArmMoments(found.n[rows], found.means[rows], found.covariance[rows], found.is_ratio)

    def view(apart: bool, **more: Any) -> Moments:
        control, treatment = arm(test.control, apart), arm(test.treatment, apart)
        if lift is not None:
            means = treatment.means.copy()
            means.T[0] += lift * (means.T[1] if treatment.is_ratio else 1.0)
            treatment = attrs.evolve(treatment, means=means)
        control, treatment = _turned(control, sign), _turned(treatment, sign)
        return Moments(control, treatment, **fields, **more)  # type: ignore[arg-type]

    return view(False, by_stratum=functools.partial(view, True) if test.has_strata else None)


def _turned(arm: ArmMoments, sign: float) -> ArmMoments:
    if sign > 0:
        return arm
    signs = np.append(sign, np.ones(arm.means.shape[-1] - 1))
    return attrs.evolve(
        arm, means=arm.means * signs, covariance=arm.covariance * np.outer(signs, signs)
    )


def units_views(test: Test, plan: PartitionScheme, sign: float, rows: list[int]) -> Iterator[Units]:
    """The training units of each of these partitions."""
    context = _context(test)
    arms = (_arms(sample, plan, sign, rows) for sample in (test.control, test.treatment))
    for control, treatment in zip(*arms, strict=True):
        yield Units(control, treatment, context=dict(context), covariate_names=test.covariate_names)


def _arms(sample: Sample, plan: PartitionScheme, sign: float, rows: list[int]) -> Iterator[Arm]:
    assert sample.units is not None
    sizes = sample.sums.table[:, :, 0].sum(axis=1).astype(np.intp)
    edges = np.append(0, np.cumsum(sizes))
    for training in training_buckets(plan, sample.sums.buckets)[rows]:
        if edges[-1] < _MANY_UNITS:
            index = training.astype(bool).repeat(sizes).nonzero()[0]
            kept = {name: values.take(index, axis=-1) for name, values in sample.units.items()}
        else:
            runs = _runs(training, edges)
            kept = {
                name: np.concatenate([values[..., run] for run in runs], axis=-1)
                for name, values in sample.units.items()
            }
        measures = kept.pop("measures")
        kept["outcome"] = measures[0] if sign > 0 else -measures[0]
        if sample.sums.is_ratio:
            kept["denominator"] = measures[1]
        yield Arm({**kept, "covariates": measures[1 + sample.sums.is_ratio :].T})


def _runs(training: Floats, edges: Array) -> list[slice]:
    bounds = edges[np.flatnonzero(np.diff(training, prepend=0, append=0))].tolist()
    return list(map(slice, bounds[::2], bounds[1::2]))


def _context(test: Test) -> dict[str, Any]:
    return {name: context_values([cell])[0] for name, cell in test.record.context.items()}
