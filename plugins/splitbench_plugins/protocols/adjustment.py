"""Regression adjustment: what each geo would have done, told from cells that other coins decided.

Rows come in pairs, the largest first. A cell is never predicted from its own pair in its own block,
which holds its uplift and would shrink it. So the estimate is unbiased however the uplift varies by
geo (Wu and Gagnon-Bartsch, "The P-LOOP Estimator: Covariate Adjustment for Paired Experiments").
"""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from splitbench_plugins.protocols.common import Array

#: In predicting a block from the days around it, each day further off counts this much less.
_FADING = 0.75


class Adjustment:
    """Residuals from a geo's weekday means, less what the plan's frozen coefficients predict.

    Parameters
    ----------
    frozen
        ``follows``: whether geos move with the other pairs' relative swing, each by its
        ``loadings``. ``weights``: on how far each large geo stood from that swing. ``yearly``: each
        large geo's relative residual, as last year foretells it. ``persistence``: on the geo's own
        residuals just outside the block. A coefficient that is absent adjusts nothing.
    """

    def __init__(self, counted: Array, frozen: Mapping[str, Any], block_days: int) -> None:
        self._counted = counted.astype(float)
        self._weekdays = weekdays_of(counted.shape[1])
        self._repeats = np.maximum(self._counted @ self._weekdays, 1)
        self._follows = frozen["follows"]
        self._weights = np.asarray(frozen["weights"])
        if self._weights.ndim == 1:  # for the largest geo alone, on those after its pair
            self._weights = np.append([0.0, 0.0], self._weights)[None, : len(counted)]
        self._loadings = np.ones((len(counted), 1))
        self._loadings[: len(frozen.get("loadings", ())), 0] = frozen.get("loadings", ())
        self._yearly = np.reshape(frozen.get("yearly", ()), (-1, counted.shape[1]))
        self._yearly = self._yearly * counted[: len(self._yearly)]
        self._days = np.maximum(counted.sum(axis=1, keepdims=True), 1)[: len(self._yearly)]
        self._around = None
        if frozen.get("persistence"):
            self._around = frozen["persistence"] * from_outside(counted.shape[1], block_days)

    def residuals(self, values: Array) -> Array:
        usual = (values @ self._weekdays / self._repeats) @ self._weekdays.T
        usual *= self._counted
        left: Array = values - usual
        rows, columns = self._weights.shape
        if self._follows:
            swing = _swing_of_other_pairs(left, usual)
            apart = self._weights @ left[:columns] - self._weights @ usual[:columns] * swing[:rows]
            left -= self._loadings * usual * swing
            left[:rows] -= apart * self._counted[:rows]
        if known := len(self._yearly):
            left[:known] -= self._yearly * (values[:known].sum(axis=1, keepdims=True) / self._days)
        if self._around is not None:
            left[:rows] -= left[:rows] @ self._around * self._counted[:rows]
        return left


@functools.lru_cache(maxsize=8)
def weekdays_of(days: int) -> Array:
    """Indicators of shape days × 7."""
    return np.eye(7).take(np.arange(days) % 7, axis=0)


def by_pair(values: Array, join: np.ufunc = np.add) -> Array:
    """Add each pair's second row to its first, or subtract it. An odd last geo stands alone."""
    combined = values[::2].copy()
    whole = combined[: len(values) // 2]
    join(whole, values[1::2], out=whole)
    return combined


def _swing_of_other_pairs(left: Array, usual: Array) -> Array:
    own_left, own_usual = by_pair(left), by_pair(usual)
    others = own_usual.sum(axis=0) - own_usual
    others[others <= 1e-9 * np.abs(own_usual).max()] = np.inf
    swing: Array = (own_left.sum(axis=0) - own_left) / others
    return swing.repeat(2, axis=0)[: len(left)]


@functools.lru_cache(maxsize=8)
def from_outside(days: int, block_days: int) -> Array:
    """The weight of each day (row) in predicting each day of another block (column)."""
    day = np.arange(days)
    apart = day[:, None] // block_days != day // block_days
    weights: Array = apart * (1 - _FADING) * _FADING ** (np.abs(day[:, None] - day) - 1.0)
    return weights
