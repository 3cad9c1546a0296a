"""Whether tests ended because of what their snapshots showed."""

import attrs
import numpy as np
from scipy import special

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.corpus.tests import run_starts

#: States that may prompt a team to stop, by the z-scores that are in them.
_STATES = {
    "significant wins": (1.96, np.inf),
    "significant losses": (-np.inf, -1.96),
    "above z = 1.64": (1.645, np.inf),
    "above z = 2.58": (2.576, np.inf),
    "behind their control": (-np.inf, 0.0),
    "far from significance": (-1.0, 1.0),
}
#: Optional stopping makes the last moves average at least this share of their size.
_PUSH = 0.5


@attrs.frozen
class Endings:
    """The state in which experiments most clearly ended more often than in others.

    Attributes
    ----------
    ended, expected
        How many ended in it, and how many would have if results had no say.
    p_value
        Of that excess, allowing for the search among states.
    planned
        Whether their paths show that they did not end on reaching it. Given its last estimate, a
        path whose end was planned is a Brownian bridge, with no last push towards the state.
        That is how short tests planned for large effects differ from optional stopping.
    """

    state: str
    ended: int
    expected: float
    p_value: float
    planned: bool


def find_endings(
    series: Integers, experiment: Integers, estimate: Floats, variance: Floats, counted: Array
) -> Endings:
    """Test whether an experiment's hazard of ending depends on its z-score at that look.

    This is the log-rank test with a covariate that changes over time. Each series' snapshots are
    adjacent and in order of age. An experiment is in a state if any of its tests is. Only
    endings at the ``counted`` snapshots matter.
    """
    starts = run_starts(series)
    lengths = np.diff(starts, append=len(series))
    look = np.arange(len(series)) - np.repeat(starts, lengths)
    ends, looks = starts + lengths - 1, int(lengths.max())
    cells, cell = np.unique(experiment.astype(np.int64) * looks + look, return_inverse=True)
    at_risk = np.bincount(cell, counted) > 0
    last = (np.diff(cells // looks, append=-1) != 0) & at_risk
    at = cells % looks
    hazard = (np.bincount(at, last) / np.maximum(np.bincount(at, at_risk), 1))[at] * at_risk
    # Where all that are left end, results cannot have chosen among them.
    hazard[hazard == 1] = 0.0
    z = estimate / np.sqrt(variance)
    found = []
    for state, (low, high) in _STATES.items():
        within = (z > low) & (z < high)
        exposed = (np.bincount(cell, within) > 0) & (hazard > 0)
        ended, expected = int(np.sum(last & exposed)), float(hazard @ exposed)
        p_value = len(_STATES) * _at_least(ended, hazard[exposed])
        chosen = within[ends] & exposed[cell[ends]] & (lengths > 1)
        inward = np.where(np.isinf(high), 1, np.where(np.isinf(low), -1, -np.sign(z[ends])))
        before = ends - np.maximum(lengths // 4, 1)
        steps = [_step(estimate, variance, ends[chosen], at[chosen]) for at in (before, ends - 1)]
        moves = (steps[0] + steps[1]) * inward[chosen]
        planned = moves.sum() < (_PUSH * np.sqrt(np.count_nonzero(moves)) - 2) * np.sqrt(
            moves @ moves
        )
        found.append(Endings(state, ended, expected, min(p_value, 1.0), bool(planned)))
    return min(found, key=lambda endings: endings.p_value)


def _at_least(count: int, chances: Floats) -> float:
    """The chance of so many events, from the binomial with their mean and variance."""
    mean = chances.sum()
    if count <= mean:
        return 1.0
    trials = mean**2 / (chances @ chances)
    return float(special.betainc(count, max(trials - count + 1, 1), mean / trials))


def _step(estimate: Floats, variance: Floats, end: Array, before: Array) -> Floats:
    """How far the estimate moved between two looks, in units of what new data would move it."""
    added = variance[before] - variance[end]
    moved: Floats = (estimate[end] - estimate[before]) / np.sqrt(np.where(added > 0, added, np.inf))
    return moved
