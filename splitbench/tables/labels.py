"""Text columns, as one integer a row and each distinct name once."""

import uuid
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitbench.contract.arrays import Array, Integers, Keys
from splitbench.storage.keys import text_keys

#: How R, databases and spreadsheets write an absent value. ``NA`` may also be a region's name.
_ABSENT = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "\\N", "<NA>")
_TEXT = (pa.string(), pa.large_string())
_PLAIN = (*_TEXT, pa.int32(), pa.int64())


@attrs.frozen(eq=False)
class Labels:
    """A text column. ``names[codes[i]]`` is row i's text, and a code of −1 is an empty cell.

    ``names`` is an object array in order of first appearance, so codes depend on row order.
    """

    codes: Integers
    names: Array
    _written: pa.Array | None = attrs.field(default=None, repr=False)

    @classmethod
    def of(cls, columns: Sequence[pa.Array]) -> Self:
        """Label the cells of ``columns``, one after another, whatever their types."""
        if columns[1:] and all(c.type == columns[0].type in _PLAIN for c in columns):
            wide = pa.large_string() if columns[0].type in _TEXT else columns[0].type
            columns = [pa.concat_arrays([column.cast(wide) for column in columns])]
        encoded = list(map(_encoded, columns))
        distinct = pa.concat_arrays([as_text(part.dictionary) for part in encoded])
        if pc.any(pc.ends_with(distinct, ".0")).as_py():  # a column of ids that was once floats
            distinct = pc.replace_substring_regex(distinct, r"^(-?\d+)\.0$", r"\1")
        kind, first = columns[0].type, encoded[0]
        as_written = pa.types.is_integer(kind) or (
            kind in _TEXT and distinct.equals(first.dictionary.cast(distinct.type))
        )
        if len(columns) == 1 and as_written:  # so no two names have become one
            return cls(first.indices.fill_null(-1).to_numpy(), distinct.to_numpy(False), distinct)
        merged = distinct.dictionary_encode()
        recode = merged.indices.fill_null(-1).to_numpy()
        codes, start = [], 0
        for part in encoded:
            size = len(part.dictionary)
            lookup = np.append(recode[start : start + size], np.int32(-1))
            codes.append(lookup.take(part.indices.cast(pa.int32()).fill_null(-1).to_numpy()))
            start += size
        labels = cls(np.concatenate(codes), merged.dictionary.to_numpy(zero_copy_only=False))
        # A categorical column may list names that no row has.
        stale = any(pa.types.is_dictionary(column.type) for column in columns)
        return labels.take(slice(None)) if stale else labels

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def written(self) -> pa.Array:
        """The names, for Arrow's functions."""
        return pa.array(self.names, pa.large_string()) if self._written is None else self._written

    def text(self, missing: str | None = None) -> Array:
        """Return each row's text, as an object array."""
        text: Array = np.append(self.names, np.array([missing], dtype=object))[self.codes]
        return text

    def keys(self) -> Keys:
        """Return a stable hash of each row's text, and 0 for an empty cell."""
        keys: Keys = np.append(text_keys(self.names), np.uint64(0))[self.codes]
        return keys

    def take(self, index: slice | Array) -> Self:
        """Return these rows alone, without the names that none of them has."""
        codes = self.codes[index]
        used = np.zeros(len(self.names) + 1, dtype=bool)
        used[codes] = True
        return type(self)(codes, self.names)._keeping(used[:-1])

    def without_na(self) -> Self:
        """Treat ``NA``, ``null`` and the like as empty cells."""
        absent = pc.is_in(self.written, pa.array(_ABSENT))
        return self._keeping(~absent.to_numpy(zero_copy_only=False))

    def _keeping(self, kept: Array) -> Self:
        if kept.all():
            return self
        recode = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1).astype(np.int32)
        return type(self)(recode[self.codes], self.names[kept])


def _encoded(column: pa.Array) -> pa.DictionaryArray:
    if pa.types.is_integer(column.type) and not column.null_count and len(column):
        ids = column.to_numpy()
        if (ids[1:] >= ids[:-1]).all():  # hashing millions of ids would outgrow the cache
            new = np.append(True, ids[1:] > ids[:-1])
            codes = new.cumsum(dtype=np.int32) - 1
            return pa.DictionaryArray.from_arrays(codes, ids[new], safe=False)
    return column if pa.types.is_dictionary(column.type) else column.dictionary_encode()


def is_text(column: pa.Array) -> bool:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return kind in _TEXT


def as_text(column: pa.Array) -> pa.Array:
    """Return cells as the same file saved as CSV would show them: trimmed, and null if empty."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_floating(column.type):
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**62))
        digits = column.cast(pa.int64(), safe=False).cast(pa.string())
        column = pc.if_else(whole, digits, pc.if_else(pc.is_nan(column), None, column).cast("str"))
    elif pa.types.is_timestamp(column.type):
        # Older releases of Arrow know no time zone that is a fixed offset.
        local = pa.array(column.to_pandas().dt.tz_localize(None)) if column.type.tz else column
        clock = local.cast(pa.timestamp("s"), safe=False).cast(pa.string())
        column = pc.replace_substring(clock, " 00:00:00", "")
    try:
        text = column.cast(pa.large_string())
    except pa.ArrowException:
        shown = (lambda cell: uuid.UUID(bytes=cell)) if column.type == pa.binary(16) else str
        cells = [None if cell is None else str(shown(cell)) for cell in column.to_pylist()]
        text = pa.array(cells, pa.large_string())
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = normalised(pc.replace_substring_regex(text, "[\u00a0\u202f]", " "), "NFC")
    text = pc.utf8_trim(text, " \t\r\n\0\u200b\ufeff\u3000")
    return pc.if_else(pc.equal(text, ""), None, text)


def normalised(text: pa.Array, form: str) -> pa.Array:
    """Put text in a Unicode normal form. Arrow's own kernel never composes accents."""
    composed = text.to_pandas().str.normalize(form)
    return pa.array(composed.to_numpy(dtype=object), pa.large_string(), from_pandas=True)
