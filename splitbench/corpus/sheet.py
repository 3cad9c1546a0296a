"""The rows of a table of tests or arms, while those that do not belong are taken out."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import attrs
import numpy as np
import pyarrow as pa

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.errors import InputError
from splitbench.corpus.choices import BoardColumns, combine
from splitbench.corpus.forms import is_count
from splitbench.corpus.options import ReadOptions
from splitbench.corpus.roles import Roles
from splitbench.phrases import counted
from splitbench.tables import Labels, Rows, Table
from splitbench.tables.labels import is_text
from splitbench.tables.names import alike, plain_name

#: Tables up to this long may have been edited by hand, so their unused columns are read for clues.
BY_HAND = 20_000
_MOST_SPARE = 40
_TIMES = re.compile(
    r"(report|snapshot|asof|load|analysis)?(day|date|week|ds|dt|asof|look)(no|num)?"
)


@attrs.frozen(eq=False, slots=False)
class Converted(Rows):
    """Rows that convert each column once. ``divisors`` is for percentages without a % sign."""

    divisors: Mapping[str, float] = attrs.field(factory=dict)

    @cached_property
    def _kept(self) -> dict[Any, Any]:
        return {}

    def _once(self, key: Any, convert: Callable[[], Any]) -> Any:
        if key not in self._kept:
            self._kept[key] = convert()
        return self._kept[key]

    def numbers(self, column: str, *, whole: bool = False) -> Floats:
        found: Floats = self._once((column, whole), lambda: Rows.numbers(self, column, whole=whole))
        if column in self.divisors:
            return np.where(self.signs(column) == "%", found, found / self.divisors[column])
        return found

    def labels(self, column: str) -> Labels:
        found: Labels = self._once(column, lambda: Rows.labels(self, column))
        return found


def holds_text(rows: Rows, column: str) -> bool:
    return any(is_text(chunk.columns[column]) for chunk in rows.chunks)


def is_time(column: str) -> bool:
    return bool(_TIMES.fullmatch(plain_name(column)))


def spare_columns(table: Table, unused: list[str]) -> list[str]:
    """Return the unused columns that are worth reading, and that every file has."""
    if (table.count() or np.inf) > BY_HAND:
        unused = list(filter(is_time, unused))
    headers = {(*source.header, *source.constants) for source in table.sources}
    shared = (name for name in unused if all(len(alike(name, h)) == 1 for h in headers))
    return list(itertools.islice(shared, _MOST_SPARE))


@attrs.define(eq=False, kw_only=True)
class Sheet:
    """Rows, how they are understood, and a note for each repair."""

    table: Table
    roles: Roles
    options: ReadOptions
    extra: BoardColumns
    rows: Rows
    spare: list[str]
    notes: list[str] = attrs.field(factory=list)
    #: Whether rows were added up, so that their other cells describe only a part.
    summed: bool = False

    def labels(self, role: str) -> Labels | None:
        return self.rows.labels(self.roles[role]) if role in self.roles else None

    def first_of(self, *roles: str) -> str | None:
        """Return the first of these roles that has a column."""
        return next((role for role in roles if role in self.roles), None)

    def numbers(self, role: str) -> Floats:
        return self.rows.numbers(self.roles[role], whole=is_count(role))

    def spare_labels(self) -> dict[str, Labels]:
        """Return each unused column as text, unless its cells are lists or the like."""
        found = {}
        for name in self.spare:
            with contextlib.suppress(InputError, pa.ArrowException):
                found[name] = self.rows.labels(name)
        return found

    def cells(self, *roles: str, segments: bool = True) -> Integers:
        """Number the rows by metric, snapshot and segment, and by these roles, empty or not."""
        columns = [*self.roles.all("metric", "metric_type", "snapshot", *roles)]
        columns += [name for name, period in self.extra.by if segments and not period]
        codes = [self.rows.labels(name).codes for name in columns]
        return combine(*codes) if codes else np.broadcast_to(0, len(self.rows))

    def drop(self, unwanted: Array, why: str) -> None:
        """Leave out rows and count them, unless none would remain."""
        if (count := int(unwanted.sum())) and count < len(unwanted):
            place = "first at " * (count > 1) + self.rows.short_place(int(unwanted.argmax()))
            self.notes.append(f"Left out {counted(count, 'row')} ({place}): {why}.")
            self.rows = self.rows.filter(~unwanted)

    def drop_each(self, reasons: Iterable[tuple[str, Array]]) -> None:
        """Leave out rows under the first reason that holds. All flag the rows as they are now."""
        left = np.ones(len(self.rows), dtype=bool)
        for why, unwanted in reasons:
            if unwanted.any() and (left & ~unwanted).any():
                self.drop(unwanted[left], why)
                left &= ~unwanted
