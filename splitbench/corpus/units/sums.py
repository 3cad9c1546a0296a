"""An arm's sums by bucket, from which the moments of any set of buckets follow."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.units import ArmMoments
from splitbench.corpus.units.assignment import BUCKETS

#: A spread below this share of the raw sum of squares is rounding.
_ROUNDING = 1e-13
_MANY_UNITS = 100_000


@functools.cache
def pairs(measures: int) -> list[tuple[int, int]]:
    """The products of measures that are summed, in order."""
    return [(i, j) for i in range(measures) for j in range(i, measures)]


@functools.cache
def gram_columns(measures: int) -> Integers:
    """Where the sum of each product of 1 and the measures stands. They fill a triangle by rows."""
    place = {pair: k for k, pair in enumerate(pairs(1 + measures))}
    span = range(1 + measures)
    return np.array([[place[min(i, j), max(i, j)] for j in span] for i in span])


def summed(measures: Sequence[Floats], origin: Floats, cell: Integers, cells: int) -> Floats:
    """Return sums × cells: the count, the sum of each measure less its origin, and of products."""
    moved = [x - shift if shift else x for x, shift in zip(measures, origin.tolist(), strict=True)]
    sums, product = np.zeros((len(pairs(1 + len(moved))), cells)), np.empty(len(cell))
    products = (np.multiply(moved[i], moved[j], product) for i, j in pairs(len(moved)))
    if len(cell) < _MANY_UNITS:
        for row, values in zip(sums, itertools.chain([1.0], moved, products), strict=True):
            np.add.at(row, cell, values)
        return sums
    from scipy.sparse import csr_array

    # A sparse row adds up its duplicates sooner than ``add.at`` does, and lets other threads run.
    product.fill(1.0)
    ends = np.array([0, len(cell)], dtype=np.int32)
    entries = csr_array((product, cell.astype(np.int32, copy=False), ends), shape=(1, cells))
    for row, entries.data in zip(sums, itertools.chain([product], moved, products), strict=True):
        row[:] = entries.toarray()[0]
    return sums


@attrs.frozen(eq=False)
class Sums:
    """(Count, each measure's sum, each product's sum) × buckets × strata. No bucket is empty.

    Attributes
    ----------
    origin
        What was subtracted from each measure, to keep its digits.
    """

    table: Floats
    origin: Floats
    is_ratio: bool

    @classmethod
    def of_units(
        cls, measures: Sequence[Floats], cell: Integers, strata: int, is_ratio: bool
    ) -> Self:
        """Sum units, given each one's bucket × ``strata`` + stratum."""
        origin = np.array([_origin(values) for values in measures])
        sums = summed(measures, origin, cell, BUCKETS * strata)
        return cls(_occupied(sums, strata), origin, is_ratio)

    @classmethod
    def of_sums(
        cls, columns: Floats, measures: int, cell: Integers, strata: int, is_ratio: bool
    ) -> Self:
        """Add up rows that are sums already, in the order of ``table``'s first axis."""
        added = np.array([np.bincount(cell, column, BUCKETS * strata) for column in columns])
        return cls(_occupied(added, strata), np.zeros(measures), is_ratio)

    @property
    def buckets(self) -> int:
        return int(self.table.shape[1])

    @property
    def strata(self) -> int:
        return int(self.table.shape[2])

    @property
    def sizes(self) -> Floats:
        """The units in each bucket."""
        sizes: Floats = self._pooled[0]
        return sizes

    def of_stratum(self, stratum: int) -> "Sums":
        return attrs.evolve(self, table=_occupied(self.table[..., stratum], 1))

    def whole(self, by_stratum: bool = False) -> ArmMoments:
        """Return the moments of all the buckets, as one partition."""
        return self.moments(np.ones((1, self.buckets)), by_stratum)

    def moments(self, chosen: Floats, by_stratum: bool = False) -> ArmMoments:
        """Return the moments of the buckets that each row of ``chosen`` marks with 1."""
        table = self.table.swapaxes(1, 2) if by_stratum else self._pooled
        return self.moments_of(table @ chosen.T)

    def moments_of(self, totals: Floats) -> ArmMoments:
        """Return the moments of sums × any strata × partitions, with partitions first."""
        size = len(self.origin)
        n, sums = totals[0], totals[1 : 1 + size]
        means = sums / np.maximum(n, 1)
        raw = totals.take(gram_columns(size)[1:, 1:], axis=0)
        centred = raw - sums[:, None] * means
        varies = centred.diagonal() > _ROUNDING * raw.diagonal()
        if np.count_nonzero(varies) < varies.size:
            varies = np.moveaxis(varies, -1, 0)
            centred *= varies[:, None] & varies
        centred /= np.maximum(n - 1, 1)
        means = means.T
        if np.count_nonzero(self.origin):
            means += self.origin * (n.T > 0)[..., None]
        return ArmMoments(n.T.copy(), means, centred.T, self.is_ratio)

    def tails(self, whole: ArmMoments) -> tuple[float, float]:
        """Return how far the variance rests on single units, and the kurtosis less 1.

        Both follow from how unevenly the squares fall among buckets. The kurtosis is of the units
        that are not zero, as zeros make a sample smaller and not its tail longer.
        """
        if whole.variance[0] == 0:
            return 0.0, 0.0
        pooled, gram, active = self._pooled, gram_columns(len(self.origin)), float(whole.n[0])
        n, sums, squares = pooled[0], pooled[1], pooled[gram[1, 1]]
        centre = (whole.means[0] - self.origin).tolist()
        idle = 0 if self.origin[0] else self.buckets - int(np.count_nonzero(squares))
        if self.is_ratio:  # the same for the outcome less the ratio times the denominator
            ratio = float(whole.mean[0])
            sums, centre[0] = sums - ratio * pooled[2], centre[0] - ratio * centre[1]
            squares = squares - ratio * (2 * pooled[gram[1, 2]] - ratio * pooled[gram[2, 2]])
        spread = squares - 2 * centre[0] * sums + n * centre[0] ** 2
        excess = spread / spread.sum() - n / active
        concentration = float(excess @ excess)
        if idle:
            share = idle / self.buckets
            alone = active == self.buckets
            active = active - idle if alone else min(active, -self.buckets * math.log(share))
        return concentration, concentration * active

    @property
    def _pooled(self) -> Floats:
        return self.table[..., 0] if self.strata == 1 else self.table.sum(axis=2)


def _origin(values: Floats) -> float:
    """One of the values if they lie far from zero, and else zero, which keeps zeros exact."""
    some = values[:: len(values) // 16 + 1].tolist()
    return float(some[0]) if max(some) - min(some) < 0.01 * abs(some[0]) else 0.0


def _occupied(sums: Array, strata: int) -> Floats:
    table = sums.reshape(len(sums), -1, strata)
    return table.compress(table[0].any(axis=1), axis=1)
