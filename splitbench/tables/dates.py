"""Text to dates, in their usual spellings."""

import contextlib
import re

import numpy as np
import pandas as pd
import pyarrow as pa

from splitbench.contract.arrays import Array
from splitbench.tables.numbers import MISSING, BadCell

DATE_ORDERS = ("dmy", "mdy", "ymd")

_SHORT = re.compile(r"(\d{1,2})([./-]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?!\d),?(.*)")
_YEAR_FIRST = re.compile(r"(\d{4})[./年-] ?(\d{1,2})[./月-] ?(\d{1,2})日?(.*)")
_NAMED = re.compile(r"(?i)(?=.*(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))\D*\d+\D+\d{2}")
_ZONE = re.compile(r"(:\d\d(?:\.\d+)?) ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)$")
_SECOND_DATE = re.compile(r"\d([./-])\d{1,2}\1\d")
_SERIAL = re.compile(r"[2-7]\d{4}(?:\.\d+)?")
_SPREADSHEET_EPOCH = pd.Timestamp("1899-12-30")


def to_dates(names: Array, order: str | None) -> Array:
    """Convert distinct texts to ``datetime64[s]`` by the local clock, with NaT where missing."""
    with contextlib.suppress(pa.ArrowInvalid):
        standard = pa.array(names, pa.string()).cast(pa.timestamp("us"))
        return np.asarray(standard).astype("datetime64[s]")
    texts = [_ZONE.sub(r"\1", name) for name in names]
    short = {i: found for i, text in enumerate(texts) if (found := _SHORT.fullmatch(text))}
    order = order or _order(short)
    spelled = [_year_first(short[i], order) if i in short else text for i, text in enumerate(texts)]
    plain = pd.Series([_standard(text) for text in spelled], dtype=object)
    dates = pd.to_datetime(plain, format="mixed", errors="coerce", utc=True).dt.tz_localize(None)
    for index in np.flatnonzero(dates.isna()):
        if texts[index].lower() not in (*MISSING, "nat"):
            raise BadCell(int(index), "is not a date. Write dates like 2024-01-31")
    seconds: Array = dates.to_numpy().astype("datetime64[s]")
    return seconds


def _order(short: dict[int, re.Match[str]]) -> str:
    """Tell day from month by any date that can be read in only one way."""
    if any(int(found[1]) > 12 for found in short.values()):
        return "dmy"
    if any(int(found[3]) > 12 for found in short.values()):
        return "mdy"
    for index, found in short.items():
        if found[2] != "." and int(found[1]) != int(found[3]):
            raise BadCell(
                index,
                "may have the day or the month first. "
                "Say which with --date-order dmy or --date-order mdy",
            )
    return "dmy"


def _year_first(found: re.Match[str], order: str) -> str:
    part = dict(zip(order, (found[1], found[3], found[4]), strict=True))
    century = "" if len(part["y"]) == 4 else "20" if int(part["y"]) < 69 else "19"
    return f"{century}{part['y']}-{part['m']}-{part['d']}{found[5]}"


def _standard(text: str) -> str | None:
    """Return text that pandas reads in only one way, or ``None`` if it is no whole date."""
    if found := _YEAR_FIRST.fullmatch(text):
        # pandas would swap a thirteenth month with the day, and take a span's end for a time.
        valid = int(found[2]) <= 12 and not _SECOND_DATE.search(found[4])
        return f"{found[1]}-{found[2]:0>2}-{found[3]:0>2}{found[4]}" if valid else None
    if _SERIAL.fullmatch(text):
        return str((_SPREADSHEET_EPOCH + pd.Timedelta(days=float(text))).round("s"))
    if re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d", text):
        return _standard(f"{text[:4]}-{text[4:6]}-{text[6:]}")
    return text if _NAMED.match(text) else None
