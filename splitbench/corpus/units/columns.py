"""Label, group and key millions of rows, in a few nanoseconds each."""

import functools
from collections.abc import Iterable
from typing import TypeAlias

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitbench.contract.arrays import Array, Integers, Keys
from splitbench.storage import keys
from splitbench.tables import Labels, Rows
from splitbench.tables.labels import as_text, is_text
from splitbench.tables.rows import Chunk

#: Some rows, in order.
Index: TypeAlias = slice | Integers

#: The key of a row whose id is empty.
NO_ID = np.uint64(0x8000_0000_0000_0000)
_PLACEHOLDERS: tuple[str, ...] = (
    "",
    "na",
    "n/a",
    "#n/a",
    "<na>",
    "nan",
    "NaN",
    "null",
    "(null)",
    "\\n",
)
_PLACEHOLDERS += ("none", "(none)", "nil", "-", "--", "?", "undefined", "unknown", "missing")
_PLACEHOLDERS += ("anonymous", "anon", "guest", "(not set)", "total", "[object Object]")
_PLACEHOLDERS += ("00000000-0000-0000-0000-000000000000",)
#: What is written where a unit has no id.
NO_IDS = tuple(sorted({y for x in _PLACEHOLDERS for y in (x, x.upper(), x.title())}))

_FEW_NAMES = 1_000
_BLOCK = 16_384
_FEW_CODES = 8


def take(chunk: Chunk, index: Index) -> Chunk:
    if isinstance(index, slice):
        columns = {name: cells[index] for name, cells in chunk.columns.items()}
    else:
        columns = {name: cells.take(index) for name, cells in chunk.columns.items()}
    return Chunk(chunk.source, columns, chunk.row[index])


def coded(rows: Rows, names: Iterable[str]) -> Rows:
    """Turn these columns from text into codes, which are quicker to pick, if names are few."""
    [chunk] = rows.chunks
    found = {k: cells.dictionary_encode() for k in names if is_text(cells := chunk.columns[k])}
    few = {name: cells for name, cells in found.items() if len(cells.dictionary) <= _FEW_NAMES}
    return attrs.evolve(rows, chunks=(attrs.evolve(chunk, columns={**chunk.columns, **few}),))


def one_row(rows: Rows, index: int) -> Rows:
    for chunk in rows.chunks:
        if index < len(chunk.row):
            return attrs.evolve(rows, chunks=(take(chunk, slice(index, index + 1)),))
        index -= len(chunk.row)
    raise IndexError(index)


def within(index: Index, part: Index) -> Index:
    """The rows at ``part`` among those at ``index``."""
    if not isinstance(index, slice):
        return index[part]
    if isinstance(part, slice):
        return slice(index.start + part.start, index.start + part.stop)
    return part + index.start if index.start else part


def positions(index: Index) -> Integers:
    return np.arange(index.start, index.stop) if isinstance(index, slice) else index


def first_of(index: Index) -> int:
    return int(index.start if isinstance(index, slice) else index[0])


def size_of(index: Index) -> int:
    return index.stop - index.start if isinstance(index, slice) else len(index)


def labels(rows: Rows, column: str) -> Labels:
    """Like ``rows.labels``, but quick on runs and on codes. Some names may belong to no row."""
    parts = [_encode(chunk.columns[column]) for chunk in rows.chunks]
    named = Labels.of([distinct for distinct, _, _ in parts])
    recode = named.codes.astype(np.min_scalar_type(-len(named.names) - 1))
    codes, start = [], 0
    for distinct, indices, lengths in parts:
        own = recode[start : start + len(distinct)]
        start += len(distinct)
        if lengths is not None:
            codes.append(own.repeat(lengths))
        elif np.array_equal(own, np.arange(len(own))):
            codes.append(indices.astype(own.dtype, copy=False))
        else:
            codes.append(own.take(indices))
    return Labels(codes[0] if len(codes) == 1 else np.concatenate(codes), named.names)


def _encode(cells: pa.Array) -> tuple[pa.Array, Array, Array | None]:
    """Return some cells, and either each row's index among them or how often each repeats."""
    if pa.types.is_dictionary(cells.type):
        if not cells.null_count:
            return cells.dictionary, cells.indices.to_numpy(), None
        cells = cells.dictionary_decode()
    if pa.types.is_integer(cells.type) and not cells.null_count:
        values = cells.to_numpy()
        if np.count_nonzero(changed := values[1:] != values[:-1]) * 16 < len(values):
            return _as_runs(cells, np.append(0, np.flatnonzero(changed) + 1))
        if values.min() >= 0 and (most := int(values.max())) < 127:
            return pa.array(np.arange(most + 1)), values, None
    elif (starts := _run_starts(cells)) is not None:
        return _as_runs(cells, starts)
    encoded = cells.dictionary_encode(null_encoding="encode")
    return encoded.dictionary, encoded.indices.to_numpy(), None


