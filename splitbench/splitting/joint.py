"""Proposition 1 for vectors: split all arms and metrics of an experiment together.

With Σ = LLᵀ the covariance of the estimates and z standard normal, training = δ̂ + √λ·Lz and
proxy = δ̂ − Lz/√λ are independent.
"""

from collections.abc import Iterator
from typing import cast

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.errors import InputError
from splitbench.contract.experiments import Experiments
from splitbench.contract.views import Columns
from splitbench.corpus.multi_arm import MultiArmTests
from splitbench.corpus.tests import Tests
from splitbench.splitting.cubature import cubature
from splitbench.splitting.normal import Normal, normal_draws
from splitbench.splitting.splitter import BLOCK_VALUES, Piece, Splitter
from splitbench.storage import keys

#: Lets metrics that are perfectly correlated be factorised.
_JITTER = 1e-11


class MultiArmSplitter(Splitter):
    """A splitter of ``MultiArmTests``, whose blocks have one number of arms."""

    def blocks(self, tests: Tests, values: int | None = None) -> Iterator[Array]:
        contests = cast(MultiArmTests, tests)
        for arms in np.flatnonzero(np.bincount(contests.arms)).tolist():
            dimensions = arms * len(contests.metrics)
            each = dimensions * max(self.replicates, 4 * dimensions)
            step = arms * max((values or 2 * BLOCK_VALUES) // each, 1)
            members = np.flatnonzero(contests.arms == arms)
            yield from (members[start : start + step] for start in range(0, len(members), step))

    def whole(self, tests: Tests) -> Piece:
        contests = cast(MultiArmTests, tests)
        view = _view(contests, _estimates(contests)[None], covariance_of(contests))
        return attrs.evolve(super().whole(tests), experiments=view)


@attrs.frozen(kw_only=True)
class Joint(MultiArmSplitter, Normal):
    """Splits contests by the normal approximation."""

    def split(self, tests: Tests, alpha: float) -> Iterator[Piece]:
        contests = cast(MultiArmTests, tests)
        if is_scalar(contests):
            yield from (self._as_experiments(contests, p) for p in super().split(tests, alpha))
            return
        noise = (1 - alpha) / alpha
        covariance = covariance_of(contests)
        z, weights = self._vectors(contests, noise)
        shift = correlate(covariance * (noise * self.error_factor**2), z)
        view = _view(contests, _estimates(contests) + shift, covariance).with_more_data(alpha)
        reward_shift = shift[..., 0].reshape(len(weights), -1)
        proxy = self._proxy(tests, reward_shift, alpha)
        training = self._training(tests, reward_shift, alpha)
        yield Piece(training, [(proxy, weights)], experiments=view)

    def split_full(self, tests: Tests) -> Iterator[Piece]:
        contests = cast(MultiArmTests, tests)
        if is_scalar(contests) and not self.draws:
            return (self._as_experiments(contests, p) for p in super().split_full(tests))
        return Splitter.split_full(self, tests)

    def _vectors(self, contests: MultiArmTests, noise: float) -> tuple[Floats, Floats]:
        if self.draws:
            return random_vectors(contests, self.draws, self.seed)
        arms = int(contests.arms[0])
        return cubature(contests.key[::arms], arms * len(contests.metrics), self.nodes, noise)

    def _as_experiments(self, contests: MultiArmTests, piece: Piece) -> Piece:
        count = len(contests)
        estimates = piece.training.estimate.reshape(-1, count, 1, 1)
        variance = piece.training.variance[:count]
        view = _view(contests, estimates, variance.reshape(-1, 1, 1, 1, 1))
        sizes = Columns(piece.training.sizes, lambda size: size[:count, None])
        return attrs.evolve(piece, experiments=attrs.evolve(view, sizes=sizes))


def is_scalar(contests: MultiArmTests) -> bool:
    """Whether a block has two arms and one metric, and so splits as plain tests do."""
    return bool(contests.arms[0] == 1 and len(contests.metrics) == 1)


def covariance_of(contests: MultiArmTests) -> Floats:
    """The E × K × M × K × M covariance of a block's estimates."""
    arms, metrics = int(contests.arms[0]), len(contests.metrics)
    shared = contests.control_covariances.reshape(-1, arms, metrics, metrics)
    spread = np.sqrt(np.diagonal(shared, axis1=2, axis2=3))
    joint: Floats = spread[:, :, :, None, None] * spread[:, None, None]
    if metrics > 1:
        scale = np.einsum("eki,ekj->eij", spread, spread)
        correlation = np.divide(shared.sum(axis=1), scale, np.zeros_like(scale), where=scale > 0)
        joint *= correlation[:, None, :, None, :]
    own = contests.covariances.reshape(shared.shape)
    for arm in range(arms):
        joint[:, arm, :, arm, :] = own[:, arm]
    return joint


def random_vectors(contests: MultiArmTests, count: int, seed: int) -> tuple[Floats, Floats]:
    """E × dimensions × ``count`` standard normal draws, with equal weights."""
    metrics = np.arange(len(contests.metrics), dtype=np.uint64)
    cells = np.where(metrics == 0, contests.key[:, None], keys.mix(contests.key[:, None], metrics))
    draws = normal_draws(cells.reshape(len(contests) // contests.arms[0], -1), count, seed)
    return draws.transpose(1, 2, 0), np.full(count, 1 / count)


def correlate(covariance: Floats, z: Floats) -> Floats:
    """Turn E × dimensions × R standard points into R × E × K × M points of this covariance."""
    count, arms, metrics = covariance.shape[:3]
    flat = covariance.reshape(count, arms * metrics, -1)
    try:
        factor = np.linalg.cholesky(flat * (1 + _JITTER * np.eye(arms * metrics)))
    except np.linalg.LinAlgError:
        raise InputError(
            "The covariances of an experiment's arms and metrics contradict each other. Check "
            "--correlation, and that arms with one control report the same control."
        ) from None
    points = np.empty((z.shape[2], count, arms * metrics))
    np.matmul(z.transpose(0, 2, 1), factor.transpose(0, 2, 1), out=points.transpose(1, 0, 2))
    return points.reshape(-1, count, arms, metrics)


def _estimates(contests: MultiArmTests) -> Floats:
    return contests.estimates.reshape(-1, int(contests.arms[0]), len(contests.metrics))


def _view(contests: MultiArmTests, estimates: Floats, covariance: Floats) -> Experiments:
    def by_arm(values: Array) -> Array:
        return values.reshape(estimates.shape[1:3])

    return Experiments(
        metrics=contests.metrics,
        estimates=estimates,
        joint_covariance=covariance,
        context=Columns(contests.context, by_arm),
        sizes=Columns(contests.sizes, by_arm),
        weight=by_arm(contests.weight).mean(axis=1),
        hidden=dict(contests.hidden),
    )
