"""Figures and intervals as every report writes them."""

import math
from collections.abc import Callable
from typing import Protocol

#: Stands for what is undefined.
MISSING = "n/a"


class Estimated(Protocol):
    @property
    def estimate(self) -> float: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...


def number(value: float | None, *, signed: bool = False, digits: int = 3) -> str:
    """Write ``digits`` significant digits at any scale: 0.0123, 1,230, 1.23e-7."""
    return _written(value, signed, digits, abs(value or 0))


def _written(value: float | None, signed: bool, digits: int, size: float) -> str:
    """``size`` decides the notation, so that figures which are read together share one."""
    if value is None or math.isnan(value):
        return MISSING
    if value == 0:
        return "0"
    sign = "+" if signed else ""
    if math.isinf(value):
        return f"{value:{sign}}"
    mantissa, exponent = f"{value:{sign}.{digits - 1}e}".split("e")
    if not 1e-3 <= size < 1e7 or int(exponent) < -6:
        return f"{mantissa}e{int(exponent)}"
    return f"{value:{sign},.{max(digits - 1 - int(exponent), 0)}f}"


def percent(fraction: float | None, *, signed: bool = False, digits: int = 2) -> str:
    """Write a fraction as a percentage: 67%, 4.2%, 0.031%, 260%."""
    if fraction is None or not math.isfinite(fraction):
        return number(fraction, signed=signed)
    # Nearly all is not all.
    while 0.99 < abs(fraction) < 1 and round(100 * abs(fraction), digits - 2) == 100 and digits < 3:
        digits += 1
    return number(100 * fraction, signed=signed, digits=digits) + "%"


def level(confidence_level: float) -> str:
    """Write a level exactly: 95%, 97.5%."""
    return f"{100 * confidence_level:g}%"


def bounds(figure: Estimated | None, *, as_percent: bool = False, signed: bool = True) -> str:
    """Write an interval alone: ``-69% to -64%``, ``unbounded``, ``above +3%``."""
    if figure is None or math.isnan(figure.low) or math.isnan(figure.high):
        return MISSING
    write = _writer(figure, as_percent, signed)
    if math.isinf(figure.low):
        return "unbounded" if math.isinf(figure.high) else f"below {write(figure.high)}"
    if math.isinf(figure.high):
        return f"above {write(figure.low)}"
    return f"{write(figure.low)} to {write(figure.high)}"


def point(figure: Estimated | None, *, as_percent: bool = False, signed: bool = True) -> str:
    """Write an estimate with as many digits as `bounds` gives its interval."""
    return MISSING if figure is None else _writer(figure, as_percent, signed)(figure.estimate)


def interval(figure: Estimated | None, *, as_percent: bool = False, signed: bool = True) -> str:
    """Write an estimate with its interval: ``-67% (-69% to -64%)``."""
    middle = point(figure, as_percent=as_percent, signed=signed)
    ends = spread(figure, as_percent=as_percent, signed=signed)
    return f"{middle} ({ends})" if ends else middle


def spread(figure: Estimated | None, *, as_percent: bool = False, signed: bool = True) -> str:
    """Write `bounds`, or nothing if they are unknown or too close to tell apart."""
    ends = bounds(figure, as_percent=as_percent, signed=signed)
    low, _, high = ends.partition(" to ")
    return "" if ends == MISSING or low == high else ends


def _writer(figure: Estimated, as_percent: bool, signed: bool) -> Callable[[float], str]:
    """Use the fewest digits that tell the estimate from both ends."""
    values = {v for v in (figure.low, figure.estimate, figure.high) if math.isfinite(v)}
    size = max(map(abs, values), default=0.0)

    def write(value: float, digits: int) -> str:
        if as_percent:
            return percent(value, signed=signed, digits=digits)
        return _written(value, signed, digits, size)

    choices = (2, 3) if as_percent else (2, 3, 4, 5) if len(values) > 1 else (3,)
    digits = max(choices, key=lambda digits: len({write(value, digits) for value in values}))
    return lambda value: write(value, digits)


def p_value(value: float) -> str:
    """Write a p-value: 0.032, or <0.001."""
    return "<0.001" if value < 0.001 else number(value, digits=2)
