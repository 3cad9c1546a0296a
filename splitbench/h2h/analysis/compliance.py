"""Which of a test's geo-days count, and why the others do not."""

import attrs
import numpy as np

from splitbench.contract.arrays import Array
from splitbench.contract.protocol import Panel
from splitbench.h2h.analysis.observed import Observed
from splitbench.h2h.panels.gaps import Absent, counts_to_one, describe, fill_absent, one_sided
from splitbench.h2h.planning.plan import Plan
from splitbench.tables.names import listing


@attrs.frozen(eq=False)
class Compliance:
    """The results with NaN where they cannot be used, and the share that leaked to the rival."""

    panel: Panel
    off_plan: Array
    leak: float
    notes: list[str]


def check_compliance(plan: Plan, seen: Observed, wanted: Array, absent: Absent) -> Compliance:
    """Settle the ``wanted`` geo-days that are absent, or that the wrong competitor ran."""
    own = np.abs(np.nan_to_num(seen.panel.outcome))
    stray = np.zeros(own.shape) if seen.stray is None else np.abs(seen.stray) * wanted
    off_plan = stray > own
    aside = ~wanted | off_plan
    panel, notes = _settle_gaps(plan, seen, aside, absent)
    if off_plan.any():
        notes.append(f"Run by the wrong competitor, and left out: {describe(off_plan, panel)}.")
    leaks = (stray > 0) & ~off_plan
    leak = float(stray[leaks].sum() / (own[~aside].sum() or 1.0))
    if leaks.any():
        notes.append(
            f"The competitor who did not hold the geo also reported results on "
            f"{describe(leaks, panel)}. They come to {100 * leak:.2g}% of the total and are not "
            "counted. If they are late conversions, a longer --washout removes their days."
        )
    return Compliance(panel, off_plan, leak, notes)


def _settle_gaps(
    plan: Plan, seen: Observed, aside: Array, absent: Absent
) -> tuple[Panel, list[str]]:
    if absent != "auto":
        return fill_absent(seen.panel, absent, np.zeros_like(aside), aside)
    # Some exports omit a day on which nothing ran, and others write a zero.
    volume = np.abs(np.nan_to_num(seen.panel.compared)).max(axis=0)
    empty = volume == 0
    busy = ~empty.all(axis=0)
    low = np.array([geo.low_volume for geo in plan.geos])
    low |= np.any([counts_to_one(metric) for metric in seen.panel.compared], axis=0)
    lopsided = low & one_sided(volume, ~aside & seen.reported & busy, plan.to_b)
    low &= ~lopsided
    idle = ~low[:, None] & (seen.panel.outcome == 0) & empty & busy & ~aside
    # A geo with no row at all may be misspelt or lost, so it is never taken for zeros.
    low &= ~np.isnan(seen.panel.compared).all(axis=(0, 2))
    panel = seen.panel.transformed(lambda values: np.where(idle, np.nan, values))
    panel, notes = fill_absent(panel, absent, low[:, None] & seen.reported, aside)
    if idle.any():
        notes.append(
            f"Among the missing are {describe(idle, panel)} with a zero, which these geos should "
            "not have while a campaign runs."
        )
    if lopsided.any():
        notes.append(
            "One competitor has far more empty days than the other, so they are not taken for "
            f"zeros, in {listing(plan.names[lopsided], 5)}. Check its export."
        )
    return panel, notes


def lost_share(plan: Plan, wanted: Array, counted: Array) -> float:
    """The share of the volume that cannot be compared.

    A geo is as lost as the side that lacks more of it, as the other has nothing to stand against.
    """
    sides = (wanted & (plan.to_b == side) for side in (False, True))
    lacking = [(days & ~counted).sum(axis=1) / np.maximum(days.sum(axis=1), 1) for days in sides]
    return float(plan.shares @ np.max(lacking, axis=0))
