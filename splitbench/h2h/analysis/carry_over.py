"""Late conversions in totals by date, which credit one competitor's work to the other.

They show as a difference that builds up over the days after each swap. A distributed-lag regression
finds which delays fit, and the totals are corrected under each of them.
"""

import functools

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.protocol import Uplift
from splitbench.h2h.analysis.late import Lag, delayed

_LONGEST = 27
_FITTED_GEOS = 200
#: A lag must improve the fit by this much, as a χ² with about one degree of freedom.
_EVIDENT = 8.0
#: Delays that fit within this much of the best are plausible too.
_PLAUSIBLE = 4.0
#: If less than this share of a difference would show, the swaps are too frequent to measure it.
_LEAST_SHOWN = 0.2


@attrs.frozen(eq=False)
class CarryOver:
    """B's part in each geo's day under the best, the shortest and the longest plausible delay."""

    lag: Lag
    to_b: Array
    exposures: tuple[Floats, Floats, Floats]

    def factors(self, diluted: Uplift, shown: list[float]) -> list[Floats] | None:
        """What multiplies the totals to undo the carry-over: for the estimate, then for each end.

        ``shown`` is the share of a small difference that the estimate shows under each exposure.
        There are none if that is too little to work from.
        """
        if shown[0] < _LEAST_SHOWN:
            return None
        cases = [(diluted.estimate, 0)]
        cases += [(end, n) for end in (diluted.low, diluted.high) for n in (1, 2) if end > -1]
        factors = []
        for measured, n in cases:
            # With a share f crossing over, B/A is measured as (r(1 − f) + f) / (1 − f + rf).
            ratio, f = 1 + min(measured, 1e3), (1 - max(shown[n], _LEAST_SHOWN)) / 2
            true = np.clip((ratio * (1 - f) - f) / max(1 - f - ratio * f, 1e-3), 0.05, 20) - 1
            factors.append((1 + true * self.to_b) / (1 + true * self.exposures[n]))
        return factors


def find_carry_over(
    values: Floats, to_b: Array, block: Array | None, step: int
) -> CarryOver | None:
    """Test for a lag in ``values``, which are NaN where they do not count.

    Each figure is the mean of the ``step`` days of its row.
    """
    sizes = np.nansum(values, axis=1)
    rows = np.argsort(-sizes, kind="stable")[: min(_FITTED_GEOS, np.count_nonzero(sizes > 0))]
    known, held = ~np.isnan(values[rows]), to_b[rows]
    days = np.arange(held.shape[1])
    if not np.diff(held).any() or known.sum() < 100:
        return None
    relative = np.nan_to_num(values[rows]) * (known.sum(axis=1) / sizes[rows])[:, None]
    weekdays = np.eye(7)[days % 7]

    def within(x: Array, weight: Floats) -> Floats:
        """Less each geo's weekday means and each day's mean, weighted for least squares."""
        x = x * known
        x = (x - (x @ weekdays / np.maximum(known @ weekdays, 1)) @ weekdays.T) * known
        if len(rows) > 1 and (held != held[0]).any():
            mean = (weight * x).sum(-2, keepdims=True) / np.maximum(weight.T @ known, 1e-300)
            x = (x - mean) * known
        return np.asarray((x * np.sqrt(weight)).reshape(*x.shape[:-2], -1))

    def less(y: Floats, x: Floats) -> Floats:
        return np.asarray(y - x * (x @ y) / (x @ x + 1e-300))

    even = np.ones((len(rows), 1))
    noise = np.square(less(within(relative, even), within(held, even))).reshape(held.shape).mean(1)
    if noise.max() < 1e-20:
        return None
    weight = 1 / (noise + 0.2 * np.median(noise) + 1e-20)[:, None]
    y, prompt = within(relative, weight), within(held, weight)
    lags = within(_as_reported(np.moveaxis(delayed(held, _LONGEST, 0.0), -1, 0), step), weight)
    kernels, products = _kernels(), lags @ lags.T
    explained = np.square(kernels @ (lags @ y)) / ((kernels @ products * kernels).sum(1) + 1e-300)
    # Days of one geo are not independent, so the noise is also measured by geo and block.
    fitted = kernels[explained.argmax()] @ lags
    left, lagging = less(y, fitted), less(fitted, prompt)
    blocks = days // 14 if block is None else block
    cluster = (np.arange(len(rows))[:, None] * (blocks.max() + 1) + blocks).ravel()
    clustered = np.square(np.bincount(cluster, left * lagging)).sum() / (lagging @ lagging + 1e-300)
    freedom = max(known.sum() - 7 * len(rows) - len(days), 1)
    variance = max(left @ left, clustered * known.sum(), 1e-12) / freedom
    evidence = (explained - explained[0]) / variance
    ramp = _ramp_evidence(relative, known, kernels, step)
    support = evidence + ramp
    best = int(support.argmax())
    if evidence[best] <= (-_PLAUSIBLE / 2 if ramp.any() else _EVIDENT):
        return None
    # With weekly swaps, a competitor who is better on some weekdays looks much like a lag.
    by_weekday = within(held * weekdays.T[:, None], weight).T
    rival = np.square(by_weekday @ np.linalg.lstsq(by_weekday, y, rcond=None)[0]).sum()
    if rival > explained.max() + 2 * 6 * variance:
        return None
    plausible = support >= support[best] - _PLAUSIBLE
    plausible[0] |= evidence[best] < _PLAUSIBLE  # a slow start may have had another cause
    likely = np.average(kernels, axis=0, weights=np.exp((support - support[best]) / 2))
    shown = kernels[plausible] @ products[0]
    chosen = np.array([likely, *kernels[plausible][[shown.argmax(), shown.argmin()]]])
    exposures = np.moveaxis(delayed(to_b, _LONGEST, 0.0) @ chosen.T, -1, 0)
    first, second, third = _as_reported(exposures, step)
    return CarryOver(Lag.of(likely, "modelled"), to_b, (first, second, third))


