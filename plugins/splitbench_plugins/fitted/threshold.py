"""A launch threshold learnt from other experiments."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

import splitbench as sb
from splitbench import Floats
from splitbench_plugins.fitted.sample import weighted_tests

_STEP = 0.02
_LAST_CUT = 400  # in steps: cut-offs run from −8 to 8
_LAST_Z = 800  # a test beyond ±16 falls on the same side of them all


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
        gain = _binned(place, weight * (estimate - self.cost))
        noise = _binned(place, weight * error)
        # More tests can afford less smoothing.
        bandwidth = min(1.5 * (np.square(weight).sum() / weight.sum() ** 2) ** (1 / 7), 1.0)
        above = np.arange(-_LAST_Z - _LAST_CUT, _LAST_Z + _LAST_CUT + 1) * (_STEP / bandwidth)
        curse = np.exp(-(np.minimum(above**2, 600)) / 2) / (bandwidth * np.sqrt(2 * np.pi))
        value = (np.correlate(ndtr(above), gain) - np.correlate(curse, noise))[::-1]
        # Among cut-offs that only rounding tells apart, take the one nearest to zero.
        tied = np.flatnonzero(value >= value.max() - 1e-11 * np.abs(gain).sum()) - _LAST_CUT
        self.z = float(tied[np.argmin(np.abs(tied - 0.25))] * _STEP)

    def __call__(self, split: sb.Split) -> NDArray[np.bool_]:
        return split.estimate > self.z * split.std_error


def _binned(place: Floats, values: Floats) -> Floats:
    """Linear binning: share each value between the whole places on either side of its own."""
    below = np.minimum(place.astype(np.intp), 2 * _LAST_Z - 1)
    upper = values * (place - below)
    size = 2 * _LAST_Z + 1
    sums = np.bincount(below, values - upper, size) + np.bincount(below + 1, upper, size)
    return sums.astype(float)
