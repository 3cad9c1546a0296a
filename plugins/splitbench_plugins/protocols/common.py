"""What the protocols share: the rhythm of swaps, and means over the days that count."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import splitbench as sb

Array: TypeAlias = NDArray[Any]


def whole_number(name: str, value: float) -> int:
    if not 1 <= value < np.inf or value != int(value):
        raise sb.InputError(f"{name} must be a whole number of at least 1, not {value}.")
    return int(value)


def swapped_days(days: sb.h2h.Days, period: int, block: int) -> Array:
    """True on the days when geos are with the competitor who did not open their block.

    Each day has a mirror half a block away, on the other side. Where a sale would fall mostly to
    one side, its last days trade places with their mirrors, so that the block stays balanced.
    """
    if len(days) < 2 * period:
        raise sb.NotApplicable(f"swaps every {period} days need a test of at least {2 * period}")
    index = np.arange(len(days))
    side = np.where(index // period % 2, 1, -1)
    mirror = index - index % block + (index + block // 2) % block
    sale_days = np.flatnonzero(days.sale)
    carried = 0
    for number in np.unique(sale_days // block):
        sale = sale_days[sale_days // block == number]
        excess = side[sale].sum()
        movable = sale[(side[sale] * excess > 0) & ~np.isin(mirror[sale], sale)]
        # An odd day goes to the side that the earlier blocks left short.
        moved = movable[::-1][: (abs(excess) + (excess * carried > 0)) // 2]
        side[np.concatenate([moved, mirror[moved][mirror[moved] < len(days)]])] *= -1
        carried += side[sale].sum()
    return side > 0


def counted_mean(values: Array, counted: Array) -> Array:
    """Each geo's mean over the days that count, as a column."""
    means: Array = values.sum(axis=1) / np.maximum(counted.sum(axis=1), 1)
    return means[:, None]
