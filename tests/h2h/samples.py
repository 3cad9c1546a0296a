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


def late_results(plan, delays, uplift=0.1, daily=1000, incumbent=False, seed=1):
    """Each competitor's counts by the day that they came, ``delays[side][k]`` of them k days late.

    The ``incumbent`` A ran everywhere before the test. Days with nothing have no row.
    """
    rng, frames, lead = np.random.default_rng(seed), [], 30
    week = np.array([1.1, 1.1, 1.1, 1.0, 1.0, 0.8, 0.9])[np.arange(-lead, plan.days) % 7]
    level = daily * np.outer(plan.shares, week * rng.lognormal(0, 0.03, len(week)))
    for side, (name, delay) in enumerate(zip(plan.competitors, delays, strict=True)):
        held = np.pad(plan.to_b == side, ((0, 0), (lead, 0)), constant_values=incumbent > side)
        earned = level * held * (1 + uplift * side)
        come = sum(w * np.roll(earned, k, axis=1) for k, w in enumerate(delay)) / np.sum(delay)
        counts = rng.poisson(come[:, lead:]).T.ravel()
        frames.append(plan.schedule.assign(competitor=name, outcome=counts)[counts > 0])
    return pd.concat(frames)


def pooled(results):
    return results.groupby(["date", "geo"], as_index=False)["outcome"].sum()


def totals_on_schedule(plan, results):
    """The saved schedule, filled in with each geo's total for the day."""
    return plan.schedule.merge(pooled(results))


def own_on_schedule(plan, results):
    """The same with its competitor's own figure, which loses what came after a swap."""
    return plan.schedule.merge(results)
