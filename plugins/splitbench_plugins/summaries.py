"""Estimators and launch rules that need only an estimate and its variance."""

from typing import Any

import numpy as np
from scipy.special import ndtri

import splitbench as sb

#: Φ⁻¹(0.975)
Z_95 = 1.959963984540054


def critical_value(z: float, p: float | None) -> float:
    """Return the cut-off that was given as ``z``, or as a two-sided p-value."""
    if p is None:
        return z
    if z != Z_95:
        raise sb.InputError("Give the cut-off as z or as p, not as both.")
    if not 0 < p <= 1:
        raise sb.InputError(f"p is a two-sided p-value above 0 and at most 1, like 0.05; got {p}.")
    return float(-ndtri(p / 2))


@sb.estimator
def unbiased(split: sb.Split) -> sb.Estimate:
    """The plain difference between treatment and control."""
    return sb.Estimate(split.estimate, split.variance)


@sb.estimator
def shrinkage(split: sb.Split, *, weight: float = 0.5) -> sb.Estimate:
    """The estimate times a fixed `weight`."""
    return sb.Estimate(weight * split.estimate, weight**2 * split.variance)


@sb.estimator
def bayes(split: sb.Split, *, prior_variance: float, prior_mean: float = 0.0) -> sb.Estimate:
    """The posterior mean under a normal prior that you state."""
    if not 0 <= prior_variance < np.inf:
        raise sb.InputError(f"prior_variance must be finite and at least 0, not {prior_variance}.")
    reliability = prior_variance + split.variance
    np.divide(prior_variance, reliability, out=reliability)
    mean = reliability * split.estimate
    if prior_mean:
        mean += (1 - reliability) * prior_mean
    reliability *= split.variance
    return sb.Estimate(mean, reliability)


@sb.estimator
def significant_only(split: sb.Split, *, z: float = Z_95, p: float | None = None) -> sb.Estimate:
    """The estimate if it is over `z` standard errors from zero (or two-sided `p`), else zero."""
    passes = np.abs(split.estimate) > critical_value(z, p) * split.std_error
    return sb.Estimate(split.estimate * passes, split.variance)


@sb.decision_rule
def significant(split: sb.Split, *, z: float = Z_95, p: float | None = None) -> Any:
    """Launch if the estimate is more than `z` standard errors above zero (or two-sided `p`)."""
    return split.estimate > critical_value(z, p) * split.std_error


@sb.decision_rule
def positive(split: sb.Split) -> Any:
    """Launch if the estimate is above zero."""
    return split.estimate > 0


@sb.decision_rule(on_request=True)
def above_cost(split: sb.Split, *, cost: float = 0.0) -> Any:
    """Launch if the estimate is above the board's `cost`. After a prior, this is the Bayes rule."""
    return split.estimate > cost


@sb.decision_rule
def always_launch(split: sb.Split) -> Any:
    """Launch whatever the data say."""
    return np.ones(split.estimate.shape, dtype=bool)


@sb.decision_rule
def never_launch(split: sb.Split) -> Any:
    """Keep the control whatever the data say."""
    return np.zeros(split.estimate.shape, dtype=bool)


@sb.hookimpl
def splitbench_methodologies() -> list[Any]:
    estimators = [unbiased, shrinkage, bayes, significant_only]
    return [*estimators, significant, positive, above_cost, always_launch, never_launch]
