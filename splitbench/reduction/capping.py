"""Quantiles and capped moments of every partition at once, without copying any training split.

The partitions' caps lie close together. So the units beyond all of them, or within all of them,
are summed by bucket, and only the few in between are told apart. Capping is then linear in the
sums. Each partition's answer follows from its own training buckets alone.
"""

import math
from typing import Self

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.units import ArmMoments, own_ratios
from splitbench.corpus.units.samples import Members, Sample
from splitbench.corpus.units.sums import Sums, gram_columns, summed

#: Up to this many members are not worth merging where their values tie.
_FEW = 512


@attrs.frozen(eq=False)
class Ranked:
    """One arm, whose members each have one value.

    Attributes
    ----------
    chosen
        Partitions × buckets, 1 for training.
    value
        Each member's outcome, own ratio or ceiling. It is NaN where the denominator is zero.
    """

    sums: Sums
    members: Members
    chosen: Floats
    value: Floats

    @classmethod
    def of(cls, sample: Sample, chosen: Floats) -> Self:
        sums, members = sample.sums, sample.members
        assert members
        if (value := members.ceiling) is None:
            value = own_ratios(*members.values[:2]) if sums.is_ratio else members.values[0]
        return cls(sums, members, chosen, value)

    @property
    def has_bands(self) -> bool:
        return self.members.ceiling is not None

    def capped(
        self, low: Floats, high: Floats, zeros: bool, by_stratum: bool
    ) -> tuple[ArmMoments, Floats]:
        """Return each partition's moments within its limits, and how many units they moved."""
        floor = np.where(low > -np.inf, np.nextafter(low, np.inf), low) if self.has_bands else low
        strata = self.sums.strata if by_stratum else 1
        within, value, cell, sums = self._groups(floor, high, zeros, strata)
        totals = within.reshape(len(sums), -1, strata).swapaxes(1, 2) @ self.chosen.T
        member = self.chosen.T.take(cell // strata, axis=0)
        moved = np.zeros(len(high))
        for stratum in range(strata):
            own = cell % strata == stratum if strata > 1 else slice(None)
            left, column = member[own], value[own, None]
            for beyond, limit in ((column > high, high), (column < floor, low)):
                if np.count_nonzero(beyond):
                    part = sums[:, own] @ (held := left * beyond)
                    totals[:, stratum] += self._set_to(limit, part)
                    moved += part[0]
                    left -= held
            totals[:, stratum] += sums[:, own] @ left
        return self.sums.moments_of(totals if by_stratum else totals[:, 0]), moved

    def _groups(
        self, low: Floats, high: Floats, zeros: bool, strata: int
    ) -> tuple[Array, Floats, Integers, Array]:
        """Return each cell's sums within all limits; and the others' values, cells and sums."""
        members, cells = self.members, self.sums.buckets * strata
        group = members.bucket.astype(np.intp)
        if strata > 1 and members.stratum is not None:
            group = group * strata + members.stratum
        rows = ((self.value > high.min()) | (self.value < low.max())).nonzero()[0]
        rows = rows if zeros else rows[self.value[rows] != 0]
        value, cell, merged = self.value[rows], group[rows], np.arange(len(rows))
        if len(rows) > _FEW:
            value[value > high.max()], value[value < low.min()] = np.inf, -np.inf
            values, rank = np.unique(value, return_inverse=True)
            pairs, merged = np.unique(rank * cells + cell, return_inverse=True)
            value, cell = values[pairs // cells], pairs % cells
        group[rows] = cells + merged
        if self.has_bands:
            sums = np.array([np.bincount(group, x, cells + len(value)) for x in members.values])
        else:
            sums = summed(members.values, self.sums.origin, group, cells + len(value))
        return sums[:, :cells], value, cell, sums[:, cells:]

    def _set_to(self, limit: Floats, totals: Floats) -> Floats:
        """Change these sums to those that the units would have if each one's value were ``limit``.

        The outcome becomes linear in 1 and any denominator, so its sums follow from theirs.
        """
        origin, gram = self.sums.origin, gram_columns(len(self.sums.origin))
        limit = np.where(np.isfinite(limit), limit, 0.0)

        def outcome(one: Floats, denominator: Floats) -> Floats:
            if self.sums.is_ratio:
                return np.asarray((limit * origin[1] - origin[0]) * one + limit * denominator)
            return np.asarray((limit - origin[0]) * one)

        last = 2 * self.sums.is_ratio
        products = outcome(totals[gram[0]], totals[gram[last]])
        products[1] = outcome(products[0], products[last])
        totals[gram[1]] = products
        return totals


def quantile(arms: tuple[Ranked, Ranked], share: float, zeros: bool) -> Floats:
    """Each partition's quantile over both arms, as NumPy's default has it, or NaN if it is empty.

    Where only bands are known it is the next ceiling outwards, as a cap must split no band.
    """
    control, treatment = arms
    chosen = np.concatenate([control.chosen, treatment.chosen], axis=1)
    value = np.concatenate([control.value, treatment.value])
    bucket = np.concatenate([arm.members.bucket for arm in arms], dtype=np.int16)
    bucket[len(control.value) :] += control.sums.buckets
    count = np.concatenate([arm.members.values[0] for arm in arms]) if control.has_bands else None
    kept = ~np.isnan(value) if zeros else np.abs(value) > 0
    if np.count_nonzero(kept) < len(value):
        rows = kept.nonzero()[0]
        value, bucket, count = value[rows], bucket[rows], None if count is None else count[rows]
        sizes = chosen @ np.bincount(bucket, count, chosen.shape[1])
    else:
        sizes = chosen @ np.concatenate([control.sums.sizes, treatment.sums.sizes])
    if not len(value):
        return np.full(len(chosen), np.nan)
    rank = share * np.maximum(sizes - 1, 0)
    ranks = np.array([np.floor(rank), np.ceil(rank)])
    # Members within this many ranks of the whole sample's quantile nearly always hold every one.
    margin = 16 + 6 * math.sqrt(len(value) * share * (1 - share)) if count is None else len(value)
    while True:
        ordered, seen = _ranks_near(value, bucket, count, chosen, share, margin)
        seen += sizes
        if (((seen[0] <= ranks[0]) & (ranks[1] < seen[-1])) | (sizes == 0)).all():
            break
        margin *= 8

    def at(ranks: Floats) -> Floats:
        found = ordered.take((seen[1:] <= ranks[..., None, :]).sum(axis=-2), mode="clip")
        return np.where(sizes > 0, found, np.nan)

    below, above = at(ranks)
    if count is None:
        between: Floats = below + (rank - ranks[0]) * (above - below)
        return between
    if share >= 0.5:
        return np.asarray(above)
    lower = np.where(ordered[:, None] < below, seen[1:], 0).max(axis=0)
    return np.where(lower > 0, at(lower - 1), np.nan)


def _ranks_near(
    value: Floats,
    bucket: Integers,
    count: Array | None,
    chosen: Floats,
    share: float,
    margin: float,
) -> tuple[Floats, Floats]:
    """Return the values near a quantile in order, and each partition's ranks around them.

    Those count the training units before the first value and up to each, less all of them.
    """
    ends = [int(min(max(share * len(value) + x, 0), len(value) - 1)) for x in (-margin, margin)]
    least, most = np.sort(value)[ends]  # a selection is slower where many values tie
    rows = (value >= least).nonzero()[0]
    value, bucket = value[rows], bucket[rows]
    count = np.ones(len(rows)) if count is None else count[rows]
    buckets = chosen.shape[1]
    before = chosen @ -np.bincount(bucket, count, buckets)
    near = (value <= most).nonzero()[0]
    value, bucket, count = value[near], bucket[near], count[near]
    if len(near) > _FEW and len(ordered := np.unique(value)) < len(near) / 8:
        cell = ordered.searchsorted(value) * buckets + bucket
        steps = np.bincount(cell, count, len(ordered) * buckets).reshape(-1, buckets) @ chosen.T
    else:
        order = value.argsort()
        ordered, steps = value[order], chosen.T[bucket[order]] * count[order, None]
    return ordered, np.concatenate([before[None], steps]).cumsum(axis=0)
