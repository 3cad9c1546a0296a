"""The query that sums a database's units by bucket. It is built of Ibis expressions, not text."""

import hashlib
import itertools
from collections.abc import Sequence
from typing import Any

import attrs
import ibis

from splitbench.corpus.units.ids import NO_IDS
from splitbench.corpus.units.schema import Schema
from splitbench.corpus.units.screening import PLACEHOLDER_ROWS
from splitbench.corpus.warehouse.bands import Tails, with_bands
from splitbench.tables.databases import dialect, portable
from splitbench.tables.expressions import is_garbled, number, without_nan

#: A prime, so that a bucket says nothing of an arm that was assigned by the same hash modulo 100.
BUCKETS = 251
#: Tails are found from one unit in so many.
_SAMPLED = 16


@attrs.frozen(kw_only=True)
class BucketQuery:
    """One pass over a table of units. Its result names every column by position.

    ``label{i}`` and ``bucket`` say whom a row sums, and ``n`` how many units. ``missing{j}`` is 1
    if they all lack measure j, and ``no_id`` if they lack an id. ``sum{j}`` and ``sum{j}_{k}`` are
    the sums of measures and of their products. ``fault{i}`` is above 0 where that fault was found.
    Each ``count_…`` is evidence on whether rows were given twice.

    Attributes
    ----------
    outcomes
        Those of the schema's outcomes that this pass sums.
    by_unit
        Whether to add up each unit's rows first, which costs several times as much. ``rows`` then
        counts the rows, and ``empty{j}`` those that lack measure j. ``arms`` is how many arms each
        of the units is in, and ``many`` whether each has many rows.
    tails
        If given, buckets are split by the ``band`` of the outcome, so that it can be capped.
    """

    schema: Schema
    outcomes: Sequence[str]
    by_unit: bool = False
    tails: Tails | None = None

    @property
    def measures(self) -> list[str]:
        return [*self.outcomes, *self.schema.measures[len(self.schema.outcomes) :]]

    @property
    def tests(self) -> list[str]:
        """The columns that say in which test and arm a row is. They are the first labels."""
        by = (column for column, _ in self.schema.extra.by)
        return list(dict.fromkeys([*self.schema.roles.all("experiment", "metric", "arm"), *by]))

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys([*self.tests, *self._of_units, *self.schema.extra.names]))

    @property
    def _of_units(self) -> list[str]:
        return [*filter(None, [self.schema.stratum]), *self.schema.roles.all("bucket")]

    def sums(self, table: Any) -> tuple[Any, list[str]]:
        """Return the query, and what each of its faults means."""
        units, faults = self._units(table)
        if self.tails:
            units = self._with_bands(table, units, self.tails)
        measures = [units[f"measure{j}"] for j in range(len(self.measures))]
        keys, sums = {"bucket": self._bucket(units)}, {"n": units.count()}
        for i, name in enumerate(self.labels):
            label = units[f"label{i}"]
            if name in (*self.tests, *self._of_units):
                keys[f"label{i}"] = label
                continue
            sums[f"label{i}"] = label.min()
            sums[f"fault{len(faults)}"] = _flag(label.min() != label.max())
            faults.append(
                f"{name!r} differs within an arm, but --context and --weight take one value for "
                "each test. What describes a unit is a covariate or a stratum"
            )
        if "unit" in self.schema.roles:
            keys["no_id"] = _flag(units["unit"].isnull())
        if self.by_unit:
            keys |= {"arms": units["arms"], "many": units["many"]}
        if self.tails:
            keys["band"] = units["band"]
        for j, measure in enumerate(measures):
            keys[f"missing{j}"] = _flag(without_nan(measure).isnull())
            sums[f"sum{j}"] = measure.sum()
        for j, k in itertools.combinations_with_replacement(range(len(measures)), 2):
            sums[f"sum{j}_{k}"] = (measures[j] * measures[k]).sum()
        counts = [
            name for name in units.columns if name.startswith(("fault", "rows", "empty", "count"))
        ]
        sums |= {name: units[name].sum() for name in counts}
        return units.group_by(**keys).aggregate(**sums), faults

    def repeats(self, table: Any) -> Any:
        """Return a query that has a row if some unit has several rows."""
        if dialect(table) == "postgres":  # which sorts one number far sooner than rows of text
            rows, ids, by = self.fingerprints(table), "hash", []
        else:
            rows, ids, by = self._rows(table)[0], "unit", self.board_labels
        counted = rows.aggregate(by=by, n=rows[ids].count() - rows[ids].nunique())
        return counted.filter(counted["n"] > 0).select("n").limit(1)

    def fingerprints(self, table: Any) -> Any:
        """Return DuckDB's or PostgreSQL's query for a 64-bit hash of each row's board and unit."""
        rows, _ = self._rows(table)
        rows = rows.filter(rows["unit"].notnull())
        who = {name: rows[name] for name in (*self.board_labels, "unit")}
        if dialect(table) == "duckdb":
            return rows.select(hash=_duckdb_hash(ibis.struct(who)))
        hashed = 0
        for part in who.values():
            hashed = _postgres_hash(part.cast("string").fill_null(""), hashed)
        return rows.select(hash=hashed)

    def shared_values(self, table: Any, column: str, most: int, arm: Any = None) -> Any:
        """Return a query that counts the first rows by label and by their value in ``column``.

        Given an ``arm``, they are the first of that and the first of the others. Values are
        replaced by their ranks, and those that do not repeat by 0.
        """

        def first(rows: Any) -> Any:
            own = {f"label{i}": self._label(rows, name) for i, name in enumerate(self.tests)}
            return rows.select(**own, value=_id(rows[column])).limit(most)

        head = first(table)
        if arm is not None:
            others = first(table.filter(self._label(table, self.schema.roles["arm"]) != arm))
            head = head.filter(head[self.arm_label] == arm).union(others)
        head = head.filter(head["value"].notnull())
        repeats = head["value"].count().over(group_by=head["value"]) > 1
        ranked = head.mutate(value=repeats.ifelse(head["value"].dense_rank() + 1, 0))
        return ranked.group_by(list(ranked.columns)).aggregate(n=ranked.count())

    @property
    def test_labels(self) -> list[str]:
        return [f"label{i}" for i in range(len(self.tests))]

    @property
    def board_labels(self) -> list[str]:
        """Those of the test's labels that its arms share."""
        return [label for label in self.test_labels if label != self.arm_label]

    @property
    def arm_label(self) -> str:
        return f"label{self.tests.index(self.schema.roles['arm'])}"

    def _label(self, table: Any, name: str) -> Any:
        if period := dict(self.schema.extra.by).get(name):
            return table[name].cast("date").truncate(period)
        return portable(table[name])

    def _units(self, table: Any) -> tuple[Any, list[str]]:
        units, faults = self._rows(table)
        if self.by_unit:
            units = self._summed_by_unit(units, faults)
        if not ("unit" in units.columns or "bucket" in self.schema.roles):
            units = self._with_ranks(units)
        return units, faults

    def _rows(self, table: Any) -> tuple[Any, list[str]]:
        """Rename the columns by position, and convert them as a file's would be."""
        chosen = {f"label{i}": self._label(table, name) for i, name in enumerate(self.labels)}
        if unit := self.schema.roles.get("unit"):
            chosen["unit"] = _id(table[unit])
        faults = {}
        for j, name in enumerate(self.measures):
            chosen[f"measure{j}"] = number(table[name])
            if (garbled := is_garbled(table[name])) is not None:
                faults[f"{name!r} has text that is not a plain number. Convert it in --query"] = (
                    garbled
                )
            if name == self.schema.denominator:
                faults[f"{name!r} is negative for some unit"] = chosen[f"measure{j}"] < 0
        chosen |= {f"fault{i}": _flag(found) for i, found in enumerate(faults.values())}
        return table.select(**chosen), list(faults)

    def _summed_by_unit(self, rows: Any, faults: list[str]) -> Any:
        """Total each unit's complete rows, and average its covariates."""
        repeats = self.schema.options.repeats
        rows = rows.distinct() if repeats == "drop" else rows
        measures = [without_nan(rows[f"measure{j}"]) for j in range(len(self.measures))]
        totalled = len(self.outcomes) + bool(self.schema.denominator)
        # Several outcomes have no denominator here, and each keeps the rows that have it.
        needed = measures[:totalled] if len(self.outcomes) == 1 else []
        complete = ibis.and_(*(x.notnull() for x in needed)) if needed else None
        each = {"rows": rows.count()}
        each |= {f"fault{i}": rows[f"fault{i}"].max() for i in range(len(faults))}
        for j, measure in enumerate(measures):
            each[f"measure{j}"] = (measure.sum if j < totalled else measure.mean)(where=complete)
            if j < totalled:
                each[f"empty{j}"] = rows.count() - measure.count()
        for i, name in list(enumerate(self.labels))[len(self.tests) :]:
            label = rows[f"label{i}"]
            each[f"label{i}"] = label.min()
            known = rows["unit"].notnull()
            each[f"fault{len(faults)}"] = _flag(label.min(where=known) != label.max(where=known))
            faults.append(f"{name!r} differs between the rows of a unit, which can have only one")
        each["count_repeated"] = _flag(rows["unit"].count() > 1)
        each["many"] = _flag(rows["unit"].count() >= PLACEHOLDER_ROWS)
        if not (repeats or self.schema.denominator):  # copies leave a ratio as it is
            known = rows["unit"].notnull()
            least, most = measures[0].min(where=known), measures[0].max(where=known)
            each["count_unequal"] = _flag(least != most)
            for value in (0, 1):
                each[f"count_not_{value}"] = _flag((measures[0].count() > 1) & (most != value))
        units = rows.group_by([*self.test_labels, "unit"]).aggregate(**each)
        same_id = [units[name] for name in (*self.board_labels, "unit")]
        arms = units[self.arm_label].count().over(group_by=same_id)
        return units.mutate(arms=units["unit"].isnull().ifelse(1, arms))

    def _bucket(self, units: Any) -> Any:
        if given := self.schema.roles.get("bucket"):
            return units[f"label{self.labels.index(given)}"]
        return _hashed(units["unit"])

    def _with_ranks(self, units: Any) -> Any:
        """Give units an id from their rank in their arm, which no order of rows can change."""
        others = [units[name] for name in units.columns if name not in self.test_labels]
        rank = ibis.row_number().over(
            group_by=[units[name] for name in self.test_labels], order_by=others
        )
        names = [units[name].cast("string").fill_null("") for name in self.test_labels]
        added = {"unit": rank.cast("string").concat("/", *names)}
        options = self.schema.options
        if options.repeats not in ("keep", "sum") and "unit" not in options.columns:
            # Some databases refuse to partition by floats.
            alike = [units[name].cast("string") for name in units.columns]
            copies = units[self.arm_label].count().over(group_by=alike)
            added |= {"count_alone": _flag(copies == 1), "count_distinct": 1 / copies.nullif(0)}
        return units.mutate(**added)

    def _with_bands(self, table: Any, units: Any, tails: Tails) -> Any:
        value = ibis._["measure0"]
        value = value / ibis._["measure1"].nullif(0) if self.schema.denominator else value
        shared = self.test_labels[: len(self.schema.roles.all("experiment", "metric"))]
        if ids := self.schema.roles.all("unit", "bucket"):
            # Two queries on the table, since a database would store one that is read twice.
            sample, _ = self._units(table.filter(_is_sampled(_id(table[ids[0]]))))
        else:
            sample = units.filter(_is_sampled(units["unit"]))
        return with_bands(units, sample, value, tails, self.test_labels, shared)


