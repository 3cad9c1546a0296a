"""Assign units to buckets at random, in a way that the order of rows cannot change."""

import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers, Keys
from splitbench.storage import keys

#: Units are hashed into this many buckets. In a smaller arm each unit is its own.
BUCKETS = 256


def buckets_by_id(ids: Keys, salt: int) -> Integers:
    """Return the bucket of each of these distinct ids."""
    # As a matrix they are mixed whole. Many short calls would each wait for another thread's GIL.
    hashes: Keys = keys.mix(ids[None], salt)[0]
    if len(ids) <= BUCKETS:
        return hashes.argsort().argsort()
    hashes >>= np.uint64(56)
    return hashes.view(np.int64)


def buckets_by_label(labels: Keys, salt: int) -> Integers:
    """Return buckets that keep the rows of each label together."""
    distinct, inverse = np.unique(labels, return_inverse=True)
    return buckets_by_id(distinct, salt)[inverse]


def buckets_by_rank(order: Integers | slice, count: int, salt: int) -> Integers:
    """Return a bucket for each of ``count`` units, given the order of their values."""
    # Each hash is cut into the buckets of eight units.
    steps = np.arange(count if count <= BUCKETS else -(-count // 8), dtype=np.uint64)
    hashes = keys.mix(np.full(1, salt, dtype=np.uint64), steps).astype("<u8", copy=False)
    bucket = np.empty(count, dtype=np.uint8)
    bucket[order] = hashes.argsort() if count <= BUCKETS else hashes.view(np.uint8)[:count]
    return bucket.astype(np.intp)


def ranks(order: Integers | slice, count: int) -> Keys:
    """Return each unit's place in this order, which serves as its id."""
    rank = np.empty(count, dtype=np.uint64)
    rank[order] = np.arange(count, dtype=np.uint64)
    return rank


def shuffled(bucket: Integers, ids: Keys, salt: int) -> Integers:
    """Order units by bucket, and at random within each."""
    hashes = keys.mix(ids, salt)
    hashes >>= np.uint64(20)
    # The 8 bits of a bucket and 44 of a hash fit a float exactly.
    return value_order((hashes.view(np.int64) | bucket << 44).astype(np.float64))


def periods(entry: Floats, ids: Keys, salt: int, count: int) -> Integers:
    """Cut units into ``count`` equal parts in order of entry, and at random within a date."""
    order = value_order(keys.uniform(keys.mix(ids, salt ^ 1)))
    period = np.empty(len(entry), dtype=np.intp)
    period[order[value_order(entry[order])]] = np.arange(len(entry)) * count // len(entry)
    return period


def value_order(first: Array, *others: Array) -> Integers:
    """A stable argsort by one column, then by the others. Any unit of measure gives one order.

    NumPy sorts integers several times faster than it argsorts, so each row's index takes the place
    of its value's last bits. The rows that then tie are put right.
    """
    if first.dtype.kind != "f" or len(first) < 500:
        return np.lexsort([*reversed(others), first])
    index_bits = (1 << len(first).bit_length()) - 1
    packed = (first + 0.0).view(np.int64)  # adding zero turns −0 into 0
    if packed.min() < 0:
        packed ^= (packed >> 63) & np.iinfo(np.int64).max
    packed &= ~index_bits
    packed |= np.arange(len(first))
    packed.sort()
    ties = (packed[1:] ^ packed[:-1]).view(np.uint64) <= index_bits
    packed &= index_bits
    if ties.any():
        tied = np.flatnonzero(np.append(ties, False) | np.append(False, ties))
        rows = packed[tied]
        for column in reversed([first, *others] if others else []):
            rows = rows[value_order(column[rows])]
        # A stable sort takes linear time on what is nearly in order.
        packed[tied] = rows if others else rows[np.argsort(first[rows], kind="stable")]
    return packed
