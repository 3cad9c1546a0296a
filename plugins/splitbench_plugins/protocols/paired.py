"""The default protocol: pairs of geos that swap, with a coin for each pair in each block."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

import splitbench as sb
from splitbench_plugins.protocols.adjustment import Adjustment
from splitbench_plugins.protocols.common import Array, swapped_days, whole_number
from splitbench_plugins.protocols.matching import match_and_fit

#: Where the pairs' turns are fewer than this, each geo flips a coin of its own.
_FEW_COINS = 8


@sb.protocol
class PairedSwaps:
    """Pair geos that move alike, put each pair on opposite sides, and swap every ``period`` days.

    A matched-pairs crossover. A coin for each pair in each block of whole weeks decides who opens,
    which supports an exact interval. Each geo is compared with its own weekday mean, moved by what
    the other pairs, the neighbouring blocks and the year before predict.

    Parameters
    ----------
    period
        The days between swaps.
    share
        B's share of the volume. Pairs take turns to swap, and otherwise stay with the competitor
        who has the larger share.
    """

    def __init__(self, period: int = 7, share: float = 0.5) -> None:
        self.period = whole_number("period", period)
        if not 0.05 <= share <= 0.95:
            raise sb.InputError(f"share must be from 0.05 to 0.95, as in 0.2 for 20%, not {share}.")
        self.share = share
        self._block_days = math.lcm(2 * self.period, 7)

    def draw(
        self, geos: Array, days: sb.h2h.Days, history: sb.h2h.Panel, rng: np.random.Generator
    ) -> sb.h2h.Schedule:
        if len(days) < 14:
            raise sb.NotApplicable("comparing like weekdays needs a test of at least 14 days")
        swapped = swapped_days(days, self.period, self._block_days)
        frozen = dict(match_and_fit(history, days, self.period, self._block_days))
        pair, second = np.divmod(np.argsort(frozen["order"]), 2)
        block = np.arange(len(days)) // self._block_days
        group, turns = pair, None
        if self.share != 0.5:
            turns = frozen["turns"] = self._turns(
                np.bincount(pair, np.abs(history.size)), len(days), rng
            )
            if turns.sum() < _FEW_COINS:
                group = 2 * pair + second
        coins = rng.random((group.max() + 1, block[-1] + 1)) < 0.5
        to_b = coins[:, block][group] ^ (second[:, None] == 1) ^ swapped
        if turns is not None:
            to_b = np.where(turns[:, block][pair], to_b, self.share > 0.5)
        return sb.h2h.Schedule(to_b, group=group, block=block, frozen=frozen)

    def _turns(self, sizes: Array, days: int, rng: np.random.Generator) -> Array:
        """The whole blocks in which each pair swaps, spread evenly over the test."""
        smaller, blocks = min(self.share, 1 - self.share), days // self._block_days
        mean = min(round(2 * smaller * days / self._block_days, 9), blocks)
        if mean < 1:
            needed = math.ceil(round(0.5 / smaller, 9)) * self._block_days
            raise sb.NotApplicable(
                f"with {smaller:.0%} of the volume, a competitor needs a test of {needed} days to "
                "have a turn in every geo"
            )
        counts, owed = np.full(len(sizes), int(mean)), mean % 1 * sizes.sum()
        for pair, size in enumerate(sizes):
            if owed > size / 2:
                counts[pair], owed = counts[pair] + 1, owed - size
        turns = np.zeros((len(sizes), math.ceil(days / self._block_days)), dtype=bool)
        taken = rng.permutation(blocks)[np.arange(counts.sum()) % blocks]
        turns[np.repeat(np.arange(len(sizes)), counts), taken] = True
        return turns

    def estimate(self, schedule: sb.h2h.Schedule, outcomes: sb.h2h.Outcomes) -> sb.h2h.Uplift:
        assert schedule.group is not None and schedule.block is not None
        order = np.asarray(schedule.frozen["order"])
        group, counted = schedule.group[order], outcomes.counted[order]
        adjustment = Adjustment(counted, schedule.frozen, self._block_days)
        held = np.bincount(schedule.block, counted.any(axis=0)) > 0
        pair = np.arange(len(order)) // 2
        turns = np.asarray(schedule.frozen.get("turns", np.ones((pair[-1] + 1, 1), bool))) & held
        # A pair stands for all of the test, however few its turns.
        weight = held.sum() / np.maximum(turns.sum(axis=1), 1) * turns.any(axis=1)
        weights = (turns * weight[:, None])[pair][:, schedule.block]
        ratio = None if outcomes.denominator is None else outcomes.denominator[order]
        found = sb.h2h.solve_uplift(
            sb.h2h.Schedule(schedule.to_b[order], group=group, block=schedule.block),
            sb.h2h.Outcomes(outcomes.outcome[order], counted, ratio, outcomes.confidence_level),
            lambda values: adjustment.residuals(values) * weights,
        )
        blocks = min(len(schedule.block) // self._block_days, turns[0].sum())
        return _allowing_for_large_pairs(found, schedule.frozen, outcomes, max(blocks, 1), weight)


def _allowing_for_large_pairs(
    found: sb.h2h.Uplift,
    frozen: Mapping[str, Any],
    outcomes: sb.h2h.Outcomes,
    blocks: int,
    weight: Array,
) -> sb.h2h.Uplift:
    """Where they swap in few ``blocks``, make the interval as wide as the largest pairs' noise.

    Their few coins may all err one way. If the small geos' uplift lies that way too, every coin
    agrees, and the randomisation test is sure of a total that it has barely measured.
    """
    level = outcomes.confidence_level
    enough = math.floor(-math.log2(1 - level))
    noise = frozen["noise"][: math.ceil(enough / blocks)]
    variance = np.dot(noise, weight[: len(noise)])
    if blocks >= enough or not found.has_interval or found.estimate <= -1 or variance <= 0:
        return found
    spread = math.sqrt(variance / outcomes.counted.any(axis=0).sum())
    centre, freedom = math.log1p(found.estimate), frozen["freedom"]
    margin = spread * special.stdtrit(freedom, (1 + level) / 2)
    return sb.h2h.Uplift(
        found.estimate,
        min(found.low, np.expm1(centre - margin)),
        max(found.high, np.expm1(centre + margin)),
        max(found.p_value, 2 * special.stdtr(freedom, -abs(centre) / spread)),
    )
