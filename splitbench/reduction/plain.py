"""The part of a reduction that runs no plugin: the plain estimate and proxy of each partition."""

import hashlib
import json
from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from splitbench.contract.arrays import Floats
from splitbench.corpus.units.batches import Batch
from splitbench.corpus.units.experiments import ROUNDING, Experiment, Test
from splitbench.corpus.units.records import Summary
from splitbench.splitting.partitions import Plan, training_buckets

#: What is kept for each test and partition.
FIELDS = ("estimate", "variance", "n_control", "n_treatment", "proxy", "proxy_variance")


@attrs.frozen(eq=False)
class Plain:
    """An experiment's plain results.

    Attributes
    ----------
    values
        Tests × ``FIELDS`` × partitions. NaN for a test that is too small to split.
    digests
        For each level, a hash of everything that a methodology at that level is shown.
    """

    summary: Summary
    values: Floats
    digests: Mapping[str, str]


@attrs.frozen(eq=False)
class Prepared:
    """An experiment that is ready for plugins. ``tests`` has None for those too small to split."""

    plain: Plain
    tests: Sequence[Test | None]

    @property
    def name(self) -> str:
        return self.plain.summary.experiment


def prepare(batch: Batch, plan: Plan, keep_units: bool, digest: bool) -> list[Prepared]:
    experiments = batch.load(plan.seed, keep_units)
    with np.errstate(all="ignore"):
        return [_prepare(experiment, plan, digest) for experiment in experiments]


def _prepare(experiment: Experiment, plan: Plan, digest: bool) -> Prepared:
    records, tests, values, left_out = [], [], [], list(experiment.summary.left_out)
    blank = np.full((len(FIELDS), plan.size), np.nan)
    for test in experiment.tests:
        large = test.record.buckets >= plan.fewest_units
        found = _split(test, plan) if large else blank
        if large and not np.isfinite(found).all():
            reason = "a part of an arm has a denominator of zero. A smaller --alpha may keep it"
            left_out.append((test.record.metric, test.record.segment, reason))
            continue
        records.append(test.record)
        tests.append(test if large else None)
        values.append(found)
    summary = attrs.evolve(experiment.summary, records=records, left_out=left_out)
    table = np.array(values).reshape(len(values), *blank.shape)
    return Prepared(Plain(summary, table, _digests(summary, tests) if digest else {}), tests)


def _split(test: Test, plan: Plan) -> Floats:
    def both_parts(buckets: int) -> Floats:
        training = training_buckets(plan, buckets)[:-1]
        return np.concatenate([training, 1 - training])

    control, treatment = (
        sample.sums.moments(both_parts(sample.sums.buckets))
        for sample in (test.control, test.treatment)
    )
    estimate = treatment.mean - control.mean
    estimate[np.abs(estimate) <= ROUNDING * np.abs(control.mean)] = 0.0
    variance = control.variance / control.n + treatment.variance / treatment.n
    training, held = slice(plan.size), slice(plan.size, None)
    parts = (estimate, variance, control.n, treatment.n)
    return np.array([*(part[training] for part in parts), estimate[held], variance[held]])


def _digests(summary: Summary, tests: Sequence[Test | None]) -> dict[str, str]:
    shown = [test and (test.covariate_names, test.has_strata, test.sign) for test in tests]
    running = hashlib.sha256(json.dumps([summary.to_dict(), shown]).encode())
    samples = dict.fromkeys(s for test in tests if test for s in (test.control, test.treatment))
    for sample in samples:
        running.update(repr((sample.sums.table.shape, sample.sums.is_ratio)).encode())
        running.update(sample.sums.origin.tobytes() + sample.sums.table.tobytes())
    digests = {"moments": running.hexdigest()}
    for sample in samples:
        for values in (sample.units or {}).values():
            running.update(values.data)
    return digests | {"units": running.hexdigest()}
