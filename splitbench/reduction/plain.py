"""The part of a reduction that runs no plugin: the plain estimate and proxy of each partition."""

import functools
import hashlib
import json
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from splitbench.contract.arrays import Floats
from splitbench.contract.units import ArmMoments
from splitbench.corpus.units.batches import Batch
from splitbench.corpus.units.experiments import ROUNDING, Experiment, Test
from splitbench.corpus.units.records import Summary
from splitbench.corpus.units.samples import Kept
from splitbench.corpus.units.sums import Sums
from splitbench.splitting.partitions import PartitionScheme, training_buckets

#: What is kept for each test and partition, and the power of the metric's unit that it is in.
#: ``excess`` is how much further than expected the held-out units fall from the whole sample.
FIELDS = {
    "estimate": 1,
    "variance": 2,
    "n_control": 0,
    "n_treatment": 0,
    "proxy": 1,
    "proxy_variance": 2,
    "excess": 2,
}
_BYTES_OF_SUMS = 1 << 24


@attrs.frozen(eq=False)
class Plain:
    """An experiment's plain results.

    Attributes
    ----------
    values
        Tests × ``FIELDS`` × partitions. NaN for a test that is too small to split. Where the order
        of arrival is replayed, the estimate and variance at each interim look follow the fields.
    digests
        For each of ``Kept``, a hash of everything that a methodology which needs it is shown.
    """

    summary: Summary
    values: Floats
    digests: Sequence[str]


@attrs.frozen(eq=False)
class Prepared:
    """An experiment that is ready for plugins. ``tests`` has None for those too small to split."""

    plain: Plain
    tests: Sequence[Test | None]

    @property
    def name(self) -> str:
        return self.plain.summary.experiment


def prepare(batch: Batch, plan: PartitionScheme, kept: Kept, digest: bool) -> Iterator[Prepared]:
    """Read a batch. Each stage is quicker on many experiments in a row, as far as memory allows."""
    waiting, held = [], 0
    for experiment in batch.load(plan.seed, kept):
        waiting.append(experiment)
        held += sum(test.treatment.sums.table.nbytes for test in experiment.tests)
        if held > _BYTES_OF_SUMS:
            yield from [_prepare(each, plan, digest) for each in waiting]
            waiting, held = [], 0
    yield from [_prepare(each, plan, digest) for each in waiting]


def _prepare(experiment: Experiment, plan: PartitionScheme, digest: bool) -> Prepared:
    records, tests, values, left_out = [], [], [], list(experiment.summary.left_out)
    arrivals = next((test.control.arrivals for test in experiment.tests), None)
    interim = 0 if arrivals is None else arrivals.strata - 1
    blank = np.full((len(FIELDS) + 2 * interim, plan.size), np.nan)
    for test in experiment.tests:
        large = test.record.buckets >= plan.fewest_units
        with np.errstate(all="ignore"):
            found = _split(test, plan) if large else blank
        if large and not np.isfinite(found).all():
            reason = "nearly all of an arm's denominators are zero"
            left_out.append((test.record.metric, test.record.segment, reason))
            continue
        records.append(test.record)
        tests.append(test if large else None)
        values.append(found)
    summary = attrs.evolve(experiment.summary, records=records, left_out=left_out)
    table = np.array(values).reshape(len(values), *blank.shape)
    return Prepared(Plain(summary, table, _digests(summary, tests) if digest else ()), tests)


def _split(test: Test, plan: PartitionScheme) -> Floats:
    (n_control, control), (n_treatment, treatment) = (
        _parts(sample.sums, plan) for sample in (test.control, test.treatment)
    )
    means, noise = treatment[:, 0] - control[:, 0], treatment[:, 1] + control[:, 1]
    means[np.abs(means) <= ROUNDING * np.abs(control[:, 0])] = 0.0
    excess = (means[2] - test.record.estimate) ** 2 - (noise[2] - test.record.variance)
    fields = [means[0], noise[0], n_control, n_treatment, means[1], noise[1], excess]
    if test.control.arrivals is not None and test.treatment.arrivals is not None:
        fields += _interim(test.control.arrivals, test.treatment.arrivals, plan, noise[0])
    return np.array(fields)


