"""The binomial model of Boyko et al., with unequal states, a trend, weekdays and a sale week."""

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.protocol import Panel
from splitbench.options.ranges import require, require_whole

#: Stands for the built-in example wherever a history or results file is expected.
DEMO = "demo"
DEMO_UPLIFT = 0.05

_FIRST_DAY = np.datetime64("2023-01-02")
_MOST_CELLS = 30_000_000
_SALE_DAY = 329  # the last week of November, in a year of 52 weeks
_WEEK = np.array([0.3, 0.2, 0.1, 0.0, -0.4, -1.0, 0.8])


@attrs.frozen(eq=False, kw_only=True)
class Market:
    """States where each day's conversions are Binomial(visitors, rate).

    Attributes
    ----------
    visitors, rate, uplift
        For each state: its visitors a day, A's conversion rate, and B's rate over A's, less 1.
    trend
        The growth of every rate in 52 weeks, as a share of the first day's.
    seasonality
        How far rates fall on the weakest day of the week.
    sale
        What multiplies rates in the last week of each November: one number, or one for each state.
    drift, wave
        Each state's rate rises and falls by up to this share, in a wave of its own length in days.
        A wave of a month, and half the height, moves all states together.
    """

    visitors: Integers
    rate: Floats
    uplift: Floats
    trend: float = 0.0
    seasonality: float = 0.0
    sale: Floats | float = 1.0
    drift: float = 0.0
    wave: Floats | float = 91.0

    @property
    def geos(self) -> Array:
        count = len(self.visitors)
        return np.array([f"state-{n + 1:0{len(str(count))}}" for n in range(count)], dtype=object)

    def on_sale(self, dates: Array) -> Array:
        found: Array = (_age(dates) - _SALE_DAY) % 364 < 7
        return found

    def rates(self, dates: Array, to_b: Array | bool = False) -> Floats:
        """The conversion rate of whoever holds each state on each day."""
        age = _age(dates)
        season = (1 + self.trend * age / 364) * (1 + self.seasonality * _WEEK[age % 7])
        own = np.sin(2 * np.pi * (age + 364) / np.reshape(self.wave, (-1, 1)))
        season = (
            season * (1 + self.drift * own) * (1 + self.drift / 2 * np.sin(2 * np.pi * age / 31))
        )
        sale = np.where(self.on_sale(dates), np.reshape(self.sale, (-1, 1)), 1.0)
        rates = self.rate[:, None] * season * sale * (1 + self.uplift[:, None] * to_b)
        clipped: Floats = np.clip(rates, 0, 1)
        return clipped

    def true_uplift(self, dates: Array) -> float:
        """B's expected total over A's, had each held everything, less 1."""
        of_a, of_b = ((self.visitors @ self.rates(dates, side)).sum() for side in (False, True))
        return float(of_b / of_a - 1)

    def run(self, dates: Array, to_b: Array | bool, rng: np.random.Generator) -> Panel:
        """Draw the conversions under a schedule."""
        conversions = rng.binomial(self.visitors[:, None], self.rates(dates, to_b))
        return Panel(self.geos, dates, conversions)

    def history(self, days: int = 1456, seed: int = 0) -> Panel:
        """Draw what A alone achieved, from Monday 2 January 2023."""
        require_whole("days", days, 1, _MOST_CELLS // len(self.visitors))
        return self.run(
            _FIRST_DAY + np.arange(days, dtype="timedelta64[D]"), False, np.random.default_rng(seed)
        )

    def user_split(self, dates: Array, rng: np.random.Generator) -> float:
        """The uplift measured by giving each competitor half of every state's visitors."""
        half = self.visitors[:, None] // 2
        of_a, of_b = (rng.binomial(half, self.rates(dates, side)).sum() for side in (False, True))
        return float(of_b / of_a - 1)


def _age(dates: Array) -> Integers:
    age: Integers = (np.asarray(dates, dtype="datetime64[D]") - _FIRST_DAY).astype(int)
    return age


def simulate_market(
    states: int = 24,
    *,
    visitors: int = 100_000,
    uplift: float = 0.0,
    uplift_spread: float = 0.0,
    trend: float = 0.1,
    seasonality: float = 0.2,
    sale: float = 2.0,
    drift: float = 0.0,
    seed: int = 0,
) -> Market:
    """Draw a market.

    Parameters
    ----------
    states, visitors
        How many states share how many visitors a day. The k-th largest has 1/k of the largest's.
    uplift, uplift_spread
        The mean and standard deviation, over states, of B's uplift.
    trend, seasonality, sale, drift
        As in :class:`Market`. Each state takes between half and one and a half of the sale's rise.

    Returns
    -------
    Market
        What every call takes in place of a history.
    """
    require_whole("states", states, 1, 20_000)
    require("visitors", visitors, 1, 10**15)
    shape = {"uplift": uplift, "uplift_spread": uplift_spread, "trend": trend, "drift": drift}
    for name, value in (shape | {"seasonality": seasonality, "sale": sale}).items():
        require(name, value, -1000, 1000)
    rng = np.random.default_rng(seed)
    share = 1 / np.arange(1, states + 1)
    return Market(
        visitors=np.ceil(visitors * share / share.sum()).astype(int),
        rate=rng.uniform(0.01, 0.03, states),
        uplift=uplift + uplift_spread * rng.standard_normal(states),
        trend=trend,
        seasonality=seasonality,
        sale=1 + (sale - 1) * rng.uniform(0.5, 1.5, states),
        drift=drift,
        wave=rng.uniform(91, 364, states),
    )


def demo_market(uplift: float = 0.0) -> Market:
    """The built-in example. Its states drift apart, which is what swaps are for."""
    return simulate_market(visitors=1_000_000, uplift=uplift, sale=1.2, drift=0.15)
