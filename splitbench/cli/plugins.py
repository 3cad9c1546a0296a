"""``splitbench plugins``."""

import argparse

from splitbench.cli.output import add_output_arguments, check_output, emit
from splitbench.cli.run_options import add_plugin_argument, exit_status

EXAMPLES = """\
examples:
  splitbench plugins
  splitbench plugins --plugin ours.py --format json"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_plugin_argument(parser)
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from splitbench.studies.listing import plugins

    check_output(args)
    listing = plugins(args.plugins or ())
    emit(listing, args)
    return exit_status(listing.problems)
