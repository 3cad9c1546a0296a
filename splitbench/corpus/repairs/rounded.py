"""Rows that repeat another with fewer digits, as when a report is pasted under an export."""

from typing import Self

import attrs
import numpy as np
from scipy.special import pdtrc

from splitbench.contract.arrays import Floats, Integers
from splitbench.corpus.rounding import last_digit
from splitbench.corpus.tests import ranges

_MOST_PAIRS = 2_000_000


@attrs.frozen(eq=False)
class RoundedCopies:
    """Each row that is a rounding of another, and that other.

    ``shown`` of them are shorter in every column, where chance would give at most ``expected``.
    """

    copy: Integers
    original: Integers
    shown: int
    expected: float

    @property
    def p_value(self) -> float:
        return float(pdtrc(self.shown - 1, self.expected))

    @classmethod
    def of(cls, cell: Integers, values: Floats, noise: Floats) -> Self | None:
        """Search within cells. ``values`` has a row for each column: a result first, a spread last.

        Given that the spreads match, a result with standard error ``noise`` rounds to a given
        value with probability at most step / (√(2π) · noise).
        """
        spread, usable = values[-1], np.isfinite(values.sum(axis=0)) & (noise > 0)
        steps = last_digit(spread)
        short = np.flatnonzero(usable & (steps > 1e-7 * np.abs(spread)))
        # Complex numbers sort by their real part and then by their imaginary part.
        place = np.where(usable, cell + 1j * np.where(usable, spread, 0), -1)
        order, reach = np.argsort(place), 0.50001j * steps[short]
        start, stop = (place[order].searchsorted(place[short] + x) for x in (-reach, reach))
        if not len(short) < (stop - start).sum() <= _MOST_PAIRS:
            return None
        copy, original = short.repeat(stop - start), order[ranges(start, stop)]
        steps = np.where(values == 0, steps, last_digit(values))
        finer = np.sign(steps[:, copy] - steps[:, original])
        same = (np.abs(values[:, copy] - values[:, original]) <= 0.50001 * steps[:, copy]).all(0)
        # One column in ten ends in a zero, so only rows that are shorter throughout are evidence.
        telling = finer.min(axis=0) > 0
        if not (same & telling).any():
            return None
        chance = np.minimum(steps[0, copy] / np.sqrt(2 * np.pi) / noise[copy], 1)[telling].sum()
        found = np.flatnonzero(same & (finer.min(axis=0) >= 0) & (finer.max(axis=0) > 0))
        found = found[np.unique(copy[found], return_index=True)[1]]
        shown = len(np.unique(copy[same & telling]))
        return cls(copy[found], original[found], shown, float(chance))
