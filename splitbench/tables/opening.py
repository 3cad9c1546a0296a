"""From what the user names to a table."""

import importlib.util
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import attrs

from splitbench.contract.errors import InputError, unknown_name
from splitbench.storage.files import INPUTS
from splitbench.storage.urls import STORES, WEB, Url, is_url, public
from splitbench.tables import delimited
from splitbench.tables.dates import DATE_ORDERS
from splitbench.tables.documents import RowKeys, is_json, open_json
from splitbench.tables.files import File, files_named
from splitbench.tables.numbers import Notation
from splitbench.tables.sources import Parquet, Source, from_object
from splitbench.tables.table import FILENAME, Table

_HEAD_BYTES = 1 << 20
_DOWNLOADS = 16


def open_table(
    source: Any,
    *,
    sheet: str | None = None,
    table: str | None = None,
    query: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    row_keys: RowKeys | None = None,
) -> Table:
    """Open a table. Parquet, databases and large CSV files are read when rows are asked for.

    Parameters
    ----------
    source
        A CSV, Excel, Parquet or JSON file, on disk or on object storage; a folder or zip archive
        of them, in which ``key=value`` subfolders become columns; a pattern such as
        ``exports/*.csv``; ``-`` for standard input; a database's URL or file; a pandas, Polars,
        Arrow or Ibis table; or a list of any of these. A ``Table`` is returned as it is.
    sheet
        The sheet of a workbook that has several.
    table, query
        The table of a database that has several, or a ``SELECT`` statement to read instead.
    decimal
        ``"."`` or ``","``, for a file whose numbers could be read either way.
    date_order
        ``"dmy"``, ``"mdy"`` or ``"ymd"``, for dates such as 01/02/2024.
    row_keys
        Says which objects of a nested JSON document are rows.

    Returns
    -------
    Table
    """
    if isinstance(source, Table):
        return source
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be '.' or ',', not {decimal!r}.")
    if date_order is not None and date_order not in DATE_ORDERS:
        raise unknown_name("--date-order", str(date_order), DATE_ORDERS)
    given = list(source) if isinstance(source, list | tuple) else [source]
    if not given:
        raise InputError("There is no table to read: the list of files is empty.")
    named = [i for i in given if isinstance(i, str | os.PathLike) and not _is_database(i)]
    files = list(dict.fromkeys(file for item in named for file in files_named(item)))
    INPUTS.update(Path(file.path) for file in files if file.filesystem is None)
    hold = sum(file.size for file in files) <= 4 * delimited.SMALL

    def relation(name: str, database: Any) -> Source:
        if not all(map(importlib.util.find_spec, ("ibis", "pyarrow_hotfix"))):
            raise InputError(f"{name} is a database. In splitbench's clone, pip install '.[sql]'.")
        from splitbench.tables.databases import Relation

        return Relation.open(name, database, table, query)

    def opened(file: File, stem: str) -> Source:
        magic = file.magic()
        if magic.startswith(b"SQLite format 3\0") or magic[8:12] == b"DUCK":
            if not file.is_local:
                raise InputError(f"{file.name} is a database, which must be a file on this disk.")
            found = relation(file.name, ("sqlite" if magic[:3] == b"SQL" else "duckdb", file.path))
        else:
            found = _open_file(file, magic, sheet, hold, row_keys)
        return attrs.evolve(found, constants={**file.partition, FILENAME: stem})

    with ThreadPoolExecutor(_DOWNLOADS) as pool:
        each = pool.map if any(file.filesystem for file in files) else map
        sources = list(each(opened, files, _stems(files)))
    for number, item in enumerate(given, 1):
        label = "the table" if len(given) == 1 else f"table {number}"
        if _is_database(item):
            label, database = (public(item), Url.parse(item)) if is_url(item) else (label, item)
            sources.append(attrs.evolve(relation(label, database), constants={FILENAME: label}))
        elif not isinstance(item, str | os.PathLike):
            sources.append(attrs.evolve(from_object(item), name=label, constants={FILENAME: label}))
    if (table or query) and not any(item.is_database for item in sources):
        raise InputError(
            f"--table and --query are for databases, and {sources[0].name} is not one."
        )
    if decimal:
        sources = [attrs.evolve(item, notation=Notation(decimal, stated=True)) for item in sources]
    if len(sources) == 1:
        name = sources[0].name
    elif len(given) == 1:
        name = public(given[0])
    else:
        name = f"{sources[0].name} and {len(sources) - 1:,} more"
    return Table(name, tuple(sources), date_order=date_order)


def _is_database(item: Any) -> bool:
    """Whether it is a database's URL, or an Ibis table or connection."""
    if is_url(item):
        return Url.parse(item).scheme not in (*STORES, *WEB, "file")
    return type(item).__module__.startswith("ibis.")


def _stems(files: Sequence[File]) -> list[str]:
    """Name files without their folder or suffix, unless two would then share a name."""
    stems = [file.stem for file in files]
    if len(set(stems)) == len(stems):
        return stems
    paths = [Path(os.sep, file.path, file.member or "") for file in files]
    common = os.path.commonpath(paths)
    return [path.relative_to(common).as_posix() for path in paths]


def _open_file(
    file: File, magic: bytes, sheet: str | None, hold: bool, row_keys: RowKeys | None
) -> Source:
    if magic.startswith(b"PAR1"):
        return Parquet.open(file)
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from splitbench.tables.workbooks import open_workbook

        return open_workbook(file, sheet)
    small = hold and file.size < delimited.SMALL
    most = delimited.SMALL if small else min(delimited.SMALL, _HEAD_BYTES)
    text, encoding, is_cut = file.text(most if file.data is None else -1)
    if is_json(text) or (text.strip() and file.name.endswith((".json", ".jsonl"))):
        return open_json(file, row_keys)
    return delimited.open_delimited(file, text, encoding, is_cut)
