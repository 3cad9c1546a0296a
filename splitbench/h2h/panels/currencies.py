"""The currencies that a table's figures are in, by their cells, their heading or a column."""

import re
import unicodedata
from collections.abc import Iterable

#: ISO 4217 codes of the currencies in which ads are commonly bought.
_CODES = (
    "aed|ars|aud|bdt|bgn|brl|cad|chf|clp|cny|czk|dkk|egp|eur|gbp|hkd|huf|idr|ils|inr|jpy|krw|mxn"
    "|myr|ngn|nok|nzd|php|pkr|pln|ron|rub|sar|sek|sgd|thb|twd|uah|usd|vnd|zar"
)
#: These are words too, so they count only in capitals.
_WORDS = "COP|MAD|PEN|TRY"
_SIGNS = {"EUR": "€", "GBP": "£", "INR": "₹", "JPY": "¥", "CNY": "¥"}
_IN_NAME = re.compile(
    r"[(\[]\s*([A-Z]{3})\s*[)\]]$|(?:[ _]in[ _])?[(\[]?"
    rf"((?<![^\W_])(?:(?i:{_CODES})|{_WORDS})(?![^\W_])|[$€£¥₹])[)\]]?"
)
_COLUMN = re.compile(r"(?i)currency|(?<![a-z])(ccy|w(ä|ae)hrung|devise|moneda|moeda|valuta)")


def without_unit(name: str) -> str:
    """``Amount spent (USD)`` as ``Amount spent``."""
    return _IN_NAME.sub("", unicodedata.normalize("NFKC", name)).strip(" ,_") or name


def currency_in(name: str) -> str:
    """The currency that a column's name holds, or ``""``."""
    found = _IN_NAME.search(unicodedata.normalize("NFKC", name))
    return (found[1] or found[2]).upper() if found else ""


def currency_column(names: Iterable[str]) -> str | None:
    """The column whose name most plainly says that it holds each row's currency."""
    return min(filter(_COLUMN.search, names), key=len, default=None)


def are_mixed(currencies: Iterable[str]) -> bool:
    """Whether these codes and signs cannot all be one currency."""
    known = set(currencies) - {"", "%"}
    signs = {_SIGNS.get(each, "$") if each.isalpha() else each for each in known}
    return len(signs) > 1 or sum(map(str.isalpha, known)) > 1
