"""Covariates that are missing more often in one arm than in another.

What was measured before the test cannot depend on the arm. Where its presence does, adjusting for
it adds bias, so in that experiment it is made constant, and every adjustment passes over it.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

import attrs
import numpy as np
from scipy import special

from splitbench.contract.arrays import Floats
from splitbench.corpus.units.samples import MISSING, Measured

#: The level of Pearson's χ² test of equal shares. Passing over a good covariate costs little.
_LEVEL = 0.001


def without_uneven_covariates(
    arms: Mapping[str, Measured | None], names: Sequence[str], tally: Counter[str]
) -> dict[str, Measured | None]:
    """Return one metric's arms, whose covariates have these ``names``, and tally those lost."""
    present, uneven = [arm for arm in arms.values() if arm is not None], []
    for flag, name in enumerate(names):
        if name.endswith(MISSING) and name.removesuffix(MISSING) in names and present[1:]:
            shares = np.array([arm.whole.covariate_mean[0, flag] for arm in present])
            if _differ(shares, np.array([arm.n for arm in present])):
                uneven += [flag, names.index(name.removesuffix(MISSING))]
                tally[f"uneven:{name.removesuffix(MISSING)}"] = 1
    if not uneven:
        return dict(arms)
    return {
        name: arm and attrs.evolve(arm, sample=arm.sample.without_covariates(uneven))
        for name, arm in arms.items()
    }


def _differ(shares: Floats, sizes: Floats) -> bool:
    pooled = shares @ sizes / sizes.sum()
    if shares.min() == shares.max():
        return False
    statistic = sizes @ (shares - pooled) ** 2 / (pooled * (1 - pooled))
    return bool(shares.max() == 1 or special.chdtrc(len(sizes) - 1, statistic) < _LEVEL)
