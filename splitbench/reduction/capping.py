"""Quantiles and capped moments of every partition at once, without copying any training split.

The partitions' caps lie close together. So the units beyond all of them, or within all of them,
are summed by bucket, and only the few in between are told apart. Capping is then linear in the
sums. Each partition's answer follows from its own training buckets alone.
"""

import math
from collections.abc import Iterable
from typing import Self

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.errors import NotApplicable
from splitbench.contract.units import ArmMoments, own_ratios
from splitbench.corpus.units.samples import Sample
from splitbench.corpus.units.sums import gram_columns, summands


@attrs.frozen(eq=False)
class Ranked:
    """One arm as rows that each have one value: its units, or the bands of its buckets.

    Attributes
    ----------
    chosen
        Partitions × buckets, 1 for training.
    value
        Each row's outcome, own ratio or ceiling. It is NaN where the denominator is zero.
    """

    sample: Sample
    chosen: Floats
    value: Floats
    bucket: Integers
    stratum: Integers | None

    @classmethod
    def of(cls, sample: Sample, chosen: Floats) -> Self:
        if (bands := sample.bands) is not None:
            return cls(sample, chosen, bands.ceiling, bands.bucket, bands.stratum)
        if sample.units is None:
            raise NotApplicable("needs unit data, and this corpus has only the sums of buckets")
        measures = sample.units["measures"]
        value = own_ratios(*measures[:2]) if sample.sums.is_ratio else measures[0]
        bucket = np.arange(sample.sums.buckets).repeat(sample.sums.sizes)
        return cls(sample, chosen, value, bucket, sample.units.get("stratum"))

    @property
    def columns(self) -> Iterable[Floats]:
        """What each row adds to each of the sums."""
        if self.sample.bands is not None:
            return list(self.sample.bands.sums)
        assert self.sample.units is not None
        return summands(self.sample.units["measures"], self.sample.sums.origin)

    def capped(
        self, low: Floats, high: Floats, zeros: bool, by_stratum: bool
    ) -> tuple[ArmMoments, Floats]:
        """Return each partition's moments within its limits, and how many units they moved."""
        floor = low
        if self.sample.bands is not None:
            floor = np.where(np.isfinite(low), np.nextafter(low, np.inf), low)
        strata = self.sample.sums.table.shape[1] if by_stratum else 1
        value, cell, sums = self._groups(floor, high, zeros, strata)
        totals, moved = [], np.zeros(len(high))
        for stratum in range(strata):
            own = cell % strata == stratum
            member = self.chosen[:, cell[own] // strata]
            over, under = value[own] > high[:, None], value[own] < floor[:, None]
            total = (member * ~(over | under)) @ sums[own]
            for beyond, limit in ((over, high), (under, low)):
                if beyond.any():
                    part = (member * beyond) @ sums[own]
                    total += self._set_to(np.where(np.isfinite(limit), limit, 0.0), part)
                    moved += part[:, 0]
            totals.append(total)
        table = np.stack(totals, axis=1) if by_stratum else totals[0]
        return self.sample.sums.moments_of(table), moved

    def _groups(
        self, low: Floats, high: Floats, zeros: bool, strata: int
    ) -> tuple[Floats, Integers, Array]:
        """Merge the rows of a cell that all partitions treat alike: values, cells and sums."""
        cells = self.sample.sums.buckets * strata
        apart = strata > 1 and self.stratum is not None
        cell = self.bucket * strata + np.asarray(self.stratum) if apart else self.bucket
        rows = np.flatnonzero((self.value > high.min()) | (self.value < low.max()))
        rows = rows if zeros else rows[self.value[rows] != 0]
        value = self.value[rows]
        value = np.where(value > high.max(), np.inf, np.where(value < low.min(), -np.inf, value))
        value, outer, merged = _distinct(value, cell[rows], cells)
        group = cell.copy()
        group[rows] = cells + merged
        sums = np.zeros((self.sample.sums.table.shape[-1], cells + len(value)))
        for column, values in zip(sums, self.columns, strict=True):
            np.add.at(column, group, values)
        return np.append(np.full(cells, np.nan), value), np.append(np.arange(cells), outer), sums.T

    def _set_to(self, limit: Floats, totals: Floats) -> Floats:
        """Return the sums that these units would have if each one's value were ``limit``."""
        origin = self.sample.sums.origin
        size = len(origin) + 1
        # The outcome becomes a multiple of the denominator or of 1: a linear map L, and L G Lᵀ.
        change = np.tile(np.eye(size), (len(limit), 1, 1))
        change[:, 1, :2] = -origin[0], 0.0
        if self.sample.sums.is_ratio:
            change[:, 1, 0] += limit * origin[1]
            change[:, 1, 2] = limit
        else:
            change[:, 1, 0] += limit
        gram = change @ totals[:, gram_columns(len(origin))] @ change.swapaxes(1, 2)
        packed: Floats = gram[(slice(None), *np.triu_indices(size))]
        return packed


def quantile(arms: tuple[Ranked, Ranked], share: float, zeros: bool) -> Floats:
    """Each partition's quantile over both arms, as NumPy's default has it, or NaN if it is empty.

    Where only bands are known it is the next ceiling outwards, as a cap must split no band.
    """
    control, treatment = arms
    chosen = np.hstack([control.chosen, treatment.chosen])
    value = np.concatenate([control.value, treatment.value])
    bucket = np.concatenate([control.bucket, treatment.bucket + control.chosen.shape[1]])
    bands = [arm.sample.bands.sums[0] for arm in arms if arm.sample.bands is not None]
    count = np.concatenate(bands) if bands else None
    if not (kept := ~np.isnan(value) & (zeros | (value != 0))).all():
        value, bucket, count = value[kept], bucket[kept], None if count is None else count[kept]
    if not len(value):
        return np.full(len(chosen), np.nan)
    sizes = chosen @ np.bincount(bucket, count, chosen.shape[1])
    rank = share * np.maximum(sizes - 1, 0)
    # Rows within this many ranks of the whole sample's quantile nearly always hold every one.
    margin = len(value) if bands else 16 + 6 * math.sqrt(len(value) * share * (1 - share))
    while True:
        ordered, seen = _ranks_near(value, bucket, count, chosen, share, margin)
        if (((seen[:, 0] <= rank) & (np.ceil(rank) < seen[:, -1])) | (sizes == 0)).all():
            break
        margin *= 8

    def at(ranks: Floats) -> Floats:
        found: Floats = ordered.take((seen[:, 1:] <= ranks[:, None]).sum(axis=1), mode="clip")
        return np.where(sizes > 0, found, np.nan)

    below, above = at(np.floor(rank)), at(np.ceil(rank))
    if not bands:
        between: Floats = below + rank % 1 * (above - below)
        return between
    if share >= 0.5:
        return above
    lower = np.where(ordered < below[:, None], seen[:, 1:], 0).max(axis=1)
    return np.where(lower > 0, at(lower - 1), np.nan)


def _ranks_near(
    value: Floats,
    bucket: Integers,
    count: Floats | None,
    chosen: Floats,
    share: float,
    margin: float,
) -> tuple[Floats, Floats]:
    """Return the values near a quantile in order, and the training units before and up to each."""
    ends = np.clip(share * len(value) + np.array([-margin, margin]), 0, len(value) - 1).astype(int)
    scratch = np.partition(value, ends[0])[ends[0] :]
    least, most = scratch[0], np.partition(scratch, ends[1] - ends[0])[ends[1] - ends[0]]
    buckets, rows = chosen.shape[1], np.flatnonzero((value >= least) & (value <= most))
    before = chosen @ np.bincount(bucket, value < least, buckets)
    ordered, owner, merged = _distinct(value[rows], bucket[rows], buckets)
    counts = np.bincount(merged, None if count is None else count[rows])
    return ordered, np.column_stack([before, chosen[:, owner] * counts]).cumsum(axis=1)


def _distinct(value: Floats, cell: Integers, cells: int) -> tuple[Floats, Integers, Array]:
    """Return the distinct pairs of a value and a cell, by value, and the pair of each row."""
    values, rank = np.unique(value, return_inverse=True)
    pairs, merged = np.unique(rank * cells + cell, return_inverse=True)
    return values[pairs // cells], pairs % cells, merged
