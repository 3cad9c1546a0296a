"""Label millions of rows that have few distinct names, in a few nanoseconds each."""

import functools
import itertools
import math
from collections.abc import Iterable, Sequence

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitbench.contract.arrays import Array, Integers
from splitbench.tables import Labels, Rows

_FEW_NAMES = 1_000
_BLOCK = 16_384


def coded(rows: Rows, names: Iterable[str]) -> Rows:
    """Turn these columns from text into codes, which are quicker to pick, if names are few."""
    [chunk] = rows.chunks
    found = {k: _dictionary(cells) for k in names if _is_plain_text(cells := chunk.columns[k])}
    few = {name: cells for name, cells in found.items() if len(cells.dictionary) <= _FEW_NAMES}
    return attrs.evolve(rows, chunks=(attrs.evolve(chunk, columns={**chunk.columns, **few}),))


def labels_of(rows: Rows, column: str) -> Labels:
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
    encoded = _dictionary(cells)
    return encoded.dictionary, encoded.indices.to_numpy(), None


def _as_runs(cells: pa.Array, starts: Integers) -> tuple[pa.Array, Array, Array]:
    return cells.take(starts), starts, np.diff(starts, append=len(cells))


def _run_starts(cells: pa.Array) -> Integers | None:
    """Return where each run of equal cells starts, unless runs are short."""
    starts = [np.zeros(1, dtype=np.intp)]
    for start, stop in itertools.pairwise([1, *range(1024, len(cells), _BLOCK), len(cells)]):
        block = cells[start:stop]
        before = cells[start - 1 : start - 1 + len(block)]
        if not block.equals(before):
            changed = pc.not_equal(block, before).fill_null(True).to_numpy(zero_copy_only=False)
            starts.append(start + np.flatnonzero(changed))
            if len(starts[-1]) > len(block) // 16:
                return None
    return np.concatenate(starts)


def _dictionary(cells: pa.Array) -> pa.DictionaryArray:
    """Encode cells. Text that has only its first rows' few names, as arms do, is not hashed."""
    if _is_plain_text(cells) and not cells.null_count and len(cells) > 4 * _BLOCK:
        names = cells[: _BLOCK // 16].unique()
        words = names.cast(pa.large_binary()).to_pylist()
        if (codes := _guessed(cells, words)) is not None and _spell(cells, words, codes):
            return pa.DictionaryArray.from_arrays(codes.view(np.int8), names, safe=False)
    return cells.dictionary_encode(null_encoding="encode")


def _is_plain_text(cells: pa.Array) -> bool:
    return cells.type in (pa.string(), pa.large_string())


def _guessed(cells: pa.Array, words: Sequence[bytes]) -> Array | None:
    """Tell up to 16 short words apart by their length, modulo 256, and by one byte."""
    lengths = list(map(len, words))
    for place in range(min(lengths) if 1 < len(words) <= 16 and max(lengths) < 256 else 0):
        if len(set(marks := [(len(word), word[place]) for word in words])) == len(words):
            ends, data = text_layout(cells)
            length, byte = np.diff(ends.astype(np.uint8)), data[place:].take(ends[:-1], mode="clip")
            codes = np.zeros(len(cells), dtype=np.uint8)
            for code, mark in enumerate(marks, 1):
                codes += ((length == mark[0]) & (byte == mark[1])) * np.uint8(code)
            return codes - np.uint8(1) if codes.all() else None
    return None


def _spell(cells: pa.Array, words: Sequence[bytes], codes: Array) -> bool:
    """Whether these codes give the cells' every byte. They are spelt out several at a time."""
    width = 8 // math.ceil(math.log2(len(words)))
    phrases = _phrases(tuple(words), width)
    padded = np.append(codes, np.zeros(-len(codes) % width, dtype=np.uint8))
    phrase = padded[::width].copy()
    for place in range(1, width):
        phrase *= len(words)
        phrase += padded[place::width]
    (spelt_ends, spelt), (ends, data) = text_layout(phrases.take(phrase)), text_layout(cells)
    size = spelt_ends[-1] - (len(padded) - len(codes)) * len(words[0])
    return bool(pa.py_buffer(spelt[:size]).equals(pa.py_buffer(data[ends[0] : ends[-1]])))


@functools.lru_cache(maxsize=4)
def _phrases(words: tuple[bytes, ...], width: int) -> pa.Array:
    return pa.array(map(b"".join, itertools.product(words, repeat=width)), pa.large_binary())


def text_layout(text: pa.Array) -> tuple[Array, Array]:
    """Where each cell starts and the last one ends, and the bytes that they lie in."""
    _, offsets, data = text.buffers()
    kind = np.int32 if text.type == pa.string() else np.int64
    ends = np.frombuffer(offsets, kind, text.offset + len(text) + 1)
    return ends[text.offset :], np.frombuffer(data or b"", np.uint8)
