"""Choose a few of a corpus's decisions to stand for all, whatever the order of its rows."""

import math
from typing import Self

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers, Keys
from splitbench.contract.chunks import by_chunk, elementwise
from splitbench.corpus.tests import Tests, run_members
from splitbench.storage import keys

#: As many as can be sorted in no time.
_POOL = 4096


@attrs.frozen(eq=False)
class Sample:
    """The tests of some decisions, with an element of each array for each test.

    Attributes
    ----------
    index
        Its place among all tests.
    stands_for
        The inverse of its decision's chance of being chosen.
    noise
        Its decision's share of the variance of a score in units of 1, τ and τ², added up.
    """

    tests: Tests
    index: Integers
    stands_for: Floats
    noise: Floats

    @classmethod
    def of(cls, tests: Tests) -> Self:
        """Sample in proportion to noise, in one pass.

        See Duffield, Lund and Thorup, "Priority Sampling for Estimation of Arbitrary Subset Sums".
        """
        starts, key = tests.decision_starts, tests.key
        heaviest, noisiest = tests.weight.max(), tests.variance.max()

        def variances(weight: Floats, variance: Floats, z: Floats) -> tuple[Floats, ...]:
            of_one, variance = np.square(weight * (1 / heaviest)), variance * (1 / noisiest)
            of_error = of_one * variance
            return of_one, of_error, (np.square(z) + 1) * variance * of_error

        def shares(*columns: Floats) -> Floats:
            first, second, third = variances(*columns)
            found: Floats = first * factors[0] + second * factors[1] + third * factors[2]
            return found

        columns = tests.weight, tests.variance, tests.z
        factors = 1 / by_chunk(lambda *c: [own.sum() for own in variances(*c)], *columns).sum(0)
        noise = elementwise(shares, *columns)
        if len(starts) < len(tests):
            noise, key = np.add.reduceat(noise, starts), key[starts]
        priority = elementwise(lambda own, key: own / keys.uniform(key), noise, key)
        top = largest_of(priority, min(_POOL + 1, len(priority)))
        threshold = priority[top[0]] if len(top) > _POOL else 0.0
        chosen = top[priority[top] > 0] if threshold == 0 else top[1:]
        chosen = chosen[np.argsort(key[chosen], kind="stable")]
        index = run_members(starts, len(tests), chosen)
        sample = tests.take(index)
        # Apart from their siblings, decisions must not look like one experiment to a block.
        each = np.repeat(np.arange(len(chosen)), sample.arms[sample.decision_starts])
        noise = noise[chosen][each]
        return cls(
            attrs.evolve(sample, experiment=each), index, np.maximum(threshold / noise, 1), noise
        )

    def thinned(self, count: int, along: Floats) -> Self:
        """Keep ``count`` decisions, spread evenly ``along`` a value: systematic sampling."""
        starts = self.tests.decision_starts
        if len(starts) <= count:
            return self
        size = (self.noise * self.stands_for)[starts]
        # The noisiest are certain to be kept, and the rest share the places that are left.
        rest = np.cumsum(np.sort(size))[-count:]
        chance = np.minimum(size / np.min(rest / np.arange(1, count + 1)), 1)
        # Rounding must not order equal values differently in another unit.
        order = np.argsort(
            (along[starts] / (np.abs(along).max() or 1)).astype(np.float32), kind="stable"
        )
        passed = np.floor(np.cumsum(chance[order]) + 2**-0.5)
        chosen = np.sort(order[np.diff(passed, prepend=0) > 0])
        kept = self.take(run_members(starts, len(self.tests), chosen))
        own = np.repeat(chance[chosen], self.tests.arms[starts[chosen]])
        return attrs.evolve(kept, stands_for=kept.stands_for / own)

    def take(self, index: Array | slice) -> Self:
        tests = self.tests.take(index)
        return type(self)(tests, self.index[index], self.stands_for[index], self.noise[index])


def lowest_keys(key: Keys, count: int) -> Integers:
    """A random sample that follows identity: the places of about ``count`` keys, in order."""
    near: Integers = np.flatnonzero(key <= np.uint64(min(2**64 * count // len(key), 2**64 - 1)))
    # Tests with no ids and equal z-scores share a key, so far more or fewer may fall under the bar.
    if len(key) > count and not count // 2 < len(near) < 2 * count:
        near = largest_of(~key, count)
    return near[np.argsort(key[near])]


def largest_of(values: Array, count: int) -> Integers:
    """The places of the ``count`` largest values, with the least of them first."""
    step = max(math.isqrt(len(values) // count), 1)
    # At least so many reach a bar that as many of a few do, and the rest need not be ordered.
    near = np.flatnonzero(values >= np.partition(values[::step], -count)[-count])
    return near[np.argpartition(values[near], -count)[-count:]]
