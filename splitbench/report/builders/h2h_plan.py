"""The report of a head-to-head plan."""

import datetime
import shlex
from collections.abc import Iterator
from importlib import metadata
from typing import TYPE_CHECKING

import attrs
import numpy as np

from splitbench.contract.arrays import Array
from splitbench.h2h.panels import metrics
from splitbench.h2h.panels.patterns import WEEKDAYS
from splitbench.h2h.protocols.calls import DEFAULT_PROTOCOL, settled_days
from splitbench.phrases import counted, series
from splitbench.report.render.charts import Axis, Bar, Bars, Calendar
from splitbench.report.render.document import (
    Block,
    Cell,
    Code,
    Column,
    Document,
    Facts,
    HtmlOnly,
    Notes,
    Paragraph,
    Section,
    Table,
)
from splitbench.report.render.numbers import level, percent

if TYPE_CHECKING:
    from splitbench.h2h.planning.plan import Plan

_CALENDAR_GEOS = 60
_LISTED_CHANGES = 4000


def document(plan: "Plan") -> Document:
    first, second = plan.competitors
    return Document(
        f"Plan: {first} against {second}",
        [
            Facts(_facts(plan)),
            HtmlOnly(lambda: [Section("Calendar", [calendar(plan)])]),
            Section("How often to swap", [_periods(plan), HtmlOnly([_weekdays(plan)])]),
            Notes(plan.notes, "Notes"),
            HtmlOnly(lambda: [_changes(plan, name) for name in plan.competitors]),
            rerun(plan.command),
        ],
        subtitle=f"{plan.start} to {plan.end}, {counted(len(plan.geos), 'geo')}",
        finding=list(_finding(plan)),
    )


def calendar(plan: "Plan", counted: Array | None = None) -> Calendar:
    """Who holds the largest geos on each day. Days that are not ``counted`` are blank."""
    shown = np.argsort(-plan.shares, kind="stable")[:_CALENDAR_GEOS]
    cells = plan.to_b.astype(int) if counted is None else np.where(counted, plan.to_b, -1)
    some = f"The largest {len(shown)} of {len(plan.geos):,} geos." * (len(shown) < len(plan.geos))
    blank = " Blank days were not counted." * bool((cells < 0).any())
    return Calendar(
        labels=plan.names[shown],
        days=plan.dates.tolist(),
        cells=cells[shown].tolist(),
        legend=plan.competitors,
        caption=(some or "Largest geos first.") + blank,
    )


def rerun(command: tuple[str, ...]) -> HtmlOnly:
    """The version that made a page, and the command if it came from one."""

    def section() -> list[Section]:
        line = Code(shlex.join(["splitbench", *command])) if command else None
        made = Paragraph(f"Made with splitbench {metadata.version('splitbench')}.")
        return [Section("How to run it again", [line, made], folded=True)]

    return HtmlOnly(section)


def _finding(plan: "Plan") -> Iterator[str]:
    measured = plan.precision
    if not plan.has_interval:
        miss = f" Its estimate typically misses by {percent(measured.error)}." if measured else ""
        yield (
            f"This plan supports no interval, so it cannot name a winner.{miss} An interval "
            "needs about 6 coin flips or more: paired-swaps flips one for every two geos in "
            "every fortnight."
        )
    elif measured and measured.detectable is not None:
        yield (
            f"In {counted(plan.days, 'day')} this test detects a difference of "
            f"{percent(measured.detectable)} or more, four times in five. A smaller one will "
            "often be too close to call."
        )
    elif measured:
        yield "In replays, no difference was detected reliably: the history is too noisy or short."
    else:
        yield "The plan is drawn, but replays of this history cannot say what it will detect."
    if measured and plan.recommended_period not in (None, measured.period):
        yield f"Swaps {_every(plan.recommended_period)} would suit this history and lag better."


def _every(period: int | None) -> str:
    return {1: "every day", 7: "every week"}.get(period or 0, f"every {period} days")


def _facts(plan: "Plan") -> Iterator[tuple[str, str]]:
    better = "lower" if plan.lower_is_better else "higher"
    yield "Compares", f"{metrics.label(plan.columns)}; {better} is better"
    changes = int(np.diff(plan.to_b, axis=1).any(axis=0).sum())
    yield (
        "Protocol",
        f"{plan.protocol}, with {counted(changes, 'day')} on which locations change",
    )
    yield "Expected volume", _division(plan, np.ones(plan.days, dtype=bool))
    if plan.sale_days:
        sale = np.isin(plan.dates.astype(str), plan.sale_days)
        washed = (sale & ~settled_days(plan.drawn, plan.lag or 0).any(axis=0)).sum()
        rest = f"; the washout takes {washed} of them" * bool(washed)
        yield counted(len(plan.sale_days), "sale day"), _division(plan, sale) + rest
    if plan.lag:
        yield "Washout", f"{counted(plan.lag, 'day')} after each swap will not count"
    if plan.looks:
        dates = series(str(plan.dates[day - 1]) for day in plan.looks)
        yield "Looks", f"with the results to {dates}, a clear difference ends the test early"
    if plan.cap:
        yield "Cap", f"no geo's day counts for more than {plan.cap:g} times its median"
    if plan.excluded:
        yield "Excluded", series(plan.excluded, 8)
    tied = np.flatnonzero(np.bincount(plan.rows) > 1)
    if len(tied):
        yield "Tied", series((" + ".join(plan.names[plan.rows == row]) for row in tied), 8)
    yield "History", "; ".join(_history(plan))
    yield "Plan id", f"{plan.fingerprint}, from seed {plan.seed}"


