"""Rows that repeat a test: copies are dropped, ties are kept, and anything else is refused."""

import re

import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.errors import InputError
from splitbench.corpus.choices import combine, first_of_each
from splitbench.corpus.forms import is_count
from splitbench.corpus.identity import Identity, least, rank_within
from splitbench.corpus.measures import Measures
from splitbench.corpus.repairs import increments
from splitbench.corpus.repairs.rounded import RoundedCopies
from splitbench.corpus.repairs.ties import Ties, can_tie, later_copies, same_values
from splitbench.corpus.sheet import BY_HAND, Sheet, is_time
from splitbench.phrases import listing
from splitbench.tables import Labels

#: So many different rows, each there an even number of times, were given twice.
FEWEST_DOUBLED = 10
#: A column that says when or whence a row was loaded differs between copies too.
LOAD_STAMP = re.compile(r"(?i)load|export|ingest|batch|file|updated|synced|pulled|fetched")
_FRACTION = re.compile(r"\W*\d+[.,]\d+%?")


def copied_rows(sheet: Sheet, who: Identity, numbers: Measures) -> Array | None:
    """Return the rows that are copies, if any are.

    Raises
    ------
    InputError
        If rows repeat a test in a way that nothing explains.
    """
    if who.experiment is None and not _sample_has_copies(numbers):
        return None
    cell = who.cells(who.arm, who.control, by_age=True)
    if who.experiment is not None and cell.max() + 1 == len(cell):
        return None
    if who.experiment is not None and who.arm is not None:
        given = (sheet.rows.labels(name).codes for name in sheet.extra.names)
        copies = later_copies(same_values(cell, *numbers.values(), *given))
        if (differing := later_copies(cell) & ~copies).any():
            raise _repeat(sheet, who, numbers, differing)
        return copies
    if sheet.options.repeats == "keep" or sheet.options.columns.get("experiment") == ():
        return None
    time = None if who.experiment is None or who.age is not None else time_column(sheet)
    if time and not sheet.roles.layout.required:
        dates = sheet.rows.labels(time).codes
        # Unnamed rows of one experiment on several dates are probably one test seen again.
        if (later := dates != dates[first_of_each(cell)][cell]).any():
            raise _repeat(sheet, who, numbers, later)
    if sheet.roles.shape == "arms":
        return _copied_arms(cell, numbers)
    return _copied_tests(sheet, who, cell, numbers)


def rounded_rows(sheet: Sheet, who: Identity, numbers: Measures) -> Array | None:
    """Return the rows that are copies with fewer digits, or raise if chance might explain them."""
    mode, amounts = sheet.options.repeats, sheet.roles.amounts
    if mode == "keep" or len(sheet.rows) > BY_HAND or not amounts:
        return None
    cell = who.cells(who.arm, who.control, by_age=True)
    if cell.max() + 1 == len(cell):
        return None
    # Columns that have fractions were rounded too.
    told = (
        x.codes for x in _descriptions(sheet) if not any(map(_FRACTION.fullmatch, x.names[:50]))
    )
    cell = same_values(cell, *told, *(v for k, v in numbers.items() if is_count(k)))
    values = np.array([sheet.numbers(role) for role in amounts])
    noise = np.sqrt(numbers.get("variance_control", numbers["variance"]))
    found = RoundedCopies.of(cell, values, noise * (numbers["n"] if "sum" in amounts else 1))
    named = who.experiment is not None
    if found is None or (found.p_value > 0.01 and not (named and who.arm is not None)):
        return None
    certain = found.p_value < 1e-4 and found.shown > 20 * found.expected
    if mode == "drop" or (named and who.arm) or (certain and (named or found.shown > 2)):
        return np.isin(np.arange(len(cell)), found.copy)
    raise _alike(sheet, found.copy[0], found.original[0], "the same but for rounding")


def time_column(sheet: Sheet) -> str | None:
    """Return the column that could tell one day's row of a test from another's."""
    return next(filter(is_time, sheet.spare), sheet.roles.get("date"))


def surplus(same: Integers, times: Array | int) -> Array:
    """Return the rows to drop if each was given ``times`` times. True ties stay."""
    rank = rank_within(same, np.argsort(same, kind="stable"))
    extra: Array = rank % times > 0
    return extra


def _copied_arms(cell: Integers, numbers: Measures) -> Array | None:
    """Two unnamed arms can be alike by chance, but not every arm of an experiment has a twin."""
    if not (np.bincount(cell) > 3).any():
        return None
    same = same_values(cell, numbers["n"], numbers["mean"])
    times = np.zeros(cell.max() + 1, dtype=np.int64)
    np.gcd.at(times, cell, np.bincount(same)[same])
    several = np.bincount(cell) > times
    uneven = least(cell, numbers["n"]) < -least(cell, -numbers["n"])
    doubled = (several & (times > 1))[cell] & (uneven | (times.min() > 1))
    return surplus(same, np.where(doubled, times[cell], 1)) if doubled.any() else None


