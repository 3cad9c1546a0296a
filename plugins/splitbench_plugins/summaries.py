"""Estimators and launch rules that need only an estimate and its variance."""

from typing import Any

import numpy as np

import splitbench as sb

#: Φ⁻¹(0.975)
Z_95 = 1.959963984540054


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
def significant_only(split: sb.Split, *, z: float = Z_95) -> sb.Estimate:
    """The estimate if it is more than `z` standard errors from zero, and otherwise zero."""
    passes = np.abs(split.estimate) > z * split.std_error
    return sb.Estimate(split.estimate * passes, split.variance)


@sb.decision_rule
def significant(split: sb.Split, *, z: float = Z_95) -> Any:
    """Launch if the estimate is more than `z` standard errors above zero."""
    return split.estimate > z * split.std_error


@sb.decision_rule
def positive(split: sb.Split) -> Any:
    """Launch if the estimate is above zero."""
    return split.estimate > 0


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
    return [*estimators, significant, positive, always_launch, never_launch]
