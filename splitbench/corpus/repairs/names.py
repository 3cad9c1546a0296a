"""Labels that name no experiment, no arm and no unit."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.corpus.identity import least

_SUM = (
    r"(grand|sub|overall)?[ _-]?(totals?|totaa?l|totale|totaux)|overall|sum|suma|somme|gesamt\w*"
    r"|(zwischen)?summe|razem|итого|всего|合計|合计|总计|小計|小计|합계"
    r"|(weighted |grand |overall )?(average|avg|mean|median)|mittelwert|moyenne|promedio"
    r"|pooled( effect| estimate)?|(re|fe|(random|fixed|common)[ -]effects?) model"
    r"|all[ _](experiments|tests|studies|teams|variants|variations|arms|groups|treatments|users)"
)
_VAGUE = "all|both|combined|summary|everyone|aggregate|Σ|∑"
_EDGE = r"[\s[:punct:]]"
#: A label that can only be a total's, and one that a total might have.
TOTAL = rf"^{_EDGE}*({_SUM})({_EDGE}*$|\s*[:(]| across | over all | of all )"
PERHAPS_TOTAL = rf"^{_EDGE}*({_SUM}|{_VAGUE})($|{_EDGE})|{_EDGE}({_SUM}|{_VAGUE}){_EDGE}*$"

_MANY = "multiple|multi|mixed|several"
_SAW_SEVERAL = (
    rf"^[$_(<\[]+({_MANY})[_)>\]]*$|^(cross[ _-]?exposed|contaminated)$"
    rf"|({_MANY})[ _-]?(expos(ures?|ed)|variants?|variations?|arms?|groups?|assignments?)"
)
_PERHAPS_SEVERAL = rf"^({_MANY}|both|cross[ _-]?overs?|overlap|switchers?|switched|other)$"
UNKNOWN = (
    rf"^{_EDGE}*((not[ _]|un)(set|exposed|assigned|bucketed|enrolled|allocated)"
    rf"|not[ _]in[ _](experiment|test)|unknown){_EDGE}*$|^[(<\[$_]+(none|null|blank|empty)[)>\]_]*$"
)

SEVERAL_ARMS = "its units saw several arms, so it is no arm"
UNASSIGNED = "its units were not assigned to an arm"
NO_EXPERIMENT = "its experiment's id is a placeholder"
IN_SEVERAL_ARMS = "its unit is in several arms"
A_COPY = "it is an exact copy of another"
A_ROUNDED_COPY = "it is a copy of another, with fewer digits"
A_TOTAL = "it is a total or an average of others"


def matching(names: Array | pa.Array, pattern: str) -> Array:
    """Return which names match, whatever their case."""
    text = names if isinstance(names, pa.Array) else pa.array(names, pa.large_string())
    if len(text) < 5000 and not pc.any(pc.match_substring_regex(text, r"[^\d .,:e+-]")).as_py():
        return np.zeros(len(text), dtype=bool)  # numbers alone, for which compiling is a waste
    found: Array = pc.match_substring_regex(text, pattern, ignore_case=True).to_numpy(False)
    return found


def suspect_arms(names: Array) -> dict[str, Array]:
    """Return the arms' names that suggest a group which is no arm, by what they suggest."""
    known = {name.casefold() for name in names}
    parts = [set(re.split(r"\s*(?:[,+|/&;]| and )\s*", x.casefold().strip("[]"))) for x in names]
    joined = np.array([len(own) > 1 and own <= known for own in parts], dtype=bool)
    with_control = np.array(["control" in own for own in parts], dtype=bool)
    found = {
        "several": matching(names, _SAW_SEVERAL) | (joined & with_control),
        "perhaps several": matching(names, _PERHAPS_SEVERAL) | joined,
        "unassigned": matching(names, UNKNOWN),
        "total": matching(names, TOTAL),
    }
    return found if any(flags.any() for flags in found.values()) else {}


def non_arms(
    suspects: dict[str, Array], cell: Integers, size: Floats | None
) -> Iterator[tuple[str, Array]]:
    """Yield each reason that a group is no arm, and for which groups it holds.

    A real arm may be called "mixed" or "total", but it is about as large as the others of its cell.
    """
    small, large = np.zeros(len(cell), dtype=bool), np.ones(len(cell), dtype=bool)
    if size is not None:
        plain = ~np.logical_or.reduce(list(suspects.values())) & np.isfinite(size)
        smallest = least(cell, np.where(plain, size, np.inf))
        small = np.isfinite(smallest) & (size < smallest / 2)
        largest = -least(cell, np.where(plain, -size, np.inf))
        rest = np.bincount(cell, np.where(plain, size, 0))[cell]
        large = ~(size < 1.5 * largest) | ((rest > largest) & (size > 0.99 * rest))
    yield SEVERAL_ARMS, suspects["several"] | (suspects["perhaps several"] & small)
    yield UNASSIGNED, suspects["unassigned"]
    yield A_TOTAL, suspects["total"] & large
