"""Cells to numbers, however people and spreadsheets write them."""

import re
from collections.abc import Iterable

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitbench.contract.arrays import Array, Floats
from splitbench.tables.labels import as_text, is_text, normalised

MISSING = (
    *("na", "n/a", "n.a.", "nan", "-nan", "null", "none", "\\n", "<na>", "-", "--", "—", ".", ""),
    *("#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"),
)
_WORDS = {"true": "1", "false": "0", "∞": "inf", "infinity": "inf"}


def _pattern(decimal: str, thousands: str) -> str:
    # Groups of two digits are India's lakhs and crores.
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} ']\d{{2,3}})*[{thousands} ']\d{{3}}"
    plain = rf"(?:\d+(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)?"
    return rf"^(?:{plain}|{grouped}(?:[{decimal}]\d*)?|inf)$"


#: What an unsigned number looks like under each decimal mark.
_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_DECORATION = r"^[\s+\-($€£¥₹]+|[\s%)$€£¥₹\-]+$"


class BadCell(Exception):
    """A cell that cannot be converted: its index, and what to say after quoting it."""

    def __init__(self, index: int, problem: str) -> None:
        self.index, self.problem = index, problem


def refuse(bad: Array, problem: str) -> None:
    if bad.any():
        raise BadCell(int(np.argmax(bad)), problem)


@attrs.frozen
class Notation:
    """What is known of a file's decimal mark.

    Attributes
    ----------
    mark
        The mark that the user stated, or that the file's first rows show.
    stated
        Whether it came from the user.
    point_by_default
        Whether 1.234 is a little over one when nothing says otherwise.
    """

    mark: str | None = None
    stated: bool = False
    point_by_default: bool = True


def marks_shown(cells: Iterable[str]) -> set[str]:
    """Return the decimal marks that some cell can only be read with."""
    shown: set[str] = set()
    bare, patterns = re.compile(_DECORATION).sub, {m: re.compile(p) for m, p in _NUMBER.items()}
    for cell in cells:
        if "." in cell or "," in cell:
            digits = bare("", " ".join(cell.lower().replace("−", "-").split()))
            fits = [mark for mark, pattern in patterns.items() if pattern.match(digits)]
            shown.update(fits if len(fits) == 1 else ())
    return shown


def looks_numeric(cell: str) -> bool:
    return bool(re.fullmatch(r"[\W_]*\d[\d\WeET]*", cell)) or cell.lower() in MISSING


def to_numbers(column: pa.Array, notation: Notation, whole: bool = False) -> Floats:
    """Convert cells to floats, with NaN where one is missing.

    ``whole`` says that the column holds counts, which settles 1,234 and 1.234.
    """
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_temporal(column.type):
        refuse(_flags(column.is_valid()), "is not a number")
    values = _cast(column, notation, whole)
    if values is None:
        text = as_text(column)
        text = pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(MISSING)), None, text)
        values = _cast(text, notation, whole)
    return _parse(text, notation, whole) if values is None else values


def _cast(column: pa.Array, notation: Notation, whole: bool) -> Floats | None:
    """Convert plain numbers at Arrow's speed, or return None if the column needs a closer look."""
    point = notation.mark == "." or (not notation.mark and notation.point_by_default and not whole)
    if is_text(column) and not point:
        # On the bytes, this takes a tenth of the time that it would cell by cell.
        *layout, text = column.buffers()
        written = np.frombuffer(text or b"", np.uint8)
        if (written == ord(".")).any() and pc.any(pc.match_substring(column, ".")).as_py():
            return None
        if notation.mark == "," and not whole:
            pointed = written + (written == ord(",")) * np.uint8(ord(".") - ord(","))
            buffers = [*layout, pa.py_buffer(pointed)]
            column = pa.Array.from_buffers(column.type, len(column), buffers, offset=column.offset)
    try:
        values: Floats = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowException:
        return None
    return values


