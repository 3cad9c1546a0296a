"""When two spellings name one geo or competitor."""

import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from splitbench.contract.arrays import Array

#: Shorter names are codes, of which many are one letter apart.
_SHORTEST_WORD = 5
_MOST_ALIKE = 30
_FULL = 0.9


def name_key(name: str) -> str:
    """What two spellings of a name share, also once it has been through our CSV files."""
    unescaped = re.sub(r"^'+(?=[-=+@])|\\[nrt]", " ", unicodedata.normalize("NFKC", name))
    return " ".join(unescaped.casefold().split())


def bare_key(name: str) -> str:
    """The same without accents, punctuation or spaces."""
    key = name_key(name)
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", key))
    return "".join(c for c in plain if unicodedata.category(c)[0] not in "PZ") or key


def misspellings(names: Array, present: Array) -> Iterator[tuple[int, int]]:
    """Pairs that look like one geo under two names, the rarer first.

    They never share a day of ``present``, which is geos × days. They differ only in accents and
    punctuation, or else by a letter while together they have nearly every day.
    """
    keys = {geo: bare_key(names[geo]) for geo in np.flatnonzero(~present.all(axis=1)).tolist()}
    alike = defaultdict(list)
    for geo, key in keys.items():
        letters = [n for n, c in enumerate(key) if c.isalpha() and len(key) >= _SHORTEST_WORD]
        for variant in sorted({key, *(key[:n] + key[n + 1 :] for n in letters)}):
            alike[variant].append(geo)
    for group in alike.values():
        for pair in itertools.combinations(group[:_MOST_ALIKE], 2):
            rare, usual = sorted(pair, key=lambda geo: present[geo].sum())
            if not present[rare].any() or (present[rare] & present[usual]).any():
                continue
            either = present[rare] | present[usual]
            if keys[rare] == keys[usual] or either[either.argmax() :].mean() >= _FULL:
                yield rare, usual
