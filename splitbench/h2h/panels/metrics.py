"""What a column's name says: which metric it holds, and which way is better."""

import re
from collections.abc import Mapping

from splitbench.h2h.panels.currencies import without_unit
from splitbench.tables.names import plain_name

#: The roles of the columns that make the metric of a test.
COMPARED = "outcome", "denominator"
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
    r"\b(costs?|spent|(ad|media)?spend|expenses?|e?cp[acilmo]|cac|acos|kosten|co[uû]t|cost[eo]|custo)\b"
)
_NOT_PLAINLY_COSTS = re.compile(
    r"\b(sav\w+|net|after|less|minus|profit|margin|revenue|customer|user)\b"
)
_OFTEN_UNWANTED = re.compile(
    r"\b(refund\w*|returns|churn\w*|bounce\w*|cancel\w*|complaints?|unsubscrib\w+|errors?|price"
    r"|latency|loss(es)?|chargebacks?|fraud|budgets?|invest\w*|fees?|paid out|ausgaben|gastos?"
    r"|d[eé]penses?)\b"
)
#: What is counted, and so is in no currency.
_COUNTS = re.compile(
    r"\b(clicks|impr|impressions|conv|conversions|sessions|visits|users|leads|installs|bookings"
    r"|sign ?ups|registrations|calls|units)\b(?!.*\bvalue)"
)
_GOALS = "conversion", "order", "purchase", "lead", "leads", "install", "installs", "signups"
#: What is plainly gained. Any other amount per conversion may be its cost.
_GAINS = re.compile(r"\b(revenue|sales|value|profit|margin|income|gmv|items|units)\b")


def kind_of(name: str) -> str | None:
    plain = plain_name(without_unit(name))
    return next((kind for kind, names in KINDS.items() if plain in map(plain_name, names)), None)


def is_generic(name: str) -> bool:
    return plain_name(name) in _GENERIC


def is_spend(name: str) -> bool:
    return kind_of(name) == "spend"


def is_count(name: str) -> bool:
    words = _words(name)
    return kind_of(name) == "conversions" or bool(
        _COUNTS.search(words) and not _COSTS.search(words)
    )


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).casefold()


def are_alike(first: str, second: str) -> bool:
    """Whether two names can stand for one metric."""
    keys = {kind_of(name) or plain_name(without_unit(name)) for name in (first, second)}
    return len(keys) == 1 or is_generic(first) or is_generic(second)


def label(columns: Mapping[str, str]) -> str:
    """The name of the metric that these columns, by role, make."""
    return " per ".join(columns[role] for role in COMPARED if role in columns)


def lower_is_better(columns: Mapping[str, str]) -> bool | None:
    """True for what is plainly a cost, None where the names leave it open, and otherwise False."""
    words = _words(label(columns))
    above, *below = re.split(r"/|\b(?:per|on|over|to)\b", words, maxsplit=1)
    if _COSTS.search(above) or is_spend(above):
        # Spend alone may be the customers'.
        unclear = words.strip() == "spend" or _COSTS.search("".join(below))
        return None if unclear or _NOT_PLAINLY_COSTS.search(above) else True
    under = "".join(below).strip()
    per_order = kind_of(under) == "conversions" or under in _GOALS
    unnamed = per_order and not (_GAINS.search(above) or is_count(above))
    return None if unnamed or _OFTEN_UNWANTED.search(above) else False


def which_way(columns: Mapping[str, str]) -> str:
    return (
        f"Its name does not say whether more or less {label(columns)} is better. "
        "Pass --lower-is-better or --higher-is-better."
    )
