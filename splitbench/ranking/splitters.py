"""Choose how a group of summaries is split."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from splitbench.contract.errors import InputError
from splitbench.corpus.multi_arm import multi_arm_tests
from splitbench.corpus.tests import Tests
from splitbench.runs.settings import Settings
from splitbench.splitting.bandwidth import ladder_for
from splitbench.splitting.counts import Counts, needs_exact_split
from splitbench.splitting.joint import Joint
from splitbench.splitting.joint_counts import JointCounts, arms_need_exact_split, draws_for
from splitbench.splitting.normal import Normal, nodes_for
from splitbench.splitting.paths import Looks, points_for
from splitbench.splitting.snapshots import Observed
from splitbench.splitting.splitter import Splitter


def choose_splitter(
    tests: Tests,
    other_metrics: Sequence[Tests],
    settings: Settings,
    alphas: Sequence[float],
    earlier: Mapping[str, Any],
) -> tuple[Tests, Splitter]:
    """Return the tests as they are scored, and their splitter: the ``earlier`` one if given."""
    multi_arm = multi_arm_tests(tests, other_metrics) if settings.per_experiment else None
    counted = tests.successes_control is not None and not (multi_arm and multi_arm.metrics[1:])
    if settings.split == "exact" and not counted:
        raise InputError(
            "--split exact needs a table of successes, and splits one metric at a time."
        )
    if earlier:
        exact = earlier["method"] not in ("nodes", "draws")
    elif settings.split == "auto" and counted:
        exact = needs_exact_split(tests, settings.alpha)
        exact |= multi_arm is not None and arms_need_exact_split(multi_arm)
    else:
        exact = settings.split == "exact"

    rungs = earlier.get("ladder") or ladder_for(len(tests))
    if exact and counted:
        draws = earlier.get("draws", settings.draws)
        counts = Counts(draws, settings.seed, rungs)
        usable = counts.usable(tests, alphas)
        if multi_arm is None:
            return usable, counts
        multi_arm = multi_arm if usable is tests else multi_arm_tests(usable, other_metrics)
        return multi_arm, JointCounts(draws or draws_for(multi_arm), settings.seed, rungs)
    tests = multi_arm or tests
    return tests, (Normal if multi_arm is None else Joint)(
        nodes=earlier.get("nodes") or settings.nodes or nodes_for(len(tests)),
        rungs=rungs,
        draws=settings.draws,
        seed=settings.seed,
        adaptive=earlier.get("adaptive", not (earlier or settings.nodes or settings.draws))
        and (multi_arm is None or (multi_arm.arms.max() == 1 and not multi_arm.metrics[1:])),
    )


def with_looks(
    tests: Tests, splitter: Splitter, settings: Settings, earlier: Mapping[str, Any]
) -> Splitter:
    """Add the run's looks, on the paths that the snapshots show where there are any."""
    if not settings.looks or settings.per_experiment:
        return splitter
    looks = Looks(looks=settings.looks, points=earlier.get("points") or points_for(len(tests)))
    return attrs.evolve(splitter, looks=looks, observed=Observed.of(tests))
