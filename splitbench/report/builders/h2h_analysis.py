"""The report of a head-to-head test's result."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import attrs
import numpy as np

from splitbench.phrases import counted, series
from splitbench.report.builders.h2h_plan import calendar, rerun
from splitbench.report.render import numbers
from splitbench.report.render.charts import Axis, Curve, Entry, Forest, Line, Mark, Tone
from splitbench.report.render.document import (
    Cell,
    Column,
    Document,
    Facts,
    HtmlOnly,
    Notes,
    Section,
    Table,
)
from splitbench.report.render.numbers import level, number, percent

if TYPE_CHECKING:
    from splitbench.h2h.analysis.breakdown import Breakdown, MetricResult
    from splitbench.h2h.analysis.result import Analysis

_TONES: dict[str, Tone] = {"winner": "good", "unfinished": "warning", "unreliable": "bad"}
_WORTH_SAYING = 0.02
_LISTED_GEOS, _GEOS_ON_A_PAGE = 8, 250


def document(result: "Analysis") -> Document:
    first, second = result.competitors
    held = attrs.evolve(calendar(result.plan, result.counted), legend=(first, second), main=False)
    return Document(
        f"Result: {first} against {second}",
        [
            _forest(result),
            Facts(_facts(result)),
            _metrics(result),
            _totals(result),
            *_breakdowns(result),
            Notes(result.notes, "Notes"),
            HtmlOnly([Section("The days that counted", [held])]),
            rerun(result.command),
        ],
        subtitle=f"{result.start} to {result.end}, on {result.metric}",
        finding=list(_finding(result)),
        tone=_TONES.get(result.verdict),
    )


def _finding(result: "Analysis") -> Iterator[str]:
    (first, second), uplift = result.competitors, result.uplift
    size = numbers.point(uplift, as_percent=True).lstrip("+-")
    side = "more" if uplift.estimate >= 0 else "less"
    found = f"{second} delivered {size} {side} than {first} on {result.metric}"
    if result.lower_is_better:
        side = "higher" if uplift.estimate >= 0 else "lower"
        found = f"{second}'s {result.metric} was {size} {side} than {first}'s, and lower is better"
    ends = f"{level(result.confidence_level)} interval: {numbers.bounds(uplift, as_percent=True)}"
    match result.verdict:
        case "winner":
            others = {each.favours for each in result.metrics} - {None, result.winner}
            on = f" on {result.metric}" * bool(others or _unequal_spend(result))
            yield f"{result.winner} wins{on}. {found} ({ends})."
        case "too close to call":
            yield f"Too close to call. {found}, which chance could explain ({ends})."
        case "no interval":
            yield (
                f"No winner can be named. {found}, but this test's design ({result.protocol}) "
                "cannot tell that from chance, so it has no interval or p-value."
            )
            if result.plan.precision:
                miss = percent(result.plan.precision.error)
                yield f"In replays of the history, such an estimate typically missed by {miss}."
        case "unfinished" if uplift.has_interval:
            yield f"No verdict yet. {found}, which chance could explain ({ends}). {result.reason}"
            yield "If the test stops here, --final makes this its answer."
        case "unfinished" if result.plan.looks:
            yield f"No verdict yet. {result.reason} No planned look gives an interval so far."
        case "unfinished":
            yield f"No verdict yet. {result.reason}"
            yield (
                "Stopping when one side is ahead names false winners, so there is no interval "
                "until then. If the test is over and those days will never come, use --final."
            )
        case "unreliable":
            yield f"No verdict. {result.reason}"
    if result.look and result.look < result.plan.days and result.verdict != "unfinished":
        yield f"This is the planned look after {result.look} days, so the test may end here."
    yield from _decision(result)
    if not result.reason and result.lost >= _WORTH_SAYING:
        yield (
            f"This leaves out the {result.lost:.0%} of the volume that is missing or did not "
            "follow the plan, where the competitors may have fared differently. See the notes."
        )


def _unequal_spend(result: "Analysis") -> "MetricResult | None":
    spend = next((each for each in result.metrics[1:] if each.kind == "spend"), None)
    if spend is None or spend.uplift.low <= 0 <= spend.uplift.high:
        return None
    return spend if abs(spend.uplift.estimate) >= _WORTH_SAYING else None


def _decision(result: "Analysis") -> Iterator[str]:
    """What the plan's metric alone would hide: unequal spend, and metrics that disagree."""
    second, spend = result.competitors[1], _unequal_spend(result)
    sentences = []
    if spend:
        size = numbers.point(spend.uplift, as_percent=True).lstrip("+-")
        sentences.append(f"{second} spent {size} {'more' if spend.b > spend.a else 'less'}.")
    for each in result.metrics[1:]:
        figure = f"{second}'s {each.name}: {numbers.interval(each.uplift, as_percent=True)}"
        if each.favours and (each.favours != result.winner or (spend and each.lower_is_better)):
            better = "cheaper" if each.lower_is_better else f"ahead on {each.name}"
            sentences.append(f"{each.favours} is {better}. {figure}.")
        elif spend and each.kind not in ("spend", "conversions", "revenue"):
            sentences.append(f"{figure}.")
    if sentences:
        yield " ".join(sentences)
    if result.metrics and result.uplift.has_interval:
        own = result.metrics[0]
        basis = f" at {result.competitors[0]}'s volume" * (result.totals[0].denominator is not None)
        yield (
            f"Over a year of such days in all these geos, {second} would make a difference of "
            f"{numbers.interval(own.yearly)} in {own.yearly_unit}{basis}."
        )


