"""The report of a head-to-head test's result."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import attrs

from splitbench.report.builders.h2h_plan import calendar, rerun
from splitbench.report.render import numbers
from splitbench.report.render.charts import Axis, Entry, Forest, Mark, Tone
from splitbench.report.render.document import (
    Column,
    Document,
    Facts,
    HtmlOnly,
    Notes,
    Section,
    Table,
)
from splitbench.report.render.numbers import count, level, number, percent

if TYPE_CHECKING:
    from splitbench.h2h.analysis.verdict import Analysis

_TONES: dict[str, Tone] = {"winner": "good", "unfinished": "warning", "unreliable": "bad"}
_WORTH_SAYING = 0.02


def document(result: "Analysis") -> Document:
    first, second = result.competitors
    held = attrs.evolve(calendar(result.plan, result.counted), legend=(first, second), main=False)
    return Document(
        f"Result: {first} against {second}",
        [
            _forest(result),
            Facts(_facts(result)),
            _totals(result),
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
    found += ", where lower is better" * result.lower_is_better
    ends = f"{level(result.confidence_level)} interval: {numbers.bounds(uplift, as_percent=True)}"
    match result.verdict:
        case "winner":
            yield f"{result.winner} wins. {found} ({ends})."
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
        case "unfinished":
            yield f"No verdict yet. {result.reason}"
            yield (
                "Stopping when one side is ahead names false winners, so there is no interval "
                "until then. If the test is over and those days will never come, use --final."
            )
        case "unreliable":
            yield f"No verdict. {result.reason}"
    if not result.reason and result.lost >= _WORTH_SAYING:
        yield (
            f"This leaves out the {result.lost:.0%} of the volume that is missing or did not "
            "follow the plan, where the competitors may have fared differently. See the notes."
        )


def _facts(result: "Analysis") -> Iterator[tuple[str, str]]:
    (first, second), uplift = result.competitors, result.uplift
    if not math.isnan(uplift.estimate):
        caveat = {"unfinished": " so far", "unreliable": ", not to be relied on"}
        figure = numbers.interval(uplift, as_percent=True) + caveat.get(result.verdict, "")
        yield f"{second} over {first}", figure + "; lower is better" * result.lower_is_better
    if not math.isnan(uplift.p_value):
        yield "p-value", numbers.p_value(uplift.p_value)
    causes = {
        "in the washout": result.washed_out,
        "missing": result.missing,
        "off the plan": result.off_plan,
    }
    left_out = [f"{count(n, 'geo-day')} {cause}" for cause, n in causes.items() if n]
    yield "Left out", numbers.listing(left_out) or "nothing"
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


def _forest(result: "Analysis") -> Forest | None:
    (first, second), uplift = result.competitors, result.uplift
    if result.reason:
        return None
    mark = Mark(uplift.estimate, uplift.low, uplift.high, _TONES.get(result.verdict))
    entry = Entry(f"{second} over {first}", [mark], numbers.interval(uplift, as_percent=True))
    return Forest(entries=[entry], axis=Axis(f"Uplift in {result.metric}", percent=True))
