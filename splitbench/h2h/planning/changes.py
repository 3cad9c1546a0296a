"""What each competitor must change in its campaign, in an order that is safe to enter.

A Google Ads campaign with no location runs everywhere, so none may be live in that state.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from splitbench.contract.arrays import Array
from splitbench.h2h.planning.targets import Target

_ACTIONS = np.array(["pause", "add", "remove", "resume"], dtype=object)


def list_changes(held: Array, dates: Array, targets: Sequence[Target]) -> pd.DataFrame:
    """The steps that take a campaign through ``held``, which is geos × days."""
    steps = np.diff(held.astype(np.int8), axis=1, prepend=0).T
    running = np.diff(held.any(axis=0).astype(np.int8), prepend=1)[:, None]
    places = np.pad(steps, ((0, 0), (0, 1)))
    campaign = np.pad(running, ((0, 0), (len(held), 0)))
    day, action, geo = np.nonzero(np.stack([campaign < 0, places > 0, places < 0, campaign > 0], 1))
    targets = [*targets, Target("", "")]
    return pd.DataFrame(
        {
            "Date": dates[day].astype("datetime64[ns]"),
            "Action": _ACTIONS[action],
            "Location": np.array([t.canonical_name for t in targets], dtype=object)[geo],
            "Location ID": np.array([t.criteria_id for t in targets], dtype=object)[geo],
        }
    )


def editor_rows(changes: pd.DataFrame, campaign: str) -> pd.DataFrame:
    """One day's changes, under the headings of Google Ads Editor's page "CSV file columns"."""
    action = changes["Action"]
    return pd.DataFrame(
        {
            "Campaign": campaign,
            "Campaign status": action.map({"pause": "Paused", "resume": "Enabled"}).fillna(""),
            "Location ID": changes["Location ID"],
            "Location": changes["Location"],
            "Status": action.map({"add": "Enabled", "remove": "Removed"}).fillna(""),
        }
    )
