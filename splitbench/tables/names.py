"""Names as people type them."""

import functools
import unicodedata
from collections.abc import Iterable

_TOTALS = {
    *("total", "totals", "grandtotal", "subtotal", "sum", "average"),
    *("gesamt", "summe", "totaal"),
}


@functools.lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """Reduce a name to its letters and digits, so that ``Std. Error`` equals ``std_error``."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "".join(c for c in folded if c.isalnum() or c == "%") or folded.strip()


def spelling(label: str) -> str:
    """Reduce a label to what its case, width, spacing and a final point leave alone."""
    folded = unicodedata.normalize("NFKC", label).casefold()
    return " ".join(folded.split()).removesuffix(".0").removesuffix(".")


def alike(name: str, known: Iterable[str]) -> list[str]:
    """Return the known names that equal ``name``: exactly, or else but for case and spacing."""
    choices, plain = list(known), plain_name(name)
    return [c for c in choices if c == name] or [c for c in choices if plain_name(c) == plain]


def is_total(label: str) -> bool:
    """Whether a cell labels its row as a total, as ``Grand total`` and ``Total: Account`` do."""
    return plain_name(label.partition(":")[0]) in _TOTALS
