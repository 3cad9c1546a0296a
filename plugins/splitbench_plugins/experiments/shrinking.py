"""Hierarchical normal shrinkage across an experiment's arms and metrics."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

import splitbench as sb
from splitbench_plugins.experiments.choosing import best_of

#: A fixed count, so that rounding in the data cannot change where the iteration stops.
_ITERATIONS = 12


@attrs.frozen(eq=False)
class Prior:
    """An arm's effects are ``mean``, plus a part that its experiment shares, plus its own.

    ``shared`` and ``own`` are the M × M covariances of those parts.
    """

    mean: sb.Floats
    shared: sb.Floats
    own: sb.Floats

    @classmethod
    def fit(cls, history: Sequence[sb.Experiments]) -> "Prior":
        """Estimate the variance components by iteratively reweighted method of moments."""
        metrics = len(history[0].metrics)
        estimate = np.concatenate([group.estimates.reshape(-1, metrics) for group in history])
        blocks = [np.einsum("ekikj->ekij", group.joint_covariance) for group in history]
        noise = np.concatenate([block.reshape(-1, metrics, metrics) for block in blocks])
        weight = np.concatenate([np.repeat(group.weight, group.arms) for group in history])[:, None]
        variance = np.einsum("tii->ti", noise)
        unit = np.sqrt(np.median(variance, axis=0))

        prior_variance = unit**2
        for _ in range(_ITERATIONS):
            precision = 1 / (variance + prior_variance)
            pull = weight * precision
            mean = np.einsum("ti,ti->i", pull, estimate) / pull.sum(axis=0)
            excess = (estimate - mean) ** 2 - variance
            pull *= precision
            prior_variance = np.maximum(np.einsum("ti,ti->i", pull, excess) / pull.sum(axis=0), 0.0)

        scaled = np.sqrt(weight) / (variance + prior_variance)
        centred = scaled * (estimate - mean)
        mass = scaled.T @ scaled
        products = centred.T @ centred - np.einsum("ti,tij,tj->ij", scaled, noise, scaled)
        total = _nearest_covariance(products / mass, unit)

        # Every two arms of an experiment show the shared part: all pairs, less each arm's own.
        pairs, pair_mass, start = -products, -mass, 0
        for group in history:
            rows = slice(start, start := start + group.estimates[..., 0].size)
            each = scaled[rows].reshape(-1, group.arms, metrics)
            sums = np.einsum("eki->ei", centred[rows].reshape(each.shape))
            pairs += sums.T @ sums - np.einsum(
                "eki,ekilj,elj->ij", each, group.joint_covariance, each
            )
            pair_mass += np.einsum("eki->ei", each).T @ np.einsum("eki->ei", each)
        shared = np.zeros_like(total)
        if any(group.arms > 1 for group in history):
            shared = _nearest_covariance(pairs / pair_mass, unit)
        # Arms that are never told apart would tie, so each keeps a little of its own.
        own = _nearest_covariance(0.999 * total - shared, unit) + 0.001 * total
        return cls(mean, _nearest_covariance(total - own, unit), own)

    def learned(self) -> dict[str, sb.Parameter]:
        """The reward's part of the prior."""
        shared, own = (max(part[0, 0], 0.0) ** 0.5 for part in (self.shared, self.own))
        return {
            "prior standard deviation of an arm's own effect": sb.Parameter(own, low=0),
            "prior standard deviation of what arms share": sb.Parameter(shared, low=0),
            "prior mean": sb.Parameter(self.mean[0]),
        }

    def posterior(self, experiments: sb.Experiments) -> sb.Estimate:
        """The mean and variance of each arm's effect on the first metric."""
        splits, count, arms, metrics = experiments.estimates.shape
        if metrics == 1:
            return self._posterior_of_one_metric(experiments)
        experiments = pool_variances(experiments)
        prior = np.kron(np.ones((arms, arms)), self.shared) + np.kron(np.eye(arms), self.own)
        total = experiments.joint_covariance.reshape(count, arms * metrics, -1) + prior
        total *= 1 + 1e-12 * np.eye(arms * metrics)
        with_reward = prior[:, ::metrics]
        gain = np.linalg.solve(total, np.broadcast_to(with_reward, (count, *with_reward.shape)))
        centred = (experiments.estimates - self.mean).reshape(splits, count, -1)
        mean = self.mean[0] + (centred.transpose(1, 0, 2) @ gain).transpose(1, 0, 2)
        variance = prior[0, 0] - np.einsum("edk,dk->ek", gain, with_reward)
        return sb.Estimate(mean, np.maximum(variance, 0.0))

    def _posterior_of_one_metric(self, experiments: sb.Experiments) -> sb.Estimate:
        """The same by the Sherman–Morrison formula: the covariance is diagonal plus constant."""
        shared, own = self.shared.item(), self.own.item()
        control, treatment = (part[..., 0, 0] for part in _noise_by_arm(experiments))
        precision = 1 / (own + np.maximum(treatment, 1e-9 * control))
        total = precision.sum(axis=0)
        common = (shared + control) / (1 + (shared + control) * total)
        weighted = np.subtract(experiments.estimate.swapaxes(1, 2), self.mean, order="C")
        weighted *= precision
        weighted -= precision * (common * weighted.sum(axis=1, keepdims=True))
        mean = own * weighted + (self.mean + shared * weighted.sum(axis=1, keepdims=True))
        reach = shared * total + own * precision
        explained = shared * reach + (shared + own) * own * precision - common * reach**2
        return sb.Estimate(mean.swapaxes(1, 2), np.maximum(shared + own - explained, 0.0).T)


