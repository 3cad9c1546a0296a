"""The flags of the commands that read a corpus and score on it, made from the declared options."""

import argparse
import os
import sys
from collections.abc import Container, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from splitbench.cli.output import emit
from splitbench.options.fields import RANKING, READING, RUNNING, Topic
from splitbench.report.render.escaping import printable
from splitbench.runs.settings import options_about
from splitbench.storage.urls import STDIN, is_url

if TYPE_CHECKING:
    from splitbench.ranking.boards import Boards

_TITLES: dict[Topic, str] = {
    "reading": "reading the corpus",
    "file": "opening files",
    "scores": "splitting and scoring",
    "work": "work",
    "report": "what else to measure or show",
}
_CHOICES = ("methodologies", "performance", "baseline", "plugins", "registry")


def add_options(
    parser: argparse.ArgumentParser, *topics: Topic, without: Container[str] = ()
) -> None:
    """Add a flag for each option of these topics, with no default, so a registry's stands."""
    for topic in topics:
        group = parser.add_argument_group(_TITLES[topic])
        for name, option in options_about(topic).items():
            if name not in without:
                how: dict[str, Any] = dict(option.values.argparse, dest=name, default=None)
                how |= {"metavar": option.metavar} if option.metavar else {}
                repeats = " (repeats)" if how.get("action") == "append" else ""
                text = option.help.replace("%", "%%") + repeats
                group.add_argument(option.flag(name), help=text, **how)


def given_options(args: argparse.Namespace, *topics: Topic) -> dict[str, Any]:
    """Return the flags of these topics that were given, as keywords."""
    return {
        name: option.values.gather(value)
        for name, option in options_about(*topics).items()
        if (value := getattr(args, name, None)) is not None
    }


def add_plugin_argument(parser: "argparse._ActionsContainer") -> None:
    parser.add_argument(
        "--plugin",
        dest="plugins",
        action="append",
        metavar="FILE.py",
        help="load plugins from a file (repeats)",
    )


def add_corpus_arguments(parser: argparse.ArgumentParser) -> None:
    """Add CORPUS, the registry that may name it, and how to read it."""
    parser.add_argument(
        "corpus",
        nargs="*",
        metavar="CORPUS",
        help="CSV, Excel, Parquet or JSON files, a folder or URL of them, - for standard input, "
        "a database's URL or file, a registry's corpus, or demo",
    )
    parser.add_argument("--registry", metavar="FILE", help="a registry other than ./registry.toml")
    add_options(parser, *READING)
    parser.set_defaults(settle=_reclaim_corpus)


def _reclaim_corpus(args: argparse.Namespace) -> None:
    """Take back a corpus that follows a bare ``--lower-is-better``, which reads it as a metric."""
    nothing_to_read = not (args.corpus or args.registry or Path("registry.toml").exists())
    for place, word in enumerate(args.lower_is_better or ()):
        if word is True:
            continue
        is_file = "." in word and os.path.isfile(word)  # noqa: PTH113 (never raises)
        is_folder = nothing_to_read and os.path.exists(word)  # noqa: PTH110
        if (
            is_file
            or is_folder
            or is_url(word)
            or word == STDIN
            or (word == "demo" and not args.corpus)
        ):
            args.corpus = [word, *args.corpus]
            args.lower_is_better[place] = True


def add_run_arguments(parser: argparse.ArgumentParser, *, without: Container[str] = ()) -> None:
    """Add the corpus, what to compare, how tests are split, and where the work runs."""
    who = parser.add_argument_group("what to compare")
    who.add_argument(
        "-m",
        "--methodology",
        dest="methodologies",
        action="append",
        metavar="NAME",
        help="a methodology, as name, name:key=value or first+second; name:key=[a,b] sweeps "
        "(repeats; default: the registry's entries, or all that are installed)",
    )
    who.add_argument(
        "--performance",
        action="append",
        metavar="NAME",
        help="what to score (repeats; default: squared-error and launch-only-value)",
    )
    who.add_argument(
        "--baseline",
        action="append",
        metavar="NAME",
        help="the estimator or the rule to compare with (default: unbiased and significant)",
    )
    _add_the_rest(parser, who, without)


def add_one_methodology_arguments(
    parser: argparse.ArgumentParser, *flags: str, without: Container[str] = (), **how: Any
) -> "argparse._ArgumentGroup":
    """The same for a command that takes one ``methodology``. Return its group."""
    who = parser.add_argument_group("the methodology")
    who.add_argument("-m", "--methodology", *flags, metavar="NAME", **how)
    _add_the_rest(parser, who, without)
    return who


def _add_the_rest(
    parser: argparse.ArgumentParser, who: "argparse._ArgumentGroup", without: Container[str]
) -> None:
    add_plugin_argument(who)
    add_corpus_arguments(parser)
    add_options(parser, *(topic for topic in RUNNING if topic not in READING), without=without)


def run_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the flags that were given, as keywords of ``leaderboard`` after the corpus."""
    chosen = {name: getattr(args, name) for name in _CHOICES if getattr(args, name, None)}
    return chosen | given_options(args, *RANKING)


def exit_status(failures: Iterable[str]) -> int:
    """Name each plugin's failure on standard error, and return 3 if there was any."""
    distinct = dict.fromkeys(failures)
    for failure in distinct:
        print(f"splitbench: {printable(failure)}", file=sys.stderr)
    return 3 if distinct else 0


def deliver(result: "Boards[Any]", args: argparse.Namespace) -> int:
    """Write a result with the command that made it, and return the exit status."""
    emit(attrs.evolve(result, runs=tuple({**r, "command": args.words} for r in result.runs)), args)
    return exit_status(result.failures)
