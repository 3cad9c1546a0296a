"""A database's columns and ``--where`` as Ibis expressions, with the meaning that a file's have.

No text of the user's is pasted into SQL: each name becomes an identifier, each value a literal.
"""

import operator
from collections.abc import Callable, Mapping
from typing import Any

import ibis
import sqlglot
from sqlglot import exp

from splitbench.contract.errors import InputError
from splitbench.tables.conditions import Condition
from splitbench.tables.databases import dialect, portable
from splitbench.tables.numbers import MISSING
from splitbench.tables.table import Table

_NUMBER = r"^\s*[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?\s*$"

_OPERATIONS: dict[type, Callable[..., Any]] = {
    exp.And: operator.and_,
    exp.Or: operator.or_,
    exp.Not: operator.invert,
    exp.Paren: lambda inner: inner,
    exp.EQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
    exp.Add: operator.add,
    exp.Sub: operator.sub,
    exp.Mul: operator.mul,
    exp.Div: operator.truediv,
    exp.Mod: operator.mod,
    exp.Neg: operator.neg,
    exp.Between: lambda value, low, high: value.between(low, high),
    exp.In: lambda value, *among: value.isin(among),
    exp.Is: lambda a, b: a.isnull() if b.type().is_null() else a.identical_to(b),
    exp.NullSafeEQ: lambda a, b: a.identical_to(b),
    exp.NullSafeNEQ: lambda a, b: ~a.identical_to(b),
    exp.Like: lambda text, pattern: text.like(pattern),
    exp.ILike: lambda text, pattern: text.ilike(pattern),
    exp.StartsWith: lambda text, start: text.startswith(start),
    exp.Contains: lambda text, part: text.contains(part),
    exp.Lower: lambda text: text.lower(),
    exp.Upper: lambda text: text.upper(),
    exp.Length: lambda text: text.length(),
    exp.Abs: lambda value: value.abs(),
    exp.Year: lambda date: date.cast("timestamp").year(),
    exp.Month: lambda date: date.cast("timestamp").month(),
    exp.Coalesce: ibis.coalesce,
}
_CASTS = {exp.DataType.Type.DATE: "date", exp.DataType.Type.TIMESTAMPNTZ: "timestamp"}


def number(column: Any) -> Any:
    """Return a column as floats, and null where it holds text that is no number."""
    kind = column.type()
    if not _may_hold_text(column):
        return (column.cast("int32") if kind.is_boolean() else column).cast("float64")
    text = _as_text(column)
    cases = [(text.re_search(_NUMBER), text.cast("float64"))]
    cases += [(text.lower() == word, value) for word, value in (("true", 1.0), ("false", 0.0))]
    if dialect(column) == "sqlite":
        cases.insert(0, (column.typeof().isin(["integer", "real", "null"]), _sqlite_real(column)))
    return ibis.cases(*cases)


def without_nan(values: Any) -> Any:
    """Return floats with null for NaN, which some databases rank above every number."""
    return values if dialect(values) == "sqlite" else values.isnan().ifelse(None, values)


def is_garbled(column: Any) -> Any | None:
    """Return where a cell is neither a number nor missing, or None if its type rules that out."""
    if not _may_hold_text(column):
        return None
    return number(column).isnull() & ~_as_text(column).strip().lower().isin(MISSING)


def _may_hold_text(column: Any) -> bool:
    kind = column.type()
    return dialect(column) == "sqlite" or not (kind.is_numeric() or kind.is_boolean())


def _as_text(column: Any) -> Any:
    return _sqlite_text(column) if dialect(column) == "sqlite" else column.cast("string")


# SQLite's cells need not have their column's type, so Ibis must not skip or adapt these casts.
@ibis.udf.scalar.builtin(name="coalesce")  # type: ignore[untyped-decorator]
def _untyped(value, otherwise) -> int: ...  # type: ignore[no-untyped-def, empty-body]


def _sqlite_real(column: Any) -> Any:
    return _untyped(column, ibis.null()).cast("float64")


def _sqlite_text(column: Any) -> Any:
    return _untyped(column, ibis.null()).cast("string")


def filtered(rows: Any, table: Table) -> Any:
    """Return those of an Ibis table's rows that pass the conditions of ``table``."""
    columns = {name: rows[column] for name, column in table.condition_columns.items()}
    tests = [_predicate(condition, columns) for condition in table.conditions]
    return rows.filter(*tests) if tests else rows


def _predicate(condition: Condition, columns: Mapping[str, Any]) -> Any:
    """Translate a condition, given the Ibis column of each name that it uses."""

    def translate(node: Any) -> Any:
        if isinstance(node, exp.Column):
            return _typed(columns[node.name.lower()], condition.uses[node.name.lower()])
        if isinstance(node, exp.Literal | exp.Boolean | exp.Null):
            value = node.to_py()
            return ibis.literal(value if isinstance(value, str | int | None) else float(value))
        if isinstance(node, exp.Cast) and node.to.this in _CASTS:
            return translate(node.this).cast(_CASTS[node.to.this])
        if type(node) not in _OPERATIONS:
            raise InputError(
                f"--where cannot send {node.sql('duckdb')[:80]!r} to a database. Use comparisons, "
                "IN, BETWEEN, LIKE and IS NULL, or filter in its own dialect with --query."
            )
        own = ("this", "expression", "low", "high")
        operands = [translate(n) for n in (*map(node.args.get, own), *node.expressions) if n]
        if isinstance(node, exp.Predicate) and any(x.type().is_temporal() for x in operands):
            operands = [x if x.type().is_null() else x.cast("timestamp") for x in operands]
        result = _OPERATIONS[type(node)](*operands)
        return ~result if node.args.get("negate") else result

    return translate(sqlglot.parse_one(condition.sql, "duckdb"))


def _typed(column: Any, use: str) -> Any:
    kind = column.type()
    if use == "text" and not kind.is_boolean():
        return column.cast("string")
    if use == "numbers" and kind.is_integer() and not _may_hold_text(column):
        return column  # a long id would lose digits as a float
    if use == "numbers" or (kind.is_floating() and use != "dates"):
        return without_nan(number(column))
    return column.cast("timestamp") if use == "dates" else portable(column)
