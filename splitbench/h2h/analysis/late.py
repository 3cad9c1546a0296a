"""Late conversions in results that say whose they are: moved back to the days that earned them.

A competitor's figures are a distributed lag of the days that it held. The weights are fitted for
each competitor by non-negative least squares, from what it reports after it has lost a geo.
"""

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats
from splitbench.h2h.analysis.compliance import run_by_rival
from splitbench.h2h.analysis.observed import Observed
from splitbench.h2h.panels.gaps import Absent
from splitbench.h2h.panels.metrics import is_spend
from splitbench.h2h.panels.records import grids_of, panel_of
from splitbench.h2h.planning.plan import Plan

#: The longest delay that is fitted, in days.
LONGEST = 27
_FITTED_GEOS = 60
#: A share this small is noise. Three times as much must come late to be a lag, and with weekly
#: swaps about a tenth of that shows after a geo is lost.
_NOTABLE = 0.01


@attrs.frozen
class Lag:
    """How late conversions came.

    Attributes
    ----------
    mean_days, days
        Their mean delay, and the delay within which 95% had come.
    method
        ``"credited"`` where each competitor's late rows were moved back to its own days, and
        ``"modelled"`` where the lag was read from how the totals follow the swaps.
    """

    mean_days: float
    days: int
    method: str

    @classmethod
    def of(cls, weights: Floats, method: str) -> "Lag":
        within = int(np.searchsorted(weights.cumsum(), 0.95 * weights.sum()))
        return cls(float(np.average(np.arange(len(weights)), weights=weights)), within, method)


def delayed(held: Array, longest: int, before: float) -> Floats:
    """``held`` at each lag, as geos × days × lags. Days ahead of the test hold ``before``."""
    padded = np.pad(held.astype(float), ((0, 0), (longest, 0)), constant_values=before)
    return np.lib.stride_tricks.sliding_window_view(padded, longest + 1, axis=1)[..., ::-1]


@attrs.frozen
class Credit:
    """The noise that crediting a metric adds to its uplift, and that the coins do not show.

    Attributes
    ----------
    inflation
        A figure is shared among days, which ties neighbouring blocks together. This is the variance
        with their covariances, over the variance without.
    variance
        What the noise of the fitted weights gives the log of B/A, by the delta method.
    """

    lag: Lag
    inflation: float
    variance: float


@attrs.frozen(eq=False)
class _Fit:
    """A competitor's share of its steady level that comes at each lag, and wherever it is not.

    ``variance`` is what the weights' noise gives the log of that level.
    """

    weights: Floats
    leak: float = 0.0
    before: float = 0.0
    variance: float = 0.0

    def reach(self, held: Array) -> Floats:
        reach: Floats = delayed(held, len(self.weights) - 1, self.before) @ self.weights
        return reach + self.leak * ~held


def credit_late(
    plan: Plan, seen: Observed, wanted: Array, absent: Absent
) -> tuple[Observed, dict[str, Credit]]:
    """Return the results by the day that earned them, and the metrics that were late."""
    grids, stray, found = grids_of(seen.panel), dict(seen.stray), {}
    zeros = seen.low_volume[:, None] if absent == "auto" else absent == "zero"
    due = plan.dates <= seen.last_day
    for name, late in seen.stray.items():
        own = grids[name]
        if is_spend(seen.columns[name]) or name == "spend":
            continue
        if np.abs(late)[wanted].sum() <= _NOTABLE / 5 * np.nansum(np.abs(own[wanted])):
            continue
        wrong = run_by_rival(seen) if "spend" in stray else _lost_spells(plan, own, late)
        if moved := _move_back(plan, own, late, wrong, zeros, due):
            grids[name], stray[name], found[name] = moved
    if not found:
        return seen, found
    panel = panel_of(plan.names, plan.dates, grids, seen.panel.step)
    reported = seen.reported | (due & ~np.isnan(panel.outcome).all(axis=0))
    untold = np.any(np.isnan(panel.compared) & ~np.isnan(seen.panel.compared), axis=0)
    return attrs.evolve(seen, panel=panel, stray=stray, reported=reported, untold=untold), found


def _lost_spells(plan: Plan, own: Floats, late: Floats) -> Array:
    """The spells in which the planned competitor reported next to nothing, and its rival did."""
    spell = np.diff(plan.to_b, axis=1, prepend=~plan.to_b[:, :1]).cumsum()
    mine, theirs = (np.bincount(spell, np.abs(np.nan_to_num(x)).ravel()) for x in (own, late))
    return np.asarray((theirs > 9 * mine)[spell].reshape(own.shape))


