"""Ranges for the arguments that are not declared as options."""

import math
import numbers
from typing import Any

from splitbench.contract.errors import InputError


def require(name: str, value: Any, low: float, high: float = math.inf, whole: bool = False) -> None:
    """Refuse a value that is not a finite number from ``low`` to ``high``."""
    kind = numbers.Integral if whole else numbers.Real
    fits = isinstance(value, kind) and not isinstance(value, bool)
    if not (fits and low <= value <= high and value != math.inf):
        span = f"of at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
        raise InputError(f"{name} must be a {'whole ' * whole}number {span}, not {value!r}.")


def require_whole(name: str, value: Any, low: int, high: float = math.inf) -> None:
    require(name, value, low, high, whole=True)
