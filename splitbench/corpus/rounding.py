"""How finely a column's numbers were written."""

import numpy as np

from splitbench.contract.arrays import Floats

_POWERS = 10.0 ** np.arange(-12, 13)
_SAMPLE = 200


def last_digit(values: Floats) -> Floats:
    """Return the largest power of ten that divides each value, to nine digits."""
    steps = values[..., None] / _POWERS
    divides = np.abs(steps - np.rint(steps)) <= 1e-9 * np.abs(steps)
    largest: Floats = (divides * _POWERS).max(axis=-1)
    return largest


def resolution(values: Floats) -> float:
    """Return the step to which most of the values were rounded."""
    sample = values[:: len(values) // _SAMPLE + 1]
    steps = np.sort(last_digit(sample[np.isfinite(sample) & (sample != 0)]))
    return min(float(steps[(len(steps) - 1) // 2]), 1.0) if len(steps) else 0.0
