"""``splitbench fit``."""

import argparse
import sys
from pathlib import Path

from splitbench.cli.output import check_output, check_writable, emit
from splitbench.cli.run_options import add_one_methodology_arguments, run_options
from splitbench.contract.errors import InputError
from splitbench.report.render.escaping import printable
from splitbench.storage.files import head, write_text

EXAMPLES = """\
examples:
  splitbench fit demo -m student-t -o model.json
  splitbench fit tests.csv -m close+above-cost --performance launch-only-value:cost=0.01 \\
      -o rule.json --sql rule.sql --sql-columns lift lift_se"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    who = add_one_methodology_arguments(parser, help="the methodology to fit", required=True)
    who.add_argument("--performance", metavar="NAME", help="the board, which may charge a cost")
    who.add_argument("--baseline", metavar="NAME", help="what gains are measured from")
    group = parser.add_argument_group("output")
    group.add_argument("-o", "--output", dest="model", metavar="FILE", help="write the model here")
    group.add_argument("--sql", metavar="FILE", help="write it as an SQL expression here")
    group.add_argument(
        "--sql-columns",
        nargs=2,
        default=(),
        metavar=("ESTIMATE", "STD_ERROR"),
        help="the columns that the expression reads (default: estimate std_error)",
    )
    group.add_argument("--format", help="of what is printed (default: table)")
    parser.set_defaults(output=None)


def run(args: argparse.Namespace) -> int:
    from splitbench.studies.explanation import explain

    paths = [path for path in (args.model, args.sql) if path]
    if len({Path(path).resolve() for path in paths}) < len(paths):
        raise InputError("The model and its SQL would be written to one file. Give each its own.")
    if "-" in paths:
        raise InputError("fit prints its report, so -o and --sql need names of files.")
    check_output(args)
    for path in paths:
        check_writable(path)
    if args.sql and Path(args.sql).is_file() and not head(Path(args.sql)).startswith("CASE WHEN"):
        raise InputError(f"{args.sql} holds something other than a model. Write to another name.")
    result = explain(args.corpus, args.methodology, **run_options(args))
    expression = result.model.to_sql(*args.sql_columns)
    if args.model:
        result.model.save(args.model)
    if args.sql:
        write_text(args.sql, expression + "\n")
    for path in paths:
        print(f"Wrote {printable(path)}", file=sys.stderr)
    emit(result, args)
    return 0
