"""``splitbench record``."""

import argparse

from splitbench.cli.check import add_margin_arguments, margin_options
from splitbench.cli.output import check_output, check_writable, emit
from splitbench.cli.run_options import add_run_arguments, exit_status, run_options

EXAMPLES = """\
examples:
  splitbench record                       (./registry.toml, into ./registry.record)
  splitbench record tests.csv --plugin ours.py -m ours -o baseline.record
  splitbench record -m ours               (accept one entry's change, and keep the rest)
  splitbench record --extend              (add new experiments, if the check passes)

Commit the record. Recording again accepts a change."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        dest="record",
        metavar="FILE",
        help="the record to write (default: that of ./registry.toml)",
    )
    parser.add_argument(
        "--extend",
        action="store_true",
        help="check against the record, and add the new experiments only if that passes",
    )
    parser.add_argument("--format", help="of what is printed (default: table)")
    parser.set_defaults(output=None)
    add_run_arguments(parser)
    add_margin_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from splitbench.regression.recording import record

    check_output(args)
    if args.record:
        check_writable(args.record)
    options = margin_options(args) | run_options(args)
    result = record(args.corpus, args.record, extend=args.extend, **options)
    emit(result, args)
    return exit_status(result.problems) if result.written else 1
