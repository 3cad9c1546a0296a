"""The files that a name stands for: on disk, on object storage, in a zip archive or in a pipe."""

import contextlib
import glob
import io
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote, unquote

import attrs
import charset_normalizer
import pyarrow as pa

from splitbench.contract.errors import InputError
from splitbench.storage.pipes import read_pipe
from splitbench.storage.urls import STDIN, STORES, Url, answering, is_url, without_secrets

_SUFFIXES = {".parquet", ".pq", ".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods"}
_PACKED = {".gz", ".bz2", ".zst", ".lz4"}
_CODECS = {rb"\x1f\x8b": "gzip", rb"BZh\d": "bz2", rb"\(\xb5/\xfd": "zstd", rb'\x04"M\x18': "lz4"}
#: With no chunks of text to judge by, the first of these encodings that fits every byte is chosen.
_DECODING: dict[str, Any] = {
    "cp_isolation": ["utf_8", "utf_16", "cp1252"],
    "steps": 1,
    "chunk_size": 0,
    "preemptive_behaviour": False,
}
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError)


@attrs.frozen
class File:
    """Where some bytes are. It holds no open handle, so a worker can be sent it.

    Attributes
    ----------
    name
        What messages call it.
    path, filesystem
        Its absolute path, and Arrow's file system unless it is on this machine's disk.
    member
        Its name in the zip archive at ``path``.
    data
        The bytes at ``path``, if they have been fetched.
    partition
        The columns that folders such as ``year=2024`` give it.
    """

    name: str = attrs.field(eq=False)
    path: str
    size: int = attrs.field(eq=False)
    filesystem: Any = attrs.field(default=None, eq=False, repr=False)
    member: str | None = None
    data: bytes | None = attrs.field(default=None, eq=False, repr=False)
    partition: Mapping[str, str | None] = attrs.field(factory=dict, eq=False)

    @property
    def is_local(self) -> bool:
        """Whether it is an ordinary file on this machine."""
        return self.filesystem is None and self.member is None and self.data is None

    @property
    def stem(self) -> str:
        return _unpacked(self.member or Path(self.name).name).stem

    def open(self) -> pa.NativeFile:
        if self.data is not None:
            file = pa.BufferReader(self.data)
        elif self.filesystem is not None:
            file = self.filesystem.open_input_file(self.path)
        else:
            file = pa.OSFile(self.path)
        return pa.PythonFile(zipfile.ZipFile(file).open(self.member), "r") if self.member else file

    def magic(self) -> bytes:
        """Return the first bytes, which tell its format."""
        with reading(self.name), self.open() as file:
            return bytes(file.read(16))

    def stream(self) -> pa.NativeFile:
        """Open it to be read from the start, through any compression."""
        file = self.open()
        magic = file.read(4)
        file.seek(0)
        codec = next((codec for mark, codec in _CODECS.items() if re.match(mark, magic)), None)
        return pa.input_stream(file, compression=codec)

    def text(self, most: int) -> tuple[str, str, bool]:
        """Return the lines in its first ``most`` bytes, their encoding, and whether more follow."""
        with reading(self.name), io.BufferedReader(self.stream()) as file:
            data = file.read(most)
            if is_cut := len(data) == most:
                data += file.readline()
                data += b"\n" * (len(data) % 2)  # in UTF-16, a line's end takes two bytes
        decoded = charset_normalizer.from_bytes(data, **_DECODING).best()
        text = str(decoded)
        if decoded is None or text[:1000].count("\0") > len(text[:1000]) / 3:
            raise InputError(
                f"Cannot read {self.name} as text. Save it as CSV in UTF-8, Excel or Parquet."
            )
        return text, decoded.encoding, is_cut

    def state(self) -> tuple[int, ...] | None:
        """Return what changes when the file does, ending with the time of that in nanoseconds."""
        with contextlib.suppress(OSError):
            if self.filesystem is not None:
                info = self.filesystem.get_file_info(self.path)
                return info.mtime_ns and (info.size, info.mtime_ns)
            if self.data is None:
                found = Path(self.path).stat()
                return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
        return None


def files_named(item: str | os.PathLike[str]) -> list[File]:
    """Return the file with this name, or those in the folder, pattern or archive that has it."""
    if item == STDIN:
        found = [_piped(STDIN, "standard input")]
    else:
        found = _stored(Url.parse(item)) if is_url(item) else _on_disk(item)
    return [inner for file in found for inner in _unzipped(file)]


def _on_disk(item: str | os.PathLike[str]) -> list[File]:
    def file(path: Path, folders: Path) -> File:
        if not path.is_file():
            return _piped(str(path), str(path))
        size, partition = path.stat().st_size, _partition(folders.as_posix())
        return File(str(path), str(path.resolve()), size, partition=partition)

    path = Path(os.path.expanduser(item))  # noqa: PTH111 (pathlib's raises for an unknown user)
    with reading(str(item)):
        if path.is_dir():
            inside = [f.relative_to(path) for f in sorted(path.rglob("*")) if f.is_file()]
            return _tables(f"The folder {item}", {k.as_posix(): file(path / k, k) for k in inside})
        if path.exists():
            return [file(path, Path())]
        matches = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207 (may be absolute)
        if not matches:
            raise InputError(f"Cannot read {without_secrets(str(item))}: there is no such file.")
        return [file(Path(match), Path(match)) for match in matches]


