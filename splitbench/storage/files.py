"""Writing files whole or not at all."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

from splitbench.contract.errors import InputError

#: The files that this process has read as input, which no command may write its report over.
INPUTS: set[Path] = set()


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that takes the place of ``path`` only if the block succeeds."""
    given = Path(path)
    try:
        if given.exists() and not given.is_file():
            yield given  # a device or pipe cannot be replaced, and holds nothing to lose
            return
        final = given.resolve()
        scratch = final.with_name(f".{uuid.uuid4().hex}.part")
        try:
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            if final.exists():
                shutil.copymode(final, scratch)
            scratch.replace(final)
        finally:
            scratch.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def head(path: Path, size: int = 200) -> str:
    """How a file begins, or nothing where there is no file."""
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        return ""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as opened:
            return opened.read(size)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")
