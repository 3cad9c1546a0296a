"""Finding geos in Google Ads' table of geo targets."""

import re
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from splitbench.contract.arrays import Array
from splitbench.contract.errors import InputError
from splitbench.phrases import counted, listing
from splitbench.tables import open_table

_NAMES = ("Criteria ID", "Name", "Canonical Name")
_KINDS = ("Country Code", "Target Type")
_MARKETS = re.compile(r"(?i)\b(dma|metro|nielsen|market)")
_REGIONS = re.compile(r"(?i)\b(state|province)\b")
_SMALLER = ("city", "neighborhood", "postal code", "municipality", "borough")
_NO_MARKETS = (
    "No location ids: the geos are DMAs, and this file of geo targets has none, as Google's leaves "
    "them out. A city of the same name is far smaller than its DMA. In Google Ads, search for each "
    "name and choose its Nielsen DMA region. If the geos are not DMAs, give their --target-type."
)


@attrs.frozen
class Target:
    """A location in Google Ads."""

    criteria_id: str
    canonical_name: str


def find_targets(
    geos: Sequence[str], column: str, source: Any, country: str | None, target_type: str | None
) -> tuple[list[Target | None], list[str]]:
    """Match geos by id, name or canonical name. One that could be several places gets none.

    The name of the geos' ``column`` rules out locations of another kind that share their names.
    """
    table = open_table(source)
    advice = "--geo-targets takes Google's CSV file of geo targets, unzipped."
    columns = {name: table.column(name, advice) for name in (*_NAMES, *_KINDS)}
    if status := table.find("Status"):
        columns["Status"] = status
    rows = table.read(columns.values())
    known = pd.DataFrame({name: rows.labels(column).text("") for name, column in columns.items()})
    for name, wanted in zip(_KINDS, (country, target_type), strict=True):
        if wanted:
            kept = known[name].str.casefold() == wanted.casefold()
            if not kept.any():
                there = listing(sorted(set(known[name])), 30)
                raise InputError(f"{table.name} has no {name} {wanted!r}. It has: {there}.")
            known = known[kept]
    kind = known["Target Type"].str.casefold()
    if not target_type and _MARKETS.search(column.replace("_", " ")):
        known = known[kind.str.contains("dma") | known["Criteria ID"].isin(geos)]
        if not len(known):
            return [None] * len(geos), [_NO_MARKETS]
    elif not target_type and _REGIONS.search(column.replace("_", " ")):
        known = known[~kind.isin(_SMALLER) | known["Criteria ID"].isin(geos)]

    ours = pd.DataFrame({"geo": np.arange(len(geos)), "key": _keys(pd.Series(geos))})
    found = pd.concat([ours.merge(known.assign(key=_keys(known[n])), on="key") for n in _NAMES])
    found = found[found["key"] != ""].drop_duplicates(["geo", "Criteria ID"], ignore_index=True)
    if status:
        found = _preferring(found, found["Status"].str.casefold() == "active")
    doubtful = found.loc[found["geo"].duplicated(), "geo"].unique()
    for name in _KINDS:
        sure = found.loc[~found["geo"].duplicated(keep=False), name].unique()
        if len(sure) == 1:
            found = _preferring(found, found[name] == sure[0])
    unique = found[~found["geo"].duplicated(keep=False)]
    targets: list[Target | None] = [None] * len(geos)
    for geo, *target in unique[["geo", "Criteria ID", "Canonical Name"]].to_numpy():
        targets[geo] = Target(*target)
    notes = _notes(geos, targets, found, doubtful)
    if not target_type and "city" not in column.casefold() and "City" in set(unique["Target Type"]):
        notes.append("These are the ids of cities. Do not use them if the geos are DMAs or metros.")
    return targets, notes


def _keys(names: pd.Series) -> pd.Series:
    """Names without case, accents, or spaces around commas."""
    bare = names.str.normalize("NFKD").str.replace("[\u0300-\u036f]", "", regex=True)
    return bare.str.lower().str.replace(" *, *", ",", regex=True)


def _preferring(found: pd.DataFrame, preferred: pd.Series) -> pd.DataFrame:
    return found[preferred | ~preferred.groupby(found["geo"]).transform("any")]


def _notes(
    geos: Sequence[str], targets: list[Target | None], found: pd.DataFrame, doubtful: Array
) -> list[str]:
    notes = []
    if chosen := [t.canonical_name for geo in sorted(doubtful) if (t := targets[geo])]:
        notes.append(
            "Where a name fits several locations, the one like the other geos was taken. "
            f"Check: {listing((f'[{name}]' for name in chosen), 5)}."
        )
    if several := [geo for geo in sorted(doubtful) if not targets[geo]]:
        places = found[found["geo"] == several[0]].sort_values("Criteria ID")
        example = listing(
            (f"[{n}] ({k})" for n, k in places[["Canonical Name", "Target Type"]].to_numpy()), 3
        )
        notes.append(
            f"No location id for {listing((geos[geo] for geo in several), 5)}: the name fits "
            f"several, such as {example}. Narrow them with --country and --target-type, or use "
            "canonical names or ids as geos."
        )
    if unknown := [geos[geo] for geo in np.setdiff1d(np.arange(len(geos)), found["geo"])]:
        notes.append(
            f"No location id for {counted(len(unknown), 'geo')} not among the geo targets: "
            f"{listing(unknown, 5)}."
        )
    return notes
