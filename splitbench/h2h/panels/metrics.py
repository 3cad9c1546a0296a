"""What a column's name says: which metric it holds, in which currency, and which way is better."""

import re
from collections.abc import Iterable, Mapping

from splitbench.tables.names import plain_name

#: The names that Google Ads, Meta, GA4 and shops give to the metrics of a decision, best first.
KINDS = {
    "conversions": (
        *("conversions", "purchases", "key events", "transactions", "orders", "results"),
        *("website purchases", "ecommerce purchases", "conv."),
    ),
    "revenue": (
        *("revenue", "conv. value", "conversion value", "purchases conversion value"),
        *("total revenue", "purchase revenue", "website purchases conversion value", "sales"),
    ),
    "spend": ("spend", "cost", "amount spent", "ad spend", "ad cost", "media spend", "costs"),
}
#: Names that fit any metric.
_GENERIC = {"outcome", "denominator", "y", "response"}
_COSTS = re.compile(
    r"\b(costs?|spent|spend|expenses?|e?cp[acilmo]|cac|acos|kosten|co[uû]t|cost[eo]|custo)\b"
)
_NOT_PLAINLY_COSTS = re.compile(
    r"\b(sav\w+|net|after|less|minus|profit|margin|revenue|customer|user)\b"
)
_OFTEN_UNWANTED = re.compile(
    r"\b(refund\w*|returns|churn\w*|bounce\w*|cancel\w*|complaints?|unsubscrib\w+|errors?|price"
    r"|latency|loss(es)?|chargebacks?|fraud)\b"
)
_SIGNS = {"EUR": "€", "GBP": "£", "INR": "₹", "JPY": "¥", "CNY": "¥"}
_CURRENCY = re.compile(
    r"[(\[]\s*([A-Z]{3}|[$€£¥₹])\s*[)\]]$|[ _]((?i:usd|eur|gbp|cad|aud|chf|jpy|inr|brl)|[$€£¥₹])$"
)


def without_unit(name: str) -> str:
    """``Amount spent (USD)`` as ``Amount spent``."""
    return _CURRENCY.sub("", name).strip()


def currency_in(name: str) -> str:
    """The currency that a column's name ends with, or ``""``."""
    found = _CURRENCY.search(name)
    return (found[1] or found[2]).upper() if found else ""


def are_mixed(currencies: Iterable[str]) -> bool:
    """Whether these codes and signs cannot all be one currency."""
    known = set(currencies) - {"", "%"}
    signs = {_SIGNS.get(each, "$") if each.isalpha() else each for each in known}
    return len(signs) > 1 or sum(map(str.isalpha, known)) > 1


def kind_of(name: str) -> str | None:
    plain = plain_name(without_unit(name))
    return next((kind for kind, names in KINDS.items() if plain in map(plain_name, names)), None)


def is_generic(name: str) -> bool:
    return plain_name(name) in _GENERIC


def is_spend(name: str) -> bool:
    return kind_of(name) == "spend"


def are_alike(first: str, second: str) -> bool:
    """Whether two names can stand for one metric."""
    keys = {kind_of(name) or plain_name(without_unit(name)) for name in (first, second)}
    return len(keys) == 1 or is_generic(first) or is_generic(second)


def label(columns: Mapping[str, str]) -> str:
    """The name of the metric that these columns, by role, make."""
    return " per ".join(columns[role] for role in ("outcome", "denominator") if role in columns)


def lower_is_better(columns: Mapping[str, str]) -> bool | None:
    """True for what is plainly a cost, None where the names leave it open, and otherwise False."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", label(columns)).casefold()
    above, *below = re.split(r"/|\b(?:per|on|over|to)\b", words, maxsplit=1)
    if _COSTS.search(above):
        # Spend alone may be the customers'.
        unclear = words.strip() == "spend" or _COSTS.search("".join(below))
        return None if unclear or _NOT_PLAINLY_COSTS.search(above) else True
    per_order = kind_of(columns.get("denominator", "")) == "conversions"
    unnamed = per_order and is_generic(columns["outcome"])
    return None if unnamed or _OFTEN_UNWANTED.search(above) else False


def which_way(columns: Mapping[str, str]) -> str:
    return (
        f"Its name does not say whether more or less {label(columns)} is better. "
        "Pass --lower-is-better or --higher-is-better."
    )