def _id(column: Any) -> Any:
    """Return ids as integers or text, and null where a file's would count as empty."""
    if column.type().is_integer():
        return column
    if column.type().is_floating():
        column = without_nan(column)
    text = column.cast("string")
    return text.isin(NO_IDS).ifelse(None, text)


def _flag(condition: Any) -> Any:
    return condition.ifelse(1, 0)


def _is_sampled(ids: Any) -> Any:
    return _hashed(ids) < BUCKETS // _SAMPLED


def _hashed(ids: Any) -> Any:
    """Return each id's bucket."""
    hash_of = {"duckdb": _duckdb_hash, "sqlite": lambda x: _python_hash(x.cast("string"))}
    return (hash_of.get(dialect(ids), lambda x: x.hash())(ids) % BUCKETS).abs()


@ibis.udf.scalar.builtin(name="hash")  # type: ignore[untyped-decorator]
def _duckdb_hash(value) -> int:  # type: ignore[no-untyped-def, empty-body]
    """DuckDB's own, which Ibis would convert to a signed number at several times the cost."""


@ibis.udf.scalar.builtin(name="hashtextextended")  # type: ignore[untyped-decorator]
def _postgres_hash(text: str, seed: int) -> int:  # type: ignore[empty-body]
    """PostgreSQL's own. The one that Ibis calls has only 32 bits."""


@ibis.udf.scalar.python  # type: ignore[untyped-decorator]
def _python_hash(value: str) -> int:
    """SQLite has none."""
    return int.from_bytes(hashlib.blake2b(str(value).encode(), digest_size=7).digest())
