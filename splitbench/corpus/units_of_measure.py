"""Numbers that are not in one unit: percentages beside plain numbers, or two currencies."""

import re
import shlex

import numpy as np

from splitbench.contract.arrays import Array
from splitbench.contract.errors import InputError
from splitbench.corpus.candidates import Candidates
from splitbench.corpus.choices import combine, first_of_each
from splitbench.corpus.sheet import holds_text
from splitbench.phrases import listing
from splitbench.tables import Labels, Rows

#: A slip of 100 in a unit takes the median |z| out of this range.
_PLAUSIBLE = (0.1, 15)
_IN_PERCENT = re.compile(r"(?i)%|(^|[\W_])(pct|percent|pp)($|[\W_])")


def written_signs(rows: Rows, columns: tuple[str, ...]) -> dict[str, Array]:
    """Return the % or currency sign of each row, for the columns that have any."""
    found = {name: rows.signs(name) for name in columns if holds_text(rows, name)}
    return {name: signs for name, signs in found.items() if signs.view(np.uint32).any()}


def currencies(rows: Rows, signs: dict[str, Array], stated: Labels | None) -> Array | None:
    """Return each row's currency, or ``""``. None if the table shows none."""
    found = None
    for name, own in signs.items():
        own = np.where(own == "%", "", own)
        found = own if found is None else np.where(found == "", own, found)
        problem = "is in another currency than the rest of its row. Convert them to one"
        rows.refuse((own != "") & (own != found), name, problem)
    if stated is not None and len(stated.names):
        return np.append(np.char.upper(stated.names.astype(str)), "")[stated.codes]
    return found


def require_one_currency(found: Candidates, rescaled: bool, column: str | None) -> None:
    """Refuse a test whose arms differ in currency, or a board that does unless ``rescaled``."""
    own, control = found["currency"], found.arrays.get("currency_control", found["currency"])
    if (mixed := (own != control) & (own != "") & (control != "")).any():
        k = int(mixed.argmax())
        raise InputError(
            f"The arms at {found.place(found['origin'][k])} are in two currencies, {control[k]} "
            f"and {own[k]}. Convert them to one."
        )
    known = np.flatnonzero(own != "")
    if rescaled or not len(known):
        return
    codes = np.unique(own[known], return_inverse=True)[1]
    first = known[first_of_each(combine(found["group"][known], codes))]
    for group in np.flatnonzero(np.bincount(found["group"][first]) > 1):
        each = first[found["group"][first] == group]
        places = listing((f"{own[k]} ({found.place(found['origin'][k])})" for k in each), 3)
        flags = f", --by {column}, or --column currency= if they were converted" if column else ""
        raise InputError(
            f"One metric's amounts are in several currencies: {places}. Convert them to one, or "
            f"add --scale relative to compare shares of each mean{flags}."
        )


def require_percent_on_all(found: Candidates, amounts: tuple[str, ...], marked: list[str]) -> None:
    """Refuse % on only some of a test's columns, unless z-scores show that both are as written."""
    titled = [name for name in amounts if _IN_PERCENT.search(name)]
    bare = [name for name in amounts if name not in (marked or titled)]
    if not ((marked or titled) and bare):
        return
    z = np.abs(found["estimate"]) / np.sqrt(found["variance"])
    z = z[np.isfinite(z) & (z > 0)]
    if len(z) and not _PLAUSIBLE[0] < np.median(z) < _PLAUSIBLE[1]:
        unsigned = bare if marked else titled
        flags = " ".join(f"--percent {shlex.quote(name)}" for name in unsigned)
        raise InputError(
            f"{(marked or titled)[0]!r} is in percent and {bare[0]!r} does not say, so their units "
            f"are ambiguous: read as written, the median |z| is {np.median(z):.2g}. If the cells "
            f"of {listing(unsigned)} lack only a % sign, add {flags}. Or else write them alike."
        )