def _division(plan: "Plan", days: Array) -> str:
    of_b = float((plan.shares @ plan.to_b[:, days]).mean())
    return f"{1 - of_b:.0%} to {plan.competitors[0]}, {of_b:.0%} to {plan.competitors[1]}"


def _levels(plan: "Plan") -> dict[str, float]:
    pairs = zip(WEEKDAYS, plan.patterns.weekdays, strict=True)
    return {day: value - 1 for day, value in pairs if value is not None}


def _history(plan: "Plan") -> Iterator[str]:
    yield f"{plan.patterns.first_day} to {plan.patterns.last_day}"
    if levels := _levels(plan):
        best, worst = (pick(levels, key=levels.__getitem__) for pick in (max, min))
        extremes = f"{best}s are {levels[best]:+.0%} and {worst}s {levels[worst]:+.0%}"
        yield f"against the average day, {extremes}"
    trend = plan.patterns.weekly_trend
    if plan.patterns.year_on_year:
        yield f"year on year, the trend is {trend:+.2%} a week" if trend else "there is no trend"
    elif trend is not None:
        yield f"it moved by {trend:+.2%} a week, which only 13 months could tell from a season"
    for season in plan.patterns.seasons:
        first, last = (datetime.date.fromisoformat(day) for day in attrs.astuple(season)[:2])
        span = f"{first.day} {first:%B} to {last.day} {last:%B}"
        yield f"a yearly season, {span}, runs {season.level:+.0%}"


def _weekdays(plan: "Plan") -> Bars:
    bars = [Bar(day, value) for day, value in _levels(plan).items()]
    return Bars(
        title="Each weekday against the average day", bars=bars, axis=Axis(percent=True), main=False
    )


def _periods(plan: "Plan") -> Table:
    options = list(plan.alternatives)
    if plan.precision and plan.precision.period and plan.precision not in options:
        options.append(plan.precision)
    rows: list[list[str | Cell]] = []
    for each in sorted(options, key=lambda each: each.period or 0):
        remarks = {
            "this plan": each == plan.precision,
            "recommended": each.period == plan.recommended_period,
            "only if there is no lag": each.period == 1 and plan.lag is None,
        }
        remark = ", ".join(text for text, holds in remarks.items() if holds)
        rows.append(
            [
                _every(each.period),
                f"{each.counted:.0%}",
                percent(each.error),
                percent(each.detectable),
                Cell(remark, "good" if remarks["recommended"] else None),
            ]
        )
    own = plan.precision and plan.precision.period
    caption = (
        f"From replays of {'this protocol' if own else DEFAULT_PROTOCOL} on your history, "
        f"at {level(plan.confidence_level)} confidence."
    )
    if plan.lag is None:
        caption += (
            " If conversions come days after the ad, give that delay as --lag DAYS: otherwise "
            "they go to the next competitor, and the difference looks smaller than it is."
        )
    figures = [Column(title, "right") for title in ("Days counted", "Typical error", "Detects")]
    return Table([Column("Swap"), *figures, Column("")], rows, caption)


def _changes(plan: "Plan", competitor: str) -> Section:
    changes = plan.changes(competitor)
    blocks: list[Block] = [
        Paragraph(
            "Change locations at midnight, in one time zone for both competitors. On the first "
            "day, target the listed locations and no others. Target people by presence, not by "
            "interest, so that nobody sees both competitors. Add before you remove, and pause "
            "where the table says: a campaign with no location runs everywhere."
        )
    ]
    if len(changes) > _LISTED_CHANGES:
        blocks.append(
            Paragraph(f"The {len(changes):,} changes are in the CSV file that --save writes.")
        )
    else:
        ids = changes["Location ID"].map(lambda text: f" ({text})" if text else "")
        names = (changes["Location"] + ids).groupby([changes["Date"], changes["Action"]])
        lists = names.agg("; ".join).to_dict()
        rows = [
            [
                f"{day:%a %Y-%m-%d}",
                "Pause the campaign" if (day, "pause") in lists else lists.get((day, "add"), ""),
                lists.get((day, "remove"), "") + "Resume the campaign" * ((day, "resume") in lists),
            ]
            for day in changes["Date"].drop_duplicates()
        ]
        blocks.append(
            Table([Column("Date", "right"), Column("First add"), Column("Then remove")], rows)
        )
    return Section(f"Location changes for {competitor}", blocks, folded=True)
