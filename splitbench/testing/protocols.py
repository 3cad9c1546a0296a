"""Checks of head-to-head protocols."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, cast

import attrs
import numpy as np
from scipy import special

from splitbench.contract.arrays import Floats
from splitbench.contract.errors import NotApplicable
from splitbench.contract.protocol import Days, Outcomes, Panel, Protocol
from splitbench.h2h.comparison.replays import Replays, Scenario, Windows, run_replays
from splitbench.h2h.panels.market import Market
from splitbench.h2h.protocols import calls
from splitbench.testing.subject import SCALES, Configuration, Fault, Subject, blaming

_GEOS, _DAYS, _LEAD = 24, 56, 112
_REPLAYS = 100
_UPLIFT = 0.1
#: A mean error counts if it is this many standard errors from zero, and large enough to matter.
_SURE, _MATTERS = 4.0, 0.002
#: The chance that intervals which truly cover 95% are taken for too narrow.
_FALSE_ALARM = 1e-4
_DRAW_FIX = (
    "Return from draw a Schedule, or an array of true and false with a row for each geo and a "
    "column for each day, whatever their numbers; raise NotApplicable for a test that it cannot "
    "design"
)


@attrs.frozen(eq=False)
class Sample:
    """The days before a test, and the test's own."""

    history: Panel
    days: Days
    outcomes: Outcomes


