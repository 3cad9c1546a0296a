"""An arm's sums by bucket, from which the moments of any set of buckets follow."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Self

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.units import ArmMoments
from splitbench.corpus.units.assignment import BUCKETS

#: A spread below this share of the raw sum of squares is rounding.
_ROUNDING = 1e-13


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


def summands(measures: Sequence[Floats] | Floats, origin: Floats) -> Iterator[Floats]:
    """Yield what each unit adds to each sum. A product's array is reused for the next."""
    moved = [x - shift if shift else x for x, shift in zip(measures, origin, strict=True)]
    yield from (np.broadcast_to(1.0, len(moved[0])), *moved)
    product = np.empty(len(moved[0]))
    yield from (np.multiply(moved[i], moved[j], product) for i, j in pairs(len(moved)))


@attrs.frozen(eq=False)
class Bands:
    """The parts of an arm's buckets whose outcomes share a ``ceiling``, with sums × parts."""

    ceiling: Floats
    bucket: Integers
    stratum: Integers | None
    sums: Floats


@attrs.frozen(eq=False)
class Sums:
    """Buckets × strata × (count, each measure's sum, each product's sum). No bucket is empty.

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
        columns = np.zeros((len(pairs(1 + len(measures))), BUCKETS * strata))
        for column, values in zip(columns, summands(measures, origin), strict=True):
            np.add.at(column, cell, values)
        return cls(_occupied(columns, strata), origin, is_ratio)

    @classmethod
    def of_sums(
        cls, columns: Sequence[Floats], measures: int, cell: Integers, strata: int, is_ratio: bool
    ) -> Self:
        """Add up rows that are sums already, in the order of ``table``'s last axis."""
        added = [np.bincount(cell, column, BUCKETS * strata) for column in columns]
        return cls(_occupied(added, strata), np.zeros(measures), is_ratio)

    @property
    def buckets(self) -> int:
        return len(self.table)

    @property
    def sizes(self) -> Integers:
        """The units in each bucket."""
        return self._pooled[:, 0].astype(np.intp)

    def moments(self, chosen: Floats, by_stratum: bool = False) -> ArmMoments:
        """Return the moments of the buckets that each row of ``chosen`` marks with 1."""
        if by_stratum:
            flat = chosen @ self.table.reshape(self.buckets, -1)
            return self.moments_of(flat.reshape(len(chosen), *self.table.shape[1:]))
        return self.moments_of(chosen @ self._pooled)

    def moments_of(self, totals: Floats) -> ArmMoments:
        """Return the moments of sums that are laid out as ``table``'s last axis is."""
        size = len(self.origin)
        n, sums = totals[..., 0].copy(), totals[..., 1 : 1 + size]
        means = sums / np.maximum(n, 1)[..., None]
        raw = totals[..., gram_columns(size)[1:, 1:]]
        centred = raw - sums[..., :, None] * means[..., None, :]
        varies = centred.diagonal(0, -2, -1) > _ROUNDING * raw.diagonal(0, -2, -1)
        centred *= varies[..., :, None] & varies[..., None, :]
        centred /= np.maximum(n - 1, 1)[..., None, None]
        return ArmMoments(n, means + self.origin * (n > 0)[..., None], centred, self.is_ratio)

    def tails(self, whole: ArmMoments) -> tuple[float, float]:
        """Return how far the variance rests on single units, and the kurtosis less 1.

        Both follow from how unevenly the squares fall among buckets. The kurtosis is of the units
        that are not zero, as zeros make a sample smaller and not its tail longer.
        """
        if whole.variance[0] == 0:
            return 0.0, 0.0
        n, size = self._pooled[:, 0], 1 + self.is_ratio
        gradient = np.array([1.0, -whole.mean[0]])[:size]
        centre = (whole.means[0] - self.origin)[:size] @ gradient
        squares = self._pooled[:, gram_columns(len(self.origin))[1 : 1 + size, 1 : 1 + size]]
        sums = self._pooled[:, 1 : 1 + size] @ gradient
        spread = squares @ gradient @ gradient - 2 * centre * sums + n * centre**2
        excess = spread / spread.sum() - n / n.sum()
        concentration, active = float(excess @ excess), float(whole.n[0])
        if idle := int(np.count_nonzero(squares[:, 0, 0] == 0)):
            share = idle / self.buckets
            alone = active == self.buckets
            active = active - idle if alone else min(active, -self.buckets * math.log(share))
        return concentration, concentration * active

    @property
    def _pooled(self) -> Floats:
        return self.table[:, 0] if self.table.shape[1] == 1 else self.table.sum(axis=1)


def _origin(values: Floats) -> float:
    """One of the values if they lie far from zero, and else zero, which keeps zeros exact."""
    head = values[:64]
    return float(head[0]) if head.max() - head.min() < 0.01 * abs(head[0]) else 0.0


def _occupied(columns: Sequence[Array] | Array, strata: int) -> Floats:
    table = np.asarray(columns, dtype=np.float64).T.reshape(BUCKETS, strata, -1)
    kept: Floats = table[table[:, :, 0].any(axis=1)]
    return kept