def _pools(experiments: sb.Experiments) -> bool:
    return experiments.arms > 1 and {"n_control", "n_treatment"} <= set(experiments.sizes)


def _noise_by_arm(experiments: sb.Experiments) -> tuple[sb.Floats, sb.Floats]:
    """The covariances of the control's means, E × M × M, and of the K arms', K × E × M × M.

    Where their sizes are known, all arms of an experiment get one variance a unit. With skewed
    outcomes a lucky arm also looks noisier, and would be shrunk more for its luck.
    """
    joint = experiments.joint_covariance
    control = joint[:, 0, :, 1, :].copy() if experiments.arms > 1 else 0 * joint[:, 0, :, 0, :]
    # Arms come first, since NumPy is slow along a short last axis.
    treatment = np.subtract(np.einsum("ekikj->keij", joint), control, order="C")
    if not _pools(experiments):
        return control, treatment
    first, rest = (
        n.T.copy()[..., None, None] for n in (experiments.n_control[:, 0], experiments.n_treatment)
    )
    per_unit = (control * first**2 + (treatment * rest**2).sum(axis=0)) / (first + rest.sum(axis=0))
    return per_unit / first, per_unit / rest


def pool_variances(experiments: sb.Experiments) -> sb.Experiments:
    """Return the experiments with the covariances of ``_noise_by_arm``."""
    if not _pools(experiments):
        return experiments
    control, treatment = _noise_by_arm(experiments)
    covariance = np.empty(experiments.joint_covariance.shape)
    covariance[:] = control[:, None, :, None, :]
    np.einsum("ekikj->keij", covariance)[:] += treatment
    return attrs.evolve(experiments, joint_covariance=covariance)


def _nearest_covariance(matrix: sb.Floats, unit: sb.Floats) -> sb.Floats:
    """Drop negative eigenvalues, in units of each metric's noise so that scale cannot matter."""
    scale = np.outer(unit, unit)
    values, vectors = np.linalg.eigh(matrix / scale)
    nearest: sb.Floats = (vectors * np.maximum(values, 0.0)) @ vectors.T * scale
    return nearest


@sb.estimator(level="experiment")
class JointShrinkage:
    """The posterior mean of the reward given all arms and metrics, with a fitted normal prior."""

    def fit(self, history: Sequence[sb.Experiments]) -> None:
        for reason in history[0].hidden.values():
            raise sb.NotApplicable(reason)
        self.prior = Prior.fit([pool_variances(group) for group in history])

    def learned(self) -> dict[str, sb.Parameter]:
        return self.prior.learned()

    def __call__(self, experiments: sb.Experiments) -> sb.Estimate:
        return self.prior.posterior(experiments)


@sb.decision_rule(level="experiment")
class BestPosteriorArm:
    """Launch the arm with the highest posterior mean of the reward, if that is above `cost`."""

    def __init__(self, cost: float = 0.0) -> None:
        self.cost = cost

    def fit(self, history: Sequence[sb.Experiments]) -> None:
        self.prior = Prior.fit(
            [pool_variances(group.select(group.metrics[0])) for group in history]
        )

    def learned(self) -> dict[str, sb.Parameter]:
        return self.prior.learned()

    def __call__(self, experiments: sb.Experiments) -> Any:
        mean = self.prior.posterior(experiments.select(experiments.metrics[0])).value
        return best_of(mean, mean > self.cost)
