"""When two spellings name one geo or competitor."""

import itertools
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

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


def find_places(names: Sequence[str], known: Sequence[Sequence[str]]) -> list[int]:
    """Return the index of each name among geos with these aliases, or −1 unless just one fits.

    A geo's first alias is tried as it is, then all without accents and punctuation, and last with
    the regions that hold it left off one side: "Alabama, United States" is "Alabama".
    """
    exact = {name_key(aliases[0]): number for number, aliases in enumerate(known)}
    found = [exact.get(name_key(name), -1) for name in names]
    if -1 not in found:
        return found
    whole, shortened = defaultdict(set), defaultdict(set)
    for number, aliases in enumerate(known):
        for alias in aliases:
            whole[bare_key(alias)].add(number)
            for key in _shortened(alias):
                shortened[key].add(number)
    loose = {}
    for index, name in enumerate(names):
        if found[index] < 0 and len(fits := whole[bare_key(name)]) == 1:
            found[index] = min(fits)
        elif found[index] < 0:
            loose[index] = shortened[bare_key(name)].union(*(whole[k] for k in _shortened(name)))
    # Portland, Maine and Portland, Oregon cannot both be Portland.
    claims = Counter([*found, *(number for fits in loose.values() for number in fits)])
    for index, fits in loose.items():
        if len(fits) == 1 and claims[min(fits)] == 1:
            found[index] = min(fits)
    return found


def _shortened(name: str) -> list[str]:
    parts = name.split(",")
    return [bare_key(",".join(parts[:end])) for end in range(1, len(parts))]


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
