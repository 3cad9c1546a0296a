"""``splitbench league``."""

import argparse

from splitbench.cli.output import add_output_arguments, check_output, emit
from splitbench.cli.run_options import add_options, given_options
from splitbench.runs.settings import options_about

EXAMPLES = """\
examples:
  splitbench league search.record checkout.record ads.record
  splitbench league version-1.record version-2.record --baseline ours@1.0
  splitbench league *.record --history old/may.record --site site"""

_OPTIONS = ("confidence_level", "hindsight", "details")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("records", nargs="+", metavar="RECORD", help="the oldest first")
    parser.add_argument(
        "--history",
        action="extend",
        nargs="+",
        default=[],
        metavar="RECORD",
        help="earlier records, the oldest first, which only show how the standings moved",
    )
    parser.add_argument(
        "--baseline",
        action="append",
        metavar="NAME",
        help="the estimator or the rule to compare with (default: the last record's)",
    )
    parser.add_argument("--site", metavar="FOLDER", help="also write a static site there")
    others = options_about("scores", "report").keys() - set(_OPTIONS)
    add_options(parser, "scores", "report", without=others)
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from splitbench.leagues.run import league

    check_output(args)
    options = {"hindsight": True} | given_options(args, "scores", "report")
    result = league(args.records, history=args.history, baseline=args.baseline, **options)
    if args.site:
        result.save_site(args.site)
    emit(result, args)
    return 0
