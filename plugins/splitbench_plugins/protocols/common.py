"""What the protocols share: the rhythm of swaps, and means over the days that count."""

import functools
import weakref
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

import splitbench as sb

Array: TypeAlias = NDArray[Any]
T = TypeVar("T")


def once_per_history(fit: Callable[..., T]) -> Callable[..., T]:
    """Remember a fit while its history lives: replays of one window differ only in their coins."""
    known: weakref.WeakKeyDictionary[sb.h2h.Panel, dict[Any, T]] = weakref.WeakKeyDictionary()

    @functools.wraps(fit)
    def remembered(history: sb.h2h.Panel, *others: Any) -> T:
        fits = known.setdefault(history, {})
        if others not in fits:
            fits[others] = fit(history, *others)
        return fits[others]

    return remembered


def whole_number(name: str, value: float) -> int:
    if not 1 <= value <= 10_000 or value != int(value):
        raise sb.InputError(f"{name} must be a whole number from 1 to 10,000, not {value}.")
    return int(value)


def swapped_days(days: sb.h2h.Days, period: int, block: int) -> Array:
    """True on the days when geos are with the competitor who did not open their block.

    Each day has a mirror half a block away, on the other side. Where a sale would fall mostly to
    one side, its last days trade places with their mirrors, so that the block stays balanced.
    What is evened out is the sale days that the lag leaves to be counted.
    """
    if len(days) < 2 * period:
        raise sb.NotApplicable(f"swaps every {period} days need a test of at least {2 * period}")
    index = np.arange(len(days))
    side = np.where(index // period % 2, 1, -1)
    carried = 0
    for start in sorted({day - day % block for day in np.flatnonzero(days.sale).tolist()}):
        within = slice(start, start + block)
        options = _trades(side[within], days.sale[within], block)
        counted = sb.h2h.after_washout(np.diff(options, prepend=0) != 0, days.lag)
        excess = (options * days.sale[within] * counted).sum(axis=1)
        # An odd day goes to the side that the earlier blocks left short.
        best = np.lexsort((np.abs(excess + carried), np.abs(excess)))[0]
        side[within] = options[best]
        carried += excess[best]
    return side > 0


def _trades(side: Array, sale: Array, block: int) -> Array:
    """One block's sides as they are, then with one more sale day traded in each row."""
    mirror = (np.arange(len(side)) + block // 2) % block
    excess = side[sale].sum()
    movable = np.flatnonzero(sale & (side * excess > 0) & ~np.isin(mirror, np.flatnonzero(sale)))
    turns = np.ones((len(movable) + 1, block), dtype=int)
    rows = np.arange(len(movable), 0, -1)
    turns[rows, movable] = turns[rows, mirror[movable]] = -1
    options: Array = side * turns.cumprod(axis=0)[:, : len(side)]
    return options


def counted_mean(values: Array, counted: Array) -> Array:
    """Each geo's mean over the days that count, as a column."""
    means: Array = values.sum(axis=1) / np.maximum(counted.sum(axis=1), 1)
    return means[:, None]
