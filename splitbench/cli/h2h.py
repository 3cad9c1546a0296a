"""``splitbench h2h design``, ``analyze`` and ``compare``."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from splitbench.cli import output
from splitbench.cli.run_options import add_options, given_options
from splitbench.contract.errors import InputError
from splitbench.report.render.escaping import printable
from splitbench.storage.urls import is_url

if TYPE_CHECKING:
    from splitbench.h2h.planning.plan import Plan

EXAMPLES = """\
examples:
  splitbench h2h compare history.csv                   which protocol suits this history?
  splitbench h2h design history.csv --start 2027-03-01 --competitors Acme Bolt --save test
  splitbench h2h analyze test results.csv              who won?
  splitbench h2h analyze test Acme=acme.csv Bolt=bolt.xlsx

A history or result has each geo's days or weeks: date, geo and outcome, or a download from Google
Ads, Meta or GA4. To try the commands, write demo in place of any such file."""

_HISTORY = "past days by geo: a CSV, Excel or Parquet file, or demo"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    jobs = parser.add_subparsers(dest="job", metavar="JOB", required=True)
    for name, purpose, add in (
        ("design", "Draw the calendar of a test, and say what it can detect", _design_arguments),
        ("analyze", "Estimate the uplift, and name the winner", _analyze_arguments),
        ("compare", "Rank protocols by replaying your history", _compare_arguments),
    ):
        job = jobs.add_parser(
            name,
            help=purpose,
            description=f"{purpose}.",
            epilog=EXAMPLES,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        options = [*add(job), *_reading_arguments(job)]
        add_options(job, "file")
        output.add_output_arguments(job)
        job.set_defaults(options=[action.dest for action in options])


def _design_arguments(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    add = parser.add_argument
    add("history", nargs="+", metavar="HISTORY", help=_HISTORY)
    add("--save", metavar="FOLDER", help="write the plan, schedule, location changes and report")
    ads = parser.add_argument_group("Google Ads").add_argument
    return [
        add("--start", metavar="DATE", help="the first day, as 2027-03-01 (default: next Monday)"),
        add("--competitors", nargs=2, metavar=("A", "B"), help="their names, the incumbent first"),
        add(
            "-p",
            "--protocol",
            metavar="NAME",
            help="default: paired-swaps, at a period that suits --lag",
        ),
        add(
            "--sale",
            dest="sale_days",
            action="append",
            metavar="DATE[..DATE]",
            help="special days to share evenly; repeats",
        ),
        add("--share", type=_share, help="B's share of the volume, such as 20%% (default: half)"),
        add("--looks", type=int, metavar="N", help="judge the test N times, counting its end"),
        *_metric_arguments(parser),
        add("--seed", type=int, help="decides the coins (default: a new one, kept in the plan)"),
        *_test_arguments(parser),
        ads("--geo-targets", metavar="FILE", help="Google's geo-target CSV, for location ids"),
        ads("--country", metavar="CODE", help="look for geos in this country only, such as US"),
        ads("--target-type", metavar="TYPE", help="look for this type only, such as State"),
        ads("--campaigns", nargs=2, metavar=("A", "B"), help="their names, for Google Ads Editor"),
    ]


def _analyze_arguments(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    add = parser.add_argument
    add("plan", metavar="PLAN", help="the plan.json that design saved, or its folder")
    add(
        "results",
        nargs="+",
        metavar="RESULTS",
        help="files of results, or NAME=FILE for each competitor",
    )
    return [
        add(
            "--washout",
            "--lag",
            type=int,
            metavar="DAYS",
            help="days not counted after each swap (default: the plan's lag)",
        ),
        add("--confidence-level", type=float, metavar="LEVEL", help="default: the plan's"),
        *_metric_arguments(parser),
        add(
            "--final",
            action="store_true",
            help="the test is over, though its last days are missing",
        ),
    ]


def _compare_arguments(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    add = parser.add_argument
    add("history", nargs="+", metavar="HISTORY", help=_HISTORY)
    inject = parser.add_argument_group("what is injected").add_argument
    return [
        add(
            "-p",
            "--protocol",
            dest="protocols",
            action="append",
            metavar="NAME",
            help="repeats (default: every installed protocol)",
        ),
        add("--registry", metavar="FILE", help="rank the [[protocols]] of this registry.toml"),
        add(
            "--timeout",
            type=float,
            metavar="SECONDS",
            help="for one call of a protocol (default: 300)",
        ),
        add("--baseline", metavar="NAME", help="default: paired-swaps"),
        add("--replays", type=int, metavar="N", help="default: 500, or fewer for many geos"),
        add("--seed", type=int, help="default: 0"),
        *_test_arguments(parser),
        inject(
            "--uplift",
            dest="uplifts",
            action="append",
            type=_share,
            metavar="SHARE",
            help="B's uplift; repeats (default: 0.05)",
        ),
        inject(
            "--shape",
            choices=["constant", "varying", "largest"],
            help="the same in every geo (default), uneven, or in the largest alone",
        ),
        inject(
            "--carry-over",
            type=_share,
            metavar="SHARE",
            help="the share of a day's outcome that is owed to earlier days (default: 0)",
        ),
        inject("--carry-days", type=int, metavar="DAYS", help="how many earlier days (default: 1)"),
    ]


def _metric_arguments(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    add = parser.add_mutually_exclusive_group().add_argument
    way: dict[str, Any] = {"dest": "lower_is_better", "action": "store_const"}
    return [
        add("--lower-is-better", const=True, help="the default for costs, such as CPA", **way),
        add("--higher-is-better", const=False, help="the default for other metrics", **way),
        parser.add_argument(
            "--cap",
            type=float,
            metavar="MULTIPLE",
            help="count no geo's day for more than this many times its median",
        ),
    ]


def _share(text: str) -> float:
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise argparse.ArgumentTypeError(f"write it as 20% or 0.2, not {text!r}") from None


def _test_arguments(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    add = parser.add_argument
    return [
        add("--days", type=int, help="the length of the test (default: 56)"),
        add(
            "--lag",
            "--washout",
            type=int,
            metavar="DAYS",
            help="attribution lag: days after each swap that will not count",
        ),
        add(
            "--exclude", action="append", metavar="GEO", help="keep a geo out of the test; repeats"
        ),
        add(
            "--tie",
            action="append",
            nargs="+",
            metavar="GEO",
            help="geos that always go together; repeats",
        ),
        add(
            "--balance",
            action="append",
            metavar="COLUMN",
            help="a further metric for neutral splits to halve; repeats",
        ),
        add("--confidence-level", type=float, metavar="LEVEL", help="default: 0.95"),
    ]


def _reading_arguments(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    add = parser.add_argument_group("reading").add_argument
    return [
        add(
            "--column",
            dest="columns",
            action="append",
            metavar="ROLE=NAME",
            help="date, geo, outcome, denominator, competitor, spend, revenue or conversions",
        ),
        add(
            "--where",
            action="append",
            metavar="SQL",
            help="use only the rows for which this holds; NAME:SQL for one competitor's; repeats",
        ),
        add(
            "--absent",
            choices=["auto", "zero", "missing"],
            help="what an absent row means (default: zero in small geos, otherwise missing)",
        ),
        add("--sum-repeats", action="store_true", help="add up the rows of one geo's day"),
        add(
            "--plugin",
            dest="plugins",
            action="append",
            metavar="FILE.py",
            help="load protocols from a file; repeats",
        ),
    ]


def run(args: argparse.Namespace) -> int:
    import attrs

    from splitbench import h2h

    output.check_output(args)
    _keep_plans(args)
    # What is not given stays out, so that the defaults are those of the Python call.
    options = {name: getattr(args, name) for name in args.options}
    options = {name: value for name, value in options.items() if value is not None}
    options |= given_options(args, "file")
    if "columns" in options:
        options["columns"] = _columns(options["columns"])
    results = _results(args.results) if args.job == "analyze" else None
    if "where" in options:
        options["where"] = _conditions(options["where"], results)
    if args.job == "analyze":
        analysis = h2h.analyze(args.plan, results, **options)
        output.emit(attrs.evolve(analysis, command=tuple(args.words)), args)
        return 0
    history = args.history[0] if len(args.history) == 1 else args.history
    if args.job == "compare":
        comparison = h2h.compare(history, **options)
        output.emit(attrs.evolve(comparison, command=tuple(args.words)), args)
        return 0 if comparison.ok else 3

    plan = h2h.design(history, **options)
    drawn = {"start": plan.start, "seed": str(plan.seed)}
    pins = [word for name in drawn if name not in options for word in (f"--{name}", drawn[name])]
    plan = attrs.evolve(plan, command=(*args.words, *pins))
    _deliver(plan, args)
    return 0


def _deliver(plan: "Plan", args: argparse.Namespace) -> None:
    from splitbench.h2h.planning import saving

    is_plan = output.output_format(args).name == "json"
    if args.output and not args.overwrite:
        if is_plan:
            saving.check_replaceable(args.output, plan.render("json"))
        if saving.is_exported(args.output):
            beside = Path(args.output).with_name(saving.PLAN_FILE)
            saving.check_replaceable(beside, plan.render("json"))
    written = plan.export(args.save, overwrite=args.overwrite) if args.save else []
    for path in written:
        print(f"Wrote {printable(str(path))}", file=sys.stderr)
    _keep_plans(args)
    output.emit(plan, args)
    if not written and not is_plan:
        print(
            "The plan is not saved, and the test cannot be analysed without it. To keep this "
            f"draw, run again with --start {plan.start} --seed {plan.seed} --save FOLDER.",
            file=sys.stderr,
        )


def _keep_plans(args: argparse.Namespace) -> None:
    """Refuse an ``-o`` that would put a report in the place of a plan or one of its files."""
    from splitbench.h2h.planning import saving

    if not args.output:
        return
    if args.job == "design":
        lost = saving.is_plan_file(args.output) and output.output_format(args).name != "json"
    else:
        lost = saving.is_plan_file(args.output) or saving.is_exported(args.output)
    if lost:
        raise InputError(f"{args.output} belongs to a saved plan. Give -o another name.")


def _pair(text: str, usage: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"{usage}, not {text!r}.")
    return name, value


def _columns(given: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for role, name in (_pair(text, "--column takes ROLE=NAME") for text in given):
        if found.setdefault(role, name) != name:
            raise InputError(f"--column {role} was given twice, as {found[role]} and {name}.")
    return found


def _conditions(given: list[str], results: Any) -> str | dict[str, str]:
    """Join the conditions, by competitor if results are given by name."""
    found: dict[str, list[str]] = {}
    for text in given:
        name, _, sql = text.partition(":")
        named = isinstance(results, dict) and name in results
        found.setdefault(name * named, []).append(sql if named else text)
    joined = {n: f"({') AND ('.join(each)})" if each[1:] else each[0] for n, each in found.items()}
    return joined if isinstance(results, dict) else joined[""]


def _results(given: list[str]) -> Any:
    if all("=" not in text or is_url(text) or Path(text).exists() for text in given):
        return given[0] if len(given) == 1 else given
    files: dict[str, list[str]] = {}
    for name, file in (_pair(text, "Give every file of results as NAME=FILE") for text in given):
        files.setdefault(name, []).append(file)
    return files
