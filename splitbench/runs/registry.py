"""``registry.toml``: a team's league of corpora, boards and entries."""

import itertools
import math
import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from splitbench.contract.errors import InputError, unknown_name
from splitbench.corpus.options import DEMO
from splitbench.options.fields import RANKING, checked
from splitbench.results import FORMAT
from splitbench.runs.settings import options_about
from splitbench.storage.files import INPUTS

FILE_NAME = "registry.toml"
MOST_ENTRIES = 1000

_NUMBER = (int, float)
_TEXTS = (str, list)
_OPTIONS = options_about(*RANKING)
_LISTS = dict.fromkeys(("corpora", "boards", "entries", "protocols"), list)
_TOP = {"format": int, "check": dict} | _LISTS
_BOARD = {"performance": str, "baseline": str}
_ENTRY = {
    "name": str,
    "parameters": dict,
    "grid": dict,
    "owner": str,
    "reference": str,
    "requires": _TEXTS,
}
_CHECK = {"record": str, "margin": (str, *_NUMBER), "absolute_margin": (dict, *_NUMBER)}
_WORDS = {
    str: "text in quotes",
    int: "a whole number",
    float: "a number",
    list: "a list",
    dict: "a table",
}


@attrs.frozen(kw_only=True)
class Entry:
    """One row of the league. ``requires`` holds requirements such as ``"acme-rules>=1.2"``."""

    methodology: object
    parameters: Mapping[str, Any] = attrs.field(factory=dict)
    name: str | None = None
    owner: str | None = None
    reference: str | None = None
    requires: tuple[str, ...] = ()


@attrs.frozen
class BoardChoice:
    performance: object
    baseline: object = None


@attrs.frozen
class CorpusChoice:
    """Where a corpus is, and the options with which it is read and run."""

    name: str | None
    source: Any
    options: Mapping[str, Any] = attrs.field(factory=dict)


@attrs.frozen
class Registry:
    """What a registry says. The default one says nothing."""

    path: Path | None = None
    options: Mapping[str, Any] = attrs.field(factory=dict)
    corpora: tuple[CorpusChoice, ...] = ()
    boards: tuple[BoardChoice, ...] = ()
    entries: tuple[Entry, ...] = ()
    protocols: tuple[Entry, ...] = ()
    check: Mapping[str, Any] = attrs.field(factory=dict)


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
    options = {key: document.pop(key) for key in document.keys() & _OPTIONS}
    _check(document, _TOP | dict.fromkeys(_OPTIONS), "at the top")
    corpora = tuple(_corpus(table, where, path) for table, where in _tables(document, "corpora"))
    names = [corpus.name for corpus in corpora]
    if twice := {name for name in names if names.count(name) > 1}:
        raise InputError(f"Two corpora are named {twice.pop()!r}. Give each its own name.")
    check = _check(document.get("check", {}), _CHECK, "in [check]")
    return Registry(
        path=path,
        options=checked(options, _OPTIONS, "key at the top:"),
        corpora=corpora,
        boards=tuple(
            BoardChoice(**_check(table, _BOARD, where, "performance"))
            for table, where in _tables(document, "boards")
        ),
        entries=_all_entries(document, "entries", "methodology"),
        protocols=_all_entries(document, "protocols", "protocol"),
        check=check | ({"record": path.parent / check["record"]} if "record" in check else {}),
    )


def _tables(document: dict[str, Any], key: str) -> Iterator[tuple[dict[str, Any], str]]:
    for number, table in enumerate(document.get(key, []), 1):
        if not isinstance(table, dict):
            raise InputError(f"Write each of the {key} as a table that starts with [[{key}]].")
        yield table, f"in [[{key}]] number {number}"


def _check(
    table: dict[str, Any], types: Mapping[str, Any], where: str, required: str | None = None
) -> dict[str, Any]:
    for key, value in table.items():
        if key not in types:
            moved = "Settings go above the first table." if key in _OPTIONS else ""
            raise unknown_name(f"key {where}:", key, types, moved)
        allowed = types[key] if isinstance(types[key], tuple) else (types[key],)
        if isinstance(value, bool) or not isinstance(value, allowed):
            wanted = " or ".join(
                _WORDS[kind] for kind in allowed if allowed != _NUMBER or kind is float
            )
            hint = f", written as [[{key}]]" if allowed == (list,) else ""
            raise InputError(f"{key} {where} must be {wanted}{hint}, not {value!r}.")
    if required and required not in table:
        raise InputError(f"The key {required} is missing {where}.")
    return table


def _texts(value: str | list[Any], key: str, where: str) -> tuple[str, ...]:
    texts = (value,) if isinstance(value, str) else tuple(value)
    if not all(isinstance(text, str) for text in texts):
        raise InputError(f"{key} {where} must hold text in quotes, not {value!r}.")
    return texts


def _corpus(table: dict[str, Any], where: str, registry: Path) -> CorpusChoice:
    own: dict[str, Any] = {key: table.pop(key) for key in ("name", "path") if key in table}
    if "path" not in own:
        raise InputError(f"The key path is missing {where}. It has: {', '.join([*own, *table])}.")
    texts = _texts(_check(own, {"name": str, "path": _TEXTS}, where)["path"], "path", where)
    if not texts:
        raise InputError(f"path {where} is empty.")
    paths = [registry.parent / Path(text).expanduser() for text in texts]
    source = DEMO if texts == (DEMO,) else paths[0] if len(paths) == 1 else paths
    return CorpusChoice(
        own.get("name", paths[0].stem), source, checked(table, _OPTIONS, f"key {where}:")
    )


def _all_entries(document: dict[str, Any], key: str, plugin: str) -> tuple[Entry, ...]:
    return tuple(entry for found in _tables(document, key) for entry in _entries(*found, plugin))


def _entries(table: dict[str, Any], where: str, plugin: str) -> Iterator[Entry]:
    """Yield one entry for each point of the grid."""
    fields = dict(_check(table, _ENTRY | {plugin: str}, where, plugin))
    fields["methodology"] = fields.pop(plugin)
    grid, fixed = fields.pop("grid", {}), fields.pop("parameters", {})
    fields["requires"] = _texts(fields.get("requires", []), "requires", where)
    for key, values in grid.items():
        if not isinstance(values, list) or not values or key in fixed:
            raise InputError(
                f"grid.{key} {where} must be a list of values, and not a parameter too."
            )
    if grid and "name" in fields:
        raise InputError(f"A grid makes several rows, so it cannot have one name ({where}).")
    if (count := math.prod(map(len, grid.values()))) > MOST_ENTRIES:
        raise InputError(f"The grid {where} has {count:,} points; the limit is {MOST_ENTRIES:,}.")
    for point in itertools.product(*grid.values()):
        yield Entry(**fields, parameters=fixed | dict(zip(grid, point, strict=True)))
