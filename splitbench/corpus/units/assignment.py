"""Assign units to buckets at random, in a way that the order of rows cannot change."""

from collections.abc import Sequence

import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers, Keys
from splitbench.storage import keys

#: Units are hashed into this many buckets. In a smaller arm each unit is its own.
BUCKETS = 256


def buckets_by_id(ids: Keys, salt: int) -> Integers:
    """Return the bucket of each of these distinct ids."""
    hashes = keys.mix(ids, salt)
    if len(ids) <= BUCKETS:
        return hashes.argsort().argsort()
    hashes >>= np.uint64(56)
    return hashes.view(np.int64)


def buckets_by_label(labels: Keys, salt: int) -> Integers:
    """Return buckets that keep the rows of each label together."""
    distinct, inverse = np.unique(labels, return_inverse=True)
    return buckets_by_id(distinct, salt)[inverse]


def buckets_by_rank(count: int, salt: int) -> Integers:
    """Return a bucket for each of ``count`` units that stand in order of their values."""
    # Each hash is cut into the buckets of eight units.
    steps = np.arange(count if count <= BUCKETS else -(-count // 8), dtype=np.uint64)
    hashes = keys.mix(np.full(1, salt, dtype=np.uint64), steps)
    if count <= BUCKETS:
        return hashes.argsort()
    return hashes.astype("<u8", copy=False).view(np.uint8)[:count].astype(np.intp)


def shuffled(bucket: Integers, ids: Keys | None, salt: int) -> Integers:
    """Order units by bucket, and at random within each: by their ids, or else by their places."""
    hashes = keys.mix(np.arange(len(bucket), dtype=np.uint64) if ids is None else ids, salt)
    hashes >>= np.uint64(20)
    # The 8 bits of a bucket and 44 of a hash fit a float exactly.
    return _stable_order((hashes.view(np.int64) | bucket << 44).astype(np.float64))[0]


def periods(entry: Floats, ids: Keys | None, salt: int, count: int) -> Integers:
    """Cut units into ``count`` equal parts in order of entry, and at random within a date."""
    hashes = keys.mix(np.arange(len(entry), dtype=np.uint64) if ids is None else ids, salt ^ 1)
    order = _stable_order(keys.uniform(hashes))[0]
    period = np.empty(len(entry), dtype=np.intp)
    period[order[_stable_order(entry[order])[0]]] = np.arange(len(entry)) * count // len(entry)
    return period


def in_value_order(columns: Sequence[Array]) -> list[Array]:
    """Sort rows by their first column, then by the others. Any unit of measure gives one order."""
    first, *others = columns
    if not others:
        return [np.sort(first)]
    order, ordered = _stable_order(first)
    repeats = ordered[1:] == ordered[:-1]
    if repeats.any():
        tied = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
        rows = order[tied]
        for column in reversed(columns):
            rows = rows[_stable_order(column[rows])[0]]
        order[tied] = rows
    return [ordered, *(column.take(order) for column in others)]


def _stable_order(values: Array) -> tuple[Integers, Array]:
    """A stable argsort, and the sorted values.

    NumPy sorts integers several times faster than it argsorts, so each row's index takes the place
    of its value's last bits. The few rows that this misplaces are then put right.
    """
    if values.dtype.kind != "f" or len(values) < 1000:
        order = np.argsort(values, kind="stable")
        return order, values[order]
    index_bits = (1 << len(values).bit_length()) - 1
    packed = _ordered_bits(values)
    packed &= ~index_bits
    packed |= np.arange(len(values))
    packed.sort()
    order = packed & index_bits
    ordered = values.take(order)
    if len(misplaced := np.flatnonzero(ordered[1:] < ordered[:-1])):
        leading = np.unique(packed[misplaced] & ~index_bits)
        starts = packed.searchsorted(leading)
        lengths = packed.searchsorted(leading | index_bits, side="right") - starts
        runs = np.arange(lengths.sum()) + (starts - np.cumsum(lengths) + lengths).repeat(lengths)
        again = runs[np.argsort(ordered[runs], kind="stable")]
        order[runs], ordered[runs] = order[again], ordered[again]
    return order, ordered


def _ordered_bits(values: Floats) -> Integers:
    """Integers that sort as these floats do."""
    bits = (values + 0.0).view(np.int64)  # adding zero turns −0 into 0
    if bits.min() < 0:
        bits ^= (bits >> 63) & np.iinfo(np.int64).max
    return bits
