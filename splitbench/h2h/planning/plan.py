"""A plan: all that is needed to run a test and to analyse it later, and its file."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import attrs
import numpy as np
import pandas as pd

from splitbench.contract.arrays import Array, Integers
from splitbench.contract.errors import InputError, PluginError, unknown_name
from splitbench.contract.protocol import Protocol, Schedule
from splitbench.h2h.panels.patterns import Patterns
from splitbench.h2h.planning import saving
from splitbench.h2h.planning.changes import editor_rows, list_changes
from splitbench.h2h.planning.saving import KIND, PLAN_FILE
from splitbench.h2h.planning.targets import Target
from splitbench.h2h.protocols.calls import check_schedule
from splitbench.results import FORMAT, Result, plain
from splitbench.storage.files import write_text
from splitbench.storage.schemas import structure

#: What decides a verdict once the results are in, and so must be fixed before.
TERMS = ("start", "lag", "looks", "cap", "confidence_level", "lower_is_better", "columns")


@attrs.frozen
class Geo:
    """A geo of the test.

    Attributes
    ----------
    row
        Its row of the schedule. Tied geos share one.
    share
        Its share of the outcome in the last eight weeks of the history.
    low_volume
        Whether a day without a row in the results is taken as zero by default.
    """

    name: str
    row: int
    share: float
    low_volume: bool
    target: Target | None = None


@attrs.frozen
class Precision:
    """What placebo replays of the history say about one swap period.

    Attributes
    ----------
    counted
        The share of days that the washout leaves.
    error
        The mean absolute error of the uplift.
    detectable
        The smallest uplift that wins four tests in five. None if no uplift does, or if the
        protocol has no interval.
    """

    period: int | None
    counted: float
    error: float
    detectable: float | None


@attrs.frozen(eq=False, kw_only=True, slots=False)
class Plan(Result):
    """A head-to-head test, drawn and frozen. ``to_dict()`` is its file.

    Attributes
    ----------
    protocol, protocol_source
        The protocol with its parameters, and the distribution and version that drew it.
    competitors
        The names of A and B. The uplift is B's over A's.
    lag
        The attribution lag: so many days after each swap are not counted. None if not stated.
    columns
        The history's columns, by role.
    closed_weekdays
        The days of the week on which the history has nothing, so that results need no row.
    has_interval
        Whether the analysis will have an interval, and so a verdict.
    precision, alternatives
        Replays of this plan, and of other swap periods: with the default protocol, if this one
        has no period. None and empty if the history is too short.
    cap
        The most that a geo's day counts, as a multiple of its median. None for no limit.
    looks
        After how many days each look before the end is taken.
    campaigns
        The competitors' campaigns in Google Ads, if files for Google Ads Editor are written.
    sealed
        The terms that ``fingerprint`` covers, besides the schedule, geos and competitors.
    """

    report: ClassVar[str] = "h2h_plan"

    protocol: str
    protocol_source: str
    seed: int
    start: str
    days: int
    competitors: tuple[str, str]
    lag: int | None
    sale_days: tuple[str, ...]
    confidence_level: float
    lower_is_better: bool
    columns: Mapping[str, str]
    closed_weekdays: tuple[str, ...]
    has_interval: bool
    patterns: Patterns
    precision: Precision | None
    alternatives: tuple[Precision, ...]
    recommended_period: int | None
    notes: tuple[str, ...]
    excluded: tuple[str, ...]
    geos: tuple[Geo, ...]
    cap: float | None = None
    looks: tuple[int, ...] = ()
    campaigns: tuple[str, ...] = ()
    sealed: tuple[str, ...] = ()
    drawn: Schedule = attrs.field(repr=False)
    contract: Protocol | None = attrs.field(default=None, repr=False)
    command: tuple[str, ...] = attrs.field(default=(), repr=False)

    @property
    def dates(self) -> Array:
        dates: Array = np.datetime64(self.start, "D") + np.arange(self.days, dtype="timedelta64[D]")
        return dates

    @property
    def end(self) -> str:
        """The last day."""
        return str(self.dates[-1])

    @property
    def detectable_uplift(self) -> float | None:
        """The smallest uplift that wins four tests in five."""
        return self.precision.detectable if self.precision else None

    @cached_property
    def names(self) -> Array:
        return np.array([geo.name for geo in self.geos], dtype=object)

    @cached_property
    def rows(self) -> Integers:
        return np.array([geo.row for geo in self.geos])

    @cached_property
    def shares(self) -> Array:
        return np.array([geo.share for geo in self.geos])

    @cached_property
    def to_b(self) -> Array:
        """True where B holds a geo, as ``geos`` × days."""
        return self.drawn.to_b[self.rows]

    @cached_property
    def fingerprint(self) -> str:
        """Tells one draw from another, and shows if its file was edited."""
        about = [self.competitors, self.names.tolist(), self.rows.tolist()]
        terms = [[name, plain(getattr(self, name))] for name in self.sealed]
        drawn = json.dumps([*about, _stored(self.drawn), *terms], sort_keys=True)
        return hashlib.sha256(drawn.encode()).hexdigest()[:12]

    @property
    def schedule(self) -> pd.DataFrame:
        """A line for each geo's day: ``date``, ``geo`` and ``competitor``."""
        return pd.DataFrame(
            {
                "date": np.repeat(self.dates, len(self.geos)).astype("datetime64[ns]"),
                "geo": np.tile(self.names, self.days),
                "competitor": np.array(self.competitors, dtype=object)[self.to_b.T.ravel() * 1],
            }
        )

    def changes(self, competitor: str) -> pd.DataFrame:
        """What a competitor must change, by date, in the order in which to enter it.

        ``Action`` is ``add`` or ``remove`` for a location, and ``pause`` or ``resume`` for the
        campaign while it holds none. ``Location`` and ``Location ID`` are as in Google Ads Editor.
        """
        if competitor not in self.competitors:
            raise unknown_name("competitor", competitor, self.competitors)
        targets = [geo.target or Target("", geo.name) for geo in self.geos]
        return list_changes(self.to_b == (competitor == self.competitors[1]), self.dates, targets)

    def to_frame(self) -> pd.DataFrame:
        """The schedule."""
        return self.schedule

    def to_dict(self) -> dict[str, Any]:
        stored = {"fingerprint": self.fingerprint, "schedule": _stored(self.drawn)}
        return {"format": FORMAT, "kind": KIND, **plain(self), **stored}

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the plan's file. One that holds anything else is kept, unless ``overwrite``."""
        text = self.render("json")
        if not overwrite:
            saving.check_replaceable(path, text)
        write_text(path, text)

    def export(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> list[Path]:
        """Write the plan, the schedule, each competitor's changes and the report to a folder.

        Unless ``overwrite``, nothing is written if one of those files holds something else.
        """
        slugs = [re.sub(r"\W+", "-", name).strip("-")[:60] for name in self.competitors]
        if slugs[0].casefold() == slugs[1].casefold() or not all(slugs):
            slugs = ["A", "B"]
        tables = {saving.SCHEDULE_FILE: self.schedule}
        for slug, competitor in zip(slugs, self.competitors, strict=True):
            tables[saving.CHANGES_FILES.replace("*", slug)] = self.changes(competitor)
        for slug, competitor, campaign in zip(
            slugs, self.competitors, self.campaigns, strict=False
        ):
            for day, changes in self.changes(competitor).groupby("Date"):
                name = saving.EDITOR_FILES.replace("*", f"{slug}-{str(day)[:10]}")
                tables[name] = editor_rows(changes, campaign)
        texts = {name: _Sheet(frame).render("csv") for name, frame in tables.items()}
        # Without the mark, Excel reads other alphabets in a legacy encoding.
        texts = {name: "\ufeff" * (not text.isascii()) + text for name, text in texts.items()}
        texts |= {saving.PAGE_FILE: self.render("html"), PLAN_FILE: self.render("json")}
        return saving.write_folder(Path(folder), texts, overwrite)


@attrs.frozen(eq=False)
class _Sheet(Result):
    """A bare table, to be written with the care that every result's CSV gets."""

    frame: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        return self.frame


def _stored(schedule: Schedule) -> dict[str, Any]:
    letters = (schedule.to_b + np.uint8(ord("A"))).astype(np.uint8)
    return {
        "rows": [row.tobytes().decode() for row in letters],
        "group": None if schedule.group is None else schedule.group.tolist(),
        "block": None if schedule.block is None else schedule.block.tolist(),
        "frozen": schedule.frozen,
    }


def read_plan(source: Any) -> Plan:
    """Read a plan from its file, the folder that it was exported to, or its ``to_dict()``.

    Returns
    -------
    Plan
    """
    if isinstance(source, Plan):
        return source
    name, stored = "The plan", source
    if isinstance(source, str | os.PathLike):
        path = Path(source) / PLAN_FILE if Path(source).is_dir() else Path(source)
        name = str(path)
        try:
            stored = json.loads(path.read_bytes())
        except OSError as error:
            raise InputError(f"Cannot read {name}: {error.strerror}.") from error
        except (ValueError, RecursionError):
            stored = None
    if not isinstance(stored, Mapping) or stored.get("kind") != KIND:
        raise InputError(
            f"{name} is not a whole plan. Give the {PLAN_FILE} that `h2h design` saved."
        )
    if stored.get("format") != FORMAT:
        raise InputError(
            f"{name} has format {stored.get('format')!r}, and this splitbench reads format "
            f"{FORMAT}. Upgrade splitbench."
        )
    try:
        drawn = stored["schedule"]
        to_b = np.array([np.frombuffer(row.encode(), np.uint8) for row in drawn["rows"]])
        working = {"drawn": drawn | {"to_b": to_b == ord("B")}, "contract": None, "command": ()}
        plan = structure({**stored, **working}, Plan)
        check_schedule(plan.drawn, len(to_b), len(plan.dates))
        intact = plan.fingerprint == stored["fingerprint"]
    except (InputError, KeyError, TypeError, ValueError, AttributeError, PluginError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"{name} is damaged ({cause}). Use the file as it was saved.") from error
    if not intact:
        raise InputError(
            f"The schedule or a term of the analysis in {name} was edited, so its id no longer "
            "vouches for it. Use the file as it was saved: days that went otherwise are found from "
            "the results, and analyze has options for the terms."
        )
    return plan
