"""Protocols: ways to share geos and days between two competitors, each with its estimator."""

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, overload

import attrs
import numpy as np
from numpy.typing import ArrayLike

from splitbench.contract.arrays import Array, Floats, Integers, read_only, read_only_floats
from splitbench.contract.plugin import Plugin, Target, mark

#: A geo's size is its mean over this many of the latest days.
RECENT_DAYS = 56


def _dates(values: ArrayLike) -> Array:
    return read_only(np.asarray(values, dtype="datetime64[D]"))


def daily_mean(values: Floats) -> Floats:
    """Each row's mean over the days that are not NaN, or 0 where it has none."""
    known = ~np.isnan(values)
    means: Floats = np.where(known, values, 0.0).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
    return means


def after_washout(swaps: Array, lag: int) -> Array:
    """False for ``lag`` days from the start of each row, and from each day that ``swaps`` marks."""
    index = np.arange(swaps.shape[1])
    settled: Array = index - np.maximum.accumulate(swaps * index, axis=1) >= lag
    return settled


@attrs.frozen(eq=False)
class Days:
    """The consecutive days of a test. ``len(days)`` is their number.

    Attributes
    ----------
    dates
        ``datetime64[D]``.
    sale
        True on the days that are known to be special, which should be shared evenly.
    lag
        So many days after each swap will not be counted.
    """

    dates: Array = attrs.field(converter=_dates)
    sale: Array = attrs.field(
        converter=read_only,
        default=attrs.Factory(lambda self: np.zeros(len(self.dates), bool), takes_self=True),
    )
    lag: int = 0

    def __len__(self) -> int:
        return len(self.dates)


@attrs.frozen(eq=False, slots=False)
class Panel:
    """Daily figures by geo, as read-only arrays of shape geos × days. NaN is unknown.

    Attributes
    ----------
    geos, dates
        Names, and consecutive days as ``datetime64[D]``.
    outcome, denominator
        What is compared. With a denominator, the metric is a ratio of sums.
    others
        Further metrics that a neutral split should balance, by name.
    step
        The days in each row of the source: 7 for weekly rows, which are spread evenly over them.
    """

    geos: Array = attrs.field(converter=read_only)
    dates: Array = attrs.field(converter=_dates)
    outcome: Floats = attrs.field(converter=read_only_floats)
    denominator: Floats | None = attrs.field(
        default=None, converter=attrs.converters.optional(read_only_floats)
    )
    others: Mapping[str, Floats] = attrs.field(factory=dict)
    step: int = 1

    @cached_property
    def size(self) -> Floats:
        """Each geo's mean daily outcome over the last eight weeks."""
        return read_only(daily_mean(self.outcome[:, -RECENT_DAYS:]))

    @property
    def compared(self) -> list[Floats]:
        """The outcome, and the denominator if there is one."""
        return [self.outcome] if self.denominator is None else [self.outcome, self.denominator]

    @property
    def metrics(self) -> list[Floats]:
        """Those, and the others."""
        return [*self.compared, *self.others.values()]

    def transformed(self, change: Callable[[Floats], Floats], **fields: Array) -> "Panel":
        """Apply ``change`` to every metric, and replace ``geos`` or ``dates`` to suit."""
        return Panel(
            geos=fields.get("geos", self.geos),
            dates=fields.get("dates", self.dates),
            outcome=change(self.outcome),
            denominator=None if self.denominator is None else change(self.denominator),
            others={name: read_only(change(values)) for name, values in self.others.items()},
            step=self.step,
        )

    def between(self, start: int, stop: int) -> "Panel":
        """The days from index ``start`` up to ``stop``."""
        return self.transformed(lambda values: values[:, start:stop], dates=self.dates[start:stop])


@attrs.frozen(eq=False)
class Schedule:
    """Who holds each geo on each day.

    Attributes
    ----------
    to_b
        Booleans of shape geos × days: true where B holds the geo, false where A does.
    group, block
        An integer for each geo and for each day, both counted from 0. Give them only if a fair
        coin of its own decided, for each group in each block, between this schedule and its
        opposite. They are what an interval rests on.
    frozen
        What ``estimate`` needs from the history, as numbers, text and lists of them. It is stored
        in the plan, because a test is analysed long after it was drawn.
    notes
        Sentences for whoever reads the plan.
    """

    to_b: Array = attrs.field(converter=read_only)
    group: Integers | None = attrs.field(
        default=None, kw_only=True, converter=attrs.converters.optional(read_only)
    )
    block: Integers | None = attrs.field(
        default=None, kw_only=True, converter=attrs.converters.optional(read_only)
    )
    frozen: Mapping[str, Any] = attrs.field(factory=dict, kw_only=True)
    notes: tuple[str, ...] = attrs.field(default=(), kw_only=True)


@attrs.frozen(eq=False)
class Outcomes:
    """What a test produced, as read-only arrays of shape geos × days.

    Attributes
    ----------
    outcome, denominator
        Zero wherever ``counted`` is false. With a denominator, compare ratios of sums.
    counted
        False on washout days, and where a figure is missing or did not follow the plan.
    confidence_level
        The level that the interval must have.
    """

    outcome: Floats = attrs.field(converter=read_only_floats)
    counted: Array = attrs.field(converter=read_only)
    denominator: Floats | None = attrs.field(
        default=None, converter=attrs.converters.optional(read_only_floats)
    )
    confidence_level: float = 0.95


@attrs.frozen
class Uplift:
    """B/A − 1, had each held every geo on every day.

    ``low``, ``high`` and ``p_value`` are NaN where the design supports no interval. The p-value is
    two-sided, and at most 1 − level exactly when the interval excludes 0.
    """

    estimate: float = attrs.field(converter=float)
    low: float = attrs.field(default=math.nan, converter=float)
    high: float = attrs.field(default=math.nan, converter=float)
    p_value: float = attrs.field(default=math.nan, converter=float)

    @property
    def has_interval(self) -> bool:
        return not math.isnan(self.low)


@attrs.frozen(eq=False, kw_only=True)
class Protocol(Plugin):
    """A class with ``draw(geos, days, history, rng)`` and ``estimate(schedule, outcomes)``."""

    def __attrs_post_init__(self) -> None:
        for method in ("draw(geos, days, history, rng)", "estimate(schedule, outcomes)"):
            if not callable(getattr(self.target, method.partition("(")[0], None)):
                raise TypeError(f"The protocol {self.name} needs a method {method}.")


@overload
def protocol(target: Target, /) -> Target: ...
@overload
def protocol(*, name: str | None = None) -> Callable[[Target], Target]: ...
def protocol(target: Any = None, /, *, name: str | None = None) -> Any:
    """Mark a class as a protocol for head-to-head tests. Its parameters are its constructor's.

    ``draw(geos, days, history, rng)`` is handed the geos' names, the :class:`Days`, the
    :class:`Panel` of the days before and a NumPy generator. It returns a :class:`Schedule`, or
    just its array ``to_b``.

    ``estimate(schedule, outcomes)`` is handed that schedule and the :class:`Outcomes`, on a fresh
    instance. It returns an :class:`Uplift`, or a number if the design supports no interval.

    Parameters
    ----------
    name
        By default the class's, in lower case with hyphens.
    """
    if target is None:
        return lambda target: mark(target, Protocol, name)
    return mark(target, Protocol, name)
