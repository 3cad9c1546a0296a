"""Post-stratification."""

import numpy as np
from numpy.typing import NDArray

import splitbench as sb


@sb.estimator(level="moments", needs="stratum", pure=True)
def post_stratified(moments: sb.Moments) -> sb.Estimate:
    """The differences within strata, weighted by each stratum's share of all units.

    Miratrix, Sekhon and Yu, "Adjusting Treatment Effect Estimates by Post-Stratification in
    Randomized Experiments". Strata with fewer than two units in an arm are merged into one, which
    joins the smallest other stratum if it is still that thin.
    """
    sizes = np.stack([moments.strata.control.n, moments.strata.treatment.n])
    merged = (sizes[0] < 2) | (sizes[1] < 2)
    still_thin = ((sizes * merged).sum(axis=2) < 2).any(axis=0)
    smallest = np.where(merged, np.inf, sizes.sum(axis=0)).argmin(axis=1)
    merged[still_thin, smallest[still_thin]] = True

    n_control, control, control_noise = _cells(moments.control, moments.strata.control, merged)
    n_treated, treated, treated_noise = _cells(moments.treatment, moments.strata.treatment, merged)
    total = moments.control.n + moments.treatment.n
    share = (n_control + n_treated) / total[:, None]
    shift = (share * (treated - control)).sum(axis=1)
    within = (share**2 * (control_noise + treated_noise)).sum(axis=1)
    # The shares are themselves estimated, which matters as far as the effects differ.
    between = (share * (treated - control - shift[:, None]) ** 2).sum(axis=1) / total
    return sb.Estimate(moments.treatment.mean - moments.control.mean + shift, within + between)


def _cells(
    arm: sb.ArmMoments, strata: sb.ArmMoments, merged: NDArray[np.bool_]
) -> tuple[sb.Floats, sb.Floats, sb.Floats]:
    """Return each stratum's size, its mean less the arm's, and that mean's variance."""
    gradient = np.ones((len(arm.n), 1))
    if arm.is_ratio:
        gradient = np.column_stack([gradient, -arm.mean]) / arm.means[:, 1:2]
    used = slice(gradient.shape[1])
    mean = np.einsum("phi,pi->ph", (strata.means - arm.means[:, None])[..., used], gradient)
    variance = np.einsum("pi,phij,pj->ph", gradient, strata.covariance[..., used, used], gradient)
    sums = np.stack([strata.n, strata.n * mean, (strata.n - 1) * variance + strata.n * mean**2])
    rest = (sums * merged).sum(axis=2, keepdims=True)
    n, total, squares = np.concatenate([sums * ~merged, rest], axis=2)
    mean = total / np.maximum(n, 1)
    return n, mean, np.maximum(squares - n * mean**2, 0) / np.maximum(n * (n - 1), 1)