def _move_back(
    plan: Plan, own: Floats, late: Floats, wrong: Array, zeros: Array | bool, due: Array
) -> tuple[Floats, Floats, Credit] | None:
    sides = [plan.to_b == side for side in (False, True)]
    figures = [np.where(held, np.nan_to_num(own), late) for held in sides]
    level = np.median(np.abs(sum(figures))[:, due], axis=1, keepdims=True)
    for _ in range(2):  # the second fit is without the days that the first shows to be off the plan
        fits = [_fit(y, held, due & ~wrong) for y, held in zip(figures, sides, strict=True)]
        reach = [fit.reach(held) for fit, held in zip(fits, sides, strict=True)]
        mine, theirs = (np.where(plan.to_b, *order) for order in (reach[::-1], reach))
        noise = 1.5 * np.median(np.abs(np.abs(sum(figures)) - level)[:, due], axis=1, keepdims=True)
        excess = late - theirs * level > np.maximum(level / 2, 4 * noise)
        wrong = wrong | (excess & (late > np.nan_to_num(own)) & (level > 0))
    if max(1 - fit.weights[0] / fit.weights.sum() for fit in fits) < 3 * _NOTABLE:
        return None
    # A row is rightly absent while a competitor's conversions have hardly begun to come.
    lost = np.isnan(own) & (mine >= 0.5) & ~(zeros & ~np.isnan(own).all(axis=1, keepdims=True))
    earned = [
        _earned(y, expected, fit.weights, due & ~wrong & ~(lost & held))
        for y, expected, fit, held in zip(figures, reach, fits, sides, strict=True)
    ]
    moved = np.where(lost | ~due, np.nan, np.where(plan.to_b, earned[1], earned[0]))
    leaks = np.where(plan.to_b, fits[0].leak, fits[1].leak)
    leaked = late * (leaks >= _NOTABLE) * leaks / np.maximum(theirs, 1e-9)
    weights = sum(fit.weights * y.sum() for fit, y in zip(fits, figures, strict=True))
    credit = Credit(
        Lag.of(np.abs(weights), "credited"),
        _inflation(plan, [fit.weights for fit in fits], due),
        sum(fit.variance for fit in fits),
    )
    return np.where(wrong, own, moved), np.where(wrong, late, leaked), credit


def _inflation(plan: Plan, weights: list[Floats], due: Array) -> float:
    """Two credited days covary as the weights' autocorrelation at the distance between them."""
    day, block = np.arange(plan.days), plan.drawn.block
    together = True if block is None else block[:, None] == block
    products = 0.0
    for side, each in enumerate(weights):
        held = ((plan.to_b == side) & due) * np.sqrt(plan.shares)[:, None]
        overlap = np.pad(np.correlate(each, each, "full")[len(each) - 1 :], (0, plan.days))
        products += held.T @ held * overlap[np.abs(day[:, None] - day)]
    return float(np.sum(products) / np.sum(products * together))


def _fit(figures: Floats, held: Array, usable: Array) -> _Fit:
    from scipy import optimize  # slow to import, and most results have no late rows

    longest = min(LONGEST, held.shape[1] // 2)
    rows = np.argsort(-np.abs(figures).sum(axis=1), kind="stable")[:_FITTED_GEOS]
    figures, held, usable = np.abs(figures[rows]), held[rows], usable[rows]
    geo, day = np.nonzero(usable & (figures * usable).any(axis=1, keepdims=True))
    y, found = figures[geo, day], {}
    for before in (0.0, 1.0) if len(y) else ():  # whether it ran everywhere before the test
        terms = np.column_stack([delayed(held, longest, before)[geo, day], ~held[geo, day]])
        reach: Floats = np.full(len(y), 0.5)
        weekday: Floats = np.ones(len(y))
        for _ in range(4):
            size = _ratio_by(geo, y, reach * weekday)
            weekday = _ratio_by(day % 7, y, reach * size)
            scale = size * weekday
            # Counts vary with their mean, so the empty days long after a swap pin the tail to zero.
            root = np.sqrt(scale / (reach + 0.01))
            target = y / np.where(scale > 0, scale, np.inf)
            slopes = optimize.nnls(terms * root[:, None], target * root, maxiter=3000)[0]
            fitted = terms @ slopes * scale
            slopes /= slopes[:-1].sum() or 1.0
            reach = terms @ slopes
        misfit = np.square(np.sqrt(y) - np.sqrt(fitted)).sum()
        if slopes[:-1].any():
            noise = np.square((y - fitted) / np.where(scale > 0, scale, np.inf) * root).mean()
            variance = noise * _leverage(terms * root[:, None], slopes, scale @ terms)
            found[misfit] = _Fit(slopes[:-1], float(slopes[-1]), before, variance)
    return found[min(found)] if found else _Fit(np.eye(longest + 1)[0])


def _leverage(design: Floats, slopes: Floats, totals: Floats) -> float:
    """The variance, for unit noise, of the log of the share of a level that the test's days see.

    It treats the slopes that are above zero as free, and so errs on the high side.
    """
    used = slopes > 0
    gradient = (totals / (totals @ slopes) - np.append(np.ones(len(slopes) - 1), 0))[used]
    return float(gradient @ np.linalg.pinv(design[:, used].T @ design[:, used]) @ gradient)


def _ratio_by(group: Array, above: Floats, below: Floats) -> Floats:
    ratio: Floats = np.bincount(group, above) / np.maximum(np.bincount(group, below), 1e-300)
    return ratio[group]


def _earned(figures: Floats, reach: Floats, weights: Floats, known: Array) -> Floats:
    """Share each day's figure among the days that may have earned it, as one step of EM does.

    What is still to come, or fell on a day that is not ``known``, is scaled up from the rest.
    """
    steady = np.where(known & (reach > 1e-9), figures / np.maximum(reach, 1e-9), 0.0)
    total, seen = (
        (delayed(each[:, ::-1], len(weights) - 1, 0.0) @ weights)[:, ::-1]
        for each in (steady, np.broadcast_to(known, figures.shape))
    )
    return np.asarray(total / np.where(seen > 0.05, seen, np.nan))
