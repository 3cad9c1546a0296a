"""Stopping rules that make no allowance for repeated looks."""

import math
from typing import Any

import numpy as np

import splitbench as sb
from splitbench_plugins.summaries import Z_95


def outside(look: sb.Look, lower: Any, upper: Any) -> Any:
    """Launch where z is above ``upper``, stop where it is below ``lower``, and else continue."""
    z = look.estimate / look.std_error
    return (z > upper).view(np.int8) - (z < lower).view(np.int8)


def require(name: str, value: float, low: float, high: float = math.inf) -> None:
    if not low < value < high:
        below = "" if high == math.inf else f" and below {high:g}"
        raise sb.InputError(f"{name} must be above {low:g}{below}, not {value}.")


@sb.stopping_rule
class FixedHorizon:
    """Run for `fraction` of the planned sample, and launch if the result is significant then."""

    def __init__(self, fraction: float = 0.5, z: float = Z_95) -> None:
        if not 0.01 <= fraction <= 1:
            raise sb.InputError(f"fraction must be from 0.01 to 1, not {fraction}.")
        self.fraction, self.z = fraction, z

    def schedule(self, fractions: tuple[float, ...]) -> list[float]:
        return [self.fraction]

    def __call__(self, look: sb.Look) -> Any:
        if look.fraction < self.fraction:
            return sb.CONTINUE
        return np.where(look.estimate > self.z * look.std_error, sb.LAUNCH, sb.STOP)


@sb.stopping_rule
def naive_peeking(look: sb.Look, *, z: float = Z_95) -> Any:
    """Stop at the first look that is significant either way, with no correction."""
    require("z", z, 0)
    return outside(look, -z, z)


@sb.stopping_rule
def stop_losers(look: sb.Look, *, after: float = 0.25, below: float = 0.0, z: float = Z_95) -> Any:
    """From `after` of the way, stop a test whose z is under `below`. Launch only at the end."""
    if not 0 <= after <= 1:
        raise sb.InputError(f"after is a share of the sample, from 0 to 1, not {after}.")
    if look.fraction == 1:
        return outside(look, -np.inf, z)
    return outside(look, below, np.inf) if look.fraction >= after else sb.CONTINUE
