"""On a large corpus, score about a thousand made-up tests and look the real ones up.

A methodology that reads only the estimate and its variance has a score that depends on z and log τ²
alone. The split's noise makes it smooth in z, so cubics interpolate it. In log τ² it is expanded in
Chebyshev polynomials, whose last coefficients show whether that is accurate. Both fill a table with
a spacing h = n^(−1/4)/2, in which each test takes one of its four nearest cells at random. That is
linear interpolation on average: its bias of h²/12 second derivatives is 2% of one over √n, and its
noise is part of the interval.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NoReturn, Self

import attrs
import numpy as np
from numpy.polynomial import chebyshev

from splitbench.contract.arrays import Floats, Integers
from splitbench.contract.errors import NotApplicable
from splitbench.corpus.tests import Tests
from splitbench.splitting.normal import Normal
from splitbench.splitting.splitter import Splitter

_FEWEST_TESTS = 2**14
_WIDEST_Z = 8.0
#: Each of the last Chebyshev terms may move the mean score by this share of its standard error,
#: and a typical test's score by this share of their standard deviation.
_OF_THE_MEAN, _OF_A_TEST = 0.05, 0.01
_CHUNK = 2**15


def is_tabulated(tests: Tests, splitter: Splitter) -> bool:
    return type(splitter) is Normal and splitter.adaptive and len(tests) >= _FEWEST_TESTS


class _Unknown:
    """Stands for a column, so that a methodology that reads one is not tabulated."""

    def __array__(self, *_args: Any, **_options: Any) -> NoReturn:
        raise NotApplicable("reads a column")

    __mul__ = __array__


@attrs.frozen(eq=False, slots=False)
class Table:
    """Made-up tests on a grid of variances × z-scores, and where each real test lies among them.

    Attributes
    ----------
    tests, splitter
        The made-up tests, and what they are split by.
    across, down
        What interpolates from their z-scores and their variances to the table's.
    cell
        Each real test's place in the table.
    beyond
        The real tests that lie off it.
    """

    tests: Tests
    splitter: Splitter
    across: Floats
    down: Floats
    cell: Integers
    beyond: Integers

    @classmethod
    def of(cls, tests: Tests, splitter: Splitter, alpha: float) -> Self | None:
        """Return None where a table would be wrong, or no quicker."""
        if not is_tabulated(tests, splitter):
            return None
        assert isinstance(splitter, Normal)
        # A few tests more or fewer leave the table as it is.
        size = 2 ** round(math.log2(len(tests)))
        spacing, z = size**-0.25 / 2, tests.z
        least, most = float(tests.variance.min()), float(tests.variance.max())
        span = math.log(most / least)
        degrees = 6 + math.ceil(2 * span) if span else 1
        fine = attrs.evolve(splitter, nodes=min(math.isqrt(size), 2048))
        step = fine.lattice_step(alpha)
        low, high = np.clip([z.min(), z.max()], -_WIDEST_Z, _WIDEST_Z)
        columns = spacing * np.arange(math.floor(low / spacing), math.ceil(high / spacing) + 2)
        knots = np.arange(math.floor(columns[0] / step) - 1, math.floor(columns[-1] / step) + 3)
        if degrees * len(knots) > len(tests) / 4:
            return None

        roots = chebyshev.chebpts1(degrees)
        variance = np.repeat(least * np.exp(span * (roots + 1) / 2), len(knots))
        made_up = _made_up(tests, np.tile(knots * step, degrees) * np.sqrt(variance), variance)
        rows = max(math.ceil(span / spacing), 16) if span else 1
        down = chebyshev.chebvander(np.arange(rows + 2) * (2 / rows) - 1, degrees - 1)
        cell, tiny = np.empty(len(tests), dtype=np.intp), 2.0**-16
        # A key is a hash, so its bits are uniform and follow the test's identity.
        dither = np.ascontiguousarray(tests.key, dtype="<u8").view("<u2").reshape(-1, 4)
        for start in range(0, len(tests), _CHUNK):
            part = slice(start, start + _CHUNK)
            row = np.log(tests.variance[part] / least) * (rows / span if span else 0)
            row += dither[part, 1] * tiny
            place = (z[part].clip(low, high) - columns[0]) / spacing
            place += dither[part, 2] * tiny
            place += np.floor(row, out=row) * len(columns)
            cell[part] = place
        wide = max(-low, high) == _WIDEST_Z
        beyond = np.flatnonzero(np.abs(z) > _WIDEST_Z) if wide else np.empty(0, dtype=np.intp)
        return cls(made_up, fine, _cubic(columns / step, knots), down, cell, beyond)

    def resolves(self, scores: Floats) -> bool:
        """Whether the made-up tests' scores vary smoothly enough with the variance."""
        series = self._series(scores)
        if len(series) == 1:
            return True
        row, column = self._sample
        terms = (series @ self.across[column].T) * self.down[row].T
        values, last = terms.sum(axis=0), terms[-3:]
        spread = max(values.std(), 1e-9 * np.abs(values).mean())
        moves_little = np.abs(last.mean(axis=1)) <= _OF_THE_MEAN * spread / math.sqrt(
            len(self.cell)
        )
        return bool(moves_little.all() and last.std(axis=1).max() <= _OF_A_TEST * spread)

    def look_up(self, pairs: Sequence[tuple[Floats, Floats]]) -> None:
        """For each pair, turn the made-up tests' scores into the real tests', in the second."""
        for scores, into in pairs:
            table = self.down @ (self._series(scores) @ self.across.T)
            table.ravel().take(self.cell, out=into, mode="wrap")

    def _series(self, scores: Floats) -> Floats:
        """The Chebyshev coefficients at each z-score."""
        series: Floats = self._to_series @ scores.reshape(self.down.shape[1], -1)
        return series

    @cached_property
    def _to_series(self) -> Floats:
        count = self.down.shape[1]
        return np.linalg.inv(chebyshev.chebvander(chebyshev.chebpts1(count), count - 1))

    @cached_property
    def _sample(self) -> tuple[Integers, Integers]:
        """The cells at even quantiles of the tests, whatever their order."""
        total = np.bincount(self.cell).cumsum()
        cells = np.searchsorted(total, (np.arange(256) + 0.5) * (total[-1] / 256))
        return np.divmod(cells, len(self.across))


def _made_up(real: Tests, estimate: Floats, variance: Floats) -> Tests:
    index = np.arange(len(estimate))
    unknown: Any = _Unknown()
    return Tests(
        estimate=estimate,
        variance=variance,
        weight=np.ones(len(index)),
        experiment=index,
        experiment_key=index.astype(np.uint64),
        key=index.astype(np.uint64),
        context=dict.fromkeys(real.context, unknown),
        **dict.fromkeys(real.sizes, unknown),
    )


def _cubic(places: Floats, knots: Integers) -> Floats:
    """Lagrange's weights on the four whole ``knots`` around each place."""
    gap = np.abs(places[:, None] - knots)
    near, far = (gap + 1) * (gap - 1) * (gap - 2) / 2, (gap - 1) * (gap - 2) * (3 - gap) / 6
    weights: Floats = np.where(gap < 1, near, far * (gap < 2))
    return weights
