"""From what the user names to a table."""

import glob
import os
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import attrs

from splitbench.contract.errors import InputError, unknown_name
from splitbench.storage.files import INPUTS
from splitbench.tables.dates import DATE_ORDERS
from splitbench.tables.delimited import SMALL, open_delimited
from splitbench.tables.numbers import Notation
from splitbench.tables.sheets import open_workbook
from splitbench.tables.sources import Parquet, Source, from_object, reading
from splitbench.tables.table import FILENAME, Table

_SUFFIXES = {".parquet", ".pq", ".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods"}
_PACKED = {".gz", ".bz2", ".zst", ".lz4"}
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def open_table(
    source: Any,
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
) -> Table:
    """Open a table. Parquet and large CSV files are not read until their rows are asked for.

    Parameters
    ----------
    source
        A CSV, Excel or Parquet file; a folder of them, in which ``key=value`` subfolders become
        columns; a pattern such as ``exports/*.csv``; a pandas, Polars or Arrow table; or a list
        of any of these. A ``Table`` is returned as it is.
    sheet
        The sheet of a workbook that has several.
    decimal
        ``"."`` or ``","``, for a file whose numbers could be read either way.
    date_order
        ``"dmy"``, ``"mdy"`` or ``"ymd"``, for dates such as 01/02/2024.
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
    named = [item for item in given if isinstance(item, str | os.PathLike)]
    files = {file.resolve(): (file, keys) for item in named for file, keys in _files(item)}
    INPUTS.update(files)
    with reading("the files"):
        hold = sum(file.stat().st_size for file, _ in files.values()) <= 4 * SMALL
    sources = [
        attrs.evolve(_open_file(file, sheet, hold), constants={**keys, FILENAME: stem})
        for (file, keys), stem in zip(files.values(), _stems(files), strict=True)
    ]
    for number, item in enumerate(given, 1):
        if not isinstance(item, str | os.PathLike):
            label = "the table" if len(given) == 1 else f"table {number}"
            sources.append(attrs.evolve(from_object(item), name=label, constants={FILENAME: label}))
    if decimal:
        sources = [attrs.evolve(item, notation=Notation(decimal, stated=True)) for item in sources]
    if len(sources) == 1:
        name = sources[0].name
    elif len(given) == 1:
        name = str(given[0])
    else:
        name = f"{sources[0].name} and {len(sources) - 1:,} more"
    return Table(name, tuple(sources), date_order=date_order)


def _files(item: str | os.PathLike[str]) -> list[tuple[Path, dict[str, str | None]]]:
    """Return the files that a name stands for, each with the columns that its folders give."""
    path = Path(os.path.expanduser(item))  # noqa: PTH111 (pathlib's raises for an unknown user)
    with reading(str(item)):
        if path.is_dir():
            found = [file for file in sorted(path.rglob("*")) if _is_data(file, path)]
            if not found:
                raise InputError(f"The folder {item} holds no CSV, Excel or Parquet file.")
            return [(file, _partition(file.relative_to(path))) for file in found]
        if path.exists():
            return [(path, {})]
        matches = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207 (may be absolute)
    if not matches:
        advice = " Download it first." if "://" in str(item) else ""
        raise InputError(f"Cannot read {item}: there is no such file.{advice}")
    return [(Path(match), _partition(Path(match))) for match in matches]


def _is_data(file: Path, folder: Path) -> bool:
    hidden = any(part.startswith((".", "_", "~$")) for part in file.relative_to(folder).parts)
    # Hive and Athena write Parquet files without a suffix.
    known = _unpacked(file).suffix.lower() in _SUFFIXES
    return not hidden and file.is_file() and (known or _magic(file) == b"PAR1")


def _partition(file: Path) -> dict[str, str | None]:
    pairs = [part.split("=", 1) for part in file.parent.parts if "=" in part]
    return {unquote(key): None if text == _HIVE_NULL else unquote(text) for key, text in pairs}


def _stems(files: dict[Path, tuple[Path, Any]]) -> list[str]:
    """Name files without their folder or suffix, unless two would then share a name."""
    stems = [_unpacked(file).stem for file, _ in files.values()]
    if len(set(stems)) == len(stems):
        return stems
    common = os.path.commonpath(list(files))
    return [file.relative_to(common).as_posix() for file in files]


def _unpacked(file: Path) -> Path:
    return file.with_suffix("") if file.suffix in _PACKED else file


def _magic(file: Path) -> bytes:
    if not file.is_file():
        return b""  # a pipe can be read only once
    with reading(str(file)), file.open("rb") as opened:
        return opened.read(4)


def _open_file(file: Path, sheet: str | None, hold: bool) -> Source:
    magic = _magic(file)
    if magic == b"PAR1":
        return Parquet.open(file)
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return open_workbook(file, sheet)
    return open_delimited(file, hold)
