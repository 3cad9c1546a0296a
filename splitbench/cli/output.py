"""``--format`` and ``-o``, which every command shares."""

import argparse
import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from splitbench.contract.errors import InputError
from splitbench.report.render.escaping import printable
from splitbench.storage.files import INPUTS, head, write_text

if TYPE_CHECKING:
    from splitbench.contract.formats import ReportFormat
    from splitbench.results import Result

_DOCUMENTS = (".md", ".markdown", ".html", ".htm", ".xml")


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("output")
    group.add_argument(
        "--format",
        help="table, json, csv, markdown, html or a plugin's (default: by -o, or else table)",
    )
    group.add_argument("-o", "--output", metavar="FILE", help="write here, not to standard output")
    add_overwrite_argument(group)


def add_overwrite_argument(parser: Any) -> None:
    parser.add_argument(
        "--overwrite", action="store_true", help="replace a file that holds something else"
    )


def output_format(args: argparse.Namespace) -> "ReportFormat":
    """The format that `emit` will write."""
    from splitbench.report import formats

    scope = getattr(args, "plugins", None) or (), getattr(args, "command", None)
    suffix = Path(args.output or "").suffix.lower()
    if args.format or not suffix:
        return formats.find(args.format or "table", *scope)
    known: list[str] = []
    for format in formats.available(*scope):
        if suffix in format.extensions:
            return format
        known += format.extensions
    raise InputError(
        f"Cannot tell a format from the name {args.output}. "
        f"End it in one of {', '.join(known)}, or pass --format."
    )


def check_output(args: argparse.Namespace) -> None:
    """Refuse an ``-o`` that `emit` could not write, or that names an input. Call it first."""
    output_format(args)
    if args.output not in (None, "-"):
        check_writable(args.output)
        if any(_same_file(args.output, given) for given in _other_arguments(args)):
            raise InputError(f"{args.output} is an input of this command. Give -o another name.")


def _other_arguments(args: argparse.Namespace) -> Iterator[object]:
    for name, value in vars(args).items():
        if name not in ("output", "words", "command", "format"):
            yield from value if isinstance(value, list | tuple) else [value]


def _same_file(output: str, given: object) -> bool:
    try:
        return (
            isinstance(given, str | Path)
            and Path(output).is_file()
            and Path(output).samefile(given)
        )
    except (OSError, ValueError):
        return False


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse a path where no file can be written."""
    target = Path(os.path.realpath(path))
    if target in INPUTS and target.is_file():
        raise InputError(f"{path} is an input of this command. Write to another name.")
    if os.path.isdir(target):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        raise InputError(f"Cannot write {path}: it is a folder.")
    if os.path.exists(path):  # noqa: PTH110
        needed = [path, target.parent] if target.is_file() else [path]
    elif os.path.isdir(target.parent):  # noqa: PTH112
        needed = [target.parent]
    else:
        raise InputError(f"Cannot write {path}: there is no folder {Path(path).parent}.")
    if not all(os.access(place, os.W_OK) for place in needed):
        raise InputError(f"Cannot write {path}: permission denied.")


def holds_something_else(path: object) -> InputError:
    return InputError(
        f"{path} already holds something else, so it is left alone. Choose another name, or "
        "replace it with --overwrite."
    )


def _is_replaceable(path: Path, text: str) -> bool:
    """Whether a file is empty, a document or an earlier report like ``text``, and so no data."""
    old, suffix = head(path, 1000), path.suffix.lower()
    if not old or suffix in _DOCUMENTS or (suffix in (".txt", "") and "\n\n" in old):
        return True
    # A report begins with its title, its first columns or "format". Plans and models name a kind.
    marks = re.findall(r'\A\W*[^:\n]{0,30}|^  "kind": .*', old, re.MULTILINE)
    return text.startswith(marks[0]) and all(mark in text for mark in marks)


def emit(result: "Result", args: argparse.Namespace) -> None:
    """Write a result where, and as, the options ask."""
    from splitbench.report.formats import render

    chosen, to_file = output_format(args), args.output not in (None, "-")
    text = render(result, chosen, **({} if to_file else _screen()))
    if chosen.name == "csv":  # it has no room for sentences
        for concern in getattr(result, "concerns", ()):
            print(f"Concern: {printable(concern)}", file=sys.stderr)
    if to_file:
        check_output(args)
        if not (args.overwrite or _is_replaceable(Path(args.output), text)):
            raise holds_something_else(args.output)
        # Without the mark, Excel reads other alphabets in a legacy encoding.
        mark = "\ufeff" if chosen.name == "csv" and not text.isascii() else ""
        write_text(args.output, mark + text)
        print(f"Wrote {printable(args.output)}", file=sys.stderr)
    elif chosen.name == "table" or not hasattr(sys.stdout, "buffer"):
        sys.stdout.write(text)
    else:
        # These are files on their way somewhere, so they are UTF-8 in any locale.
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode())


def _screen() -> dict[str, Any]:
    screen: dict[str, Any] = {"encoding": sys.stdout.encoding or "utf-8"}
    screen["width"] = shutil.get_terminal_size().columns
    if sys.stdout.isatty():
        from rich.console import Console

        console = Console()
        screen["colour"] = bool(console.color_system) and not (
            console.no_color or console.legacy_windows
        )
    return screen