def _step(numbers: Measures) -> float:
    """What one more event would add to an estimate."""
    return float(1 / np.nanmin(numbers["n_treatment"])) if "successes_treatment" in numbers else 0.0


def _times_given(same: Integers, estimate: Floats, variance: Floats) -> int:
    """Return how many times over every usable row is there."""
    return int(np.gcd.reduce(np.bincount(same[can_tie(estimate, variance)])))


def _sample_has_copies(numbers: Measures) -> bool:
    """Spare a long table the search. Copies share a variance, so the least ones stand for all."""
    estimate, variance = numbers["estimate"], numbers["variance"]
    if (count := len(variance)) <= BY_HAND:
        return True
    probe = variance[:: count // 2000]
    smallest = np.sort(probe[probe > 0])[: 2 + 4_000_000 // count]
    some = np.flatnonzero(variance <= smallest.max(initial=0))
    ordered = np.sort(estimate[some])
    if (ordered[1:] != ordered[:-1]).all():
        return False
    cell = np.zeros(len(some), dtype=np.int64)
    ties = Ties.of(cell, estimate[some], variance[some], _step(numbers))
    return ties.beyond_chance or _times_given(ties.same, estimate[some], variance[some]) > 1


def _copied_tests(sheet: Sheet, who: Identity, cell: Integers, numbers: Measures) -> Array | None:
    estimate, variance = numbers["estimate"], numbers["variance"]
    step = _step(numbers)
    others = [values for name, values in numbers.items() if name.startswith("n_")]
    alike = Ties.of(same_values(cell, *others), estimate, variance, step)
    if not alike.pairs:
        return None
    told = _descriptions(sheet)
    ties = Ties.of(combine(cell, *(labels.codes for labels in told)), estimate, variance, step)
    same = combine(ties.same, alike.same)
    copies, counts = later_copies(same), np.bincount(same)
    if sheet.options.repeats == "drop":
        return later_copies(alike.same)
    if len(counts) >= FEWEST_DOUBLED and (times := _times_given(same, estimate, variance)) > 1:
        return surplus(same_values(cell, estimate, variance, *others), times)
    named = who.experiment is not None or any(2 * len(x.names) > len(counts) for x in told)
    if ties.are_copies and (named or copies.sum() >= FEWEST_DOUBLED) and len(counts) > 2:
        return copies
    many = alike.beyond_chance and len(counts) >= FEWEST_DOUBLED
    if copies.any() and (who.experiment is not None and ties.expected < 1):
        raise _tie(sheet, same)
    if many and ties.are_copies and copies.sum() > max(2, len(counts) / 5):
        raise _tie(sheet, same)
    if many and (copies.sum() >= FEWEST_DOUBLED or later_copies(alike.same).mean() > 1 / 3):
        raise _tie(sheet, alike.same)
    return None


def _descriptions(sheet: Sheet) -> list[Labels]:
    """Return the other columns in which two tests with the same numbers could differ."""
    told = [labels for name, labels in sheet.spare_labels().items() if not LOAD_STAMP.search(name)]
    return [
        *told,
        *map(sheet.rows.labels, sheet.extra.names),
        *filter(None, [sheet.labels("date")]),
    ]


def _tie(sheet: Sheet, same: Integers) -> InputError:
    second = int(later_copies(same).argmax())
    return _alike(sheet, second, int(np.argmax(same == same[second])), "the same")


def _alike(sheet: Sheet, second: int, first: int, how: str) -> InputError:
    return InputError(
        f"{sheet.rows.place(second)} repeats {sheet.rows.place(first)}: the numbers are {how}. "
        "Add --repeats drop if such rows are copies, or --repeats keep if they are different tests."
    )


def _repeat(sheet: Sheet, who: Identity, numbers: Measures, repeated: Array) -> InputError:
    cell = who.cells(who.arm, who.control, by_age=True)
    table, rows, roles = sheet.table, sheet.rows, sheet.roles
    second = int(repeated.argmax())
    first = int(np.argmax(cell == cell[second]))
    named = [
        f"{role} {rows.labels(roles[role]).text()[second]!r}"
        for role in ("experiment", "arm", "metric", "snapshot")
        if role in roles
    ]
    time = time_column(sheet)
    falls = time and "arm" in roles and increments.contradiction_by(sheet, time, who, numbers)
    fixes = [
        f"--column snapshot={time or 'NAME'} if they are running totals"
        * ("snapshot" not in roles and not falls),
        f"--repeats sum if {increments.DISJOINT}" + (f" ({falls})" if falls else ""),
        *(
            f"--column {role}=NAME if they are different {role}s"
            for role in ("experiment", "arm", "metric")
            if roles.get(role) not in table.columns
        ),
        "--by NAME if they are segments",
        "--repeats keep if they are unnamed arms" * ("arm" not in roles),
    ]
    spare = [name for name in table.columns if name not in roles.all()]
    return InputError(
        f"{rows.place(second)} repeats {rows.place(first)} ({', '.join(named)}). Remove one, or "
        f"add {'; '.join(filter(None, fixes))}."
        + (f" Columns not in use: {listing(spare)}." if spare else "")
    )
