"""What a fitted methodology tells of what it learned."""

import math

import attrs


@attrs.frozen
class Parameter:
    """A fitted quantity, with the range that it can take. Boards show it with an interval.

    A fitted class may have a method ``learned()``, which returns these by name, the most telling
    first.
    """

    value: float = attrs.field(converter=float)
    low: float = -math.inf
    high: float = math.inf
