"""Proposition 1 for vectors: split all arms and metrics of an experiment together.

With Σ = LLᵀ the covariance of the estimates and z standard normal, training = δ̂ + √λ·Lz and
proxy = δ̂ − Lz/√λ are independent.
"""

from collections.abc import Iterator

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.errors import InputError
from splitbench.contract.views import Columns
from splitbench.corpus.tests import Tests
from splitbench.splitting.cubature import cubature
from splitbench.splitting.normal import Normal, normal_draws
from splitbench.splitting.splitter import BLOCK_VALUES, Piece, Splitter
from splitbench.storage import keys

#: Lets metrics that are perfectly correlated be factorised.
_JITTER = 1e-11


class MultiArmSplitter(Splitter):
    """A splitter of whole experiments, whose blocks have one number of arms."""

    def blocks(self, tests: Tests, values: int | None = None) -> Iterator[Array]:
        for arms in np.flatnonzero(np.bincount(tests.arms)).tolist():
            dimensions = arms * len(tests.metrics)
            each = dimensions * max(self.replicates, 4 * dimensions)
            step = arms * max((values or 2 * BLOCK_VALUES) // each, 1)
            members = np.flatnonzero(tests.arms == arms)
            yield from (members[start : start + step] for start in range(0, len(members), step))

    def whole(self, tests: Tests) -> Piece:
        return attrs.evolve(super().whole(tests), experiments=tests.as_experiments())

    def approximation(self) -> Splitter:
        return Joint(rungs=self.ladder)


@attrs.frozen(kw_only=True)
class Joint(MultiArmSplitter, Normal):
    """Splits whole experiments by the normal approximation."""

    def split(self, tests: Tests, alpha: float) -> Iterator[Piece]:
        if is_scalar(tests):
            yield from (self._as_experiments(tests, p) for p in super().split(tests, alpha))
            return
        noise = (1 - alpha) / alpha
        whole = tests.as_experiments()
        z, weights = self._vectors(tests, noise)
        shift = correlate(whole.joint_covariance * (noise * self.error_factor**2), z)
        view = attrs.evolve(whole, estimates=whole.estimates + shift).with_more_data(alpha)
        reward_shift = shift[..., 0].reshape(len(weights), -1)
        proxy = self._proxy(tests, reward_shift, alpha)
        training = self._training(tests, reward_shift, alpha)
        yield Piece(training, [(proxy, weights)], experiments=view)

    def split_full(self, tests: Tests) -> Iterator[Piece]:
        if is_scalar(tests) and not self.draws:
            return (self._as_experiments(tests, p) for p in super().split_full(tests))
        return Splitter.split_full(self, tests)

    def _vectors(self, tests: Tests, noise: float) -> tuple[Floats, Floats]:
        if self.draws:
            return random_vectors(tests, self.draws, self.seed)
        arms = int(tests.arms[0])
        return cubature(tests.key[::arms], arms * len(tests.metrics), self.nodes, noise)

    def _as_experiments(self, tests: Tests, piece: Piece) -> Piece:
        count = len(tests)
        estimates = piece.training.estimate.reshape(-1, count, 1, 1)
        variance = piece.training.variance[:count].reshape(-1, 1, 1, 1, 1)
        view = attrs.evolve(tests.as_experiments(), estimates=estimates, joint_covariance=variance)
        sizes = Columns(piece.training.sizes, lambda size: size[:count, None])
        return attrs.evolve(piece, experiments=attrs.evolve(view, sizes=sizes))


def is_scalar(tests: Tests) -> bool:
    """Whether a block has two arms and one metric, and so splits as plain tests do."""
    return bool(tests.arms[0] == 1 and len(tests.metrics) == 1)


def random_vectors(tests: Tests, count: int, seed: int) -> tuple[Floats, Floats]:
    """E × dimensions × ``count`` standard normal draws, with equal weights."""
    metrics = np.arange(len(tests.metrics), dtype=np.uint64)
    cells = np.where(metrics == 0, tests.key[:, None], keys.mix(tests.key[:, None], metrics))
    draws = normal_draws(cells.reshape(len(tests) // tests.arms[0], -1), count, seed)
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
