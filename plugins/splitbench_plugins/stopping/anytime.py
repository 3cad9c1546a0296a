"""Anytime-valid tests. All three have Robbins's normal-mixture boundary, and differ in its tuning.

With r the mixing variance over the estimate's, they stop once z² > (1 + 1/r)·log((1 + r)/level²).
"""

import math
from typing import Any

import numpy as np

import splitbench as sb
from splitbench_plugins.stopping.simple import outside, require

_SIZES = ("n_control", "n_treatment")


@sb.stopping_rule
def mixture_sprt(
    look: sb.Look, *, level: float = 0.05, spread: float = 2.0, prior_variance: float | None = None
) -> Any:
    """The mixture sequential probability ratio test, which is valid at any number of looks.

    The mixing distribution is normal with ``prior_variance``, or else with a standard deviation of
    ``spread`` planned standard errors. See Johari, Koomen, Pekelis and Walsh, "Peeking at A/B
    Tests".
    """
    if prior_variance is None:
        require("spread", spread, 0)
        return _decide(look, spread**2 * look.fraction, level)
    require("prior_variance", prior_variance, 0)
    return _decide(look, prior_variance / look.variance, level)


@sb.stopping_rule(needs=_SIZES)
def growthbook_sequence(look: sb.Look, *, level: float = 0.05, tuning: float = 5_000) -> Any:
    """GrowthBook's confidence sequence, which is tightest at `tuning` units.

    See Waudby-Smith and others, "Time-Uniform Central Limit Theory and Asymptotic Confidence
    Sequences".
    """
    require("tuning", tuning, 0)
    require("level", level, 0, 1)
    tightest = -2 * math.log(level) + math.log(1 - 2 * math.log(level))
    return _decide(look, (look.n_control + look.n_treatment) * (tightest / tuning), level)


@sb.stopping_rule(needs=_SIZES)
def eppo_sequence(look: sb.Look, *, level: float = 0.05, tuning: float = 10_000) -> Any:
    """Eppo's confidence sequence, which is tightest at `tuning` units.

    It is equation 14 of Howard, Ramdas, McAuliffe and Sekhon, "Time-Uniform, Nonparametric,
    Nonasymptotic Confidence Sequences", and comes to GrowthBook's with another default.
    """
    return growthbook_sequence(look, level=level, tuning=tuning)


def _decide(look: sb.Look, ratio: Any, level: float) -> Any:
    require("level", level, 0, 1)
    bar = np.sqrt((1 + 1 / ratio) * np.log((1 + ratio) / level**2))
    return outside(look, -bar, bar)
