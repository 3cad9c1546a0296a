"""``splitbench inspect``."""

import argparse

from splitbench.cli.output import add_output_arguments, check_output, emit
from splitbench.cli.run_options import add_corpus_arguments, run_options

EXAMPLES = """\
examples:
  splitbench inspect demo
  splitbench inspect tests.csv --column estimate=lift --column std_error=lift_se
  splitbench inspect exports/*.csv --control first -o inspection.html"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_corpus_arguments(parser)
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from splitbench.studies.inspection import inspect

    check_output(args)
    emit(inspect(args.corpus, **run_options(args)), args)
    return 0
