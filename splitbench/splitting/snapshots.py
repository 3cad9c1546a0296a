"""The paths that tests really took, from a corpus's snapshots.

At the share t of its units a test has a z-score z_t, and D = z_t/√t − z_1 is how far its estimate
then lay from its last, in final standard errors. Where units arrive independently, D is a Brownian
motion in 1/t − 1. Where users return it is rougher, and more so in some tests than in others. So
each test keeps its own D, and only the gaps between its snapshots are made up.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Self

import attrs
import numpy as np
from scipy import special

from splitbench.contract.arrays import Floats, Integers, Keys
from splitbench.contract.views import Columns, Split
from splitbench.corpus.tests import Tests
from splitbench.splitting.paths import Fractions, Stage
from splitbench.storage import keys

#: Snapshots nearer than this to either end of a test say more of its launch and its clean-up.
_EDGE = 0.05
_FEWEST_EXPERIMENTS = 5
#: Estimates are taken to forget their early noise only on this much evidence, as a z-score.
_EVIDENCE = 3.0


@attrs.frozen(eq=False)
class Observed:
    """Every test's snapshots, by test and then from its last backwards.

    Attributes
    ----------
    key, z, experiment
        For each test, in order of its key.
    test, time, deviation
        For each snapshot, its test, 1/t − 1 and D.
    roughness
        How far D strays, as a multiple of what independent units would give.
    """

    key: Keys
    z: Floats
    experiment: Integers
    test: Integers
    time: Floats
    deviation: Floats
    roughness: float
    _known: dict[Fractions, tuple[Floats, Floats]] = attrs.field(factory=dict, init=False)

    @classmethod
    def of(cls, tests: Tests) -> Self | None:
        """Return None where too few experiments have snapshots."""
        tests = tests.take(np.argsort(tests.key, kind="stable"))
        if (looks := tests.snapshots()) is None:
            return None
        last, t = looks.progress()
        # Where a test's standard error was corrected, so is that of each snapshot.
        correction = np.sqrt(tests.variance[looks.test]) / looks.std_error[last]
        z = looks.estimate / (looks.std_error * correction)
        kept = np.flatnonzero((t > 0) & (t < 1))
        kept = kept[np.lexsort((-t[kept], looks.test[kept]))]
        test, t = looks.test[kept], t[kept]
        time, deviation = 1 / t - 1, z[kept] / np.sqrt(t) - z[last[kept]]
        inner = np.abs(t - 0.5) <= 0.5 - _EDGE
        if len(np.unique(tests.experiment[test[inner]])) < _FEWEST_EXPERIMENTS:
            return None
        roughness = np.median(np.abs(deviation / np.sqrt(time))[inner]) / special.ndtri(0.75)
        return cls(tests.key, tests.z, tests.experiment, test, time, deviation, float(roughness))

    def at(self, fractions: Fractions) -> tuple[Floats, Floats]:
        """Return D at each interim look × test, and each look's slope on the last one's noise."""
        if fractions not in self._known:
            deviations = self._filled_in(1 / np.array(fractions[:-1]) - 1)
            self._known[fractions] = deviations, self._slopes(deviations, fractions)
        return self._known[fractions]

    def _filled_in(self, times: Floats) -> Floats:
        """Draw each look from the Brownian bridge between the points on either side of it."""
        count = len(self.key)
        found, time, value = np.empty((len(times), count)), np.zeros(count), np.zeros(count)
        first = np.searchsorted(self.test, np.arange(count + 1))
        for look, now in reversed(list(enumerate(times))):
            after = first[:-1] + np.bincount(self.test[self.time <= now], minlength=count)
            nearer = (after > first[:-1]) & (self.time[after - 1] >= time)
            time = np.where(nearer, self.time[after - 1], time)
            value = np.where(nearer, self.deviation[after - 1], value)
            beyond = after.clip(max=len(self.time) - 1)
            pull = (now - time) / np.where(after < first[1:], self.time[beyond] - time, np.inf)
            noise = special.ndtri(keys.uniform(keys.mix(self.key, look)))
            value += pull * (self.deviation[beyond] - value)
            value += self.roughness * np.sqrt((now - time) * (1 - pull)) * noise
            found[look], time = value, np.full(count, now)
        return found

    def _slopes(self, deviations: Floats, fractions: Fractions) -> Floats:
        """1, unless later data clearly wash out early noise, as a rough path can.

        With steady effects, Stein's lemma gives E[D·h(z)] = (slope − 1)·E[h′(z)].
        """
        products = deviations * self.z.clip(-2, 2)
        spread = np.sqrt(1 / np.array(fractions[:-1]) - 1)
        each = np.bincount(self.experiment, (1 / spread) @ products)
        if self.roughness <= 1 or each.sum() > -_EVIDENCE * math.sqrt(each @ each):
            return np.ones(len(deviations))
        slopes: Floats = 1 + products.sum(axis=1) / max(np.sum(np.abs(self.z) < 2), 1)
        return slopes.clip(0, 1)


@attrs.frozen(eq=False)
class Replay:
    """The observed paths of a block of tests, moved to end at its training estimates.

    The split's noise moves a look by its slope, which leaves it independent of the proxy.
    """

    observed: Observed
    tests: Tests
    share: float
    planned: Fractions

    def stages(self, final: Split, reducer: str | None, fractions: Fractions) -> Sequence[Stage]:
        known, tests = self.observed.key, self.tests
        row = np.searchsorted(known, tests.key) % len(known)
        # A made-up test takes the path of a real one at random.
        row = np.where(
            known[row] == tests.key, row, (tests.key % np.uint64(len(known))).astype(int)
        )
        deviations, slopes = self.observed.at(fractions)
        ends = final.estimate.reshape(-1, len(tests))
        error, stages = np.sqrt(tests.variance / self.share), []
        for fraction, deviation, slope in zip(fractions, deviations, slopes, strict=False):
            estimate = ends + error * deviation[row]
            if slope < 1:
                estimate += (slope - 1) / math.sqrt(self.share) * (ends - tests.estimate)
            view = Split(
                estimate.ravel(),
                final.variance / fraction,
                context=final.context,
                sizes=Columns(final.sizes, partial(np.multiply, fraction)),
                share=final.share * fraction,
            )
            stages.append(Stage(fraction, view))
        return [*stages, Stage(1.0, final)]
