"""Group-sequential tests by error spending.

See Lan and DeMets, "Discrete Sequential Boundaries for Clinical Trials".
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

import splitbench as sb
from splitbench_plugins.stopping.simple import outside, require

#: A boundary that spends less than this is never reached.
_NOTHING = 1e-18


@sb.stopping_rule
def obrien_fleming(look: sb.Look, *, level: float = 0.05, futility: float | None = None) -> Any:
    """A group-sequential test that saves most of its error for the end.

    It is two-sided at ``level``, and by the fraction t has spent 2 − 2Φ(z/√t) on each side, with z
    the upper ``level``/4 quantile. With ``futility`` it also stops wherever z is below that. This
    bound is non-binding, so the others stay as they are.
    """
    return _decide(look, _late, level, futility)


@sb.stopping_rule
def pocock(look: sb.Look, *, level: float = 0.05, futility: float | None = None) -> Any:
    """A group-sequential test with nearly the same bar at every look.

    By the fraction t it has spent ``level``·log(1 + (e − 1)t). The rest is as in obrien-fleming.
    """
    return _decide(look, _even, level, futility)


def _late(t: float, tail: float) -> float:
    return float(2 * ndtr(ndtri(tail / 2) / math.sqrt(t)))


def _even(t: float, tail: float) -> float:
    return tail * math.log1p((math.e - 1) * t)


def _decide(
    look: sb.Look, spent: Callable[[float, float], float], level: float, futility: float | None
) -> Any:
    require("level", level, 0, 1)
    bar = _boundaries(spent, look.fractions, level / 2)[look.index]
    return outside(look, -bar if futility is None else min(max(-bar, futility), bar), bar)


@functools.lru_cache(maxsize=64)
def _boundaries(
    spent: Callable[[float, float], float], fractions: tuple[float, ...], tail: float
) -> list[float]:
    """Return each look's critical z, by integrating over the paths that have not yet crossed."""
    nodes, weights = np.polynomial.legendre.leggauss(40 + 3 * len(fractions))
    points, mass, before, total, bars = np.zeros(1), np.ones(1), 0.0, 0.0, []
    for t in fractions:
        step, goal = math.sqrt(t - before), spent(t, tail) - total
        # Newton's method on the log of the chance of crossing, which is concave, from above.
        edge = -float(ndtri(max(goal, _NOTHING))) * math.sqrt(t)
        for _ in range(8 if goal > _NOTHING else 0):
            gap = (points - edge) / step
            chance = mass @ ndtr(gap)
            edge += math.log(chance / goal) * chance * step / (mass @ _density(gap))
        bars.append(edge / math.sqrt(t) if goal > _NOTHING else math.inf)
        mass = _density((edge * nodes[:, None] - points) / step) @ mass * weights * edge / step
        points, before, total = edge * nodes, t, total + goal
    return bars


def _density(z: sb.Floats) -> sb.Floats:
    density: sb.Floats = np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    return density
