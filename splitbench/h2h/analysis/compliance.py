"""Which of a test's geo-days count, and why the others do not."""

import attrs
import numpy as np

from splitbench.contract.arrays import Array
from splitbench.contract.protocol import Panel
from splitbench.h2h.analysis.observed import Observed
from splitbench.h2h.panels.gaps import Absent, describe, fill_absent, one_sided
from splitbench.h2h.planning.plan import Plan
from splitbench.phrases import listing


@attrs.frozen(eq=False)
class Compliance:
    """The results with NaN where they cannot be used.

    Attributes
    ----------
    leak
        The share that the rival reported.
    rereadings
        The results with the absent rows that were left out as zeros, and the other way round, each
        after the words for it.
    """

    panel: Panel
    off_plan: Array
    leak: float
    rereadings: dict[str, Panel]
    notes: list[str]


def run_by_rival(seen: Observed) -> Array:
    """Where the wrong competitor spent more than the planned one, or else reported more."""
    name = "spend" if "spend" in seen.stray else "outcome"
    own = seen.panel.others.get(name, seen.panel.outcome)
    return np.asarray(np.abs(seen.stray.get(name, 0.0)) > np.abs(np.nan_to_num(own)))


def check_compliance(plan: Plan, seen: Observed, wanted: Array, absent: Absent) -> Compliance:
    """Settle the ``wanted`` geo-days that are absent, or that the wrong competitor ran."""
    own = np.abs(np.nan_to_num(seen.panel.outcome))
    stray = np.abs(seen.stray.get("outcome", 0.0)) * wanted
    off_plan = run_by_rival(seen) & wanted
    aside = ~wanted | off_plan | seen.untold
    if absent == "auto":
        panel, rereadings, notes = _settle_gaps(plan, seen, aside)
    else:
        panel, notes = fill_absent(seen.panel, absent, np.zeros_like(aside), aside)
        rereadings = {}
    if off_plan.any():
        notes.append(f"Run by the wrong competitor, and left out: {describe(off_plan, panel)}.")
    leaks = (stray > 0) & ~off_plan
    leak = float(stray[leaks].sum() / (own[~aside].sum() or 1.0))
    if leaks.any():
        notes.append(
            f"The competitor who did not hold the geo also reported results on "
            f"{describe(leaks, panel)}. They come to {100 * leak:.2g}% of the total and are not "
            "counted."
        )
    return Compliance(panel, off_plan, leak, rereadings, notes)


def _settle_gaps(
    plan: Plan, seen: Observed, aside: Array
) -> tuple[Panel, dict[str, Panel], list[str]]:
    # Some exports omit a day on which nothing ran, and others write a zero. With spend, it ran.
    paid = seen.spend > 0
    volume = np.abs(np.nan_to_num(seen.panel.compared)).max(axis=0)
    empty = (volume == 0) & ~paid
    busy = ~empty.all(axis=0)
    lopsided = seen.low_volume & one_sided(volume, ~aside & seen.reported & busy & ~paid, plan.to_b)
    low = seen.low_volume & ~lopsided
    idle = ~low[:, None] & (seen.panel.outcome == 0) & empty & busy & ~aside
    # A geo with no row at all may be misspelt or lost, so it is never taken for zeros.
    present = np.isfinite(seen.panel.compared).sum(axis=(0, 2))[:, None] > 0
    read = seen.panel.transformed(lambda values: np.where(idle, np.nan, values))
    ordinary = (low[:, None] & present | paid) & seen.reported
    panel, notes = fill_absent(read, "auto", ordinary, aside)
    if idle.any():
        notes.append(
            f"Among the missing are {describe(idle, panel)} with a zero and no spend, which these "
            "geos should not have while a campaign runs."
        )
    if lopsided.any():
        notes.append(
            "One competitor has far more empty days than the other, so they are not taken for "
            f"zeros, in {listing(plan.names[lopsided], 5)}. Check its export."
        )
    gaps = np.isnan(read.compared).any(axis=0) & ~aside & ~(paid & seen.reported) & present
    # A day that both competitors lack in many geos is a holiday or a lost export, and no zero.
    sides = [(plan.to_b == side) & present for side in (False, True)]
    gaps &= ~np.all([3 * (gaps & held).sum(axis=0) > held.sum(axis=0) for held in sides], axis=0)
    rereadings = {}
    if (left_out := gaps & ~ordinary).any():
        words = f"{describe(left_out, panel)} that were left out count as zero"
        rereadings[words] = fill_absent(read, "auto", ordinary | left_out, aside)[0]
    if (zeros := gaps & ordinary).any():
        words = f"{describe(zeros, panel)} that were taken for zeros are left out"
        rereadings[words] = panel.transformed(lambda values: np.where(zeros, np.nan, values))
    return panel, rereadings, notes


def lost_share(plan: Plan, wanted: Array, counted: Array) -> float:
    """The share of the volume that cannot be compared.

    A geo is as lost as the side that lacks more of it, as the other has nothing to stand against.
    """
    sides = (wanted & (plan.to_b == side) for side in (False, True))
    lacking = [(days & ~counted).sum(axis=1) / np.maximum(days.sum(axis=1), 1) for days in sides]
    return float(plan.shares @ np.max(lacking, axis=0))
