"""Follow a stopping rule from look to look."""

from collections.abc import Callable, Sequence

import numpy as np

from splitbench.contract.arrays import Floats
from splitbench.contract.errors import PluginError
from splitbench.contract.outputs import Answer
from splitbench.contract.views import Split
from splitbench.splitting.layout import values_at
from splitbench.splitting.paths import Fractions, Stage

#: Looks that are closer than this would need too fine a grid.
_CLOSEST = 0.001


def schedule_of(rule: object, planned: Fractions) -> Fractions:
    """The fractions at which a rule looks. With one look on the board, nobody looks early."""
    if len(planned) == 1 or not hasattr(rule, "schedule"):
        return planned
    own = sorted({float(fraction) for fraction in rule.schedule(planned)} | {1.0})
    if not (np.diff(own, prepend=0) > 0.99 * _CLOSEST).all() or own[-1] > 1:
        raise PluginError(
            f"must schedule fractions from {_CLOSEST:g} to 1, at least that far apart"
        )
    return tuple(own)


def follow(stages: Sequence[Stage], decide: Callable[[Split, float], Floats]) -> Answer:
    """Return the chance of a launch, and the expected share of the sample, for each last estimate.

    ``decide`` is given the estimates at which a test may still be running, and the fraction.
    """
    state: Floats = np.zeros((3, len(stages[0].view.estimate)))
    state[0], before = 1.0, 0.0
    for stage in stages:
        state = stage.carry(state) if before else state
        running, launched, used = state
        used += (stage.fraction - before) * running
        before = stage.fraction
        if running.min() > 0:
            action = decide(stage.view, stage.fraction)
        elif (live := running > 0).any():
            action = np.zeros(len(live), dtype=np.int8)
            action[live] = decide(values_at(stage.view, live), stage.fraction)
        else:
            continue
        launched += running * (action > 0)
        running *= action == 0
    np.minimum(state, 1.0, out=state)
    return Answer(state[1], fraction=state[2])
