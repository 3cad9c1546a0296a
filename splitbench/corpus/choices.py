"""The user's choices, resolved against a table. They mean the same for summaries and for units."""

import re
import shlex
from collections.abc import Iterable, Sequence
from typing import Self

import attrs
import numpy as np
import pandas as pd

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.errors import InputError, unknown_name
from splitbench.corpus.options import ReadOptions
from splitbench.corpus.roles import Roles
from splitbench.corpus.suggestions import likely_column
from splitbench.phrases import listing
from splitbench.tables import Labels, Rows, Table
from splitbench.tables.names import alike, spelling

#: The most metrics × segments in a corpus.
MAX_GROUPS = 2_000

_PERIODS = {"year": "Y", "month": "M"}
_PERIOD = re.compile(r"((?:19|20)\d\d)(?:[-/ ]?([WwQq]?)(\d\d?))?")


@attrs.frozen(kw_only=True)
class BoardColumns:
    """The columns behind ``--context``, ``--weight`` and ``--by``.

    Attributes
    ----------
    context
        The table's column for each name that the user gave.
    by
        Each column, with ``"Y"`` or ``"M"`` if it is a date that stands for its year or month.
    """

    context: dict[str, str]
    weight: str | None
    by: tuple[tuple[str, str | None], ...]

    @classmethod
    def find(cls, table: Table, roles: Roles, options: ReadOptions) -> Self:
        results = roles.results(table)

        def known_before(name: str, flag: str) -> str:
            if (column := table.column(name, f"It was given to {flag}.")) in results:
                raise InputError(
                    f"{flag} {name}: this column depends on the tests' results, which would leak "
                    "into their scores. Use only what was known before each test ran."
                )
            return column

        def segment(name: str) -> tuple[str, str | None]:
            if name in _PERIODS and not table.find(name):
                if "date" not in roles:
                    guess = likely_column("date", table.columns) or "NAME"
                    raise InputError(
                        f"--by {name} needs a column of that name, or of dates: add --column "
                        f"{shlex.quote(f'date={guess}')}."
                    )
                return roles["date"], _PERIODS[name]
            return known_before(name, "--by"), None

        weight = None if options.weight else roles.get("weight")
        if options.weight and options.weight not in ("precision", "equal"):
            weight = known_before(options.weight, "--weight")
        return cls(
            context={name: known_before(name, "--context") for name in options.context},
            weight=weight,
            by=tuple(map(segment, options.by)),
        )

    @property
    def names(self) -> list[str]:
        """The columns to read."""
        weight = [self.weight] if self.weight else []
        return [*self.context.values(), *weight, *(column for column, _ in self.by)]

    def weights(self, rows: Rows, used: Array) -> Floats | None:
        """Return each row's weight. The rows that ``used`` picks must have one."""
        if self.weight is None:
            return None
        weight, bad = rows.numbers(self.weight), np.zeros(len(rows), dtype=bool)
        bad[used] = ~(np.isfinite(weight) & (weight >= 0))[used]
        rows.refuse(bad, self.weight, "is not a weight, which must be zero or more")
        return weight

    def segments(self, rows: Rows) -> Labels | None:
        """Return each row's segment. An empty cell makes the segment ``(none)``."""
        parts = []
        for column, period in self.by:
            if period is None:
                parts.append(rows.labels(column))
            else:
                codes, starts = pd.factorize(_dates(rows, column).astype(f"datetime64[{period}]"))
                names = np.asarray(starts).astype(f"datetime64[{period}]").astype(str)
                parts.append(Labels(codes, names.astype(object)))
        if not parts:
            return None
        codes = combine(*(part.codes for part in parts))
        texts = [part.take(first_of_each(codes)).text("(none)") for part in parts]
        return Labels(codes, np.array([", ".join(t) for t in zip(*texts, strict=True)], object))


def _dates(rows: Rows, column: str) -> Array:
    """Return a column's dates. A year, quarter, month or week, like 201446, gives one within it."""
    labels = rows.labels(column)
    parts = [_PERIOD.fullmatch(name) for name in labels.names]
    if not (parts and all(parts)):
        return rows.dates(column)
    years, marks, numbers = zip(*(part.groups("") for part in parts if part), strict=True)
    year, number = np.array(years, "datetime64[Y]"), np.array([int(n or 1) - 1 for n in numbers])
    if "W" in map(str.upper, marks) or "week" in column.lower() or number.max() > 11:
        dates = year.astype("datetime64[D]") + np.clip(7 * number + 3, 0, 364).astype(
            "timedelta64[D]"
        )
    else:
        months = number * np.where(np.char.upper(marks) == "Q", 3, 1)
        dates = year.astype("datetime64[M]") + months.astype("timedelta64[M]")
    found: Array = np.append(dates.astype("datetime64[D]"), np.datetime64("NaT", "D"))[labels.codes]
    return found


