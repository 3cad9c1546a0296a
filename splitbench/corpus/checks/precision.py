"""Whether estimates were written with enough digits for their standard errors."""

import numpy as np

from splitbench.corpus.candidates import Candidates
from splitbench.corpus.rounding import resolution
from splitbench.corpus.sheet import Sheet
from splitbench.corpus.tests import Concern
from splitbench.policy import FEWEST_FOR_A_VERDICT

#: The kind of concern that coarse rounding raises. It leaves a board no verdicts.
ROUNDED = "rounded"
#: A step of rounding, in standard errors, and the share of tests that it may turn into ties. On
#: simulated tests, a step of 0.75 cost `positive` up to a fifth of its value, 1 half, and 1.5 all.
_COARSE, _TOO_COARSE = (0.7, 0.1), (1.2, 0.2)


def check_rounding(sheet: Sheet, found: Candidates) -> None:
    """Give a concern to boards on which rounding has made many estimates exactly zero.

    A split takes such a tie for two parts that cancel, so whatever launches on one part loses.
    """
    role = sheet.first_of("estimate", "mean", "mean_treatment")
    tied = found["estimate"] == 0
    if role is None or "successes_control" in found or sheet.summed or not tied.any():
        return
    groups = len(found.group_names)
    sizes, ties = (np.bincount(x, minlength=groups) for x in (found["group"], found["group"][tied]))
    for group in np.flatnonzero((ties > _COARSE[1] * sizes) & (sizes >= FEWEST_FOR_A_VERDICT)):
        own, name = (found["group"] == group) & (found["variance"] > 0), found.group_names[group]
        step = resolution(sheet.numbers(role)[found["origin"][own]])
        steps = step / np.sqrt(found["variance"][own & tied])
        coarse, fatal = (
            bool((steps > most).sum() > share * sizes[group])
            for most, share in (_COARSE, _TOO_COARSE)
        )
        if coarse and not (name in found.concerns and found.concerns[name].fatal):
            text = (
                f"{sheet.roles[role]!r} is rounded to {step:g}, which is too coarse for its "
                f"standard errors: {len(steps):,} of {own.sum():,} tests show no difference at all"
                f"{'' if fatal else ', so there is no verdict'}. Export more digits, or counts."
            )
            found.concerns[name] = Concern(ROUNDED, text, fatal)
