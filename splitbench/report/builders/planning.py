"""The report of ``power``."""

import math
from collections.abc import Iterator
from functools import partial

from splitbench.phrases import counted
from splitbench.report.builders.study import study_document
from splitbench.report.render import charts, numbers
from splitbench.report.render.document import Block, Column, Document, Table
from splitbench.studies.planning import FEWEST_EXPERIMENTS, Needed, Power, PowerBoard, SampleSize


def document(result: Power) -> Document:
    return study_document("Power", result, _blocks, partial(_finding, result), _legend(result))


def _is_percent(board: PowerBoard) -> bool:
    return any(math.isfinite(plan.detectable_relative) for plan in board.rows)


def _count(experiments: float | None) -> str:
    """Round up to two digits, which is all that a pilot can support."""
    if experiments is None or math.isinf(experiments):
        return numbers.MISSING if experiments is None else "never"
    step = 10 ** max(len(str(int(experiments))) - 2, 0)
    return numbers.number(math.ceil(experiments / step) * step, digits=2)


def _range(needed: Needed | None) -> str:
    if needed is None or needed.high == FEWEST_EXPERIMENTS:
        return ""
    high = "or more" if math.isinf(needed.high) else f"to {_count(needed.high)}"
    return f"{_count(needed.low)} {high}"


def _detectable(plan: SampleSize, percent: bool) -> str:
    if percent:
        return numbers.percent(plan.detectable_relative)
    return numbers.number(plan.detectable, digits=2)


def _blocks(board: PowerBoard) -> Iterator[Block]:
    percent = _is_percent(board)
    yield charts.Bars(
        bars=[
            charts.Bar(p.methodology, p.detectable_relative if percent else p.detectable)
            for p in board.rows
            if math.isfinite(p.detectable)
        ],
        axis=charts.Axis(f"Smallest detectable difference from {board.baseline}", percent=percent),
    )
    columns = [
        Column("Methodology"),
        Column("Shows", "right", group="This corpus"),
        Column("Detects", "right", group="This corpus"),
        Column("Alone", "right", group="Experiments needed"),
        Column("Range", "right", group="Experiments needed"),
        Column("On board", "right", group="Experiments needed", drop=1),
    ]
    rows = (
        [
            plan.methodology,
            numbers.point(plan.relative if percent else plan.difference, as_percent=percent),
            _detectable(plan, percent),
            _count(plan.needed.estimate if plan.needed else None),
            _range(plan.needed),
            _count(plan.needed_on_board),
        ]
        for plan in board.rows
    )
    crowded = len(board.rows) > 1 and any(plan.needed_on_board for plan in board.rows)
    yield Table(columns, rows).keeping(lambda column: crowded or column is not columns[-1])


def _goal(result: Power) -> str:
    if result.difference is not None:
        return f"a difference of {abs(result.difference):g}"
    if result.relative is not None:
        return f"a difference of {numbers.level(abs(result.relative))}"
    return "the difference that it shows here"


def _finding(result: Power, board: PowerBoard) -> str:
    known = [plan for plan in board.rows if math.isfinite(plan.detectable)]
    if not known:
        return "This corpus shows no noise in any difference, so there is nothing to plan on."
    plan = known[0]
    said = (
        f"Between {plan.methodology} and {board.baseline}, these "
        f"{counted(board.experiments, 'experiment')} can detect a difference of "
        f"{_detectable(plan, _is_percent(board))}."
    )
    if plan.needed is None or math.isinf(plan.needed.estimate):
        return said
    if plan.needed.high == FEWEST_EXPERIMENTS:
        return f"{said} For {_goal(result)}, {FEWEST_EXPERIMENTS} experiments are enough."
    return (
        f"{said} Detecting {_goal(result)} takes about {_count(plan.needed.estimate)} "
        f"experiments ({_range(plan.needed)})."
    )


def _legend(result: Power) -> Iterator[str]:
    for level, alpha in dict.fromkeys((b.confidence_level, b.alpha) for b in result.boards):
        yield (
            f"To detect is to have a {numbers.level(level)} interval at α = {alpha:.3g} that "
            f"excludes zero, {numbers.level(result.power)} of the time."
        )
    yield (
        f"Experiments needed are for {_goal(result)}, this corpus included, and never fewer than "
        f"{FEWEST_EXPERIMENTS}. Alone is for one methodology against the baseline; a verdict on a "
        "board of several needs more. The range comes from this corpus's own noise."
    )
    if result.difference is None and result.relative is None:
        yield (
            "A difference that a pilot shows is partly luck. To plan for one that matters to you, "
            "pass --relative or --difference."
        )
