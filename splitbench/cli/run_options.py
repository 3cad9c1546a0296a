"""The flags of every command that scores methodologies on a corpus."""

import argparse
import sys
from collections.abc import Iterable
from typing import Any

from splitbench.cli.corpus_options import add_corpus_arguments, reading_options
from splitbench.report.render.escaping import printable

_NAMES = (
    "methodologies performance baseline plugins registry alpha confidence_level nodes draws seed "
    "split per_experiment reward jobs scheduler cache timeout"
)


def add_plugin_argument(parser: "argparse._ActionsContainer") -> None:
    parser.add_argument(
        "--plugin",
        dest="plugins",
        action="append",
        metavar="FILE.py",
        help="load plugins from a file (repeats)",
    )


def add_run_arguments(parser: argparse.ArgumentParser, *, alpha: bool = True) -> None:
    """Add the corpus, who plays, how tests are split, and where the work runs."""
    who = parser.add_argument_group("what to compare")
    who.add_argument(
        "-m",
        "--methodology",
        dest="methodologies",
        action="append",
        metavar="NAME",
        help="a methodology, as name, name:key=value or first+second (repeats; default: the "
        "registry's entries, or all that are installed)",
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
    who.add_argument(
        "--per-experiment",
        action="store_true",
        default=None,
        help="score each experiment once, on the one arm that a rule launches",
    )
    who.add_argument("--reward", metavar="METRIC", help="the metric that pays; per experiment")
    add_plugin_argument(who)
    who.add_argument("--registry", metavar="FILE", help="a registry other than ./registry.toml")
    add_corpus_arguments(parser)

    how = parser.add_argument_group("splitting and intervals")
    if alpha:
        how.add_argument(
            "--alpha",
            type=float,
            help="the share of each test that a methodology sees; 1 for the full sample "
            "(default: 0.9)",
        )
    how.add_argument("--confidence-level", type=float, metavar="LEVEL", help="default: 0.95")
    how.add_argument("--nodes", type=int, metavar="N", help="fixed splits (default: 12 to 1,024)")
    how.add_argument("--draws", type=int, metavar="S", help="random splits, in place of nodes")
    how.add_argument("--seed", type=int, help="for random splits (default: 0)")
    how.add_argument(
        "--split",
        choices=("auto", "normal", "exact"),
        help="how counts are split (default: auto, which is exact where events are few)",
    )
    add_work_arguments(parser)


def add_work_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that change where the work is done and never the numbers."""
    work = parser.add_argument_group("work")
    work.add_argument(
        "--jobs", type=int, metavar="N", help="workers for unit data (default: all cores)"
    )
    work.add_argument("--scheduler", metavar="ADDRESS", help="run unit data on this Dask scheduler")
    work.add_argument(
        "--no-cache",
        dest="cache",
        action="store_false",
        default=None,
        help="neither reuse nor keep each experiment's reduced output",
    )
    work.add_argument(
        "--timeout",
        type=float,
        metavar="SECONDS",
        help="how long one call of a plugin may take; 0 for no limit (default: 300)",
    )


def run_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the flags that were given, as keywords of ``leaderboard`` after the corpus."""
    given = {name: getattr(args, name, None) for name in _NAMES.split()}
    return reading_options(args) | {k: value for k, value in given.items() if value is not None}


def exit_status(failures: Iterable[str]) -> int:
    """Name each plugin's failure on standard error, and return 3 if there was any."""
    distinct = dict.fromkeys(failures)
    for failure in distinct:
        print(f"splitbench: {printable(failure)}", file=sys.stderr)
    return 3 if distinct else 0
