"""A table that has been opened: its columns, their roles, and its rows on demand."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self

import attrs
import numpy as np
import pyarrow as pa

from splitbench.contract.errors import InputError, unknown_name
from splitbench.phrases import listing
from splitbench.tables.files import File
from splitbench.tables.names import alike, plain_name
from splitbench.tables.rows import Chunk, Rows
from splitbench.tables.sources import Memory, Source

if TYPE_CHECKING:
    from splitbench.tables.conditions import Condition

#: Every table has this column, unlisted: the name of the row's file, without folder or suffix.
FILENAME = "filename"

#: The most rows that are held in memory at once. Streaming has no limit.
MAX_ROWS = 50_000_000


@attrs.frozen(eq=False, slots=False)
class Table:
    """Files or frames with the same columns. It can be pickled, to be read in another process.

    Attributes
    ----------
    name
        What messages call it.
    """

    name: str
    sources: tuple[Source, ...]
    conditions: tuple["Condition", ...] = ()
    date_order: str | None = None

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns, as the first file that has each one spells it."""
        found: list[str] = []
        for names in dict.fromkeys(map(_listed, self.sources)):
            known = set(map(plain_name, found))
            found += [name for name in names if name and plain_name(name) not in known]
        return tuple(dict.fromkeys(found))

    @property
    def notes(self) -> tuple[str, ...]:
        """What the reader left out of the files, such as a row of totals. Ask after reading."""
        return tuple(note for source in self.sources for note in sorted(source.notes))

    def file_states(self) -> dict[File, tuple[int, ...] | None]:
        """Return the state of each file that is read anew on every pass."""
        streamed = (source for source in self.sources if not isinstance(source, Memory))
        return {source.file: source.file.state() for source in streamed if source.file}

    def count(self) -> int | None:
        """Return the number of rows before any condition, unless that needs a pass over them."""
        counts = [source.count() for source in self.sources]
        return None if None in counts else sum(filter(None, counts))

    def find(self, *names: str) -> str | None:
        """Return the first of ``names`` that is a column, whatever its case and spacing."""
        for name in names:
            found = alike(name, self.columns)
            if len(found) > 1:
                raise InputError(
                    f"{self.name} has several columns that could be {name!r}: {listing(found)}. "
                    "Name one exactly with --column."
                )
            if found:
                return found[0]
        return None

    def column(self, name: str, advice: str = "") -> str:
        """Return the column that the user means by ``name``, or raise with the alternatives."""
        found = self.find(name) or (FILENAME if name == FILENAME else None)
        if found is None:
            raise unknown_name(f"column of {self.name}:", name, self.columns, advice)
        return found

    def match(
        self, roles: Mapping[str, Sequence[str]], chosen: Mapping[str, str] | None = None
    ) -> dict[str, str]:
        """Return the column of each role that the table fills.

        Parameters
        ----------
        roles
            Each role, with the other names that its column may have, best first.
        chosen
            The user's ``--column ROLE=NAME``. An empty name leaves the role unfilled.
        """
        chosen = chosen or {}
        for role in chosen.keys() - roles.keys():
            raise unknown_name("role in --column:", role, roles, "Write --column ROLE=NAME.")
        matched = {role: self.column(name) for role, name in chosen.items() if name}
        for role, others in roles.items():
            for name in () if role in chosen else (role, *others):
                if (found := self.find(name)) and found not in matched.values():
                    matched[role] = found
                    break
        return matched

    def where(self, sql: str | None) -> Self:
        """Return the table of the rows for which the SQL condition holds."""
        if sql is None or not sql.strip():
            return self
        from splitbench.tables.conditions import Condition

        condition = Condition.parse(sql)
        for name in condition.uses:
            self.column(name, "In --where, text takes single quotes: team = 'search'.")
        return attrs.evolve(self, conditions=(*self.conditions, condition))

    def pieces(self) -> list[Self]:
        """Return a table for each file or Parquet row group, in order, to be read in parallel."""
        parts = [piece for source in self.sources for piece in source.pieces()]
        return [attrs.evolve(self, sources=(part,)) for part in parts]

    def batches(self, columns: Iterable[str], size: int = 1 << 20) -> Iterator[Rows]:
        """Yield these columns in order, at most ``size`` rows at a time, in bounded memory."""
        names = self._with_conditions(columns)
        for source in self.sources:
            for chunk in _chunks(source, names, size=size):
                if rows := self._passing(Rows((chunk,), self.date_order)):
                    yield rows

    def read(self, columns: Iterable[str], numbers: Iterable[str] = ()) -> Rows:
        """Return these columns of every row. A table with no rows is an error.

        ``numbers`` are those that will never be wanted as text or as counts, which is quicker.
        """
        texts = (n for item in self.conditions for n, use in item.uses.items() if use != "numbers")
        numbers = {*numbers} - {self.condition_columns[name] for name in texts}
        names = self._with_conditions(columns)
        chunks: list[Chunk] = []
        held = filtered = 0
        known = 0 if self.conditions else self.count() or 0
        for source in self.sources:
            for chunk in _chunks(source, names, numbers) if known <= MAX_ROWS else ():
                rows = self._passing(Rows((chunk,), self.date_order))
                held, filtered = held + len(rows), filtered + rows.filtered
                chunks += rows.chunks if len(rows) else ()
                if held > MAX_ROWS:
                    break
            if max(held, known) > MAX_ROWS:
                raise InputError(
                    f"{self.name} has more than the limit of {MAX_ROWS:,} rows. "
                    "Choose some with --where."
                )
        if not held:
            raise self.no_rows(filtered)
        return Rows(tuple(chunks), self.date_order, filtered)

    def no_rows(self, filtered: int | None = None) -> InputError:
        """Return the error for a table that gave no rows."""
        if self.conditions and filtered != 0:
            sql = " and ".join(condition.sql for condition in self.conditions)
            return InputError(f"No row of {self.name} passes --where {sql!r}.")
        return InputError(f"{self.name} has column names but no rows.")

    @cached_property
    def condition_columns(self) -> dict[str, str]:
        """The column behind each name in the conditions."""
        return {name: self.column(name) for item in self.conditions for name in item.uses}

    def _with_conditions(self, columns: Iterable[str]) -> list[str]:
        return list(dict.fromkeys([*columns, *self.condition_columns.values()]))

    def _passing(self, rows: Rows) -> Rows:
        before = len(rows)
        for condition in self.conditions:
            if len(rows):
                rows = rows.filter(condition.holds(rows, self.condition_columns))
        return attrs.evolve(rows, filtered=before - len(rows))


def _listed(source: Source) -> tuple[str, ...]:
    return (*source.header, *(name for name in source.constants if name != FILENAME))


def _chunks(
    source: Source, names: Sequence[str], numbers: Collection[str] = (), size: int | None = None
) -> Iterator[Chunk]:
    stored: dict[str, int] = {}
    fixed: dict[str, pa.Array] = {}
    for name in names:
        if len(found := alike(name, source.header)) > 1:
            raise InputError(f"{source.name} has {len(found)} columns named {name!r}. Rename one.")
        if found:
            stored[name] = source.header.index(found[0])
        elif found := alike(name, source.constants):
            fixed[name] = pa.array([source.constants[found[0]]], pa.string())
        else:
            raise InputError(
                f"{source.name} has no column {name!r}, which other files have. "
                f"Its columns are: {listing(source.header, 40)}."
            )
    positions, numeric = list(stored.values()), {stored[n] for n in stored if n in numbers}
    for cells, row in source.batches(positions, size) if size else source.whole(positions, numeric):
        columns = dict(zip(stored, cells, strict=True))
        for name, value in fixed.items():
            columns[name] = pa.DictionaryArray.from_arrays(np.zeros(len(row), np.int8), value)
        yield Chunk(source, columns, row)
