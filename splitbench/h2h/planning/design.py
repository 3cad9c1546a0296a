"""Designing a test, after section 4 of Boyko et al."""

import datetime
import secrets
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from splitbench.contract.arrays import Array
from splitbench.contract.errors import InputError, NotApplicable, PluginError
from splitbench.contract.protocol import Days, Outcomes, Panel, Protocol, Schedule
from splitbench.execution import guard
from splitbench.execution.threads import one_blas_thread
from splitbench.h2h.panels import metrics
from splitbench.h2h.panels.gaps import closed_weekdays
from splitbench.h2h.panels.history import as_history
from splitbench.h2h.panels.patterns import (
    WEEKDAYS,
    Patterns,
    measure_patterns,
    seasons_within,
    spikes_within,
    weekday_of,
)
from splitbench.h2h.panels.spellings import name_key
from splitbench.h2h.planning import precision
from splitbench.h2h.planning.looks import MOST_LOOKS, levels_of, place_looks
from splitbench.h2h.planning.plan import TERMS, Geo, Plan
from splitbench.h2h.planning.targets import Target, find_targets
from splitbench.h2h.protocols import calls
from splitbench.loading.discovery import PluginFiles, discover
from splitbench.options.ranges import require_whole
from splitbench.phrases import listing

_DOMINANT = 0.5


