"""N blocks of 2T days: a split for T days, then its opposite.

Section 2 of Boyko, Harchaoui, Nedelec and Perchet, "A Protocol to Reduce Bias & Variance in
Head-to-Head Tests".
"""

import numpy as np

import splitbench as sb
from splitbench_plugins.protocols.common import Array, counted_mean, swapped_days, whole_number
from splitbench_plugins.protocols.neutral import imbalance_notes, neutral_split, recent_shares


class _Swaps:
    period: int

    def estimate(self, schedule: sb.h2h.Schedule, outcomes: sb.h2h.Outcomes) -> sb.h2h.Uplift:
        # B's total over A's. The geo's mean cancels, unless one side lost days of that geo.
        counted = outcomes.counted
        return sb.h2h.solve_uplift(
            schedule, outcomes, lambda values: values - counted_mean(values, counted) * counted
        )


@sb.protocol
class WeeklySwaps(_Swaps):
    """Split the geos in two and swap the halves every week.

    Parameters
    ----------
    period
        T, the days between swaps.
    split
        ``neutral`` balances the history's metrics and flips one coin for who opens with which half.
        ``random`` flips a coin for each geo.
    splits
        How many different splits the blocks take in turn.
    """

    def __init__(self, period: int = 7, split: str = "neutral", splits: int = 1) -> None:
        if split not in ("neutral", "random"):
            raise sb.InputError(f"split must be neutral or random, not {split}.")
        self.period = whole_number("period", period)
        self.splits = whole_number("splits", splits)
        self.split = split

    def draw(
        self, geos: Array, days: sb.h2h.Days, history: sb.h2h.Panel, rng: np.random.Generator
    ) -> sb.h2h.Schedule:
        swapped = swapped_days(days, self.period, 2 * self.period)
        block = np.arange(len(days)) // (2 * self.period) % self.splits
        count = block.max() + 1
        if self.split == "random":
            opening = rng.random((len(geos), count)) < 0.5
            group = np.arange(len(geos))
            return sb.h2h.Schedule(opening[:, block] ^ swapped, group=group, block=block)
        shares = recent_shares(history)
        sides = np.array([neutral_split(shares, rng) for _ in range(count)]).T
        opening = sides ^ (rng.random(count) < 0.5)
        return sb.h2h.Schedule(
            opening[:, block] ^ swapped,
            group=np.zeros(len(geos), dtype=int),
            block=block,
            notes=imbalance_notes(shares, sides[:, 0]),
        )


@sb.protocol
class DailySwaps(WeeklySwaps):
    """Split the geos in two and swap the halves every day. Parameters as for ``weekly-swaps``."""

    def __init__(self, period: int = 1, split: str = "neutral", splits: int = 1) -> None:
        super().__init__(period, split, splits)


@sb.protocol
class TimeOnly(_Swaps):
    """Give every geo to one competitor, then to the other, every ``period`` days."""

    def __init__(self, period: int = 7) -> None:
        self.period = whole_number("period", period)

    def draw(
        self, geos: Array, days: sb.h2h.Days, history: sb.h2h.Panel, rng: np.random.Generator
    ) -> Array:
        to_b = swapped_days(days, self.period, 2 * self.period) ^ (rng.random() < 0.5)
        return np.tile(to_b, (len(geos), 1))
