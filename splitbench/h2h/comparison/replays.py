"""Rehearsing a protocol on days that have already happened, where the true uplift is known."""

from collections.abc import Sequence
from typing import Any, Literal, Self, TypeAlias, get_args

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.errors import InputError, NotApplicable, PluginError, unknown_name
from splitbench.contract.protocol import Days, Panel, Protocol
from splitbench.execution import guard
from splitbench.execution.threads import one_blas_thread
from splitbench.h2h.panels.history import as_history
from splitbench.h2h.panels.market import DEMO
from splitbench.h2h.protocols import calls
from splitbench.loading.discovery import discover
from splitbench.options.ranges import require, require_whole

Shape: TypeAlias = Literal["constant", "varying", "largest"]

#: A replay needs at least this many days before it, as its own history.
LEAD_DAYS = 14
MAX_REPLAYS = 100_000
MAX_REPLAYED_CELLS = 2_000_000_000
_FEWEST_STRETCHES = 5


@attrs.frozen
class Scenario:
    """What is injected into the days that B holds.

    Attributes
    ----------
    uplift
        B's uplift. 0 is a placebo.
    shape
        ``constant`` gives it to every geo, ``varying`` gives each between none and twice as much,
        and ``largest`` gives it to the largest geo alone.
    carry_over, carry_days
        This share of each day's outcome is owed to whoever held the geo in that many days before.
    """

    uplift: float = 0.0
    shape: Shape = "constant"
    carry_over: float = 0.0
    carry_days: int = 1

    def __attrs_post_init__(self) -> None:
        if self.shape not in get_args(Shape):
            raise unknown_name("--shape", str(self.shape), get_args(Shape))
        require("--uplift, a share such as 0.05 for 5%,", self.uplift, -0.5, 1)
        require("--carry-over", self.carry_over, 0, 1)
        require_whole("--carry-days", self.carry_days, 1, 90)

    def by_geo(self, history: Panel) -> Floats:
        count = len(history.geos)
        if self.shape == "largest":
            return np.where(np.arange(count) == history.size.argmax(), self.uplift, 0.0)
        if self.shape == "varying":
            return self.uplift * np.random.default_rng(0).uniform(0, 2, count)
        return np.full(count, self.uplift)

    def exposure(self, to_b: Array) -> Array:
        """B's part in each geo's day. A held everything before the test."""
        if not self.carry_over:
            return to_b
        held = np.cumsum(np.pad(to_b, ((0, 0), (self.carry_days + 1, 0))), axis=1)
        earlier = (held[:, self.carry_days : -1] - held[:, : to_b.shape[1]]) / self.carry_days
        mixed: Array = (1 - self.carry_over) * to_b + self.carry_over * earlier
        return mixed


