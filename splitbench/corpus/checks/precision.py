"""Whether too many estimates are exactly zero, through rounding or because "flat" was logged so.

A split takes such a tie for two parts that cancel, so whatever launches on one part loses.
"""

import numpy as np

from splitbench.contract.arrays import Floats
from splitbench.corpus.candidates import Candidates
from splitbench.corpus.rounding import resolution
from splitbench.corpus.sheet import Sheet
from splitbench.corpus.tests import Concern
from splitbench.policy import FEWEST_FOR_A_VERDICT

#: The kind of concern that too many ties raise. It leaves a board no verdicts.
ROUNDED = "rounded"
#: A step of rounding, in standard errors, and the share of tests that it may turn into ties. On
#: simulated tests, a step of 0.75 cost `positive` up to a fifth of its value, 1 half, and 1.5 all.
_COARSE, _TOO_COARSE = (0.7, 0.1), (1.2, 0.2)


def check_rounding(sheet: Sheet, found: Candidates) -> None:
    """Give a concern to each board whose ties would bias its scores."""
    role = sheet.first_of("estimate", "mean", "mean_treatment")
    tied = found["estimate"] == 0
    if role is None or "successes_control" in found or sheet.summed or not tied.any():
        return
    groups = len(found.group_names)
    sizes, ties = (np.bincount(x, minlength=groups) for x in (found["group"], found["group"][tied]))
    for group in np.flatnonzero(ties > _COARSE[1] * sizes):
        name, error = found.group_names[group], np.sqrt(found["variance"])
        own = (found["group"] == group) & (error > 0) & np.isfinite(found["estimate"] + error)
        step = resolution(sheet.numbers(role)[found["origin"][own]])
        concern = _concern(sheet.roles[role], found["estimate"][own], error[own], step)
        if concern and not (name in found.concerns and found.concerns[name].fatal):
            found.concerns[name] = concern


def _concern(column: str, estimate: Floats, error: Floats, step: float) -> Concern | None:
    tied, count = estimate == 0, len(estimate)
    if count < FEWEST_FOR_A_VERDICT or tied.all() or tied.mean() <= _COARSE[1]:
        return None
    # A step need not be a power of ten, but it always leaves a gap around zero.
    gap = np.abs(estimate / error)[~tied].min()
    steps = np.maximum(step / error, gap)
    # A bin of width h holds at most 0.4·h of normal noise, whatever the effects.
    unexplained = tied.sum() > 2 * np.minimum(0.4 * steps, 1).sum() + 3
    coarse, fatal = (
        bool(unexplained or (steps[tied] > most).sum() > share * count)
        for most, share in (_COARSE, _TOO_COARSE)
    )
    if not coarse:
        return None
    if unexplained or gap > 2 * np.median(step / error):
        cause = "If flat results were logged as 0, give what was measured. For rare events, give"
    else:
        cause = f"{column!r} is rounded to {step:g}, which is too coarse. Give more digits, or"
    text = (
        f"{tied.sum():,} of {count:,} tests show exactly no difference, which biases their scores"
        f"{'' if fatal else ', so there is no verdict'}. {cause} counts."
    )
    return Concern(ROUNDED, text, fatal)
