"""JSON as a table: a list of records, JSON Lines, columns, or what a known API answers."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import pandas as pd

from splitbench.contract.errors import InputError
from splitbench.phrases import listing
from splitbench.tables.files import File
from splitbench.tables.names import plain_name
from splitbench.tables.sources import Memory

#: JSON is parsed whole, into about ten times as much memory.
MAX_BYTES = 256 << 20

#: From all the keys in a document to those that make a row, if it is a known export.
RowKeys = Callable[[Sequence[str]], Collection[str]]

_SPACE = re.compile(r"\s*")


def is_json(text: str) -> bool:
    return bool(re.match(r'\s*(\[\s*)*\{\s*"', text))


def open_json(file: File, row_keys: RowKeys | None) -> Memory:
    """Make a row of each record, which also has the plain values of the objects around it."""
    text, _, is_cut = file.text(MAX_BYTES)
    if is_cut:
        raise InputError(f"{file.name} is over the limit of 256 MB for JSON. Save it as Parquet.")
    try:
        documents = list(_documents(text))
        keys = dict.fromkeys(key for record in _objects(documents) for key in record)
        if wanted := set(map(plain_name, row_keys(list(keys)) if row_keys else ())):
            rows = [row for document in documents for row in _holding([(document, {})], wanted)]
        elif len(documents) == 1 and (listed := _by_pandas(documents[0])) is not None:
            rows = listed
        elif len(documents) == 1 and _is_columns(documents[0]):
            rows = pd.DataFrame(documents[0], dtype=object).to_dict("records")
        else:
            rows = [row for document in documents for row in _records(document, file.name)]
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"Cannot read {file.name} as JSON: {error}.") from error
    frame = pd.DataFrame(rows, dtype=object)
    return Memory(name=file.name, header=tuple(frame.columns), data=frame)


def _documents(text: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(), 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        document, end = decoder.raw_decode(text, space.end())
        yield document


def _objects(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict):
        yield node
    for child in node.values() if isinstance(node, dict) else node:
        if isinstance(child, dict | list):
            yield from _objects(child)


def _plain(record: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if not isinstance(value, dict | list)}


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    """Name the values of inner objects by their paths, such as ``control.mean``."""
    inner = ((key, _flat(value)) for key, value in record.items() if isinstance(value, dict))
    return _plain(record) | {f"{key}.{k}": v for key, flat in inner for k, v in flat.items()}


def _holding(level: list[tuple[Any, dict[str, Any]]], wanted: set[str]) -> list[dict[str, Any]]:
    """Return the outermost objects that have all the keys, with those of the objects around.

    Deeper ones repeat the results for slices of the units.
    """
    records = [(item, around | _plain(item)) for node, around in level for item in _listed(node)]
    rows = [known | _flat(item) for item, known in records if wanted <= set(map(plain_name, known))]
    inner = ((child, known) for item, known in records for child in item.values())
    return rows or (_holding(list(inner), wanted) if records else [])


def _listed(node: Any) -> list[dict[str, Any]]:
    if isinstance(node, list):
        return [record for item in node for record in _listed(item)]
    return [node] if isinstance(node, dict) else []


def _by_pandas(document: Any) -> list[dict[str, Any]] | None:
    """Return the rows of pandas' layouts ``split`` and ``table``."""
    match document:
        case {"columns": [str(), *_] as names, "data": [list(), *_] as rows}:
            return [dict(zip(names, row, strict=True)) for row in rows]
        case {"schema": {"fields": _}, "data": [dict(), *_] as rows}:
            return list(map(_flat, rows))
    return None


def _is_columns(document: Any) -> bool:
    """Whether it maps names to lists of values, or to values by row as pandas writes them."""
    if not isinstance(document, dict):
        return False
    columns = [list(c.values()) if isinstance(c, dict) else c for c in document.values()]
    return all(
        isinstance(column, list) and not any(isinstance(cell, dict | list) for cell in column)
        for column in columns
    )


def _records(node: Any, name: str) -> Iterator[dict[str, Any]]:
    """Yield a list's objects, those of the one list in a wrapper, or else the object itself."""
    if isinstance(node, list):
        for item in node:
            if not isinstance(item, dict):
                raise InputError(f"{name} has {str(item)[:40]!r} among its records. Remove it.")
            yield _flat(item)
        return
    if not isinstance(node, dict):
        raise InputError(f"{name} has {str(node)[:40]!r} after its records. Remove it.")
    lists = dict(_lists(node))
    if len(lists) > 1:
        raise InputError(f"{name} has several lists of records: {listing(lists)}. Keep one.")
    for records in lists.values():
        yield from (_plain(node) | row for row in _records(records, name))
    if not lists:
        yield _flat(node)


def _lists(record: dict[str, Any]) -> Iterator[tuple[str, list[Any]]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{inner}", found) for inner, found in _lists(value))
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            yield key, value
