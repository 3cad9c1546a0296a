"""Key millions of ids, without making Python strings of them."""

import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitbench.contract.arrays import Array, Keys
from splitbench.corpus.units.labels import text_layout
from splitbench.storage import keys
from splitbench.tables import Rows
from splitbench.tables.labels import as_text, is_text

#: The key of a row whose id is empty.
NO_ID = np.uint64(0x8000_0000_0000_0000)
_PLACEHOLDERS = (
    r"|na|n/a|#n/a|<na>|nan|NaN|null|(null)|\n|none|(none)|nil|-|--|?|undefined|unknown|missing"
    r"|anonymous|anon|guest|(not set)|total|[object Object]|00000000-0000-0000-0000-000000000000"
)
#: What is written where a unit has no id.
NO_IDS = tuple(sorted({y for x in _PLACEHOLDERS.split("|") for y in (x, x.upper(), x.title())}))


def id_keys(rows: Rows, column: str) -> Keys:
    """Key each row's id, alike whether a file stores 17 as a number or as text."""
    parts = [_id_keys(chunk.columns[column]) for chunk in rows.chunks]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def keys_without_point(rows: Rows, column: str) -> Keys | None:
    """Key 17.0 as 17, if any id is written so, as it is in a column that was once floats."""
    cells = [chunk.columns[column] for chunk in rows.chunks]
    if not any(
        is_text(x) and pc.any(pc.ends_with(x.cast("large_string"), ".0")).as_py() for x in cells
    ):
        return None
    plain = (pc.replace_substring_regex(as_text(x), r"^(-?\d+)\.0$", r"\1") for x in cells)
    return np.concatenate(list(map(_id_keys, plain)))


def has_repeats(ids: Keys) -> bool:
    if all((part[1:] > part[:-1]).all() for part in (ids[:64], ids)):
        return False
    least = ids.min()
    if (span := int(ids.max() - least)) < 4 * len(ids):
        seen = np.zeros(span + 1, dtype=bool)
        seen[(ids - least).view(np.int64)] = True
        return bool(np.count_nonzero(seen) < len(ids))
    # Half as many bytes sort twice as fast, and tell apart the ids that count up from somewhere.
    ordered = ids.astype(np.uint32 if span < 1 << 32 else np.uint64)
    ordered.sort()
    return bool((ordered[1:] == ordered[:-1]).any())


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
    ends, data = text_layout(text)
    padded = np.concatenate([data[: ends[-1]], np.zeros(8, np.uint8)])
    words: Keys = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    masks = np.array([(1 << 8 * count) - 1 for count in range(9)], dtype=np.uint64)
    lengths = np.diff(ends)
    hashes = lengths.astype(np.uint64)
    for done in range(0, int(lengths.max(initial=0)), 8):
        live = slice(None) if done < lengths.min() else np.flatnonzero(lengths > done)
        word = words[ends[:-1][live] + done] & masks.take(lengths[live] - done, mode="clip")
        hashes[live] = keys.mix(keys.mix(hashes[live]) if not done else hashes[live], word)
    return hashes
