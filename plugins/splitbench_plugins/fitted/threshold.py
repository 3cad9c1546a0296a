"""A launch threshold learnt from other experiments."""

import copy
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, stdtrit

import splitbench as sb
from splitbench import Floats
from splitbench_plugins.fitted.sample import weighted_tests

_STEP = 0.02
_LAST_CUT = 400  # in steps: cut-offs run from −8 to 8
_LAST_Z = 800  # a test beyond ±16 falls on the same side of them all
#: The interval compares every fifth cut-off, with errors from so many groups of experiments.
_STRIDE, _GROUPS = 5, 50


@sb.decision_rule
class TunedThreshold:
    """Launch above the z cut-off that had the best value on other experiments.

    Adding up the estimates of the tests above a cut-off would flatter it, by the winner's curse.
    So the cut-off c is smoothed by a bandwidth h, and Stein's lemma gives its unbiased value:
    (δ̂ − cost)·Φ((z − c)/h) − τ·φ((z − c)/h)/h.

    Parameters
    ----------
    cost
        What a launch costs, in the metric's unit.

    Attributes
    ----------
    z
        The fitted cut-off, between −8 and 8.
    """

    def __init__(self, cost: float = 0.0) -> None:
        if not isinstance(cost, int | float) or not np.isfinite(cost):
            raise sb.InputError(f"The cost of tuned-threshold must be a number; got {cost!r}.")
        self.cost = cost

    def fit(self, history: sb.History) -> None:
        estimate, variance, weight = weighted_tests(history)
        error = np.sqrt(np.maximum(variance, np.finfo(float).tiny))
        with np.errstate(over="ignore"):
            place = np.clip(estimate / error / _STEP, -_LAST_Z, _LAST_Z) + _LAST_Z
        terms = weight * (estimate - self.cost), weight * error
        gain, noise = (_binned(place, each, 2 * _LAST_Z + 1) for each in terms)
        # More tests can afford less smoothing.
        bandwidth = min(1.5 * (np.square(weight).sum() / weight.sum() ** 2) ** (1 / 7), 1.0)
        above = np.arange(-_LAST_Z - _LAST_CUT, _LAST_Z + _LAST_CUT + 1) * (_STEP / bandwidth)
        curse = np.exp(-(np.minimum(above**2, 600)) / 2) / (bandwidth * np.sqrt(2 * np.pi))
        value = (np.correlate(ndtr(above), gain) - np.correlate(curse, noise))[::-1]
        # Among cut-offs that only rounding tells apart, take the one nearest to zero.
        tied = np.flatnonzero(value >= value.max() - 1e-11 * np.abs(gain).sum()) - _LAST_CUT
        self.z = float(tied[np.argmin(np.abs(tied - 0.25))] * _STEP)
        group, size = history.experiment[history.weight > 0] % _GROUPS, 2 * _LAST_Z // _STRIDE + 2
        place = place / _STRIDE + group * size
        by_group = np.array([_binned(place, each, _GROUPS * size) for each in terms])
        self._by_group, self._bandwidth = by_group.reshape(2, _GROUPS, size), bandwidth

    def confidence_limits(self, level: float) -> tuple[Self, Self]:
        """Return this rule at the lowest and the highest cut-off that no other is shown to beat.

        Resampling an argmax is inconsistent, so this inverts t-tests of the value, which is a mean.
        A fourth-order kernel takes out the bias of smoothing, as in Calonico, Cattaneo and
        Titiunik, "Robust Nonparametric Confidence Intervals for Regression-Discontinuity Designs".
        """
        gain, noise = self._by_group[:, self._by_group[1].any(axis=1)]
        step, bandwidth, count = _STRIDE * _STEP, self._bandwidth, len(gain)
        cuts = np.arange(-_LAST_CUT, _LAST_CUT + 1, _STRIDE) * _STEP
        filled = np.flatnonzero(noise.any(axis=0))
        above = ((filled * step - _LAST_Z * _STEP)[:, None] - cuts) / bandwidth
        density = np.exp(-np.minimum(above**2, 600) / 2) / np.sqrt(8 * np.pi)
        value = gain[:, filled] @ (ndtr(above) + above * density)
        value -= noise[:, filled] @ (density * (3 - above**2) / bandwidth)
        value /= np.abs(value).max() or 1.0
        mean = value.mean(axis=0)
        products = (value - mean).T @ (value - mean) / (count * max(count - 1, 1))
        variance = products.diagonal() + products.diagonal()[:, None] - 2 * products
        margin = stdtrit(count - 1, (1 + level) / 2) * np.sqrt(np.maximum(variance, 1e-12))
        unbeaten = cuts[~(mean - mean[:, None] > margin).any(axis=1)]
        low, high = copy.copy(self), copy.copy(self)
        low.z, high.z = min(unbeaten[0] - step / 2, self.z), max(unbeaten[-1] + step / 2, self.z)
        return low, high

    def __call__(self, split: sb.Split) -> NDArray[np.bool_]:
        return split.estimate > self.z * split.std_error


def _binned(place: Floats, values: Floats, size: int) -> Floats:
    """Linear binning: share each value between the whole places on either side of its own."""
    below = np.minimum(place.astype(np.intp), size - 2)
    upper = values * (place - below)
    sums = np.bincount(below, values - upper, size) + np.bincount(below + 1, upper, size)
    return sums.astype(float)
