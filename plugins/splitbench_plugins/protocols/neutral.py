"""The search for splits that halve several metrics at once."""

import numpy as np

import splitbench as sb
from splitbench_plugins.protocols.common import Array, once_per_history

_RECENT_DAYS = 56
_RESTARTS = 4
#: Moves of two geos at once are tried among this many, which keeps a step linear in the geos.
_PAIRED = 64
#: A split this even is as good as any: day-to-day noise is far larger.
_GOOD_ENOUGH = 1e-4
_LOPSIDED = 0.55


@once_per_history
def recent_shares(history: sb.h2h.Panel) -> Array:
    """Each geo's share of each metric, as geos × metrics."""
    sizes = np.array([sb.h2h.daily_mean(m[:, -_RECENT_DAYS:]) for m in history.metrics]).T
    totals = np.abs(sizes).sum(axis=0)
    # Rounding keeps the search on the same path whatever the metric's unit.
    shares: Array = np.round(sizes / np.where(totals > 0, totals, 1.0), 10)
    return shares


def neutral_split(shares: Array, rng: np.random.Generator) -> Array:
    """Return true for one side, which never holds the largest geo."""
    found = [_descend(shares, rng) for _ in range(_RESTARTS)]
    side = min(found, key=lambda side: round(float(np.square(side @ shares).sum()), 14))
    other: Array = side != side[shares[:, 0].argmax()]
    return other


def _descend(shares: Array, rng: np.random.Generator) -> Array:
    """From a random split, move the one or two geos that help most, until none does."""
    side = 2.0 * rng.integers(2, size=len(shares)) - 1
    while (cost := np.square(gap := side @ shares).sum()) > _GOOD_ENOUGH**2:
        moves = 2 * side[:, None] * shares
        gains = 2 * moves @ gap - np.square(moves).sum(axis=1)
        some = rng.permutation(len(shares))[:_PAIRED]
        both = gains[some, None] + gains[some] - np.dot(2 * moves[some], moves[some].T)
        both.flat[:: len(some) + 1] = -np.inf
        one, two = gains.argmax(), divmod(int(both.argmax()), len(some))
        if max(gains[one], both[two]) <= 1e-9 * cost:
            break
        side[some[list(two)] if both[two] > gains[one] + 1e-9 * cost else one] *= -1
    return side


def imbalance_notes(shares: Array, side: Array) -> tuple[str, ...]:
    larger = 0.5 + np.abs(np.where(side, 0.5, -0.5) @ shares).max()
    if larger <= _LOPSIDED:
        return ()
    return (f"No neutral split was found: one side has {larger:.0%} of a metric.",)
