"""Looks before the end, at levels that hold for all of them at once.

The chance of any error is at most the sum of the looks' chances (Bonferroni), whatever their
correlation, so each look keeps its exact test. As under the Haybittle–Peto boundary, only a stark
difference ends a test early, and the last look loses little.
"""

from collections.abc import Sequence

import numpy as np

from splitbench.contract.errors import InputError
from splitbench.contract.protocol import Schedule

#: The share of the error rate that the looks before the end divide among them.
_EARLY = 0.2
MOST_LOOKS = 10


def place_looks(schedule: Schedule, looks: int) -> tuple[int, ...]:
    """The day after which each look but the last is taken: ends of blocks, evenly spread."""
    days = schedule.to_b.shape[1]
    ends = np.flatnonzero(np.diff([0] if schedule.block is None else schedule.block)) + 1
    if looks > len(ends) + 1:
        raise InputError(
            f"A look must end a block of swaps, and this test has {len(ends) + 1}. "
            "Ask for fewer --looks, or more --days."
        )
    return tuple(int([0, *ends, days][n * (len(ends) + 1) // looks]) for n in range(1, looks))


def levels_of(early: Sequence[int], days: int, level: float) -> list[tuple[int, float]]:
    """Each look's day and the level of its interval, ending with the test's last day."""
    spent = _EARLY * (1 - level) * bool(early)
    return [*((day, 1 - spent / len(early)) for day in early), (days, level + spent)]
