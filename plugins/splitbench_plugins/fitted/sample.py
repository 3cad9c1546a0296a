"""A history in units of its own, and binned into cells so that a fit's cost stops growing."""

from functools import cached_property
from typing import Self
from weakref import WeakKeyDictionary

import attrs
import numpy as np

import splitbench as sb
from splitbench import Floats

_ERROR_STEP = 0.15  # a cell's height, in log standard error
_Z_STEP = 0.2  # a cell's width in standard errors, which grows in proportion beyond _Z_EVEN
_Z_EVEN = 8.0
_EDGE = 0.5772  # keeps cell edges off round numbers, where rounding would pick the side
#: Several priors are fitted to one history.
_known: "WeakKeyDictionary[sb.History, Sample]" = WeakKeyDictionary()


def weighted_tests(history: sb.History) -> tuple[Floats, Floats, Floats]:
    """Return the estimates, variances and weights of the tests that have any weight."""
    kept = history.weight > 0
    if not kept.any():
        raise sb.NotApplicable("needs other experiments to learn from")
    weight = history.weight[kept]
    return history.estimate[kept], history.variance[kept], weight / weight.max()


def _median(values: Floats) -> float:
    """NumPy's own partitions at several places, which is several times slower than at one."""
    half = len(values) // 2
    parted = np.partition(values, half)
    return float(parted[half] if len(values) % 2 else (parted[:half].max() + parted[half]) / 2)


@attrs.frozen(eq=False, slots=False)
class Sample:
    """Tests measured from their median ``centre``, in their median standard error ``unit``.

    The weights add up to 1, and ``size`` is Kish's effective sample size.
    """

    estimate: Floats
    variance: Floats
    weight: Floats
    size: float
    centre: float
    unit: float

    @classmethod
    def of(cls, history: sb.History) -> "Sample":
        if history not in _known:
            _known[history] = cls._of(history)
        return _known[history]

    @classmethod
    def _of(cls, history: sb.History) -> Self:
        estimate, variance, weight = weighted_tests(history)
        weight /= weight.sum()
        centre = _median(estimate)
        typical = _median(variance) or float(variance.max()) or 1.0
        with np.errstate(over="ignore"):
            return cls(
                np.clip((estimate - centre) / typical**0.5, -1e15, 1e15),
                np.clip(variance / typical, 1e-24, 1e24),
                weight,
                size=1 / float(np.square(weight).sum()),
                centre=centre,
                unit=typical**0.5,
            )

    @property
    def reach(self) -> float:
        """The largest estimate or standard error."""
        return float(max(np.abs(self.estimate).max(), self.variance.max() ** 0.5))

    @property
    def variance_range(self) -> Floats:
        return np.array([self.variance.min(), self.variance.max()])

    @cached_property
    def binned(self) -> Self:
        """Merge tests with nearly the same estimate and error. A lone test stays as it is."""
        row = np.floor(np.log(self.variance) / (2 * _ERROR_STEP) + _EDGE)
        z = self.estimate * np.exp(-_ERROR_STEP * row)
        column = np.floor(np.arcsinh(z / _Z_EVEN) * (_Z_EVEN / _Z_STEP) + _EDGE)
        cell = ((row - row.min()) * (np.ptp(column) + 1) + column - column.min()).astype(np.intp)
        weight = np.bincount(cell, self.weight).astype(float)
        filled = weight > 0

        def average(values: Floats) -> Floats:
            return np.bincount(cell, self.weight * values) / np.where(filled, weight, 1)

        estimate, variance = average(self.estimate), average(self.variance)
        # Binning hides the spread within a cell, so it is less noisy (Sheppard's correction).
        hidden = average((self.estimate - estimate[cell]) ** 2)
        variance = np.maximum(variance - hidden, variance / 2)
        return attrs.evolve(
            self, estimate=estimate[filled], variance=variance[filled], weight=weight[filled]
        )
