"""Figures that take days to settle after a swap, in a way that no shared lag explains.

One competitor's conversions come later than the other's, or the late ones are left out of the
results, or bidding has to relearn. An unrestricted distributed lag for each competitor fits them
all, and the uplift is its long-run multiplier: the difference once both have settled.
"""

from typing import Self

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.errors import NotApplicable
from splitbench.contract.protocol import daily_mean
from splitbench.h2h.analysis.late import delayed
from splitbench.h2h.analysis.regression import SwapRegression, as_reported, rhythm_of, unit
from splitbench.h2h.planning.plan import Plan

_LONGEST = 13
#: The first days follow whoever ran before the test, which the results do not say.
_OPENING = 7
#: Akaike's criterion must favour transients by this much, which chance does about once in 500.
_EVIDENT = 12.0


@attrs.frozen(eq=False)
class Transients:
    """The figures settle within ``days`` of a swap. Each is the mean of ``step`` days."""

    plan: Plan
    step: int
    days: int

    @classmethod
    def find(cls, values: Floats, plan: Plan, step: int, shared: Floats | None) -> Self | None:
        """Return them if they fit evidently better than any ``shared`` weights of a lag."""
        fit = SwapRegression.of(_after_opening(values), plan, step)
        if fit is None or fit.is_exact:
            return None
        basis, days = _orthonormal(fit.within(_regressors(fit.to_b, _LONGEST)))
        if not days.any():
            return None
        along = basis @ fit.y
        variance = fit.variance(fit.y - along @ basis, basis)
        criterion = np.bincount(days, np.square(along) / variance - 2).cumsum()
        if shared is not None:
            lagged = fit.within(delayed(fit.to_b, len(shared) - 1, 0.0) @ shared)
            for rival in ([lagged], fit.by_weekday()):
                explained = fit.explained_by(basis[0], *rival) / variance
                if criterion.max() < explained - 2 * (1 + len(rival)) + _EVIDENT:
                    return None
        # The criterion stops where a fading tail sinks into the noise, so two more days are fitted.
        return cls(plan, step, int(min(criterion.argmax() + 2, days.max())))

    def undone(self, values: Floats) -> tuple[Floats, float]:
        """The figures once settled, and the variance that the fit adds to the log of B/A."""
        values = _after_opening(values)
        if (fit := SwapRegression.of(values, self.plan, self.step)) is None:
            raise NotApplicable("the figures take days to settle after a swap, and are too few")
        unsettled = _regressors(self.plan.to_b, self.days)[1:]
        # At first, the rhythm and the geos' noise both have the transients in them.
        for again in (True, True, False):
            design = fit.within(_regressors(fit.to_b, self.days))
            influence = np.linalg.pinv(design @ design.T, 1e-10, hermitian=True) @ design
            slopes = influence @ fit.y
            residuals = fit.y - slopes @ design
            effect = as_reported(np.tensordot(slopes[1:], unsettled, 1), self.step) * fit.rhythm
            settled = values - daily_mean(values)[:, None] * effect
            if again:
                fit = attrs.evolve(fit.weighted_by(residuals), rhythm=rhythm_of(settled))
        # The coins then count a little of this noise again, which errs on the safe side.
        variance = fit.variance(residuals, unit(influence[0])) * (influence[0] @ influence[0])
        return settled, float(variance * (np.nansum(values) / np.nansum(settled)) ** 2)


def _after_opening(values: Floats) -> Floats:
    return np.where(np.arange(values.shape[1]) < _OPENING, np.nan, values)


def _regressors(to_b: Array, days: int) -> Array:
    """B's days. Then for each lag, A's days and B's days that the rival held so long before."""
    earlier = np.maximum(np.arange(to_b.shape[1]) - np.arange(1, days + 1)[:, None], 0)
    changed = np.moveaxis(to_b[:, earlier], 1, 0) != to_b
    return np.array([to_b, *(each & side for each in changed for side in (~to_b, to_b))])


def _orthonormal(design: Floats) -> tuple[Floats, Array]:
    """Gram–Schmidt on the regressors, and the lag that each direction comes with.

    It ends before the lag at which no settled day would be left to tell the long run.
    """
    products = design @ design.T
    mixes, lags = np.zeros((0, len(design))), []
    for number, own in enumerate(np.eye(len(design))):
        mix = own - (mixes @ products[number]) @ mixes
        if (size := mix @ products @ mix) > 1e-9 * products.trace():
            mixes = np.vstack([mixes, mix / np.sqrt(size)])
            lags.append((number + 1) // 2)
        elif not number or abs(mix[0]) > 1e-6:
            break
    else:
        number = len(design)
    kept = np.array(lags, dtype=int) < (number + 1) // 2
    return mixes[kept] @ design, np.array(lags, dtype=int)[kept]
