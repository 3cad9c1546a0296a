"""The z-scores to which made-up tests are moved, and how likely each usual effect is."""

import math

import numpy as np
from scipy import special

from splitbench.contract.arrays import Floats
from splitbench.contract.chunks import by_chunk
from splitbench.contract.mixtures import mixing_weights
from splitbench.corpus.tests import Tests
from splitbench.policy import SMALL_CORPUS, UNSEEN_STEPS, unseen_z
from splitbench.scoring.sampling import largest_of

_STEP = 0.5
_USUAL_Z = _STEP * np.arange(-12, 13)
#: The chance of each usual z-score, for each of some usual effects.
_DENSITY = special.softmax(-((_USUAL_Z - np.linspace(-5, 5, 31)[:, None]) ** 2) / 2, axis=1)


def z_grid(tests: Tests) -> Floats:
    """From the lowest and highest z-scores seen, outwards to the most allowed for; then usual ones.

    A test that weighs less than average counts for less: a large z there says little of the rest.
    And where weight lies in n experiments, the extreme is that of the top 1/n of the tests.
    """
    experiments, plain = len(tests.starts), tests.z
    unit = len(tests) / (tests.weight @ tests.variance)

    def measure(weight: Floats, variance: Floats, z: Floats) -> tuple[float, float, float]:
        size = weight * variance * unit
        counted = z * np.sqrt(np.minimum(size, 1))
        return counted.min(), counted.max(), float(size @ size)

    lows, highs, squares = by_chunk(measure, tests.weight, tests.variance, plain).T
    if experiments < len(tests):
        squares = np.square(np.add.reduceat(tests.weight * tests.variance * unit, tests.starts))
    largest, top = max(-lows.min(), highs.max()), int(squares.sum() / len(tests))
    if top > 1:
        largest = min(largest, math.sqrt(np.mean(plain[largest_of(np.abs(plain), top)] ** 2)))
    seen = np.clip([[lows.min()], [highs.max()]], -largest, largest)
    by_chance = -special.ndtri(0.5 / (experiments + 1))
    far = unseen_z(max(largest, by_chance), experiments) * np.array([[-1], [1]])
    return np.append(seen + (far - seen) * np.linspace(0, 1, UNSEEN_STEPS), _USUAL_Z)


def by_effect(scores: Floats) -> Floats:
    """Replace the scores at usual z-scores by their expectations at each usual effect."""
    beyond, usual = np.split(scores, [2 * UNSEEN_STEPS])
    return np.append(beyond, _DENSITY @ usual)


def effect_shares(tests: Tests, alpha: float) -> Floats | None:
    """Each usual effect's probability: the NPMLE of the effects in standard errors.

    It is None where a rule may read more than a z-score and its error, where the grid is too
    coarse for so little held-out data, and in a corpus so large that its own scores will do.
    """
    reads_more = tests.context or tests.reduced or len(tests.metrics) > 1 or tests.arms.max() > 1
    if reads_more or 0.95 < alpha < 1 or len(tests.starts) > SMALL_CORPUS:
        return None
    place = np.rint(np.clip(tests.z, _USUAL_Z[0], _USUAL_Z[-1]) / _STEP).astype(int)
    size = tests.weight * np.sqrt(tests.variance)
    seen = np.bincount(place + len(_USUAL_Z) // 2, size / size.sum(), len(_USUAL_Z))
    return mixing_weights(_DENSITY, seen.astype(float))
