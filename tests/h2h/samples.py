"""Small histories and results with known uplifts."""

import numpy as np
import pandas as pd

import splitbench as sb

START = "2027-03-01"


def history(geos=10, days=42, seed=0, names=None):
    """Unequal geos that share a weekly rhythm and a daily swing, with 3% noise of their own."""
    rng = np.random.default_rng(seed)
    dates = pd.date_range(end="2027-02-28", periods=days)
    names = names or [f"g{n:02}" for n in range(geos)]
    level = np.outer(1000 / np.arange(1, len(names) + 1), 1 + 0.2 * (dates.day_of_week == 5))
    level *= rng.lognormal(0, 0.05, days) * rng.lognormal(0, 0.03, level.shape)
    index = pd.MultiIndex.from_product([names, dates], names=["geo", "date"])
    return pd.DataFrame({"outcome": level.ravel().round(2)}, index).reset_index()


def results(plan, uplift=0.1, noise=0.02, seed=1):
    """The plan's schedule with outcomes, of which B's are raised by ``uplift``."""
    frame = plan.schedule
    size = frame["geo"].map({geo.name: 3000 * geo.share for geo in plan.geos})
    of_b = frame["competitor"] == plan.competitors[1]
    luck = np.random.default_rng(seed).lognormal(0, noise, len(frame))
    weekend = 1 + 0.2 * (frame["date"].dt.day_of_week == 5)
    return frame.assign(outcome=size * weekend * luck * (1 + uplift * of_b))


def days(count, sale=()):
    dates = np.datetime64(START) + np.arange(count, dtype="timedelta64[D]")
    return sb.h2h.Days(dates, np.isin(np.arange(count), sale))


def panel(*sizes, days=14):
    """A history in which each geo has the same figures every day. Extra arguments are metrics."""
    outcome, *others = (np.repeat(np.array(each, float)[:, None], days, axis=1) for each in sizes)
    geos = np.array([f"g{n}" for n in range(len(outcome))], dtype=object)
    dates = np.datetime64(START) + np.arange(-days, 0, dtype="timedelta64[D]")
    return sb.h2h.Panel(geos, dates, outcome, others=dict(enumerate(others)))


def outcomes(values, **more):
    return sb.h2h.Outcomes(values, np.ones(np.shape(values), bool), **more)
