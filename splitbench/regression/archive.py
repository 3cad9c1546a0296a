"""A record as a file: a ZIP archive of one JSON manifest and some Parquet tables."""

import io
import json
import operator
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
from splitbench.regression.stored import (
    Record,
    StoredBoard,
)
from splitbench.results import FORMAT, plain
from splitbench.runs.settings import Settings
from splitbench.storage.files import replacing
from splitbench.storage.schemas import structure

#: The first member, whose name therefore stands at a fixed place in the file.
MANIFEST = "splitbench-record.json"
_START = 30 + len(MANIFEST)
_MAKE = "Make one with splitbench record."
#: Each of a board's mappings by methodology, with the prefix of its columns.
_PREFIXES = {"scores": "score:", "refit": "refit:", "launches": "launch:"}
_IMAGINED = ("unseen", "redrawn", "sampled")
_IMAGINED_NUMBERS = ("error_slope", "smoothed")
_DAMAGE = (zipfile.BadZipFile, zlib.error, pa.ArrowException, EOFError, OSError, RuntimeError)
_WRONG_FIELDS = (LookupError, TypeError, ValueError, AttributeError)


def is_record(path: Path) -> bool:
    """Whether a file starts as a record does, whatever its format or state."""
    try:
        with path.open("rb") as file:
            return _starts_a_record(file.read(_START))
    except OSError:
        return False


def _starts_a_record(start: bytes) -> bool:
    return start.startswith(b"PK") and start.endswith(MANIFEST.encode())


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
                about["imagined"] = {
                    "designs": {k: row.design for k, row in board.imagined.items()},
                    **{
                        name: plain({k: getattr(row, name) for k, row in board.imagined.items()})
                        for name in _IMAGINED_NUMBERS
                    },
                    **{part: add(part, _columns(board, part)) for part in _IMAGINED},
                }

    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        text = json.dumps(manifest, indent=1, allow_nan=False)
        archive.writestr(zipfile.ZipInfo(MANIFEST), text, zipfile.ZIP_DEFLATED)
        for name, columns in tables.items():
            archive.writestr(zipfile.ZipInfo(name), _parquet(columns))


def _score_columns(board: StoredBoard) -> dict[str, Array]:
    columns: dict[str, Array] = {"test": board.test, "weight": board.weight}
    if board.scale is not None:
        columns["scale"] = board.scale
    for field, prefix in _PREFIXES.items():
        columns |= {prefix + label: values for label, values in getattr(board, field).items()}
    return columns


def _columns(board: StoredBoard, part: str) -> dict[str, Array]:
    found = {label: getattr(row, part) for label, row in board.imagined.items()}
    return {label: values for label, values in found.items() if len(values)}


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
        with path.open("rb") as file:  # once, so that it can be a pipe
            start = file.read(_START)
            content = start + file.read() if start.startswith(b"PK") else b""
    except FileNotFoundError:
        raise InputError(f"There is no record at {path}. {_MAKE}") from None
    except OSError as error:
        raise InputError(f"Cannot read the record {path}: {error.strerror}.") from error
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            manifest = json.loads(archive.read(MANIFEST))
            if (number := operator.index(manifest["format"])) <= FORMAT:
                return _record(manifest, archive)
    except (*_DAMAGE, *_WRONG_FIELDS) as error:
        if not _starts_a_record(start):
            raise InputError(f"{path} is not a splitbench record. {_MAKE}") from None
        raise InputError(
            f"The record {path} is cut short or damaged ({error}). Restore it from version "
            "control, or record again."
        ) from error
    raise InputError(
        f"The record {path} has format {number}, and this splitbench reads format {FORMAT}. "
        "Upgrade splitbench."
    )


def _record(manifest: dict[str, Any], archive: zipfile.ZipFile) -> Record:
    def table(name: str) -> dict[str, Array]:
        read = pq.ParquetFile(pa.BufferReader(archive.read(name))).read()
        return {name: read[name].to_numpy() for name in read.column_names}

    for corpus in manifest["corpora"]:
        Settings(**corpus["settings"])  # refuses what no run could have had
        for group in corpus["groups"]:
            group["tests"] = table(group["tests"])
            for board in group["boards"]:
                name, columns = board["scores"], table(board["scores"])
                finite = all(np.isfinite(values).all() for values in columns.values())
                if not finite or columns["test"].max() >= len(group["tests"]["key"]):
                    raise ValueError(f"{name} holds values that no run gives")
                board |= {name: columns.get(name) for name in ("test", "weight", "scale")}
                imagined = board.get("imagined", {"designs": {}})
                numbers = {name: imagined.get(name, {}) for name in _IMAGINED_NUMBERS}
                parts = {part: table(imagined[part]) for part in _IMAGINED if part in imagined}
                board["imagined"] = {
                    label: {"design": design}
                    | {k: v[label] for k, v in numbers.items() if v.get(label) is not None}
                    | {k: v[label] for k, v in parts.items() if label in v}
                    for label, design in imagined["designs"].items()
                }
                for field, prefix in _PREFIXES.items():
                    own = (name for name in columns if name.startswith(prefix))
                    board[field] = {name.removeprefix(prefix): columns[name] for name in own}
    return structure(manifest, Record)
