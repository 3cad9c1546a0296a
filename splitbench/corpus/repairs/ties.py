"""Whether tests have the same numbers more often than rounding and chance would make them."""

from typing import Self

import attrs
import numpy as np
import pandas as pd
from scipy.special import pdtrc

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.corpus.choices import combine
from splitbench.corpus.rounding import resolution


def same_values(cell: Integers, *columns: Array) -> Integers:
    """Number the rows that share a cell and all these values."""
    return combine(cell, *(pd.factorize(values)[0] for values in columns))


def later_copies(same: Integers) -> Array:
    """Return which rows repeat an earlier one, given codes in order of first appearance."""
    later: Array = np.diff(np.maximum.accumulate(same), prepend=-1) == 0
    return later


def can_tie(estimate: Floats, variance: Floats) -> Array:
    """Tests without a result, or without a difference, are alike without being copies."""
    usable: Array = np.isfinite(estimate + variance) & (variance > 0) & (estimate != 0)
    return usable


def _pairs(codes: Integers) -> Floats:
    """Each row's share of the pairs of rows that have its code."""
    share: Floats = (np.bincount(codes)[codes] - 1) / 2
    return share


@attrs.frozen(eq=False)
class Ties:
    """Codes that tied tests share, how many pairs tie, and at most how many chance would tie."""

    same: Integers
    pairs: float
    expected: float

    @classmethod
    def of(cls, cell: Integers, estimate: Floats, variance: Floats, step: float = 0.0) -> Self:
        """Count ties within cells.

        Estimates with like errors round alike with probability at most step / (2√π · error). Rare
        events tie more often, but as often give opposite estimates, which copies do not.
        """
        usable = can_tie(estimate, variance)
        cell = cell if usable.all() else combine(cell, np.where(usable, -1, np.arange(len(cell))))
        same = same_values(cell, estimate, variance)
        if not (pairs := float(_pairs(same).sum())):
            return cls(same, 0.0, 0.0)
        alike = _pairs(same_values(cell, np.floor(np.log(variance) * 10)))
        chance = np.minimum(max(step, resolution(estimate)) / np.sqrt(4 * np.pi * variance), 1)
        mirrored = _pairs(same_values(cell, np.abs(estimate), variance)).sum() - pairs
        return cls(same, pairs, float(alike[usable] @ chance[usable] + 3 * mirrored))

    @property
    def beyond_chance(self) -> bool:
        return self.pairs > 2 * self.expected and pdtrc(self.pairs - 1, self.expected) < 1e-4

    @property
    def are_copies(self) -> bool:
        """Whether chance could explain hardly any of them."""
        return self.beyond_chance and self.pairs > 20 * self.expected
