"""How small an uplift a test would detect, and which swap period does best."""

import contextlib
import math

import numpy as np

from splitbench.contract.errors import NotApplicable
from splitbench.contract.protocol import Days, Panel, Protocol
from splitbench.h2h.comparison.replays import LEAD_DAYS, Scenario, Windows, run_replays
from splitbench.h2h.planning.plan import Precision

POWER = 0.8
_PERIODS = (1, 7, 14, 28)
_WEEK = 7
_LATEST_DAYS = 728
#: A period other than a week must be this much more precise to be recommended.
_WORTH_A_CHANGE = 0.9


def period_of(protocol: Protocol) -> int | None:
    period = (protocol.defaults | dict(protocol.parameters)).get("period")
    return int(period) if isinstance(period, int | float) else None


def replayed_days(history: Panel, days: int) -> int:
    """The test's length, or as many fortnights as a short history has room for."""
    room = len(history.dates) - LEAD_DAYS
    return days if days <= room else max(room // 14 * 14, 0)


def measure(
    protocol: Protocol, history: Panel, days: Days, confidence_level: float, cap: float | None
) -> Precision | None:
    """Replay placebos on the last two years. None if the protocol cannot be replayed on them."""
    length = replayed_days(history, len(days))
    if not length:
        return None
    count = int(np.clip(2_000_000 // (len(history.geos) * length), 40, 300))
    windows = Windows.anywhere(len(history.dates), length, count, 0, _LATEST_DAYS)
    with contextlib.suppress(NotApplicable):
        (placebos,) = run_replays(
            protocol,
            history,
            windows,
            [Scenario()],
            washout=days.lag,
            confidence_level=confidence_level,
            sale=days.sale[:length],
            cap=cap,
        )
        # An uplift multiplies the interval's low end too, so it wins once it lifts that above 1.
        low = 1 + np.nan_to_num(placebos.low, nan=-1.0, neginf=-1.0)
        enough = float(np.quantile(low, 1 - POWER))
        shorter = math.sqrt(length / len(days))
        return Precision(
            period=period_of(protocol),
            counted=float(placebos.counted.mean()),
            error=float(np.abs(placebos.error).mean()) * shorter,
            detectable=max(1 / enough - 1, 0.0) * shorter if enough > 0 else None,
        )
    return None


def measure_periods(
    protocol: Protocol, history: Panel, days: Days, confidence_level: float, cap: float | None
) -> list[Precision]:
    """Try a day, a week and a fortnight between swaps, and four weeks if the lag is long."""
    periods = [period for period in _PERIODS if days.lag < period <= max(14, 7 * days.lag)]
    variants = (protocol.with_parameters({"period": period}) for period in periods)
    found = (measure(variant, history, days, confidence_level, cap) for variant in variants)
    return [precision for precision in found if precision]


def recommend(alternatives: list[Precision], lag: int | None) -> int | None:
    """Pick the most precise period. Daily swaps need the word that nothing carries over."""
    usable = [each for each in alternatives if lag is not None or each.period != 1]
    usable = [each for each in usable if each.detectable is not None] or usable

    def cost(each: Precision) -> float:
        figure = each.error if each.detectable is None else each.detectable
        return (figure + 1e-9) * (_WORTH_A_CHANGE if each.period == _WEEK else 1.0)

    return min(usable, key=cost).period if usable else None