def limit_groups(count: int) -> None:
    if count > MAX_GROUPS:
        raise InputError(
            f"The corpus has {count:,} metrics × segments, and the limit is {MAX_GROUPS:,}. "
            "Choose some with --metric or --where, or use a --by column with fewer values."
        )


def combine(*codes: Array | None) -> Integers:
    """Number the distinct combinations of codes from 0, in order of first appearance."""
    parts = [part for part in codes if part is not None]
    count = len(parts[0])
    combined, span = np.zeros(count, dtype=np.int64), 1
    for part in parts if count else ():
        low, high = int(part.min()), int(part.max())
        if span * (high - low + 1) >= 2**62:
            combined, span = pd.factorize(combined)[0], count
        if high > low:
            if span > 1:
                combined *= high - low + 1
            combined += part - np.int64(low) if low else part
            span *= high - low + 1
    if span == 1 or (_in_order(combined[:1000]) and _in_order(combined)):
        return combined
    if span > 4 * count:
        return np.asarray(pd.factorize(combined)[0])
    # A table with a slot for every combination is several times quicker than hashing.
    index, first = np.arange(count), np.full(span, count)
    np.minimum.at(first, combined, index)
    first = first[combined]
    numbers: Integers = (np.cumsum(first == index) - 1)[first]
    return numbers


def _in_order(codes: Integers) -> bool:
    """Whether codes already count up from 0 as they first appear, as a sorted table's do."""
    if codes[0] == 0 and np.diff(codes).view(np.uint64).max(initial=0) <= 1:
        return True
    next_new = np.maximum.accumulate(codes[:-1])
    next_new += 1
    return bool(codes[0] == 0 and (codes[1:] <= next_new).all())


def first_of_each(codes: Integers) -> Integers:
    """Return where each code first appears, given codes in order of first appearance."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def edges(codes: Integers) -> Integers:
    """Return where each such code first appears, and then where each last does."""
    return np.append(first_of_each(codes), last_of_each(codes))


def last_of_each(codes: Integers) -> Integers:
    last = np.zeros(codes.max() + 1, dtype=np.int64)
    np.maximum.at(last, codes, np.arange(len(codes)))
    return last


def find_metrics(wanted: Iterable[str], metrics: Sequence[str], flag: str) -> list[str]:
    """Return the corpus's spelling of each metric that the user named with ``flag``."""
    found = []
    for name in wanted:
        if not metrics:
            raise InputError(
                f"{flag} {name}: the corpus has no named metrics. Leave the name out, or say "
                "which column holds them with --column metric=NAME."
            )
        if not (same := alike(name, metrics)):
            raise unknown_name("metric", name, metrics, f"It was given to {flag}.")
        found += same
    return found


def chosen_metrics(metrics: Sequence[str], options: ReadOptions) -> list[str]:
    """Return the metrics to read, after checking every metric's name in the options."""
    if not isinstance(options.lower_is_better, bool):
        find_metrics(options.lower_is_better, metrics, "--lower-is-better")
    return find_metrics(options.metric, metrics, "--metric") or list(metrics)


def control_mode(arms: Sequence[str] | None, options: ReadOptions) -> str:
    """Return ``named``, ``first`` or ``each``. ``arms`` is None where they have no names."""
    if options.control in (("first",), ("each",)) and options.control[0] not in (arms or ()):
        return options.control[0]
    if arms is None and options.control:
        raise InputError(
            f"--control {options.control[0]}: the arms have no names. Say which column holds "
            "them with --column arm=NAME, or use --control first."
        )
    return "each" if arms is None else "named"


def control_ranks(arms: Sequence[str], options: ReadOptions) -> Floats:
    """Rank names as controls. An experiment's is its arm of lowest rank; infinity never is."""
    usual = ("control", "0", "false")
    ranks = {spelling(name): rank for rank, name in enumerate(options.control or usual)}
    return np.array([ranks.get(spelling(arm), np.inf) for arm in arms], dtype=float)


def no_control(table_name: str, arms: Iterable[str], options: ReadOptions) -> InputError:
    """Return the error for a corpus in which no experiment has a control."""
    wanted = " or ".join(map(repr, options.control or ("control",)))
    return InputError(
        f"{table_name} has no arm named {wanted}. Its arms are: {listing(sorted(arms))}. Name the "
        "control with --control NAME, or use --control first for each experiment's first row."
    )


def natural_order(name: str | None) -> tuple[float, str]:
    """Sort metrics and segments with numbers first, and 2 before 10."""
    digits = (name or "").removeprefix("-").replace(".", "", 1)
    return float(name or 0) if digits.isdecimal() else np.inf, name or ""
