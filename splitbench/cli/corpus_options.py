"""The flags of every command that reads a corpus, or any other table."""

import argparse
import os
from pathlib import Path
from typing import Any

_FILE_FLAGS = ("sheet", "decimal", "date_order")
_CORPUS_FLAGS = ("where", "control", "context", "metric", "weight", "scale", "horizon", "by")


def add_corpus_arguments(parser: argparse.ArgumentParser) -> None:
    """Add CORPUS and the reading flags. Each defaults to None, so that a registry's can stand."""
    parser.add_argument(
        "corpus",
        nargs="*",
        metavar="CORPUS",
        help="CSV, Excel or Parquet files, a folder of them, a registry's corpus, or demo",
    )
    add = parser.add_argument_group("reading the corpus").add_argument
    add(
        "--column",
        dest="columns",
        action="append",
        type=_role_and_name,
        metavar="ROLE=NAME",
        help="the column that plays a role, such as estimate=lift (repeats)",
    )
    add("--where", metavar="SQL", help='keep the rows that pass, such as "year >= 2024"')
    add(
        "--control",
        action="append",
        metavar="NAME",
        help="the control arm (repeats); first for the first row; each for every arm in turn",
    )
    add(
        "--context",
        action="append",
        metavar="COLUMN",
        help="let methodologies read a column that was known before each test ran (repeats)",
    )
    add("--metric", action="append", metavar="NAME", help="read only this metric (repeats)")
    add(
        "--lower-is-better",
        action="append",
        nargs="?",
        const=True,
        metavar="METRIC",
        help="turn the signs of this metric (repeats), or of all if none is named",
    )
    add("--weight", metavar="COLUMN", help="weigh tests by a column, by precision, or equal")
    add(
        "--scale",
        choices=("absolute", "relative"),
        help="relative divides each test by its experiment's mean (default: absolute)",
    )
    add("--horizon", type=float, metavar="AGE", help="read every test at this snapshot")
    add("--by", action="append", metavar="COLUMN", help="a board for each value (repeats)")
    add(
        "--interval-level",
        type=float,
        metavar="LEVEL",
        help="the level of the table's intervals, if it has no standard errors",
    )
    add(
        "--correlation",
        action="append",
        type=_pair_and_size,
        metavar="[A,B=]R",
        help="how the noise of all metrics, or of two, correlates (repeats)",
    )
    add_file_arguments(parser)
    parser.set_defaults(settle=_reclaim_corpus)


def _reclaim_corpus(args: argparse.Namespace) -> None:
    """Take back a corpus that follows a bare ``--lower-is-better``, which reads it as a metric."""
    nothing_to_read = not (args.corpus or args.registry or Path("registry.toml").exists())
    for place, word in enumerate(args.lower_is_better or ()):
        if word is True:
            continue
        is_file = "." in word and os.path.isfile(word)  # noqa: PTH113 (never raises)
        is_folder = nothing_to_read and os.path.exists(word)  # noqa: PTH110
        if is_file or is_folder or (word == "demo" and not args.corpus):
            args.corpus = [word, *args.corpus]
            args.lower_is_better[place] = True


def add_file_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that settle what a file leaves open."""
    add = parser.add_argument_group("ambiguous files").add_argument
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add("--date-order", choices=("dmy", "mdy", "ymd"), help="how to read 01/02/2024")


def file_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the flags that were given, as keywords of ``open_table``."""
    return _given(args, *_FILE_FLAGS)


def reading_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the flags that were given, as keywords of ``read_corpus``."""
    options = _given(args, *_FILE_FLAGS, *_CORPUS_FLAGS, "interval_level")
    for role, name in args.columns or ():
        options.setdefault("columns", {}).setdefault(role, []).append(name)
    if args.lower_is_better:
        options["lower_is_better"] = True in args.lower_is_better or args.lower_is_better
    if args.correlation:
        options["correlation"] = dict(args.correlation)
    return options


def _given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def _role_and_name(text: str) -> tuple[str, str]:
    role, equals, name = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write ROLE=NAME, such as estimate=lift, not {text!r}")
    return role, name


def _pair_and_size(text: str) -> tuple[str, str]:
    pair, _, size = text.rpartition("=")
    return pair or "*", size