class ProtocolSubject(Subject[Sample]):
    own_checks = ("one-owner", "placebo", "uplift", "coverage")
    contract = (
        f"{_DRAW_FIX}. Return from estimate, which runs on a fresh instance, B/A − 1 as a number "
        "or an Uplift; pass it what it needs in Schedule(frozen=…)"
    )
    extreme_fix = (
        "A history has NaN where a day is unknown, so use history.size or h2h.daily_mean; leave "
        "out what is not outcomes.counted, and guard divisions by a single geo's total"
    )
    random_fix = "Draw every random number from the rng that draw is handed"

    def __init__(self, label: str, configurations: Sequence[Configuration]) -> None:
        super().__init__(label, "protocol", configurations)

    @property
    def protocol(self) -> Protocol:
        return cast(Protocol, self.plugin)

    def ordinary(self) -> Sample:
        return _sample(self._panel())

    def extremes(self) -> Iterator[tuple[str, Sample]]:
        panel = self._panel()
        gaps = np.where(self.rng(1).random(panel.outcome.shape) < 0.05, np.nan, 1.0)
        factors: dict[str, Any] = {f"outcomes {scale:g} times as large": scale for scale in SCALES}
        factors["a geo whose outcomes are all zero"] = np.arange(_GEOS)[:, None] != 3
        factors["a geo that holds most of the volume"] = 1 + 999 * np.eye(_GEOS, 1)
        factors["missing days"] = gaps
        for words, factor in factors.items():
            yield words, _sample(attrs.evolve(panel, outcome=panel.outcome * factor))
        yield "a ratio metric", _sample(attrs.evolve(panel, denominator=panel.outcome + 100))

    def build(self, inputs: Sample) -> Protocol:
        """The harness builds a protocol afresh for each call, so its contract is what travels."""
        return self.protocol

    def answer(self, built: Protocol, inputs: Sample) -> Floats:
        schedule = calls.as_stored(calls.draw(built, inputs.days, inputs.history, self.rng(2)))
        if schedule.to_b.all() or not schedule.to_b.any():
            raise Fault(
                "gives one competitor everything", "Give both competitors some geos or days"
            )
        uplift = calls.estimate(built, schedule, inputs.outcomes)
        return np.append(attrs.astuple(uplift), schedule.to_b)

    def check_one_owner(self) -> None:
        """Every geo's day has one owner, for any number of geos and days."""
        for geos, days in ((2, 56), (7, 28), (25, 45), (60, 15), (1, 56)):
            sample = _sample(self._panel(geos, _LEAD + days))
            when = f"for {geos} geo{'s' * (geos > 1)} and {days} days"
            with contextlib.suppress(NotApplicable), blaming(_DRAW_FIX, when):
                calls.draw(self.protocol, sample.days, sample.history, self.rng(2))

    def check_placebo(self) -> None:
        """Two equal competitors show no uplift, on average."""
        placebo = self._replays[0].estimate
        if _is_off(placebo):
            raise Fault(
                f"finds an uplift of {placebo.mean():+.2%} on average between equal competitors",
                "Let a coin from rng decide which side is B, weight both sides alike, and return "
                "B/A − 1, which is 0 for no difference",
            )

    def check_uplift(self) -> None:
        """A known uplift moves the estimate by as much."""
        placebo, lifted = (1 + replays.estimate for replays in self._replays)
        gaps = lifted - placebo * (1 + _UPLIFT)
        if _is_off(gaps, matters=_UPLIFT / 10):
            found = lifted.mean() / placebo.mean() - 1
            raise Fault(
                f"finds {found:+.1%} where B is {_UPLIFT:.0%} better everywhere",
                "Return B/A − 1 as a share, such as 0.1, where B holds the cells of to_b. Keep B's "
                "outcomes out of the baseline that they are compared with",
            )

    def check_coverage(self) -> None:
        """Its 95% intervals hold the truth about that often."""
        for replays in self._replays:
            if not replays.has_interval:
                raise NotApplicable("gives no interval")
            count = np.count_nonzero(~np.isnan(replays.low))
            misses = np.count_nonzero(~replays.covered)
            if misses and special.bdtrc(misses - 1, count, 0.05) < _FALSE_ALARM:
                raise Fault(
                    f"has 95% intervals that missed the truth in {misses} of {count} replays",
                    "Base the interval on the coins that draw flipped: declare them as the "
                    "schedule's group and block, and use h2h.solve_uplift. Or give no interval",
                )

    @cached_property
    def _replays(self) -> list[Replays]:
        """Tests that share no day, so that their errors are independent."""
        panel = self._panel(days=_LEAD + _REPLAYS * _DAYS)
        windows = Windows(_DAYS, _LEAD + _DAYS * np.arange(_REPLAYS))
        scenarios = [Scenario(), Scenario(_UPLIFT)]
        return run_replays(
            self.protocol, panel, windows, scenarios, seed=self.configuration.setup.seed
        )

    def _panel(self, geos: int = _GEOS, days: int = _LEAD + _DAYS) -> Panel:
        """A market that is fair to any sound design: no trend, no sale, and a neutral split.

        A protocol that is biased only by those, by design, passes. ``h2h compare`` measures that.
        """
        market = Market(
            visitors=np.geomspace(40_000, 10_000, geos).astype(int),
            rate=np.full(geos, 0.02),
            uplift=np.zeros(geos),
            seasonality=0.2,
        )
        return market.history(days, self.configuration.setup.seed)


def _sample(panel: Panel) -> Sample:
    window = panel.between(_LEAD, len(panel.dates))
    outcomes = calls.outcomes_of(window, np.ones(window.outcome.shape, dtype=bool), 0.95)
    return Sample(panel.between(0, _LEAD), Days(window.dates), outcomes)


def _is_off(errors: Floats, matters: float = _MATTERS) -> bool:
    """Whether errors lean one way, both as they are and as log ratios.

    A noisy B/A is too high on average even where A and B are interchangeable, and a noisy estimate
    that is right on average is too low in its logarithm. A true bias shows in both.
    """
    both = np.stack([errors, np.log1p(np.maximum(errors, -0.99))])
    limit = np.maximum(_SURE * both.std(axis=1, ddof=1) / np.sqrt(len(errors)), matters)
    return bool(abs(np.trunc(np.clip(both.mean(axis=1) / limit, -1, 1)).sum()) == 2)
