"""Covariates that are missing more often in one arm, whether marked so or filled in.

What was measured before the test cannot depend on the arm. Where it does, adjusting for it adds
bias, so in that experiment it is made constant, and every adjustment passes over it.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

import attrs
import numpy as np
from scipy import special

from splitbench.contract.arrays import Array
from splitbench.corpus.units.samples import MISSING, Measured

#: The levels of the χ² tests of equal means. Values are held to one that chance never reaches, as
#: an imbalance by chance is just what an adjustment is for.
_LEVEL_OF_SHARES, _LEVEL_OF_VALUES = 1e-3, 1e-10
_LEAST_CHI_SQUARE = special.chdtri(1, _LEVEL_OF_VALUES)


def without_uneven_covariates(
    arms: Mapping[str, Measured | None], names: Sequence[str], tally: Counter[str]
) -> dict[str, Measured | None]:
    """Return one metric's arms, whose covariates have these ``names``, and tally those lost."""
    present = [arm for arm in arms.values() if arm is not None and arm.n > 1]
    if not (names and present[1:]):
        return dict(arms)
    owners = [name.removesuffix(MISSING) for name in names]
    is_flag = np.array([name.endswith(MISSING) for name in names])
    uneven = {owners[k] for k in np.flatnonzero(_differ(present, is_flag))}
    if not uneven:
        return dict(arms)
    for name in uneven:
        tally[f"uneven:{name}"] = 1
    lost = [k for k, owner in enumerate(owners) if owner in uneven]
    return {
        name: arm and attrs.evolve(arm, sample=arm.sample.without_covariates(lost))
        for name, arm in arms.items()
    }


def _differ(arms: Sequence[Measured], is_flag: Array) -> Array:
    """Test each covariate's means by Pearson's statistic, and values by Welch's as well.

    Welch's is proof against an outlier in a small arm, and Pearson's against a tiny arm's variance.
    """
    n = np.array([arm.n for arm in arms])
    means = np.array([arm.whole.covariate_mean[0] for arm in arms])
    within = np.array([arm.whole.covariate_covariance[0].diagonal() for arm in arms])
    between = n @ (means - n @ means / n.sum()) ** 2
    pooled = (between + (n - 1) @ within) / n.sum()
    if not np.count_nonzero(is_flag | (between > _LEAST_CHI_SQUARE * pooled)):
        return is_flag  # χ² is short of the level of values, whatever the number of arms
    precision = n[:, None] / np.maximum(within, 1e-6 * pooled)
    centre = (precision * means).sum(axis=0) / precision.sum(axis=0)
    pearson, welch = between / pooled, (precision * (means - centre) ** 2).sum(axis=0)
    p_value = special.chdtrc(len(n) - 1, np.where(is_flag, pearson, np.minimum(pearson, welch)))
    lacking = is_flag & (means.max(axis=0) == 1) & (means.min(axis=0) < 1)
    varies = np.ptp(means, axis=0) > 1e-12 * np.abs(means).max(axis=0)
    level = np.where(is_flag, _LEVEL_OF_SHARES, _LEVEL_OF_VALUES)
    differ: Array = varies & ((p_value < level) | lacking)
    return differ
