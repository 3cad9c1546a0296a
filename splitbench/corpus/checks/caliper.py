"""A caliper test: do z-scores pile up just past a threshold of significance?

Whatever the effects, z-scores are a mixture of unit normals, which has no step. Optional stopping
and a file drawer both leave one.
"""

import attrs
import numpy as np
from scipy import special

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.chunks import by_chunk
from splitbench.contract.mixtures import mixing_weights
from splitbench.policy import LIKELY_STEP, SUGGESTIVE_STEP

_Z_95 = 1.959963984540054
#: Bins have edges at 0 and ±1.96, and within 0.04 of ±1.645 and ±2.576.
_WIDTH, _BINS = _Z_95 / 12, 37
_CENTRES = _WIDTH * (np.arange(-_BINS, _BINS) + 0.5)
_EDGES = np.r_[-np.inf, _WIDTH * np.arange(1 - _BINS, _BINS), np.inf]
#: By how far each bin is past each threshold. The first three are what teams usually chase.
_PAST = {
    "above 1.96": _CENTRES - _Z_95,
    "beyond ±1.96": np.abs(_CENTRES) - _Z_95,
    "above 0": _CENTRES,
    "below -1.96": -_CENTRES - _Z_95,
    "below 0": -_CENTRES,
    "above 1.64": _CENTRES - 10 * _WIDTH,
    "beyond ±1.64": np.abs(_CENTRES) - 10 * _WIDTH,
    "above 2.58": _CENTRES - 16 * _WIDTH,
    "beyond ±2.58": np.abs(_CENTRES) - 16 * _WIDTH,
}
_USUAL, _ENOUGH = 3, 100
#: A team may draw its line anywhere. So many more places need more evidence, in deviance.
_ELSEWHERE = {
    f"{name}{edge * _WIDTH:.2f}": side - edge * _WIDTH
    for name, side in (("above ", _CENTRES), ("beyond ±", np.abs(_CENTRES)))
    for edge in (2, 3, 4, 5, 6, 7, 8, 9, 14, 18, 20)
}
_SEARCH = np.r_[np.zeros(len(_PAST)), np.full(len(_ELSEWHERE), 4.0)]
_PAST |= _ELSEWHERE
_DISTANCE = np.array(list(_PAST.values()))
#: A step raises the log density just past a threshold, and lowers it just before.
_STEPS = np.sign(_DISTANCE) * np.exp(-2 * np.abs(_DISTANCE))
_HEIGHTS = np.r_[0, np.geomspace(0.01, 4, 40)][:, None]
_TILTS = np.exp(_HEIGHTS[..., None] * _STEPS)
_MEANS = np.r_[-12, np.arange(-18, 19) * 0.4, 12]
#: A true step keeps at least this share of its deviance against narrower normals.
_KEPT = 0.2


def _normals(means: Floats, spread: float) -> Floats:
    found: Floats = np.diff(special.ndtr((_EDGES - means[:, None]) / spread)) + 1e-12
    return found


#: A little narrower than 1, to make up for the gaps between their means.
_UNIT = _normals(_MEANS, 0.98)
_NARROW = np.vstack([_normals(_MEANS, 0.6), *(_normals(np.zeros(1), s) for s in (0.1, 0.25, 0.45))])


@attrs.frozen
class Step:
    """The clearest step in a corpus's z-scores.

    Attributes
    ----------
    place
        Such as ``"above 1.96"``.
    past, before
        How many tests lie within half a unit of the threshold, on each side.
    deviance, usual_deviance
        The likelihood ratio statistic against the best smooth mixture: the largest over all
        thresholds, and over those that teams usually chase.
    """

    place: str
    past: int
    before: int
    deviance: float
    usual_deviance: float


def find_step(z: Floats, experiment: Integers) -> Step:
    """Compare the z-scores' histogram with the best-fitting mixture of normals.

    References
    ----------
    Gerber and Malhotra, "Do Statistical Reporting Standards Affect What Is Published?".
    """
    counts = by_chunk(_histogram, z).sum(axis=0)
    deviances = _deviances(counts, _UNIT)
    # Overstated errors make a peak too sharp for unit normals, but it is smooth for narrower ones.
    if _matters(deviances):
        deviances = np.minimum(deviances, _deviances(counts, _NARROW) / _KEPT)
    deviances -= _SEARCH if len(z) >= _ENOUGH else np.where(_SEARCH, np.inf, 0)
    best = deviances.argmax()
    if _matters(deviances) and (len(z) < _ENOUGH or (experiment[1:] <= experiment[:-1]).any()):
        # Too few to show that they are rough everywhere, round numbers count once each.
        ties = [np.unique(z, return_inverse=True)[1]] if len(z) < _ENOUGH else []
        deviances /= max(_design_effect(_STEPS[best][_bins(z)], by) for by in (experiment, *ties))
    distance = _DISTANCE[best]
    return Step(
        place=list(_PAST)[best],
        past=round(counts[(distance > 0) & (distance < 0.5)].sum()),
        before=round(counts[(distance < 0) & (distance > -0.5)].sum()),
        deviance=float(deviances.max()),
        usual_deviance=float(deviances[:_USUAL].max()),
    )


def _bins(z: Floats) -> Integers:
    place = z / _WIDTH + _BINS
    return place.clip(0, 2 * _BINS - 0.5, out=place).astype(np.intp)


def _histogram(z: Floats) -> Floats:
    counts = np.bincount(_bins(z), minlength=2 * _BINS).astype(float)
    # An estimate of exactly zero is on neither side.
    counts[_BINS - 1 : _BINS + 1] += np.count_nonzero(z == 0) * np.array([0.5, -0.5])
    return counts


def _matters(deviances: Floats) -> bool:
    """Whether a correction, which can only lower them, could change anything."""
    return bool(deviances[:_USUAL].max() > SUGGESTIVE_STEP or deviances.max() > LIKELY_STEP)


def _deviances(counts: Floats, components: Floats) -> Floats:
    """For each threshold, twice the log likelihood that a step adds to the best mixture."""
    seen, total = counts > 0, counts.sum()
    smooth = mixing_weights(components[:, seen], counts[seen] / total) @ components
    tilted = smooth * _TILTS
    gains = 2 * (_HEIGHTS * (_STEPS @ counts) - total * np.log(tilted.sum(axis=-1)))
    height, best = np.unravel_index(gains.argmax(), gains.shape)
    expected = total * tilted[height, best] / tilted[height, best].sum()
    found: Floats = gains.max(axis=0) / _dispersion(counts, expected, abs(_DISTANCE[best]) > 0.5)
    return found


def _design_effect(scores: Floats, experiment: Integers) -> float:
    """How much tests that share an experiment inflate the variance of a sum of scores."""
    centred = scores - scores.mean()
    sums = np.bincount(experiment, centred)
    return max(float(sums @ sums / (centred @ centred or np.inf)), 1.0)


def _dispersion(counts: Floats, expected: Floats, elsewhere: Array) -> float:
    """Pearson's factor. Rounding and rare events make a histogram rough everywhere."""
    used = elsewhere & (expected > 1)
    if (bins := int(used.sum())) < 4:
        return 1.0
    pearson = float(np.sum((counts[used] - expected[used]) ** 2 / expected[used])) / bins
    return pearson if pearson > special.chdtri(bins, 0.01) / bins else 1.0