def _as_runs(cells: pa.Array, starts: Integers) -> tuple[pa.Array, Array, Array]:
    return cells.take(starts), starts, np.diff(starts, append=len(cells))


def _run_starts(cells: pa.Array) -> Integers | None:
    """Return where each run of equal cells starts, unless runs are short."""
    starts = [np.zeros(1, dtype=np.intp)]
    for start in range(1, len(cells), _BLOCK):
        block = cells[start : start + _BLOCK]
        before = cells[start - 1 : start - 1 + len(block)]
        if not block.equals(before):
            changed = pc.not_equal(block, before).fill_null(True).to_numpy(zero_copy_only=False)
            starts.append(start + np.flatnonzero(changed))
            if len(starts[-1]) > _BLOCK // 16:
                return None
    return np.concatenate(starts)


def groups(codes: Array) -> dict[int, Index]:
    """Return the rows of each code: a slice where they are adjacent."""
    if not len(codes):
        return {}
    changed = codes[1:] != codes[:-1]
    low, high = int(codes.min()), int(codes.max())
    if np.count_nonzero(changed) <= high - low:
        runs = _runs(codes, changed)
        if len(runs) == np.count_nonzero(changed) + 1:
            return dict(runs)
    if high - low < _FEW_CODES:
        found = {code: np.flatnonzero(codes == code) for code in range(low, high + 1)}
        return {code: index for code, index in found.items() if len(index)}
    order = np.argsort(codes, kind="stable")
    ordered = codes[order]
    return {code: order[run] for code, run in _runs(ordered, ordered[1:] != ordered[:-1]).items()}


def _runs(codes: Array, changed: Array) -> dict[int, slice]:
    starts = [0, *(np.flatnonzero(changed) + 1).tolist()]
    return dict(
        zip(codes[starts].tolist(), map(slice, starts, [*starts[1:], len(codes)]), strict=True)
    )


def id_keys(rows: Rows, column: str) -> Keys:
    """Key each row's id, alike whether a file stores 17 as a number or as text."""
    parts = [_id_keys(chunk.columns[column]) for chunk in rows.chunks]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _id_keys(cells: pa.Array) -> Keys:
    found: Keys
    if pa.types.is_signed_integer(cells.type) and not cells.null_count:
        found = cells.to_numpy().astype(np.int64, copy=False).view(np.uint64)
        return found
    text = as_text(cells).fill_null("")
    whole, numbers = _whole_numbers(text)
    if whole.all():
        return numbers
    found = _hash_text(text)
    absent, last_bits = _absent_ids()
    perhaps = np.flatnonzero(last_bits[found.astype(np.uint16)])
    found[perhaps[np.isin(found[perhaps], absent)]] = NO_ID
    found[whole] = numbers
    return found


@functools.cache
def _absent_ids() -> tuple[Keys, Array]:
    """The keys of ``NO_IDS``, and a table of their last 16 bits, which rules out most others."""
    absent, last_bits = _hash_text(pa.array(NO_IDS, pa.large_string())), np.zeros(1 << 16, bool)
    last_bits[absent.astype(np.uint16)] = True
    return absent, last_bits


def _whole_numbers(text: pa.Array) -> tuple[Array, Keys]:
    """Say which cells are written just as an integer would be, and return those integers."""

    def holds(answer: pa.Array) -> Array:
        mask: Array = answer.to_numpy(zero_copy_only=False)
        return mask

    negative = holds(pc.starts_with(text, "-"))
    digits = pc.ascii_ltrim(text, "-") if negative.any() else text
    if (whole := holds(pc.ascii_is_decimal(digits))).any():
        length = pc.binary_length(text).to_numpy()
        whole &= (length - negative == pc.binary_length(digits).to_numpy()) & (
            length - negative < 20
        )
        whole &= (length == 1) | ~holds(pc.starts_with(digits, "0"))
    size = (digits if whole.all() else digits.filter(pa.array(whole))).cast(pa.uint64()).to_numpy()
    return whole, np.where(negative[whole], -size, size)


def _hash_text(text: pa.Array) -> Keys:
    """Hash a large-string array eight bytes at a time, without making Python strings."""
    _, offsets, data = text.buffers()
    ends = np.frombuffer(offsets, np.int64)[text.offset : text.offset + len(text) + 1]
    padded = np.concatenate([np.frombuffer(data or b"", np.uint8)[: ends[-1]], np.zeros(8, "u1")])
    words: Keys = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    masks = np.array([(1 << 8 * count) - 1 for count in range(9)], dtype=np.uint64)
    lengths = np.diff(ends)
    hashes = lengths.astype(np.uint64)
    for done in range(0, int(lengths.max(initial=0)), 8):
        live = slice(None) if done < lengths.min() else np.flatnonzero(lengths > done)
        word = words[ends[:-1][live] + done] & masks.take(lengths[live] - done, mode="clip")
        hashes[live] = keys.mix(keys.mix(hashes[live]) if not done else hashes[live], word)
    return hashes
