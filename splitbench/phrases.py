"""Counts and lists of names, as messages and reports write them."""

from collections.abc import Iterable


def counted(count: float, noun: str, plural: str = "") -> str:
    """Write ``1 test`` or ``5,000 tests``."""
    return f"{count:,.0f} {noun if round(count) == 1 else plural or noun + 's'}"


def listing(names: Iterable[object], most: int = 12) -> str:
    """Write the names after a colon as ``a, b, c``; past ``most``, ``a, b and 7 more``."""
    every = [str(name) for name in names]
    rest = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(every[:most]) + rest


def series(names: Iterable[str], most: int | None = None) -> str:
    """Write the names in a sentence as ``a, b and c``; well past ``most``, as `listing` does."""
    words = list(names)
    if most is not None and len(words) > most + 1:
        return listing(words, most)
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
