"""``splitbench alpha``."""

import argparse

from splitbench.cli.output import add_output_arguments, check_output
from splitbench.cli.run_options import add_run_arguments, deliver, run_options

EXAMPLES = """\
examples:
  splitbench alpha demo -m empirical-bayes -m positive
  splitbench alpha tests.csv -m shrinkage --alphas 0.3,0.5,0.7,0.9,0.97
  splitbench alpha tests.csv -o curves.html"""


def shares(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser, without=["alpha"])
    parser.add_argument_group("the curve").add_argument(
        "--alphas",
        type=shares,
        action="extend",
        metavar="A,B,...",
        help="training shares; 1 is always added (default: 0.5, 0.667, 0.8 and 0.9)",
    )
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from splitbench.studies.alpha import alpha_curve

    check_output(args)
    return deliver(alpha_curve(args.corpus, alphas=args.alphas, **run_options(args)), args)
