"""Calling a protocol, and holding it to its contract."""

import json
import math
import numbers

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.errors import InputError, NotApplicable, PluginError
from splitbench.contract.protocol import (
    Days,
    Outcomes,
    Panel,
    Protocol,
    Schedule,
    Uplift,
    after_washout,
)
from splitbench.execution import guard
from splitbench.options.ranges import require, require_whole

DEFAULT_PROTOCOL = "paired-swaps"
MAX_DAYS = 731
MAX_TEST_CELLS = 3_000_000


def check_test(
    days: int, washout: int, confidence_level: float, seed: int, cap: float | None = None
) -> None:
    require_whole("--days", days, 2, MAX_DAYS)
    require_whole("The days of --lag or --washout", washout, 0, days - 1)
    require_whole("--seed", seed, 0)
    require("--confidence-level", confidence_level, 0.5, 0.999)
    if cap not in (None, math.inf):
        require("--cap, a multiple of a geo's median day,", cap, 2, 10**9)


def check_size(geos: int, days: int) -> None:
    if geos * days > MAX_TEST_CELLS:
        raise InputError(
            f"A test of {geos:,} geos over {days} days is past the limit of {MAX_TEST_CELLS:,} "
            "geo-days. Use larger geos, or fewer --days."
        )


def draw(
    protocol: Protocol,
    days: Days,
    history: Panel,
    rng: np.random.Generator,
    timeout: float = guard.DEFAULT_TIMEOUT,
) -> Schedule:
    drawn = guard.call(
        lambda: protocol.build().draw(history.geos, days, history, rng), timeout=timeout
    )
    schedule: Schedule = drawn if isinstance(drawn, Schedule) else guard.call(Schedule, drawn)
    check_schedule(schedule, len(history.geos), len(days))
    if history.step > 1 and (np.flatnonzero(np.diff(schedule.to_b).any(axis=0)) % 7 != 6).any():
        raise NotApplicable(
            "the history has weekly rows, so geos cannot change hands within a week"
        )
    return schedule


def check_schedule(schedule: Schedule, geos: int, days: int) -> None:
    if schedule.to_b.shape != (geos, days) or schedule.to_b.dtype != bool:
        raise PluginError(
            f"draw must give every geo's day one owner, as booleans of shape {(geos, days)}, "
            f"and gave {schedule.to_b.dtype} of shape {schedule.to_b.shape}"
        )
    if schedule.group is None and schedule.block is None:
        return
    for name, ids, size in (("group", schedule.group, geos), ("block", schedule.block, days)):
        if ids is None or ids.shape != (size,) or ids.dtype.kind != "i":
            raise PluginError(f"a schedule's {name} must hold {size} integers")
        if ids.min() < 0 or ids.max() >= size:
            raise PluginError(f"a schedule's {name} must be numbered from 0")


def as_stored(schedule: Schedule) -> Schedule:
    """Return the schedule as it will come back from a plan's file."""
    try:
        text = json.dumps(dict(schedule.frozen), allow_nan=False, default=lambda x: x.tolist())
    except (AttributeError, TypeError, ValueError) as error:
        raise PluginError(
            f"a schedule's frozen must hold finite numbers, text and lists: {error}"
        ) from error
    return attrs.evolve(schedule, frozen=json.loads(text))


def estimate(
    protocol: Protocol,
    schedule: Schedule,
    outcomes: Outcomes,
    timeout: float = guard.DEFAULT_TIMEOUT,
) -> Uplift:
    for side in (schedule.to_b, ~schedule.to_b):
        if not (side & outcomes.counted).any():
            raise NotApplicable("one competitor has no day that counts")
    found = guard.call(lambda: protocol.build().estimate(schedule, outcomes), timeout=timeout)
    uplift = Uplift(float(found)) if isinstance(found, numbers.Real) else found
    if not isinstance(uplift, Uplift) or not math.isfinite(uplift.estimate):
        raise PluginError(f"estimate must give a finite number or an Uplift, and gave {found!r}")
    if math.isnan(uplift.low) and math.isnan(uplift.high):
        return Uplift(uplift.estimate)
    if not uplift.low <= uplift.estimate <= uplift.high:
        raise PluginError(f"the interval must hold the estimate: {uplift}")
    margin = uplift.p_value - (1 - outcomes.confidence_level)
    if margin > 1e-9 if uplift.low > 0 or uplift.high < 0 else margin < -1e-9:
        raise PluginError(f"the p-value and the interval disagree: {uplift}")
    return uplift


def settled_days(schedule: Schedule, washout: int) -> Array:
    """False for ``washout`` days from the start, and from each day that a geo may change hands.

    The start of a block is dropped even where its coin left the geo in place: which days count
    must not depend on the coins.
    """
    if not washout:
        return np.ones(schedule.to_b.shape, dtype=bool)
    changes = np.diff(schedule.to_b, axis=1, prepend=~schedule.to_b[:, :1])
    if schedule.block is not None:
        changes |= np.diff(schedule.block, prepend=-1) != 0
    settled = after_washout(changes, washout)
    if not settled.any():
        raise NotApplicable(
            f"a lag of {washout} leaves no day to count between swaps, so the period must be longer"
        )
    return settled


def quantile_of_rows(values: Floats, share: float) -> Floats:
    """As a column, over the figures that are not NaN. It is NaN for a row that has none."""
    ranks = (share * (np.count_nonzero(~np.isnan(values), axis=1) - 1)).astype(int)
    return np.take_along_axis(np.sort(values, axis=1), ranks[:, None], axis=1)


def capped(values: Floats, cap: float | None) -> Floats:
    """Winsorise each geo at ``cap`` times the median of its days that are not zero.

    Both competitors' days make the median, so the cap does not depend on the coins.
    """
    if cap is None:
        return values
    most = cap * quantile_of_rows(np.where(values != 0, np.abs(values), np.nan), 0.5)
    return np.asarray(np.where(np.abs(values) > most, np.copysign(most, values), values))


def outcomes_of(panel: Panel, settled: Array, confidence_level: float) -> Outcomes:
    counted = settled & ~np.isnan(panel.outcome)
    ratio = None if panel.denominator is None else np.where(counted, panel.denominator, 0.0)
    return Outcomes(np.where(counted, panel.outcome, 0.0), counted, ratio, confidence_level)
