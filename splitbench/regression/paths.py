"""Where a record is, and where the files are that it names."""

import os
from pathlib import Path, PurePath

from splitbench.regression.stored import Record
from splitbench.runs.registry import Registry


def default_record(registry: Registry) -> Path | None:
    """The registry's ``record``, or else its own name with the suffix ``.record``."""
    if registry.path is None:
        return None
    return registry.path.parent / (registry.check.record or f"{registry.path.stem}.record")


def relative(path: str | os.PathLike[str], folder: Path) -> str:
    """Return the way from ``folder`` to ``path``, which holds in any checkout."""
    # The last part stays as it is: a link to data may point elsewhere on each machine.
    whole = Path(path).expanduser().absolute()
    try:
        return PurePath(
            os.path.relpath(whole.parent.resolve() / whole.name, folder.resolve())
        ).as_posix()
    except ValueError:  # on another drive
        return whole.name


def locate(stored: str, record: Record, path: Path) -> Path:
    """Find a file that the record at ``path`` names.

    A record outside the current folder may be a copy, or another checkout's. This folder's file
    comes first then, since checking the other checkout's code would always pass.
    """
    folder = path.parent.resolve()
    beside = Path(relative(os.path.normpath(folder / stored), Path.cwd()))
    here = Path(relative(os.path.normpath(Path.cwd() / record.folder / stored), Path.cwd()))
    candidates = [beside, here] if folder.is_relative_to(Path.cwd()) else [here, beside]
    return next((found for found in candidates if found.exists()), candidates[0])
