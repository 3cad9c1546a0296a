"""Adjustment for covariates that were measured before the test."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import splitbench as sb


class _Arm(NamedTuple):
    """An arm's moments, for the chosen covariates."""

    n: sb.Floats
    variance: sb.Floats
    x: sb.Floats
    xx: sb.Floats
    xy: sb.Floats

    def residual_variance(self, slope: sb.Floats) -> sb.Floats:
        left: sb.Floats = self.variance - 2 * _dot(slope, self.xy) + _quadratic(slope, self.xx)
        return np.maximum(left, 0.0)

    def mapped(self, linear: sb.Floats) -> "_Arm":
        """The moments of linear combinations of the covariates."""
        x, xy = (np.einsum("pij,pj->pi", linear, vector) for vector in (self.x, self.xy))
        return _Arm(self.n, self.variance, x, linear @ self.xx @ linear.swapaxes(1, 2), xy)


@sb.estimator(level="moments", needs="covariate", pure=True)
def cuped(moments: sb.Moments, *, covariates: Sequence[str] | None = None) -> sb.Estimate:
    """The difference in means, less what the covariates predict of it.

    Deng, Xu, Kohavi and Walker, "Improving the Sensitivity of Online Controlled Experiments by
    Utilizing Pre-Experiment Data". The slope is pooled within arms, as in analysis of covariance.

    Parameters
    ----------
    covariates
        The names of those to use. The default is all.
    """
    arms = control, treatment = _arms(moments, covariates)
    slope, _ = _regress(
        np.add(*((arm.n - 1)[:, None, None] * arm.xx for arm in arms)),
        np.add(*((arm.n - 1)[:, None] * arm.xy for arm in arms)),
    )
    return sb.Estimate(
        moments.treatment.mean - moments.control.mean - _dot(slope, treatment.x - control.x),
        sum(arm.residual_variance(slope) / arm.n for arm in arms),
    )


@sb.estimator(level="moments", needs="covariate", pure=True)
def regression_adjusted(
    moments: sb.Moments, *, covariates: Sequence[str] | None = None
) -> sb.Estimate:
    """Regression on the covariates, with a slope for each arm.

    Lin, "Agnostic Notes on Regression Adjustments to Experimental Data".

    Parameters
    ----------
    covariates
        The names of those to use. The default is all.
    """
    control, treatment = _arms(moments, covariates)
    total = control.n + treatment.n
    centre = (control.n[:, None] * control.x + treatment.n[:, None] * treatment.x) / total[:, None]
    estimate, variance = moments.treatment.mean - moments.control.mean, np.zeros(len(total))
    gap = np.zeros_like(centre)
    for sign, arm in ((-1, control), (1, treatment)):
        slope, rank = _regress(arm.xx, arm.xy)
        estimate = estimate - sign * _dot(slope, arm.x - centre)
        freedom = arm.n - 1 - rank
        residual = arm.residual_variance(slope) * (arm.n - 1) / np.maximum(freedom, 1)
        variance += np.where(freedom > 0, residual, arm.variance) / arm.n
        gap += sign * slope
    # The centre is itself estimated, which matters as far as the slopes differ.
    variance += sum(arm.n * _quadratic(gap, arm.xx) for arm in (control, treatment)) / total**2
    return sb.Estimate(estimate, variance)


def _arms(moments: sb.Moments, wanted: Sequence[str] | None) -> tuple[_Arm, _Arm]:
    names = [name.removesuffix(" is missing") for name in moments.covariate_names]
    wanted = names if wanted is None else np.ravel(wanted).astype(str).tolist()
    for name in set(wanted) - set(names):
        raise sb.NotApplicable(f"needs the covariate {name}: add --column covariate={name}")
    used = [index for index, name in enumerate(names) if name in wanted]
    control, treatment = (
        _Arm(
            arm.n, arm.variance, arm.covariate_mean, arm.covariate_covariance, arm.cross_covariance
        )
        for arm in (moments.control, moments.treatment)
    )
    if len(used) == len(set(names)) == len(names):
        return control, treatment
    fill = _mean_imputation(moments)[:, used]
    return control.mapped(fill), treatment.mapped(fill)


def _mean_imputation(moments: sb.Moments) -> sb.Floats:
    """The linear map that puts both arms' mean in place of a missing covariate's zero.

    With zeros, an arm that lacks none would be adjusted for the other's. Zhao and Ding, "To Adjust
    or Not to Adjust? Estimating the Average Treatment Effect in Randomized Experiments with
    Missing Covariates".
    """
    names, arms = moments.covariate_names, (moments.control, moments.treatment)
    fill = np.tile(np.eye(len(names)), (len(arms[0].n), 1, 1))
    totals = np.add(*(arm.n[:, None] * arm.covariate_mean for arm in arms))
    for column, name in enumerate(names):
        if (flag := f"{name} is missing") in names:
            known = arms[0].n + arms[1].n - totals[:, names.index(flag)]
            fill[:, column, names.index(flag)] = totals[:, column] / np.maximum(known, 1)
    return fill


def _regress(xx: sb.Floats, xy: sb.Floats) -> tuple[sb.Floats, sb.Floats]:
    """Return least-squares slopes and the rank. Constant and repeated covariates add nothing."""
    if xx.shape[1] == 1:
        varies = np.sign(xx[:, 0])
        return xy * varies / np.where(varies, xx[:, 0], 1.0), varies[:, 0]
    spread = np.sqrt(np.einsum("pii->pi", xx))
    scale = np.divide(1.0, spread, out=np.zeros_like(spread), where=spread > 0)
    values, vectors = np.linalg.eigh(xx * scale[:, :, None] * scale[:, None, :])
    kept = values > 1e-10
    along = np.einsum("pij,pi->pj", vectors, xy * scale) * kept / np.where(kept, values, 1.0)
    return np.einsum("pij,pj->pi", vectors, along) * scale, kept.sum(axis=1)


def _dot(first: sb.Floats, second: sb.Floats) -> sb.Floats:
    product: sb.Floats = np.einsum("pi,pi->p", first, second)
    return product


def _quadratic(vector: sb.Floats, matrix: sb.Floats) -> sb.Floats:
    product: sb.Floats = np.einsum("pi,pij,pj->p", vector, matrix, vector)
    return product
