"""A record as a file: a ZIP archive of one JSON manifest and some Parquet tables."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from splitbench.contract.arrays import Array
from splitbench.contract.errors import InputError
from splitbench.files import replacing
from splitbench.ranking.settings import Settings
from splitbench.regression.stored import (
    Record,
    Step,
    StoredBoard,
    StoredCorpus,
    StoredEntry,
    StoredFunction,
    StoredGroup,
)
from splitbench.results import FORMAT, plain

#: The first member, whose name therefore stands at a fixed place in the file.
MANIFEST = "splitbench-record.json"
_NAME_OFFSET = 30
#: Each of a board's mappings by methodology, with the prefix of its columns.
_PREFIXES = {"scores": "score:", "refit": "refit:", "launches": "launch:"}
_DAMAGE = (zipfile.BadZipFile, zlib.error, pa.ArrowException, EOFError, OSError, RuntimeError)
_WRONG_FIELDS = (LookupError, TypeError, ValueError, AttributeError)


def is_record(path: Path) -> bool:
    """Whether a file starts as a record does, whatever its format or state."""
    with path.open("rb") as file:
        start = file.read(_NAME_OFFSET + len(MANIFEST))
    return start.startswith(b"PK") and start[_NAME_OFFSET:] == MANIFEST.encode()


def write_record(record: Record, path: Path) -> None:
    """Replace ``path`` whole or not at all. The same record gives the same bytes."""
    manifest = {"format": FORMAT, **plain(record)}
    tables: dict[str, Mapping[str, Array]] = {}

    def add(kind: str, columns: Mapping[str, Array]) -> str:
        name = f"{len(tables) + 1}-{kind}.parquet"
        tables[name] = columns
        return name

    for corpus, about_corpus in zip(record.corpora, manifest["corpora"], strict=True):
        for group, about_group in zip(corpus.groups, about_corpus["groups"], strict=True):
            about_group["tests"] = add("tests", group.tests)
            for board, about in zip(group.boards, about_group["boards"], strict=True):
                about["scores"] = add("scores", _score_columns(board))
                about["null"] = add("null", board.null) if board.null else None

    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        text = json.dumps(manifest, indent=1, allow_nan=False)
        archive.writestr(zipfile.ZipInfo(MANIFEST), text, zipfile.ZIP_DEFLATED)
        for name, columns in tables.items():
            archive.writestr(zipfile.ZipInfo(name), _parquet(columns))


def _score_columns(board: StoredBoard) -> dict[str, Array]:
    columns: dict[str, Array] = {"test": board.test, "weight": board.weight}
    for field, prefix in _PREFIXES.items():
        columns |= {prefix + label: values for label, values in getattr(board, field).items()}
    return columns


def _parquet(columns: Mapping[str, Array]) -> memoryview:
    encodings = {"f": "BYTE_STREAM_SPLIT", "i": "DELTA_BINARY_PACKED"}
    sink = pa.BufferOutputStream()
    pq.write_table(
        pa.table(dict(columns)),
        sink,
        compression="zstd",
        use_dictionary=False,
        column_encoding={k: encodings.get(v.dtype.kind, "PLAIN") for k, v in columns.items()},
        write_statistics=False,
        store_schema=False,
    )
    return memoryview(sink.getvalue()).cast("B")


def read_record(path: Path) -> Record:
    """Read a whole record, or say why it cannot be."""
    try:
        starts_right = is_record(path)
    except FileNotFoundError:
        raise InputError(
            f"There is no record at {path}. Make one with splitbench record."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot read the record {path}: {error.strerror}.") from error
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read(MANIFEST))
            if (number := manifest["format"]) == FORMAT:
                return _record(manifest, archive)
            newer = number > FORMAT
    except (*_DAMAGE, *_WRONG_FIELDS) as error:
        if starts_right:
            raise InputError(
                f"The record {path} is cut short or damaged ({error}). Restore it from version "
                "control, or record again."
            ) from error
        newer = False
    if newer:
        raise InputError(
            f"The record {path} has format {number}, and this splitbench reads format {FORMAT}. "
            "Upgrade splitbench."
        )
    raise InputError(f"{path} is not a splitbench record. Make one with splitbench record.")


def _record(manifest: dict[str, Any], archive: zipfile.ZipFile) -> Record:
    def table(name: str) -> dict[str, Array]:
        read = pq.ParquetFile(pa.BufferReader(archive.read(name))).read()
        return {name: read[name].to_numpy() for name in read.column_names}

    def board(about: dict[str, Any], tests: int) -> StoredBoard:
        columns = table(about["scores"])
        by_label = {
            field: {k.removeprefix(prefix): v for k, v in columns.items() if k.startswith(prefix)}
            for field, prefix in _PREFIXES.items()
        }
        if (
            not all(np.isfinite(v).all() for v in columns.values())
            or columns["test"].max() >= tests
        ):
            raise ValueError(f"{about['scores']} holds values that no run gives")
        return StoredBoard(
            performance=about["performance"],
            probe=tuple(about["probe"]),
            test=columns["test"],
            weight=columns["weight"],
            null=table(about["null"]) if about["null"] else {},
            **by_label,
        )

    def group(about: dict[str, Any]) -> StoredGroup:
        tests = table(about["tests"])
        boards = tuple(board(each, len(tests["key"])) for each in about["boards"])
        return StoredGroup(**about | {"tests": tests, "boards": boards})

    def corpus(about: dict[str, Any]) -> StoredCorpus:
        Settings(**about["settings"])
        parts = {"sources": tuple(about["sources"]), "groups": tuple(map(group, about["groups"]))}
        return StoredCorpus(**about | parts)

    def entry(about: dict[str, Any]) -> StoredEntry:
        return StoredEntry(**about | {"steps": tuple(Step(**step) for step in about["steps"])})

    parts = {
        "plugins": tuple(manifest["plugins"]),
        "entries": tuple(map(entry, manifest["entries"])),
        "functions": tuple(
            StoredFunction(**about | {"step": Step(**about["step"])})
            for about in manifest["functions"]
        ),
        "corpora": tuple(map(corpus, manifest["corpora"])),
    }
    return Record(**{key: value for key, value in manifest.items() if key != "format"} | parts)