def _as_reported(daily: Floats, step: int) -> Floats:
    if step == 1:
        return daily
    row = np.arange(daily.shape[-1]) // step
    return np.asarray(daily @ ((row[:, None] == row) / np.bincount(row)[row]))


def _ramp_evidence(relative: Floats, known: Array, kernels: Floats, step: int) -> Floats:
    """Campaigns that start from nothing trace out their lag. Each kernel's χ² of support, if so."""
    day, reported = np.arange(known.shape[1]), known.sum(axis=0) > 0
    level = relative.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    later, first = reported & (day >= 14), np.flatnonzero(reported[:14])
    usual = np.bincount(day % 7, level * later) / np.maximum(np.bincount(day % 7, later), 1)
    if later.sum() < 21 or not (usual[day[reported] % 7] > 0).all():
        return np.zeros(len(kernels))
    level = level / np.where(usual > 0, usual, 1)[day % 7]
    # Twice the later days' variance, as the market drifts and no kernel is exact.
    variance = 2 * level[later].var() + 1e-4
    expected = _as_reported(kernels.cumsum(axis=1), step)[:, first]
    misfit = np.square(level[first] - expected).sum(axis=1) / (variance * step)
    clear = misfit[0] - misfit.min() > 4 * _EVIDENT and misfit.min() < 2 * len(first) / step
    return np.asarray((misfit[0] - misfit) * clear)


@functools.cache
def _kernels() -> Floats:
    """No delay, then some share that is delayed: fading day by day, evenly, or by fixed days."""
    lag = np.arange(_LONGEST + 1)
    fading = [(mean / (1 + mean)) ** lag for mean in (*np.arange(0.5, 4.1, 0.25), 5, 6)]
    even = [(first <= lag) & (lag <= last) for first in (0, 1) for last in range(1, 11)]
    shapes = np.array([*fading, *even, lag == 2, lag == 3], dtype=float)
    shapes /= shapes.sum(axis=1, keepdims=True)
    late = np.linspace(0.1, 1, 10)[:, None, None]
    return np.vstack([lag == 0, *(late * shapes + (1 - late) * (lag == 0))])
