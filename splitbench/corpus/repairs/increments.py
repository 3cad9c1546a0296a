"""Rows that hold one day's own units: tell them from running totals, and add them up."""

import contextlib

import numpy as np
import pandas as pd

from splitbench.contract.arrays import Floats, Integers
from splitbench.contract.errors import InputError
from splitbench.corpus import measures
from splitbench.corpus.choices import combine, last_of_each
from splitbench.corpus.forms import SIDES
from splitbench.corpus.identity import Identity
from splitbench.corpus.measures import Measures
from splitbench.corpus.repairs.ties import later_copies
from splitbench.corpus.sheet import Sheet
from splitbench.phrases import counted

DISJOINT = "each row holds its own units, such as one day's"
#: Running totals are restated now and then. More steps than this share cannot go backwards.
_RESTATED = 0.2
_FEWEST_STEPS = 20
#: The median step between independent estimates is 0.67 of its standard error.
_INDEPENDENT = 0.5
#: The z-score past which successive steps are negatively correlated.
_CLEAR = 3.0


def contradiction(who: Identity, age: Floats, numbers: Measures) -> str | None:
    """Say why these rows cannot be running totals, if they cannot."""
    series = who.cells(who.arm, who.control)
    order = np.lexsort((age, series))
    step = np.flatnonzero((np.diff(series[order]) == 0) & (np.diff(age[order]) > 0))
    before, after = order[step], order[step + 1]
    for name in ("n", "n_control", "n_treatment", "successes", "successes_treatment"):
        if name in numbers:
            falls = int(np.sum(numbers[name][after] < 0.999 * numbers[name][before]))
            if falls > _RESTATED * len(step):
                return f"running totals cannot fall, and {name} falls {counted(falls, 'time')}"
    # Where little data was added, a running estimate moves little. Days differ by all their noise.
    value, variance = numbers["estimate" if "estimate" in numbers else "mean"], numbers["variance"]
    if "estimate" not in numbers:  # what moves all arms alike is no noise
        together = combine(who.cells(), pd.factorize(age)[0])
        arms = np.bincount(together)[together]
        value = (value - np.bincount(together, value)[together] / arms) / np.sqrt(1 - 1 / arms)
    moves = (value[after] - value[before]) / np.sqrt(variance[after] + variance[before])
    flat = np.isfinite(moves) & (variance[after] > 0.8 * variance[before])
    if (size := numbers.get("n", numbers.get("n_treatment"))) is not None:
        flat &= size[after] < 1.25 * size[before]
    if (
        flat.sum() >= max(_FEWEST_STEPS, len(step) / 2)
        and np.median(np.abs(moves[flat])) > _INDEPENDENT
        and np.median(variance[after] / variance[before]) < 1.1
    ):
        return "the standard errors do not shrink, and estimates move as independent ones would"
    # A running estimate has uncorrelated steps, whatever its sizes. A day's luck passes.
    turn = np.flatnonzero((after[:-1] == before[1:]) & np.isfinite(moves[:-1] * moves[1:]))
    if len(turn) and who.experiment is not None and np.median(np.abs(moves[turn])) > _INDEPENDENT:
        day = combine(who.experiment.codes[after[turn]], pd.factorize(age[after[turn]])[0])
        bounded = np.clip(moves, -2, 2)
        products = np.bincount(day, bounded[turn] * bounded[turn + 1])
        if products.sum() < -_CLEAR * np.linalg.norm(products):
            return "estimates jump and come back, as independent ones would"
    return None


def contradiction_by(sheet: Sheet, time: str, who: Identity, numbers: Measures) -> str | None:
    with contextlib.suppress(InputError):
        return contradiction(who, sheet.rows.ordered(time).astype(float), numbers)
    return None


def require_running_totals(sheet: Sheet, who: Identity, numbers: Measures) -> None:
    # Unnamed arms cannot be followed from one snapshot to the next.
    followed = who.cells(who.arm, who.control, by_age=True).max() + 1 == len(sheet.rows)
    if followed and who.age is not None and (why := contradiction(who, who.age, numbers)):
        raise InputError(
            f"The rows of {sheet.table.name} do not look like snapshots by "
            f"{sheet.roles['snapshot']!r}: {why}. Add --repeats sum if {DISJOINT}, or --repeats "
            "keep to read each test's last row."
        )


def add_up(sheet: Sheet, who: Identity, numbers: Measures) -> Measures:
    """Keep one row for each test or arm at each age, and return its running totals."""
    if who.experiment is None or (who.arm is None and sheet.roles.shape == "arms"):
        raise InputError(
            "--repeats sum needs to know which rows belong together. Name the columns with "
            "--column experiment=NAME and --column arm=NAME."
        )
    series, cell = (who.cells(who.arm, who.control, by_age=aged) for aged in (False, True))
    order = np.arange(len(cell)) if who.age is None else np.argsort(who.age, kind="stable")
    totals, last = _running_totals(series, order, numbers), last_of_each(cell)
    sheet.notes.append(f"{len(cell):,} rows were summed into {series.max() + 1:,} running totals.")
    sheet.rows, sheet.summed = sheet.rows.filter(~later_copies(cell)), True
    return {name: values[last] for name, values in totals.items()}


def _running_totals(series: Integers, order: Integers, numbers: Measures) -> Measures:
    """Return each row's figures pooled with those before it in its series, in this order."""

    def so_far(values: Floats) -> Floats:
        known = pd.Series(np.where(np.isfinite(values), values, 0.0)[order])
        total = np.empty(len(order))
        total[order] = known.groupby(series[order]).cumsum()
        return total

    def arm(suffix: str) -> Measures:
        mean, variance = numbers[f"mean{suffix}"], numbers[f"variance{suffix}"]
        own = np.where(np.isfinite(mean), numbers[f"n{suffix}"], 0.0)
        n = so_far(own)
        if f"successes{suffix}" in numbers:
            return measures.of_counts(n, so_far(numbers[f"successes{suffix}"]))
        centre = (np.bincount(series, np.nan_to_num(own * mean)) / np.bincount(series, own))[series]
        shift = so_far(own * (mean - centre)) / n
        within = so_far(variance * own * (own - 1))
        squares = within + so_far(own * (mean - centre) ** 2) - n * shift**2
        return {"n": n, "mean": centre + shift, "variance": np.maximum(squares, 0) / (n - 1) / n}

    if "n" in numbers:
        return arm("")
    if "variance_control" in numbers:
        return measures.difference(*(arm(f"_{side}") for side in SIDES))
    precision = np.where(np.isfinite(numbers["estimate"]), 1 / numbers["variance"], 0.0)
    found = {
        name: so_far(values)
        if name.startswith("n_")
        else so_far(precision * values) / so_far(precision)
        for name, values in numbers.items()
    }
    return found | {"variance": 1 / so_far(precision)}
