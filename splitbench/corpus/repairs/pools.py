"""Totals that do not quite add up, because they were rounded or count each unit once."""

import numpy as np
from scipy.special import chdtr

from splitbench.contract.arrays import Array
from splitbench.corpus import choices
from splitbench.corpus.identity import Identity
from splitbench.corpus.measures import Measures
from splitbench.corpus.repairs.names import PERHAPS_TOTAL, matching
from splitbench.corpus.repairs.ties import later_copies
from splitbench.corpus.sheet import BY_HAND, Sheet

#: How often a real arm of such a size is taken for a total, and one that is named like a total.
_CHANCE, _CHANCE_IF_NAMED = 1e-4, 0.05


def pooled_arms(sheet: Sheet, who: Identity, arms: Measures) -> Array | None:
    """Return the rows of any arm that is the pool of the others, in every experiment that has it.

    It has about as many units as they do, and its mean is nearer to theirs than sampling allows:
    the lower tail of a chi-squared test, as in Fisher's "Has Mendel's work been rediscovered?".
    """
    if who.experiment is None or who.arm is None or len(who.arm) > BY_HAND:
        return None
    cell, arm, names = who.cells(by_age=True), who.arm.codes, who.arm.names
    n, mean, variance = (np.nan_to_num(arms[name]) for name in ("n", "mean", "variance"))
    rest, total, spread, squares = (
        np.bincount(cell, x)[cell] - x for x in (n, n * mean, n**2 * variance, n**2)
    )
    others = np.bincount(cell)[cell] - 1
    sized = (np.abs(n - rest) < 0.05 * rest) & (others > 1)
    misfit = (mean - total / rest) ** 2 / (variance + spread / rest**2)
    # Other metrics and days hold the same units, and sizes that are exactly equal were typed in.
    first = ~later_copies(choices.combine(who.experiment.codes, arm))
    telling = first & sized & np.isfinite(misfit) & (squares * others != rest**2)
    count = np.bincount(arm, telling)
    chance = chdtr(count, np.bincount(arm, np.where(telling, misfit, 0)))
    pooled = (
        (count > 0)
        & (chance < _CHANCE_IF_NAMED)
        & (np.bincount(arm, sized) > 0.8 * np.bincount(arm))
    )
    if not pooled.any():
        return None
    pooled &= ((chance < _CHANCE) & (count > 1)) | matching(names, PERHAPS_TOTAL)
    pooled &= np.isinf(choices.control_ranks(names.tolist(), sheet.options))
    return pooled[arm] if pooled.any() else None