def _piped(path: str, name: str) -> File:
    with reading(name):
        data = read_pipe(path)
    return File(name, path, len(data), data=data)


def _stored(url: Url) -> list[File]:
    if url.scheme == "file":
        return _on_disk(unquote(url.place))
    if url.scheme not in STORES:
        raise InputError(f"Cannot read {url}: it is not on object storage. Download it first.")
    from pyarrow import fs

    with answering(str(url), url):
        escaped = attrs.evolve(url, place=quote(url.place.rstrip("/"), safe="/%:"))
        filesystem, path = fs.FileSystem.from_uri(escaped.revealed())
        root = f"{url.scheme}://{unquote(url.place).rstrip('/').removesuffix(path)}"

        def file(info: fs.FileInfo, folders: str) -> File:
            where = root + info.path
            return File(where, info.path, info.size, filesystem, partition=_partition(folders))

        if (info := filesystem.get_file_info(path)).is_file:
            return [file(info, "")]
        folder = re.split(r"/[^/]*[*\[]", path)[0]
        listed = filesystem.get_file_info(fs.FileSelector(folder, True, recursive=True))
    inside = {
        i.path[len(folder) + 1 :]: i for i in sorted(listed, key=lambda i: i.path) if i.is_file
    }
    if folder != path:
        pattern = path[len(folder) + 1 :]
        found = [file(i, i.path) for key, i in inside.items() if _matches(key, pattern)]
    else:
        found = (
            _tables(str(url), {key: file(i, key) for key, i in inside.items()}) if inside else []
        )
    if not found:
        raise InputError(f"Cannot read {url}: there is no such file.")
    return found


def _matches(key: str, pattern: str) -> bool:
    """Match as a shell does, where only ``**`` crosses folders."""
    if "**" in pattern:
        return fnmatchcase(key, pattern.replace("**/", "*"))
    return key.count("/") == pattern.count("/") and fnmatchcase(key, pattern)


def _unzipped(file: File) -> list[File]:
    """Return the tables in a zip archive, or the file itself if it is a workbook or no archive."""
    # Asking a store about each of many files would be slow, where their names tell.
    if file.member or (file.filesystem and _unpacked(file.path).suffix in _SUFFIXES):
        return [file]
    if not file.magic().startswith(b"PK\x03\x04"):
        return [file]
    with reading(f"{file.name} as a workbook or a zip archive"), file.open() as opened:
        sizes = {i.filename: i.file_size for i in zipfile.ZipFile(opened).infolist() if i.file_size}
    if sizes.keys() & {"[Content_Types].xml", "mimetype"}:
        return [file]
    members = {
        key: attrs.evolve(
            file,
            name=f"{file.name}/{key}",
            size=size,
            member=key,
            partition={**file.partition, **_partition(key)},
        )
        for key, size in sorted(sizes.items())
    }
    return _tables(f"The archive {file.name}", members)


def _tables(holder: str, files: Mapping[str, File]) -> list[File]:
    """Pick the tables among a folder's files, by their paths within it."""
    shown = {key: file for key, file in files.items() if not re.search(r"(^|/)([._]|~\$)", key)}
    # Hive and Athena write Parquet files without a suffix.
    found = [
        file
        for key, file in shown.items()
        if _unpacked(key).suffix.lower() in _SUFFIXES or file.magic().startswith(b"PAR1")
    ]
    # Beside tables, such files are notes, settings and copies.
    for others in ({".json", ".jsonl", ".ndjson"}, {".zip"}, {".txt"}):
        found = found or [f for key, f in shown.items() if _unpacked(key).suffix.lower() in others]
    if not found:
        raise InputError(f"{holder} holds no CSV, Excel, Parquet or JSON file.")
    return found


def _partition(path: str) -> dict[str, str | None]:
    pairs = [part.split("=", 1) for part in PurePosixPath(path).parent.parts if "=" in part]
    return {unquote(key): None if text == _HIVE_NULL else unquote(text) for key, text in pairs}


def _unpacked(name: str) -> PurePosixPath:
    path = PurePosixPath(name)
    return path.with_suffix("") if path.suffix in _PACKED else path


@contextlib.contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn what a library raises about a file into a message that names it."""
    try:
        yield
    # zipfile raises RuntimeError for a member that needs a password.
    except (OSError, UnicodeError, RuntimeError, pa.ArrowException, *_ZIP_ERRORS) as error:
        cause = os.strerror(n) if (n := getattr(error, "errno", None)) else str(error)
        raise InputError(
            f"Cannot read {name}: {cause.partition(chr(10))[0].rstrip('.')}."
        ) from error