def _interim(control: Sums, treatment: Sums, plan: PartitionScheme, final: Floats) -> list[Floats]:
    """The estimate and variance at each look but the last, from the training units so far."""

    def so_far(sums: Sums) -> ArmMoments:
        totals = sums.table.swapaxes(1, 2) @ training_buckets(plan, sums.buckets)[:-1].T
        return sums.moments_of(totals.cumsum(axis=1)[:, :-1])

    a, b = so_far(control), so_far(treatment)
    estimate, variance = (b.mean - a.mean).T, (a.variance / a.n + b.variance / b.n).T
    # A look that is too early to have a variance shows no difference, with the variance expected.
    known = np.isfinite(estimate + variance) & (variance > 0) & (np.minimum(a.n, b.n).T > 1)
    expected = final * (len(estimate) + 1) / np.arange(1, len(estimate) + 1)[:, None]
    looks = np.stack([np.where(known, estimate, 0), np.where(known, variance, expected)], axis=1)
    return list(looks.reshape(-1, plan.size))


def _parts(sums: Sums, plan: PartitionScheme) -> tuple[Floats, Floats]:
    """Return an arm's training sizes, and three estimates × (mean, variance) × partitions.

    The first is from the training units, and the other two are from the held-out units. For a
    plain mean those two are the same.

    The ratio of a few held-out units is biased, and the delta method understates its variance
    severalfold. So the proxy is a jackknife pseudo-value: the training ratio, plus the held-out
    units' mean residual about it, over the arm's mean denominator. The third estimate takes
    residuals about the whole arm's ratio, which makes ``excess`` zero on average.
    """
    arm = sums.moments(_both_parts(plan, sums.buckets))
    training, whole, held = slice(plan.size), plan.size, slice(plan.size + 1, None)
    own = np.array([arm.mean, arm.variance / arm.n])
    if not sums.is_ratio:
        return arm.n[training], np.array([own[:, training], own[:, held], own[:, held]])

    def about(ratio: Floats) -> list[Floats]:
        means, covariance, size = arm.means[held], arm.covariance[held], arm.means[whole, 1]
        spread = covariance[:, 0, 0] - ratio * (
            2 * covariance[:, 0, 1] - ratio * covariance[:, 1, 1]
        )
        return [
            ratio + (means[:, 0] - ratio * means[:, 1]) / size,
            np.maximum(spread, 0.0) / (arm.n[held] * size**2),
        ]

    estimates = [own[:, training], about(arm.mean[training]), about(arm.mean[whole])]
    return arm.n[training], np.array(estimates)


@functools.lru_cache(maxsize=32)
def _both_parts(plan: PartitionScheme, buckets: int) -> Floats:
    chosen = training_buckets(plan, buckets)
    return np.concatenate([chosen, 1 - chosen[:-1]])


def _digests(summary: Summary, tests: Sequence[Test | None]) -> list[str]:
    shown = [test and (test.covariate_names, test.has_strata, test.sign) for test in tests]
    running = hashlib.sha256(json.dumps([summary.to_dict(), shown]).encode())
    samples = dict.fromkeys(s for test in tests if test for s in (test.control, test.treatment))
    sums, members = [s.sums for s in samples], [s.members for s in samples if s.members]
    levels: list[list[Any]] = [
        [x for own in sums for x in (own.table, own.origin, own.is_ratio)],
        [x for own in members for x in (*own.values, own.bucket, own.stratum, own.ceiling)],
        [own.order for own in members],
    ]
    digests = []
    for level in levels:
        for values in level:
            running.update(repr(np.shape(values)).encode())
            running.update(b"" if values is None else np.ascontiguousarray(values).data)
        digests.append(running.hexdigest())
    return digests
