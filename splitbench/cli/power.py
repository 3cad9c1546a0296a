"""``splitbench power``."""

import argparse

from splitbench.cli.output import add_output_arguments, check_output
from splitbench.cli.run_options import add_run_arguments, deliver, run_options

EXAMPLES = """\
examples:
  splitbench power demo -m significant:z=1.6
  splitbench power pilot.csv -m npmle --baseline empirical-bayes --relative 2%
  splitbench power pilot.csv -m positive --difference 0.001 --power 0.9"""


def share(text: str) -> float:
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    goal = parser.add_argument_group("what to plan for (default: the difference in the pilot)")
    goal.add_argument("--difference", type=float, metavar="SIZE", help="in the board's unit")
    goal.add_argument(
        "--relative",
        type=share,
        metavar="SHARE",
        help="as a share of the baseline's performance: 0.05 or 5%%",
    )
    goal.add_argument(
        "--power", type=share, default=0.8, help="the chance of detecting it (default: 0.8)"
    )
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from splitbench.studies.planning import power

    check_output(args)
    goal = {"difference": args.difference, "relative": args.relative, "power": args.power}
    return deliver(power(args.corpus, **goal, **run_options(args)), args)