@one_blas_thread()
def design(
    history: Any,
    *,
    start: str | datetime.date | None = None,
    days: int = 56,
    protocol: Any = None,
    seed: int | None = None,
    competitors: Sequence[str] = ("A", "B"),
    lag: int | None = None,
    sale_days: Iterable[str | datetime.date] = (),
    lower_is_better: bool | None = None,
    share: float | None = None,
    looks: int = 1,
    cap: float | None = None,
    confidence_level: float = 0.95,
    geo_targets: Any = None,
    country: str | None = None,
    target_type: str | None = None,
    campaigns: Sequence[str] | None = None,
    plugins: PluginFiles = (),
    **reading: Any,
) -> Plan:
    """Draw the schedule of a test between two competitors, and say what it can detect.

    Parameters
    ----------
    history
        Past days by geo: what :func:`read_history` takes or returns.
    start, days
        The first day, by default the next Monday, and the length.
    protocol
        A marked class or text such as ``"paired-swaps:period=7"``. By default ``paired-swaps``,
        with the period that suits ``lag``, or a week if no lag is given.
    seed
        Decides the coins. By default a new one is drawn, and recorded in the plan.
    competitors
        The names of A, the incumbent if there is one, and of B.
    lag
        The days for which conversions keep coming after a geo changes hands. They are not counted.
    sale_days
        Known special days, shared evenly: dates, or spans such as ``"2027-03-08..2027-03-14"``.
    lower_is_better
        By default true for a metric whose name is plainly a cost, such as cost per order.
    share
        B's share of the volume, such as 0.2. By default half.
    looks
        How many times the test may be judged, counting its end. A clear result at any stops it.
    cap
        The most that a geo's day counts, as a multiple of its median, so that a rare large order
        cannot decide the test.
    geo_targets, country, target_type
        Google's file of geo targets, for location ids, and the country code and type to look in.
    campaigns
        The names of A's and B's campaigns, for Google Ads Editor. By default the competitors'.
    plugins
        Files that define protocols.
    **reading
        The options of :func:`read_history`, such as ``columns``, ``exclude`` and ``tie``.

    Returns
    -------
    Plan
    """
    seed = secrets.randbelow(10**9) if seed is None else seed
    calls.check_test(days, lag or 0, confidence_level, seed, cap)
    require_whole("--looks", looks, 1, MOST_LOOKS)
    names = _two_names(competitors, "--competitors")
    first = None if start is None else _day(start, "--start")
    past = as_history(history, before=first, **reading)
    panel = past.panel
    calls.check_size(len(past.members.geos), days)
    if not panel.size.sum() > 0:
        raise InputError("The history's last eight weeks, which size the geos, have no volume.")
    lower = metrics.lower_is_better(past.columns) if lower_is_better is None else lower_is_better
    if lower is None:
        raise InputError(metrics.which_way(past.columns))
    lag = lag and lag + -lag % panel.step  # weekly rows can be washed out only whole
    dates = (_next_start(panel) if first is None else first) + np.arange(
        days, dtype="timedelta64[D]"
    )
    test = Days(dates, _sale_mask(sale_days, dates), lag or 0)
    catalog = discover(plugins)
    chosen = catalog.resolve(Protocol, protocol or calls.DEFAULT_PROTOCOL)
    if share is not None:
        if "share" not in chosen.defaults:
            raise InputError(f"{chosen.label} has no unequal shares. {calls.DEFAULT_PROTOCOL} has.")
        chosen = chosen.with_parameters({"share": share})
    last_level = levels_of([0] * (looks != 1), days, confidence_level)[-1][1]
    setting = (panel, test, last_level, cap)
    try:
        with guard.prints_to_stderr():
            swaps = precision.period_of(chosen) is not None
            swapping = chosen if swaps else catalog.find(Protocol, calls.DEFAULT_PROTOCOL)
            alternatives = precision.measure_periods(swapping, *setting)
            recommended = precision.recommend(alternatives, lag)
            if protocol is None and lag is not None and recommended:
                chosen = chosen.with_parameters({"period": recommended})
            drawn = calls.as_stored(calls.draw(chosen, test, panel, np.random.default_rng(seed)))
            early = place_looks(drawn, looks)
            judged = {
                day: _dry_run(chosen, drawn, panel, lag or 0, day, level)
                for day, level in levels_of(early, days, confidence_level)
            }
            same = (each for each in alternatives if each.period == precision.period_of(chosen))
            measured = next(same, None) or precision.measure(chosen, *setting)
    except NotApplicable as reason:
        raise InputError(f"{chosen.label} cannot run this test: {reason}.") from reason
    except PluginError as error:
        raise PluginError(f"The protocol {chosen.label} failed: {error}") from error

    geos = past.members.geos
    targets: list[Target | None] = [None] * len(geos)
    about_targets: list[str] = []
    if geo_targets is not None:
        targets, about_targets = find_targets(
            list(geos), past.columns.get("geo", ""), geo_targets, country, target_type
        )
    if campaigns is not None and not all(targets):
        raise InputError(
            " ".join(["--campaigns needs every geo's id, from --geo-targets.", *about_targets])
        )
    patterns = measure_patterns(panel)
    cautions = [*_cautions(chosen, panel, days), *_calendar_cautions(panel, patterns, test)]
    if blind := [day for day in early if not judged[day]]:
        cautions.append(
            f"After {listing(blind)} days, too few coins will have been flipped for an interval, "
            "so no look there can stop the test. More geos would help."
        )
    sizes = np.abs(past.members.size)
    shares = sizes / sizes.sum()
    about_geos = geos, past.row.tolist(), shares.tolist(), past.low_volume.tolist(), targets
    return Plan(
        protocol=chosen.label,
        protocol_source=str(chosen.origin),
        seed=int(seed),
        start=str(dates[0]),
        days=int(days),
        competitors=names,
        lag=None if lag is None else int(lag),
        sale_days=tuple(map(str, dates[test.sale])),
        confidence_level=float(confidence_level),
        lower_is_better=bool(lower),
        columns=past.columns,
        closed_weekdays=closed_weekdays(panel),
        has_interval=judged[days],
        patterns=patterns,
        precision=measured,
        alternatives=tuple(alternatives),
        recommended_period=recommended,
        notes=(*drawn.notes, *cautions, *about_targets, *past.notes),
        excluded=past.excluded,
        geos=tuple(Geo(*about) for about in zip(*about_geos, strict=True)),
        cap=None if cap is None or cap == np.inf else float(cap),
        looks=early,
        campaigns=_two_names(campaigns or names, "--campaigns") if all(targets) else (),
        sealed=TERMS,
        drawn=drawn,
        contract=chosen,
    )


