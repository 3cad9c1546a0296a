"""Writing a plan's files without losing those that a running test depends on."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

from splitbench.contract.errors import InputError
from splitbench.storage.files import head, replacing

KIND = "head-to-head plan"
PLAN_FILE = "plan.json"
PAGE_FILE = "plan.html"
SCHEDULE_FILE = "schedule.csv"
CHANGES_FILES = "changes-*.csv"
EDITOR_FILES = "editor-*.csv"

_HEADERS = ("Date,Action,Location,Location ID", "Campaign,Campaign status,Location ID")


def check_replaceable(path: str | os.PathLike[str], text: str) -> None:
    """Refuse to put ``text`` in the place of anything else."""
    file, data = Path(path), text.encode()
    if head(file) and (file.stat().st_size != len(data) or file.read_bytes() != data):
        raise InputError(
            f"{path} already holds something else, which a running test may depend on. "
            "Choose another name, or replace it with --overwrite."
        )


def is_plan_file(path: str | os.PathLike[str]) -> bool:
    return f'"kind": "{KIND}"' in head(Path(path))


def is_exported(path: str | os.PathLike[str]) -> bool:
    """Whether a file is one of those that were saved beside a plan."""
    file = Path(path)
    ours = any(map(file.match, (PAGE_FILE, SCHEDULE_FILE, CHANGES_FILES, EDITOR_FILES)))
    return ours and is_plan_file(file.with_name(PLAN_FILE))


def write_folder(folder: Path, texts: Mapping[str, str], overwrite: bool) -> list[Path]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    if not overwrite:
        check_replaceable(folder / PLAN_FILE, texts[PLAN_FILE])
        for name, text in texts.items():
            # The page of one plan differs with the command that drew it.
            if name != PAGE_FILE or not is_exported(folder / name):
                check_replaceable(folder / name, text)
    # Changes for competitors of the plan that is replaced would pass for this one's.
    stale = [
        file
        for file in folder.glob("*.csv")
        if overwrite and file.name not in texts and is_exported(file)
        if head(file).startswith(_HEADERS)
    ]
    # All are written before any takes its place, so a full disk cannot mix two draws.
    with contextlib.ExitStack() as pending:
        for name, text in texts.items():
            pending.enter_context(replacing(folder / name)).write_bytes(text.encode())
        for file in stale:
            file.unlink()
    return [folder / name for name in texts]
