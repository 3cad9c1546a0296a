"""Protocols that never swap.

Sections 3.1 and 4 of Boyko, Harchaoui, Nedelec and Perchet, "A Protocol to Reduce Bias & Variance
in Head-to-Head Tests".
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

import splitbench as sb
from splitbench_plugins.protocols.common import Array, counted_mean, once_per_history
from splitbench_plugins.protocols.neutral import imbalance_notes, neutral_split, recent_shares


def _held_throughout(side: Array, days: sb.h2h.Days) -> Array:
    return np.repeat(side[:, None], len(days), axis=1)


def _weighted_totals(
    schedule: sb.h2h.Schedule, outcomes: sb.h2h.Outcomes, weight: Array | float = 1.0
) -> sb.h2h.Uplift:
    """Compare the sums of the geos' daily means, which a missing day does not lower."""
    per_day = (weight / np.maximum(outcomes.counted.sum(axis=1), 1))[:, None]
    return sb.h2h.solve_uplift(schedule, outcomes, lambda values: values * per_day)


@once_per_history
def _fixed_split(history: sb.h2h.Panel, days: sb.h2h.Days) -> sb.h2h.Schedule:
    """It freezes each geo's daily outcome, then denominator, in as many days as the test has."""
    shares = recent_shares(history)
    side = neutral_split(shares, np.random.default_rng(0))  # the history alone decides
    before = [sb.h2h.daily_mean(metric[:, -len(days) :]).tolist() for metric in history.compared]
    return sb.h2h.Schedule(
        _held_throughout(side, days), frozen={"before": before}, notes=imbalance_notes(shares, side)
    )


def _growth(schedule: sb.h2h.Schedule, outcomes: sb.h2h.Outcomes, geos: Array) -> float:
    """The metric in these geos during the test, over the same in the period before."""
    during = [m for m in (outcomes.outcome, outcomes.denominator) if m is not None]
    if len(during) > len(schedule.frozen["before"]):
        raise sb.NotApplicable("the history that the plan was drawn from had no denominator")
    geos = geos & outcomes.counted.any(axis=1)
    now = np.array([counted_mean(metric, outcomes.counted)[geos].sum() for metric in during])
    then = np.array(schedule.frozen["before"])[: len(during), geos].sum(axis=1)
    if (then <= 0).any() or (now[1:] <= 0).any():
        raise sb.NotApplicable("one side has no total above 0 to compare with")
    growth = now / then
    return float(growth[0] / growth[1:].prod())


@sb.protocol
class FixedSplit:
    """One neutral split for the whole test. It is biased if B does better on one half.

    Parameters
    ----------
    adjust
        Compare each half's growth since the period before, in place of the halves' totals.
    """

    def __init__(self, adjust: bool = False) -> None:
        self.adjust = adjust

    def draw(
        self, geos: Array, days: sb.h2h.Days, history: sb.h2h.Panel, rng: np.random.Generator
    ) -> sb.h2h.Schedule:
        if len(geos) < 2:
            raise sb.NotApplicable("a split needs at least two geos")
        return _fixed_split(history, days)

    def estimate(
        self, schedule: sb.h2h.Schedule, outcomes: sb.h2h.Outcomes
    ) -> sb.h2h.Uplift | float:
        if not self.adjust:
            return _weighted_totals(schedule, outcomes)
        of_b = schedule.to_b[:, 0]
        growth_of_a = _growth(schedule, outcomes, ~of_b)
        if growth_of_a <= 0:
            raise sb.NotApplicable("the first competitor has no total above 0 to compare with")
        return _growth(schedule, outcomes, of_b) / growth_of_a - 1


@sb.protocol
class IncumbentHistory(FixedSplit):
    """Give B half of the geos, and compare with what A did there in the period before."""

    def __init__(self) -> None:
        super().__init__()

    def estimate(self, schedule: sb.h2h.Schedule, outcomes: sb.h2h.Outcomes) -> float:
        return _growth(schedule, outcomes, schedule.to_b[:, 0]) - 1


@sb.protocol
class RandomSplit:
    """Draw each geo's competitor once, and weight its outcomes by one over that chance.

    Parameters
    ----------
    probability
        The chance that A gets a geo: one number, a table by geo (others get 0.5), or ``optimal``
        for the chances that minimise the variance. Only 0.5 throughout supports an interval.
    expected_uplift
        For ``optimal``: a guess at B's uplift, as one number or a table by geo.
    rate
        For ``optimal``, if the outcome counts conversions: A's conversion rate, as one number or a
        table by geo. Without it the chance is 1/(2 + uplift), the limit for large geos.
    """

    def __init__(
        self, probability: Any = 0.5, expected_uplift: Any = 0.0, rate: Any = None
    ) -> None:
        self.probability = probability
        self.expected_uplift = expected_uplift
        self.rate = rate

    def draw(
        self, geos: Array, days: sb.h2h.Days, history: sb.h2h.Panel, rng: np.random.Generator
    ) -> sb.h2h.Schedule:
        if self.probability == "optimal":
            chance = self._optimal(geos, np.maximum(history.size, 0) * len(days))
        else:
            chance = _by_geo("probability", self.probability, geos, 0.5, (0, 1))
        fair = bool((chance == 0.5).all())
        return sb.h2h.Schedule(
            _held_throughout(rng.random(len(geos)) >= chance, days),
            group=np.arange(len(geos)) if fair else None,
            block=np.zeros(len(days), dtype=int) if fair else None,
            frozen={"probability": chance.tolist()},
        )

    def estimate(self, schedule: sb.h2h.Schedule, outcomes: sb.h2h.Outcomes) -> sb.h2h.Uplift:
        chance = np.array(schedule.frozen["probability"])
        weight = 1 / np.where(schedule.to_b[:, 0], 1 - chance, chance)
        return _weighted_totals(schedule, outcomes, weight)

    def _optimal(self, geos: Array, expected: Array) -> Array:
        """Each side's chance goes with the root of its outcome's mean square."""
        ratio = 1 + _by_geo("expected_uplift", self.expected_uplift, geos, 0.0, (-1, np.inf))
        if self.rate is None:
            return np.asarray(1 / (1 + ratio))
        rate = _by_geo("rate", self.rate, geos, np.nan, (0, 1))
        root_a = np.sqrt(1 - rate + expected)
        root_b = np.sqrt(ratio * np.maximum(1 - rate * ratio, 0) + ratio**2 * expected)
        chance: Array = root_a / (root_a + root_b)
        return chance


def _by_geo(
    name: str, given: Any, geos: Array, default: float, bounds: tuple[float, float]
) -> Array:
    table = given if isinstance(given, Mapping) else dict.fromkeys(geos, given)
    if unknown := sorted(set(table) - set(geos)):
        raise sb.InputError(f"{name} names {unknown[0]!r}, which is not a geo of this test.")
    values = [table.get(geo, default) for geo in geos]
    for geo, value in zip(geos, values, strict=True):
        if not isinstance(value, int | float) or not bounds[0] < value < bounds[1]:
            raise sb.InputError(
                f"{name} must be a number between {bounds[0]} and {bounds[1]}, "
                f"and is {value!r} for {geo}."
            )
    return np.array(values, dtype=float)