def _dry_run(
    protocol: Protocol, drawn: Schedule, history: Panel, lag: int, day: int, level: float
) -> bool:
    """Analyse made-up results now, so that nothing fails once the money is spent.

    Return whether there was an interval after ``day`` days.
    """
    counted = calls.settled_days(drawn, lag) & (np.arange(drawn.to_b.shape[1]) < day)
    noise = np.random.default_rng(0).uniform(0.9, 1.1, (2, *counted.shape))
    outcome, ratio = np.abs(history.size)[:, None] * noise * counted
    made_up = Outcomes(outcome, counted, None if history.denominator is None else ratio, level)
    return calls.estimate(protocol, drawn, made_up).has_interval


def _cautions(protocol: Protocol, history: Panel, days: int) -> Iterable[str]:
    period = precision.period_of(protocol)
    if period and days % (cycle := int(np.lcm(2 * period, 7))):
        yield (
            f"A multiple of {cycle} days would give both competitors the same weekdays in every "
            f"geo. {days} days do not, which costs precision."
        )
    replayed = precision.replayed_days(history, days)
    if not replayed:
        yield "The history is too short to say what the test can detect: give at least 28 days."
    elif replayed < days:
        yield (
            f"The history is too short to replay {days} days, so the precision is scaled from "
            f"{replayed} and is rough."
        )
    elif len(history.dates) < 3 * days:
        yield "The precision comes from one short stretch of history, and other months may differ."
    largest = history.size.argmax()
    if len(history.geos) > 1 and history.size[largest] > _DOMINANT * history.size.sum() > 0:
        yield (
            f"{history.geos[largest]} has {history.size[largest] / history.size.sum():.0%} of the "
            "volume. Dividing it into smaller geos would make the test more precise."
        )


def _calendar_cautions(history: Panel, patterns: Patterns, test: Days) -> Iterable[str]:
    if history.step > 1 and (test.dates[0] - history.dates[0]).astype(int) % 7:
        yield (
            f"The history's weeks start on {WEEKDAYS[weekday_of(history.dates[0])]}s, and the "
            f"test's on {WEEKDAYS[weekday_of(test.dates[0])]}s. Results must be daily, or in the "
            "test's weeks."
        )
    for dates, height in spikes_within(history, test.dates):
        if not test.sale[np.isin(test.dates, dates)].any():
            span = "..".join(dict.fromkeys(map(str, dates[[0, -1]])))
            yield (
                f"A spike of {height:+.0%} came a year before {span}, which is in this test. If it "
                f"will come again, share it evenly with --sale {span}."
            )
    for season, dates in seasons_within(patterns, test.dates):
        yield (
            f"From {dates[0]} to {dates[-1]} the test is in a season that runs {season.level:+.0%} "
            "against the rest of the year. It may be less precise than usual."
        )


def _two_names(names: Sequence[str], flag: str) -> tuple[str, str]:
    given = [] if isinstance(names, str) else [str(name).strip() for name in names]
    if len(given) != 2 or not all(given) or name_key(given[0]) == name_key(given[1]):
        raise InputError(f"{flag} takes two different names, not {names!r}.")
    return given[0], given[1]


def _day(value: Any, flag: str) -> np.datetime64:
    text = str(value).strip()
    try:
        return np.datetime64(datetime.datetime.fromisoformat(text).date(), "D")
    except ValueError:
        raise InputError(f"{flag} takes dates like 2027-03-01, not {text!r}.") from None


def _next_start(history: Panel) -> np.datetime64:
    """The next Monday, or the first day of the next of the history's weeks."""
    weekday = WEEKDAYS[weekday_of(history.dates[0]) * (history.step > 1)][:3]
    after = max(np.datetime64(datetime.date.today()), history.dates[-1]) + np.timedelta64(1, "D")
    return np.datetime64(np.busday_offset(after, 0, roll="forward", weekmask=weekday))


def _sale_mask(sale_days: Iterable[str | datetime.date], dates: Array) -> Array:
    mask = np.zeros(len(dates), dtype=bool)
    for span in [sale_days] if isinstance(sale_days, str | datetime.date) else sale_days:
        first, _, last = str(span).partition("..")
        within = (dates >= _day(first, "--sale")) & (dates <= _day(last or first, "--sale"))
        if not within.any():
            raise InputError(f"--sale {span} has no day of the test, {dates[0]} to {dates[-1]}.")
        mask |= within
    return mask
