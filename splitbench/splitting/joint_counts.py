"""Split the counts of a whole experiment exactly, with one draw of the control for all its arms."""

import functools
import math
from collections.abc import Iterator

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.experiments import Experiments
from splitbench.contract.views import Columns
from splitbench.corpus.tests import Tests
from splitbench.splitting.counts import Counts, arms_of, split_arm
from splitbench.splitting.joint import MultiArmSplitter
from splitbench.splitting.splitter import Piece
from splitbench.storage import keys

#: With this many events in an arm, noise moves its variance by only 2%.
_MANY_EVENTS = 2500
_LARGE_CORPUS, _FEWER_DRAWS = 5000, 23


def arms_need_exact_split(tests: Tests) -> bool:
    """Whether an arm's variance moves so much with its events that it would betray the proxy."""
    assert tests.successes_control is not None and tests.n_control is not None
    events = np.minimum(tests.successes_control, tests.n_control - tests.successes_control)
    return bool(tests.arms.max() > 1 and np.median(events) < _MANY_EVENTS)


def draws_for(tests: Tests) -> int | None:
    return _FEWER_DRAWS if tests.arms.max() > 1 and len(tests) > _LARGE_CORPUS else None


@attrs.frozen
class JointCounts(MultiArmSplitter, Counts):
    """Each split has variances of its own, so a view shows it as an experiment of its own."""

    def split(self, tests: Tests, alpha: float) -> Iterator[Piece]:
        arms, (control, treatment) = int(tests.arms[0]), arms_of(tests)
        chances = list(self._chances(tests))
        # Where the arms report one control, as they nearly always do, it is split once.
        step = arms if np.ptp(np.reshape(control, (2, -1, arms)), axis=2).max() == 0 else 1
        parts = split_arm(control[0][::step], control[1][::step], alpha, chances[0][:, ::step])
        shared = [(n.repeat(step), successes.repeat(step, axis=1)) for n, successes in parts]
        piece = self._piece(tests, alpha, shared, split_arm(*treatment, alpha, chances[1]))

        training, (n, successes) = piece.training, (part[..., ::arms] for part in shared[0])
        factor = 1.0 if tests.per_success is None else tests.per_success[::arms]
        of_control = successes * (n - successes) * (factor / n) ** 2 / np.maximum(n - 1, 1)
        variance = training.variance.reshape(-1, arms)
        covariance = np.empty((len(variance), arms, arms))
        covariance[:] = of_control.reshape(-1, 1, 1)
        np.einsum("eaa->ea", covariance)[:] = variance
        view = Experiments(
            metrics=tests.metrics,
            estimates=training.estimate.reshape(1, -1, arms, 1),
            joint_covariance=covariance[:, :, None, :, None],
            context=Columns(training.context, lambda values: values.reshape(-1, arms)),
            sizes=Columns(training.sizes, lambda values: values.reshape(-1, arms)),
            hidden=tests.as_experiments().hidden,
        )
        yield attrs.evolve(piece, experiments=view)

    def _chances(self, tests: Tests) -> Iterator[Floats]:
        count = self.replicates
        arms = int(tests.arms[0])
        control, treatment = super()._chances(tests)
        yield np.repeat(control[:, ::arms], arms, axis=1)
        # The first arm keeps its lattice. Each of the others takes its points in another order.
        by_arm = treatment.reshape(count, -1, arms)
        for arm, stride in enumerate(_strides(count, arms)[1:], 1):
            by_arm[:, :, arm] = by_arm[np.arange(count) * stride % count, :, arm]
        yield treatment


@functools.lru_cache(maxsize=64)
def _strides(count: int, arms: int) -> Array:
    """Multipliers that reorder a lattice, as unlike each other as there are to be had."""
    coprime = np.array([k for k in range(1, count // 2 + 2) if math.gcd(k, count) == 1])
    order = np.argsort(keys.mix(coprime.astype(np.uint64))[1:])
    return np.resize(np.concatenate([coprime[:1], coprime[1:][order]]), arms)
