"""``splitbench check``."""

import argparse
from pathlib import Path
from typing import Any

from splitbench.cli.output import add_output_arguments, check_output, emit
from splitbench.cli.run_options import add_run_arguments, exit_status, run_options
from splitbench.contract.errors import InputError, PluginError
from splitbench.options.fields import pairs

EXAMPLES = """\
examples:
  splitbench check                        (./registry.toml against its record)
  splitbench check tests.csv --against baseline.record --margin 2%
  splitbench check --junit check.xml --markdown check.md --json check.json

The run follows the record, so the flags of `splitbench record` need not be repeated.

exit status: 0 passed; 1 a methodology regressed, is inconclusive, failed or has gone;
2 recorded experiments are changed or missing, or there is nothing to compare"""

_REPORTS = {
    "junit": "JUnit XML",
    "markdown": "Markdown, for a pull request",
    "json": "JSON",
    "html": "HTML, with charts",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--against", metavar="FILE", help="the record (default: that of ./registry.toml)"
    )
    parser.add_argument(
        "--only",
        action="append",
        metavar="NAME",
        help="check this entry alone, or those of this owner (repeats)",
    )
    add_margin_arguments(parser)
    add_output_arguments(parser)
    reports = parser.add_argument_group("further reports, written whatever the outcome")
    for name, what in _REPORTS.items():
        reports.add_argument(f"--{name}", metavar="FILE", help=what)
    add_run_arguments(parser)


def add_margin_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--restated",
        metavar="SHARE",
        help="leave out and list up to this share of recorded experiments, such as 1%%, if their "
        "data have changed (default: none)",
    )
    group = parser.add_argument_group("the loss that may pass: the larger of these")
    group.add_argument(
        "--margin",
        metavar="SHARE",
        help="of the recorded performance's size, as 2%% or 0.02 (default: 1%%)",
    )
    group.add_argument(
        "--absolute-margin",
        action="append",
        metavar="[BOARD=]AMOUNT",
        help="in the performance's unit, for where that size is near zero; BOARD is a performance "
        "function, a metric, or METRIC/PERFORMANCE (repeats)",
    )


def margin_options(args: argparse.Namespace) -> dict[str, Any]:
    amounts = pairs("--absolute-margin", args.absolute_margin or ())
    return {"margin": args.margin, "absolute_margin": amounts or None, "restated": args.restated}


def run(args: argparse.Namespace) -> int:
    import attrs

    from splitbench.regression.checking import check
    from splitbench.regression.outcomes import Check

    reports = _reports(args)
    try:
        result = check(
            args.corpus, args.against, only=args.only, **margin_options(args), **run_options(args)
        )
    except (InputError, PluginError) as error:
        for report in reports:
            if report.output or report.format not in (None, "table"):
                emit(Check(record=args.against, error=str(error)), report)
        raise
    for report in reports:
        emit(attrs.evolve(result, command=tuple(args.words)), report)
    problems = exit_status(result.problems)
    return problems if result.ok else 1


def _reports(args: argparse.Namespace) -> list[argparse.Namespace]:
    """Return the options of each report. Files come first, so that a closed pipe loses none."""
    from splitbench.regression.archive import is_record

    inputs = {name: value for name, value in vars(args).items() if name not in _REPORTS}
    wanted = [(name, getattr(args, name)) for name in _REPORTS if getattr(args, name)]
    wanted.append((args.format, args.output))
    paths = [Path(output).resolve() for _, output in wanted if output not in (None, "-")]
    if len(set(paths)) < len(paths):
        raise InputError("Two reports would be written to one file. Give each its own.")
    reports = [argparse.Namespace(**inputs | {"format": f, "output": o}) for f, o in wanted]
    for report in reports:
        check_output(report)
    for path in paths:
        if path.is_file() and is_record(path):
            raise InputError(f"{path.name} is a record. Give the report another name.")
    return reports
