"""Pipes, which give their bytes only once, though a supervised command may start again."""

import contextlib
import pickle
import sys
import tempfile
from pathlib import Path
from typing import IO

from splitbench.contract.errors import InputError
from splitbench.storage.urls import STDIN

#: A file without a name, in which one attempt leaves what it read for the next.
_spool: IO[bytes] | None = None


def keep_between_attempts() -> None:
    """Let the processes that are forked from now on share what they read from pipes."""
    global _spool
    with contextlib.suppress(OSError):
        _spool = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (it lives as long as we do)


def read_pipe(name: str) -> bytes:
    """Return all that a named pipe, or standard input, holds or once held."""
    if _spool is not None:
        _spool.seek(0)
        with contextlib.suppress(EOFError):
            while True:
                kept: tuple[str, bytes] = pickle.load(_spool)
                if kept[0] == name:
                    return kept[1]
    if name == STDIN and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("The name - stands for standard input, but nothing is piped in.")
    data = sys.stdin.buffer.read() if name == STDIN else Path(name).read_bytes()
    if _spool is not None:
        pickle.dump((name, data), _spool)
    return data
