"""``splitbench audit``."""

import argparse

from splitbench.cli.output import add_output_arguments, check_output
from splitbench.cli.run_options import add_one_methodology_arguments, deliver, run_options

EXAMPLES = """\
examples:
  splitbench audit demo                              (the rule significant, at p < 0.05)
  splitbench audit tests.csv -m significant:p=0.1 -o audit.html"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_one_methodology_arguments(
        parser,
        "--rule",
        help="the launch rule in use (default: the registry's baseline, or significant)",
        without=("alpha",),
    )
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from splitbench.studies.audit import audit

    check_output(args)
    return deliver(audit(args.corpus, args.methodology, **run_options(args)), args)
