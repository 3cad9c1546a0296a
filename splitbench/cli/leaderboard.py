"""``splitbench leaderboard``."""

import argparse

from splitbench.cli.output import add_output_arguments, check_output, output_format
from splitbench.cli.process import lasting_imports
from splitbench.cli.run_options import add_options, add_run_arguments, deliver, run_options
from splitbench.options.fields import RANKING
from splitbench.runs.settings import options_about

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
    add_options(parser, "report")
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    with lasting_imports():
        from splitbench.ranking.run import rank
        from splitbench.runs.specification import Choices, specify

    check_output(args)
    defaults = {name: o.command_line_default for name, o in options_about(*RANKING).items()}
    defaults |= dict.fromkeys(("sensitivity", "curve"), output_format(args).name == "html")
    choices = Choices.of(run_options(args), RANKING)
    return deliver(rank(specify(args.corpus, choices, defaults)), args)
