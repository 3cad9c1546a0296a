"""``splitbench verify``."""

import argparse
from typing import Any

from splitbench.cli.output import add_output_arguments, check_output, emit
from splitbench.cli.run_options import add_plugin_argument
from splitbench.contract.errors import InputError
from splitbench.loading import specs

EXAMPLES = """\
examples:
  splitbench verify                       everything that is installed
  splitbench verify --plugin ours.py      what a file defines
  splitbench verify splitbench-acme       what a distribution offers
  splitbench verify bayes:prior_variance=2+positive paired-swaps
  splitbench verify by-team --context team=checkout,search

exit status: 0 every check passed, 1 one failed, 2 bad input or usage"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help="a plugin, with any parameters, a chain or a distribution (default: what --plugin "
        "loads, or all that is installed)",
    )
    add_plugin_argument(parser)
    data = parser.add_argument_group("the made-up data")
    data.add_argument(
        "--context",
        action="append",
        metavar="COLUMN=VALUE,…",
        help="values of a column that a methodology needs (repeats; default: numbers, text or "
        "dates)",
    )
    data.add_argument(
        "--metric",
        action="append",
        metavar="NAME",
        help="a metric of whole experiments, the reward first (repeats)",
    )
    data.add_argument("--seed", type=int, default=0, help="default: 0")
    parser.add_argument(
        "--timeout",
        type=float,
        default=60.0,
        metavar="SECONDS",
        help="how long one check may take; 0 for no limit (default: 60)",
    )
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from splitbench.testing.verification import verify

    check_output(args)
    result = verify(
        *args.names,
        plugins=args.plugins or (),
        context=dict(map(_column, args.context or ())),
        metrics=args.metric or (),
        seed=args.seed,
        timeout=args.timeout,
    )
    emit(result, args)
    return 0 if result.passed else 1


def _column(text: str) -> tuple[str, list[Any]]:
    name, _, values = text.partition("=")
    if not name or not values:
        raise InputError(f"Write --context as COLUMN=VALUE,VALUE, not as {text!r}.")
    return name, specs.parse(f"context:values=[{values}]")[0][1]["values"]