@attrs.frozen(eq=False)
class Windows:
    """The first day of each replay, in order, and the stretch of the history that holds it.

    Replays in different stretches share no day. Where the history is too short for several
    stretches, ``stretch`` is None and the starts are independent draws from all that fit.
    """

    days: int
    starts: Integers
    stretch: Integers | None = None

    @classmethod
    def anywhere(
        cls, total: int, days: int, count: int, seed: int, latest: int | None = None
    ) -> Self:
        """Draw starts from the whole history, or from its ``latest`` days."""
        require_whole("--replays", count, 2, MAX_REPLAYS)
        if total < days + LEAD_DAYS:
            raise InputError(
                f"Replaying {days} days needs a history of {days + LEAD_DAYS}, and this has "
                f"{total}. Give a longer history, or fewer --days."
            )
        first = max(LEAD_DAYS, min(days, (total - days) // 2), total - days - (latest or total))
        starts = np.random.default_rng(seed).integers(first, total - days + 1, count)
        return cls(days, np.sort(starts))

    @classmethod
    def apart(cls, total: int, days: int, count: int, seed: int) -> Self:
        """Share the replays among as many separate stretches as fit, with room for any weekday."""
        require_whole("--replays", count, 2, MAX_REPLAYS)
        lead = max(days, LEAD_DAYS)
        stretches = min((total - lead) // (days + 6), count)
        if stretches < _FEWEST_STRETCHES:
            return cls.anywhere(total, days, count, seed)
        edges = np.linspace(lead, total, stretches + 1).astype(int)
        stretch = np.arange(count) * stretches // count
        starts = np.random.default_rng(seed).integers(edges[stretch], edges[stretch + 1] - days + 1)
        return cls(days, np.sort(starts), stretch)

    def check_work(self, geos: int, scenarios: int) -> None:
        calls.check_size(geos, self.days)
        if (cells := len(self.starts) * scenarios * geos * self.days) > MAX_REPLAYED_CELLS:
            raise InputError(
                f"These replays come to {cells:,} geo-days for each protocol, and the limit is "
                f"{MAX_REPLAYED_CELLS:,}. Ask for fewer --replays or --uplift."
            )


@attrs.frozen(eq=False)
class Replays:
    """One protocol's results in one scenario, with an element for each replay.

    ``low`` and ``high`` are NaN where the protocol gave no interval. ``counted`` is the share of
    the geo-days that the washout left.
    """

    truth: Floats
    estimate: Floats
    low: Floats
    high: Floats
    counted: Floats

    @property
    def error(self) -> Floats:
        return self.estimate - self.truth

    @property
    def root_mean_squared_error(self) -> float:
        return float(np.sqrt(np.mean(np.square(self.error))))

    @property
    def has_interval(self) -> bool:
        return not np.isnan(self.low).all()

    @property
    def covered(self) -> Array:
        """Whether the truth is not outside the interval."""
        slack = 1e-9 * (1 + np.abs(self.truth))
        missed: Array = (self.low > self.truth + slack) | (self.high < self.truth - slack)
        return ~missed


@guard.time_limits()
def run_replays(
    protocol: Protocol,
    history: Panel,
    windows: Windows,
    scenarios: Sequence[Scenario],
    *,
    seed: int = 0,
    washout: int = 0,
    confidence_level: float = 0.95,
    sale: Array | None = None,
    cap: float | None = None,
    timeout: float = guard.DEFAULT_TIMEOUT,
) -> list[Replays]:
    """Draw a schedule for each window from the days before it, and estimate in each scenario."""
    figures = np.empty((len(scenarios), 5, len(windows.starts)))
    washout += -washout % history.step
    sale = np.zeros(windows.days, dtype=bool) if sale is None else sale
    latest = None
    for number, start in enumerate(windows.starts - windows.starts % history.step):
        if start != latest:  # the same objects again let a protocol reuse what it fitted
            past, window = history.between(0, start), history.between(start, start + windows.days)
            days, latest = Days(window.dates, sale, washout), start
        try:
            schedule = calls.draw(
                protocol, days, past, np.random.default_rng([seed, number]), timeout
            )
            if number == 0:
                schedule = calls.as_stored(schedule)
            settled = calls.settled_days(schedule, washout)
            placebo = calls.outcomes_of(window, settled, confidence_level)
            for row, scenario in zip(figures, scenarios, strict=True):
                outcomes, truth = placebo, 0.0
                if scenario.uplift:
                    lift, volume = scenario.by_geo(past), np.nansum(window.outcome, axis=1)
                    factor = 1 + lift[:, None] * scenario.exposure(schedule.to_b)
                    outcomes = attrs.evolve(placebo, outcome=placebo.outcome * factor)
                    truth = float(lift @ volume / (volume.sum() or 1.0))
                if cap:
                    outcomes = attrs.evolve(outcomes, outcome=calls.capped(outcomes.outcome, cap))
                found = calls.estimate(protocol, schedule, outcomes, timeout)
                row[:, number] = truth, found.estimate, found.low, found.high, settled.mean()
        except (NotApplicable, PluginError) as error:
            if not number:
                raise
            raise type(error)(f"in the replay from {window.dates[0]}, {error}") from error
    return [Replays(*row) for row in figures]


@one_blas_thread()
def replay(
    protocol: Any,
    history: Any = DEMO,
    scenario: Scenario | float = 0.0,
    *,
    days: int = 56,
    replays: int = 200,
    washout: int = 0,
    confidence_level: float = 0.95,
    seed: int = 0,
) -> Replays:
    """Replay one protocol on windows of a history, by default the built-in example.

    Parameters
    ----------
    protocol
        A marked class, or text such as ``"paired-swaps:period=1"``.
    history
        What :func:`read_history` takes or returns.
    scenario
        The uplift to inject, or a :class:`Scenario`. By default a placebo.

    Returns
    -------
    Replays
        Each replay's ``truth``, ``estimate``, ``low`` and ``high``.

    Raises
    ------
    PluginError
        If the protocol raises, leaves a geo's day without exactly one owner, freezes what a plan
        cannot store, or gives an estimate, interval and p-value that do not fit together.
    NotApplicable
        If the protocol cannot run on these days.
    """
    calls.check_test(days, washout, confidence_level, seed)
    panel = as_history(history).panel
    windows = Windows.anywhere(len(panel.dates), days, replays, seed)
    windows.check_work(len(panel.geos), 1)
    injected = scenario if isinstance(scenario, Scenario) else Scenario(scenario)
    with guard.prints_to_stderr():
        return run_replays(
            discover().resolve(Protocol, protocol),
            panel,
            windows,
            [injected],
            seed=seed,
            washout=washout,
            confidence_level=confidence_level,
        )[0]