def _metrics(result: "Analysis") -> Table | None:
    if len(result.metrics) < 2:
        return None
    first, second = result.competitors
    rows: list[list[str | Cell]] = [
        [
            each.name,
            number(each.a),
            number(each.b),
            numbers.interval(each.uplift, as_percent=True),
            number(each.yearly.estimate, signed=True),
            each.favours or "",
        ]
        for each in result.metrics
    ]
    figures = [Column(name, "right", drop=2) for name in (first, second)]
    figures += [Column(f"{second} over {first}", "right"), Column("In a year", "right", drop=1)]
    caption = (
        "A day's figures had each held every geo. The plan's metric is first, and alone decides "
        f"the verdict. A ratio's year is the difference in its numerator at {first}'s volume."
    )
    return Table([Column("Metric"), *figures, Column("Favours")], rows, caption)


def _breakdowns(result: "Analysis") -> Iterator[Section | HtmlOnly]:
    if math.isnan(result.uplift.estimate):
        return
    days = np.array([[day.a, day.b] for day in result.timeline])
    weeks = []
    for start in range(0, len(days), 7):
        week = days[start : start + 7]
        if len(week := week[np.isfinite(week).all(axis=1)]):
            a, b = week.mean(axis=0).tolist()
            uplift = b / a - 1 if a else math.nan
            weeks.append(attrs.evolve(result.timeline[start], a=a, b=b, uplift=uplift))
    curve = Curve(
        lines=[
            Line(n, range(1, len(days) + 1), y)
            for n, y in zip(result.competitors, days.T, strict=True)
        ],
        x_axis=Axis("Day of the test"),
        y_axis=Axis(result.metric),
        main=False,
    )
    scaled = "A day's figure, scaled from the geos that each competitor held to all of them."
    yield Section("Over time", [HtmlOnly([curve]), _levels(result, "Week of", weeks, scaled)])
    geos = result.geos
    caption = "A day's figure. One geo has too few swaps for an interval, so it may be chance."
    some = f"The largest {_LISTED_GEOS} of {len(geos):,}. " * (len(geos) > _LISTED_GEOS)
    rest = _levels(result, "Geo", geos[_LISTED_GEOS:_GEOS_ON_A_PAGE], "JSON has every geo.")
    more = HtmlOnly([Section("The other geos", [rest], folded=True)] * bool(some))
    yield Section("By geo", [_levels(result, "Geo", geos[:_LISTED_GEOS], some + caption), more])


def _levels(result: "Analysis", title: str, parts: "Sequence[Breakdown]", caption: str) -> Table:
    first, second = result.competitors
    rows = [[p.label, number(p.a), number(p.b), percent(p.uplift, signed=True)] for p in parts]
    figures = (Column(name, "right") for name in (first, second, f"{second} over {first}"))
    return Table([Column(title), *figures], rows, caption)


def _facts(result: "Analysis") -> Iterator[tuple[str, str]]:
    (first, second), uplift = result.competitors, result.uplift
    if not math.isnan(uplift.estimate):
        caveat = {"unfinished": " so far", "unreliable": ", not to be relied on"}
        figure = numbers.interval(uplift, as_percent=True) + caveat.get(result.verdict, "")
        yield f"{second} over {first}", figure + "; lower is better" * result.lower_is_better
    if not math.isnan(uplift.p_value):
        yield "p-value", numbers.p_value(uplift.p_value)
    if result.look:
        alone = level(round(result.interval_level, 4))
        together = f"so that all looks together have {level(result.confidence_level)}"
        yield "Look", f"after {result.look} days, with a {alone} interval, {together}"
    if result.lag:
        yield "Lag", f"{result.lag.mean_days:.1f} days on average, allowed for"
    if result.cap:
        yield "Cap", f"{result.cap:g} times a geo's median day"
    causes = {
        "in the washout": result.washed_out,
        "missing": result.missing,
        "off the plan": result.off_plan,
    }
    left_out = [f"{counted(n, 'geo-day')} {cause}" for cause, n in causes.items() if n]
    yield "Left out", series(left_out) or "nothing"
    yield "Plan", f"{result.fingerprint}, {result.protocol}"


def _totals(result: "Analysis") -> Table:
    ratio = result.totals[0].denominator is not None
    titles = ["Geo-days", *(result.metric.split(" per ", 1) if ratio else [result.metric])]
    rows = [
        [total.competitor, f"{total.geo_days:,}", number(total.outcome)]
        + [number(total.denominator)] * ratio
        for total in result.totals
    ]
    caption = (
        "Raw totals. Their ratio can differ from the uplift, which allows for the geos and days "
        "that each competitor happened to get."
    )
    return Table([Column("Competitor"), *(Column(t, "right") for t in titles)], rows, caption)


def _forest(result: "Analysis") -> Forest:
    (first, second), tone = result.competitors, _TONES.get(result.verdict)
    entries = [
        Entry(
            each.name,
            [Mark(each.uplift.estimate, each.uplift.low, each.uplift.high, None if n else tone)],
            numbers.interval(each.uplift, as_percent=True),
        )
        for n, each in enumerate(result.metrics)
    ]
    return Forest(entries=entries, axis=Axis(f"{second} over {first}", percent=True))
