"""What a fitted methodology tells of what it learned."""

import math
from collections.abc import Callable

import attrs


@attrs.frozen
class Parameter:
    """A fitted quantity, with the range that it can take. Boards show it with an interval.

    A fitted class may have a method ``learned()``, which returns these by name, the most telling
    first.

    Attributes
    ----------
    quantile
        Gives its value at so many standard errors from the fit, if the likelihood can say. A
        penalty holds a parameter steady from fold to fold even where the data say little of it, so
        the interval is widened to this.
    """

    value: float = attrs.field(converter=float)
    low: float = -math.inf
    high: float = math.inf
    quantile: Callable[[float], float] | None = attrs.field(default=None, kw_only=True)
