"""``splitbench new``."""

import argparse
import shlex

from splitbench.report.render.escaping import printable
from splitbench.scaffold.kinds import KINDS

EXAMPLES = """\
examples:
  splitbench new soft-shrink
  splitbench new cautious --kind rule
  splitbench new capped --kind unit-level --directory plugins/capped"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the plugin's name, such as soft-shrink")
    parser.add_argument("--kind", choices=KINDS, default="estimator", help="default: estimator")
    parser.add_argument(
        "--directory", metavar="FOLDER", help="a new or empty folder to write (default: NAME)"
    )
    parser.add_argument(
        "--source",
        metavar="URL",
        help="where the package's CI gets splitbench, as pip takes it (default: the repository "
        "that this installation came from, or else the CI variable SPLITBENCH_SOURCE)",
    )


def run(args: argparse.Namespace) -> int:
    from splitbench.scaffold.projects import new

    folder = new(args.name, args.kind, directory=args.directory, source=args.source)
    shown = printable(shlex.quote(str(folder)))
    steps = [f"cd {shown}", 'pip install -e ".[test]"', "pytest", *KINDS[args.kind].trial]
    print(f"Wrote a plugin package to {shown}. Next:\n", *steps, sep="\n  ")
    return 0
