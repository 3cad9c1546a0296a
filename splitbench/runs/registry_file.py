"""Read and check ``registry.toml``. Only a run that has one imports this."""

import itertools
import math
import os
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import attrs

from splitbench.contract.errors import InputError, unknown_name
from splitbench.corpus.options import DEMO
from splitbench.options.fields import RANKING, checked
from splitbench.results import FORMAT
from splitbench.runs.registry import (
    FILE_NAME,
    MOST_ENTRIES,
    BoardChoice,
    CheckTable,
    CorpusChoice,
    Entry,
    Registry,
    ReplaysTable,
)
from splitbench.runs.settings import options_about
from splitbench.storage.files import INPUTS
from splitbench.storage.schemas import structure
from splitbench.storage.urls import is_path, public

T = TypeVar("T")

_OPTIONS = options_about(*RANKING)
_TOP = ("format", "plugins", "check", "replays", "corpora", "boards", "entries", "protocols")


@attrs.frozen
class _TopTable:
    plugins: str | list[str] = attrs.field(factory=list)


@attrs.frozen
class _BoardTable:
    performance: str
    baseline: str | None = None


@attrs.frozen
class _CorpusTable:
    path: str | list[str]
    name: str | None = None


@attrs.frozen(kw_only=True)
class _RowTable:
    name: str | None = None
    parameters: dict[str, Any] = attrs.field(factory=dict)
    grid: dict[str, Any] = attrs.field(factory=dict)
    owner: str | None = None
    reference: str | None = None
    requires: str | list[str] = attrs.field(factory=list)
    formerly: str | list[str] = attrs.field(factory=list)


@attrs.frozen(kw_only=True)
class _EntryTable(_RowTable):
    methodology: str


@attrs.frozen(kw_only=True)
class _ProtocolTable(_RowTable):
    protocol: str


def read_registry(path: str | os.PathLike[str] = FILE_NAME) -> Registry:
    """Read and check a registry. Its paths are relative to its own folder."""
    path = Path(path)
    INPUTS.add(path.resolve())
    try:
        return _parse(tomllib.loads(path.read_text(encoding="utf-8-sig")), path)
    except OSError as error:
        raise InputError(f"Cannot read the registry {path}: {error.strerror}.") from error
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _parse(document: dict[str, Any], path: Path) -> Registry:
    if document.get("format") != FORMAT:
        if isinstance(document.get("format"), int) and document["format"] > FORMAT:
            raise InputError(f"Format {document['format']} needs a newer splitbench. Upgrade it.")
        raise InputError(f"Start the file with the line: format = {FORMAT}")
    own = {key: document.pop(key) for key in _TOP if key in document}
    for key in document.keys() - _OPTIONS:
        raise unknown_name("key at the top:", key, [*_TOP, *_OPTIONS])
    corpora = tuple(_corpus(table, where, path) for table, where in _tables(own, "corpora"))
    names = [corpus.name for corpus in corpora]
    if twice := {name for name in names if names.count(name) > 1}:
        raise InputError(f"Two corpora are named {twice.pop()!r}. Give each its own name.")
    top = structure(own, _TopTable, "at the top")
    boards = (_table(_BoardTable, *found) for found in _tables(own, "boards"))
    return Registry(
        path=path,
        options=checked(document, _OPTIONS, "key"),
        plugins=tuple(path.parent / file for file in _texts(top.plugins)),
        corpora=corpora,
        boards=tuple(BoardChoice(board.performance, board.baseline) for board in boards),
        entries=tuple(e for found in _tables(own, "entries") for e in _rows(_EntryTable, *found)),
        protocols=tuple(
            entry for found in _tables(own, "protocols") for entry in _rows(_ProtocolTable, *found)
        ),
        replays=_table(ReplaysTable, own.get("replays", {}), "in [replays]"),
        check=_table(CheckTable, own.get("check", {}), "in [check]"),
    )


def _tables(document: dict[str, Any], key: str) -> Iterator[tuple[dict[str, Any], str]]:
    tables = document.get(key, [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError(f"{key} at the top must be a list, written as [[{key}]], not {tables!r}.")
    return ((table, f"in [[{key}]] number {number}") for number, table in enumerate(tables, 1))


def _table(kind: type[T], table: Any, where: str) -> T:
    if not isinstance(table, dict):
        raise InputError(f"What is {where} must be a table, not {table!r}.")
    try:
        return structure(table, kind, where, closed=True)
    except InputError as error:
        moved = " Settings go above the first table." if table.keys() & _OPTIONS else ""
        raise InputError(f"{error}{moved}") from error


def _texts(value: str | list[str]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value)


def _corpus(table: dict[str, Any], where: str, registry: Path) -> CorpusChoice:
    if "path" not in table:
        raise InputError(f"The key path is missing {where}. It has: {', '.join(table)}.")
    own = _table(_CorpusTable, {k: table.pop(k) for k in ("name", "path") if k in table}, where)
    if not (texts := _texts(own.path)):
        raise InputError(f"path {where} is empty.")
    paths = [registry.parent / Path(t).expanduser() if is_path(t) else t for t in texts]
    source = DEMO if texts == (DEMO,) else paths[0] if len(paths) == 1 else paths
    name = own.name or str(table.get("table") or Path(public(paths[0]).partition("?")[0]).stem)
    return CorpusChoice(name, source, checked(table, _OPTIONS, f"key {where}:"))


def _rows(kind: type[_RowTable], table: dict[str, Any], where: str) -> Iterator[Entry]:
    """Yield one entry for each point of the grid."""
    row = _table(kind, table, where)
    for key, values in row.grid.items():
        if not isinstance(values, list) or not values or key in row.parameters:
            raise InputError(
                f"grid.{key} {where} must be a list of values, and not a parameter too."
            )
    if row.grid and (row.name or row.formerly):
        raise InputError(f"A grid makes several rows, so it cannot have one name ({where}).")
    if (count := math.prod(map(len, row.grid.values()))) > MOST_ENTRIES:
        raise InputError(f"The grid {where} has {count:,} points; the limit is {MOST_ENTRIES:,}.")
    for point in itertools.product(*row.grid.values()):
        yield Entry(
            methodology=table.get("methodology", table.get("protocol")),
            parameters=row.parameters | dict(zip(row.grid, point, strict=True)),
            name=row.name,
            owner=row.owner,
            reference=row.reference,
            requires=_texts(row.requires),
            formerly=_texts(row.formerly),
            listed=True,
        )
