"""``--where``: one SQL condition on a row's own cells, in a DuckDB that can reach nothing else."""

import functools
import itertools
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, Self

import attrs
import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitbench.contract.arrays import Array
from splitbench.contract.errors import InputError
from splitbench.tables.labels import as_text, is_text
from splitbench.tables.rows import Rows

MAX_LENGTH = 100_000
MAX_DEPTH = 40

_SEALED: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "threads": 1,
    "memory_limit": "1GB",
    "lock_configuration": True,
}
_INDEX = "splitbench row index"
_ORDERING = re.compile("BETWEEN|LESSTHAN|GREATERTHAN")
_ON_TEXT = re.compile(
    r"~|like|regexp|^(lower|upper|len(gth)?|substr(ing)?|left|right|contains)$|_with$"
)


@attrs.frozen
class Condition:
    """A condition, and how it treats each column: ``text``, or a conversion of ``Rows``.

    A CSV file has no types, so a column takes the type of what it is compared with.
    """

    sql: str
    uses: Mapping[str, str]

    @classmethod
    def parse(cls, sql: str) -> Self:
        depths = itertools.accumulate((c in "([") - (c in ")]") for c in sql)
        if len(sql) > MAX_LENGTH or max(depths) > MAX_DEPTH:
            raise InputError(
                f"--where may have {MAX_LENGTH:,} characters, and brackets {MAX_DEPTH} deep."
            )
        query = "SELECT json_serialize_sql(?::VARCHAR)"
        try:
            with _database().cursor() as cursor:
                [(text,)] = cursor.execute(query, [f"SELECT 1 WHERE {sql}"]).fetchall()
            tree = json.loads(text)
            if tree["error"]:
                raise _refusal(sql, tree["error_message"])
            node, *others = (statement["node"] for statement in tree["statements"])
            parts = list(_walk(node.get("where_clause"), {}))
        except (duckdb.Error, RecursionError) as error:
            raise _refusal(sql, str(error)) from error
        clauses = ("modifiers", "group_expressions", "having", "qualify", "sample")
        extra = others or not parts or any(node.get(clause) for clause in clauses)
        if extra or any(part["class"] in ("SUBQUERY", "STAR", "LAMBDA") for part, _ in parts):
            raise _refusal(sql, "it must be one condition on the table's own columns")
        uses: dict[str, str] = {}
        for part, parent in parts:
            if part["class"] == "COLUMN_REF":
                name = part["column_names"][-1].lower()
                uses[name] = _use(parent) if uses.get(name, "values") == "values" else uses[name]
        return cls(sql, uses)

    def holds(self, rows: Rows, columns: Mapping[str, str]) -> Array:
        """Return which rows pass. ``columns`` gives the table's name for each name in ``uses``."""
        cells = {name: _typed(rows, columns[name], use) for name, use in self.uses.items()}
        table = pa.table({**cells, _INDEX: np.arange(len(rows))})
        try:
            with _database().cursor() as cursor:
                passed = cursor.from_arrow(table).filter(self.sql).project(f'"{_INDEX}"')
                index = passed.fetchnumpy()[_INDEX]
        except duckdb.Error as error:
            raise _refusal(self.sql, str(error)) from error
        kept = np.zeros(len(rows), dtype=bool)
        kept[np.asarray(index)] = True
        return kept


@functools.cache
def _database() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config=_SEALED)


def _refusal(sql: str, cause: str) -> InputError:
    return InputError(
        f"Cannot use --where {sql[:200]!r}: {cause.splitlines()[0].rstrip('.!')}. Write SQL, "
        "such as year >= 2024 and team = 'search', with double quotes around a column's name if "
        "it has spaces or is a keyword."
    )


def _walk(node: Any, parent: dict[str, Any]) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Yield each expression in a parsed tree, with the expression that holds it."""
    if isinstance(node, dict):
        if "class" in node:
            yield node, parent
            parent = node
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _walk(child, parent)


def _use(parent: dict[str, Any]) -> str:
    """Return the conversion that an expression needs of the columns directly in it."""
    if _ON_TEXT.search(parent.get("function_name", "")):
        return "text"
    if not str(parent.get("type")).startswith("COMPARE"):
        return "values"
    ordering = _ORDERING.search(parent["type"])
    for part, holder in _walk(parent, {}):
        if part["class"] != "CONSTANT" or holder is not parent:
            continue
        # DuckDB 1 and 2 describe a constant differently.
        literal = part.get("literal") or part["value"]
        kind = literal.get("kind") or literal["type"]["id"]
        if kind not in ("STRING", "VARCHAR"):
            return "values" if "BOOL" in kind or "NULL" in kind else "numbers"
        if re.match(r"\d{4}-\d\d-\d\d($|[ T]\d\d:)", literal.get("text", literal.get("value"))):
            return "dates"
        return "values" if ordering else "text"
    return "ordered" if ordering else "values"


def _typed(rows: Rows, column: str, use: str) -> pa.Array:
    [cells] = (chunk.columns[column] for chunk in rows.chunks)
    if use == "text" and not pa.types.is_boolean(cells.type):
        return as_text(cells)
    if use != "dates" and not is_text(cells):
        cells = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
        # DuckDB ranks NaN above every number, where an empty cell passes no comparison.
        floating = pa.types.is_floating(cells.type)
        return pc.if_else(pc.is_nan(cells), None, cells) if floating else cells
    try:
        values = getattr(rows, use)(column)
    except InputError as error:
        advice = "To compare this column as text in --where, put the value in single quotes."
        raise InputError(f"{error} {advice}" if use == "numbers" else str(error)) from None
    return pa.array(values, pa.string() if values.dtype == object else None, from_pandas=True)
