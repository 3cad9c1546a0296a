"""Read each series of running totals at one age, and keep its earlier looks."""

import numpy as np

from splitbench.contract.arrays import Floats, Integers
from splitbench.corpus.candidates import Candidates
from splitbench.corpus.identity import least
from splitbench.corpus.tests import Snapshots


def choose_snapshots(
    found: Candidates, series: Integers, age: Floats, horizon: float | None
) -> None:
    """Keep one snapshot of each series: the last, or the last up to ``horizon``."""
    sizes = [found.arrays[name] for name in ("n_control", "n_treatment") if name in found.arrays]
    units = np.sum(sizes, axis=0) if sizes else None
    found.snapshots = Snapshots(
        series,
        age,
        found["estimate"],
        np.sqrt(found["variance"]),
        units,
        found["experiment"],
        found["group"],
    )
    found.arrays |= {"series": series, "age": age}
    end = -least(series, -age)
    if horizon is None:
        if (earlier := age != end).any():
            found.notes.append("Each test is read at its last snapshot.")
            found.take(~earlier)
        return
    slack = 1e-9 * abs(horizon)
    chosen = -least(series, np.where(age <= horizon + slack, -age, np.inf))
    kept = age == np.where(np.isfinite(chosen), chosen, end)
    short, late = (end < horizon - slack)[kept], np.isinf(chosen)[kept]
    found.take(kept)
    found.notes.append(f"Each test is read at its snapshot of age {horizon:g}, or the one before.")
    if (short | late).any():
        found.notes.append(_best_horizon(least(series, age)[kept], end[kept], horizon))
    found.leave_out(
        short, "ended before the horizon. If results decided that, the rest are a biased sample"
    )
    found.leave_out(late[~short], "no snapshot is as early as the horizon")


def _best_horizon(start: Floats, end: Floats, horizon: float) -> str:
    """Name the latest of the ages that lie within the most series."""
    ages = np.unique(np.append(end, horizon))[::-1]
    kept = np.sort(start).searchsorted(ages, "right") - np.sort(end).searchsorted(ages)
    best = float(ages[kept.argmax()])
    if kept.max() == len(end):
        return f"--horizon {best:.10g} would keep every test."
    return (
        f"No age lies within every test's snapshots. --horizon {best:.10g} keeps the most: "
        f"{kept.max():,} of {len(end):,}."
    )