def _parse(text: pa.Array, notation: Notation, whole: bool) -> Floats:
    encoded = text.dictionary_encode()
    codes = encoded.indices.fill_null(-1).to_numpy()
    try:
        values = np.append(_parse_distinct(encoded.dictionary, notation, whole), np.nan)
    except BadCell as bad:
        raise BadCell(int(np.argmax(codes == bad.index)), bad.problem) from None
    each: Floats = values[codes]
    return each


def _parse_distinct(text: pa.Array, notation: Notation, whole: bool) -> Floats:
    if not _flags(pc.string_is_ascii(text)).all():
        text = pc.replace_substring_regex(normalised(text, "NFKC"), "[−–]", "-")
        text = pc.replace_substring(text, "’", "'")
    text = pc.ascii_lower(text)
    digits = pc.replace_substring_regex(text, _DECORATION, "")
    for word, number in _WORDS.items():
        digits = pc.if_else(pc.equal(digits, word), number, digits)
    fits = {mark: _has(digits, pattern) for mark, pattern in _NUMBER.items()}
    negative = _has(text, r"^[^\d]*-|-[^\d]*$|^[^\d]*\(.*\)")
    doubled = _has(text, r"^[^\d]*[-(+][^\d]*[-(+]|^[^(]*\)|\([^)]*$")
    refuse(doubled | ~(fits["."] | fits[","]), "is not a number. Correct it, or empty the cell")

    mark = _decimal_mark(digits, fits, notation, whole)
    refuse(~fits[mark], f"is not a number with {mark!r} as the decimal mark")
    digits = pc.replace_substring_regex(digits, "[, ']" if mark == "." else "[. ']", "")
    digits = pc.replace_substring(digits, ",", ".")
    values = digits.cast(pa.float64()).to_numpy(zero_copy_only=False)
    percent = _has(text, "%")
    if percent.any():
        bare = ~percent & np.isfinite(values) & (values != 0)
        refuse(bare, "has no % sign, but other values of the column do. Write them all alike")
    signed: Floats = np.where(negative, -values, values) / np.where(percent, 100, 1)
    return signed


def _decimal_mark(digits: pa.Array, fits: dict[str, Array], notation: Notation, whole: bool) -> str:
    if notation.stated and notation.mark:
        return notation.mark
    point, comma = (fits["."] & ~fits[","]).sum(), (fits[","] & ~fits["."]).sum()
    if point or comma:
        return "." if point >= comma else ","
    with_point, with_comma = _has(digits, r"\."), _has(digits, ",")
    padded = _has(digits, r"^\d+[.,]000$").all()  # as a format with three decimals writes counts
    if whole and not padded and not (with_point.any() and with_comma.any()):
        return "," if with_point.any() else "."
    if notation.mark:
        return notation.mark
    refuse(
        with_comma if notation.point_by_default else with_comma | with_point,
        "may have a decimal mark or a thousands mark. Say which with --decimal . or --decimal ,",
    )
    return "."


def signs(column: pa.Array) -> Array:
    """Return the currency or percent sign that each cell is written with, or ``""``."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    found = np.full(len(column), "", dtype="U1")
    if is_text(column) and (text := column.buffers()[-1]):
        # A look at the bytes spares plain numbers a search of each cell.
        written = text.to_pybytes()
        if not (plain := written.isascii()):
            column = normalised(column, "NFKC")  # as the numbers are, so ％ is %
        for sign in [s for s in "%$" if ord(s) in written] if plain else "%$€£¥₹":
            found[_flags(pc.match_substring(column, sign))] = sign
    return found


def has_codes(column: pa.Array) -> bool:
    """Whether a leading zero, an exponent or too many digits mark some cell as an id."""
    cells = column.dictionary if pa.types.is_dictionary(column.type) else column
    return is_text(cells) and bool(_has(cells, r"^\s*(?:0\d+|\d+[eE]\d+|\d{16,})\s*$").any())


def _has(text: pa.Array, pattern: str) -> Array:
    return _flags(pc.match_substring_regex(text, pattern))


def _flags(column: pa.Array) -> Array:
    flags: Array = column.fill_null(False).to_numpy(zero_copy_only=False)
    return flags
