"""``splitbench leaderboard``."""

import argparse

from splitbench.cli.output import add_output_arguments, check_output, emit, output_format
from splitbench.cli.run_options import add_run_arguments, exit_status, run_options

EXAMPLES = """\
examples:
  splitbench leaderboard demo
  splitbench leaderboard tests.csv --column estimate=lift --where "year >= 2024"
  splitbench leaderboard arms.csv -m significant:z=1.5 -m npmle+positive
  splitbench leaderboard arms.csv --reward revenue -m proxy:metric=clicks
  splitbench leaderboard tests.csv --plugin ours.py -o report.html
  splitbench leaderboard                  (runs ./registry.toml)"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    extras = parser.add_argument_group("what else to measure")
    extras.add_argument(
        "--full-sample",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="performance at α = 1, beside that at --alpha",
    )
    extras.add_argument(
        "--sensitivity",
        action=argparse.BooleanOptionalAction,
        help="each verdict if true standard errors are 10%% smaller or larger (default: in HTML)",
    )
    extras.add_argument(
        "--curve",
        action=argparse.BooleanOptionalAction,
        help="relative performance at several α (default: in HTML)",
    )
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    import attrs

    from splitbench.ranking.run import leaderboard

    check_output(args)
    page = output_format(args).name == "html"
    result = leaderboard(
        args.corpus,
        full_sample=args.full_sample,
        sensitivity=page if args.sensitivity is None else args.sensitivity,
        curve=page if args.curve is None else args.curve,
        **run_options(args),
    )
    runs = tuple({**described, "command": args.words} for described in result.runs)
    emit(attrs.evolve(result, runs=runs), args)
    failures = (f"{a.methodology} {a.reason}" for board in result.boards for a in board.failed)
    return exit_status([*result.problems, *failures])
