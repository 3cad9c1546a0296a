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

from splitbench.contract.arrays import Floats, Integers, Keys
from splitbench.contract.chunks import elementwise
from splitbench.contract.errors import NotApplicable
from splitbench.corpus.tests import Tests
from splitbench.scoring.sampling import lowest_keys
from splitbench.splitting.normal import Normal
from splitbench.splitting.splitter import Splitter

_FEWEST_TESTS = 2**14
_WIDEST_Z, _MARGIN = 8.0, 0.25
#: Each of the last Chebyshev terms may move the mean score by this share of its standard error,
#: and a typical test's score by this share of their standard deviation.
_OF_THE_MEAN, _OF_A_TEST = 0.05, 0.01
#: How many tests show where the bulk of the corpus lies, and how many the table is tried on.
_SAMPLE, _TYPICAL = 4096, 256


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
        Each real test's place in the table, or −1.
    typical
        The cells of a random sample of the tests.
    """

    tests: Tests
    splitter: Splitter
    across: Floats
    down: Floats
    cell: Integers
    typical: Integers

    @classmethod
    def of(cls, tests: Tests, splitter: Splitter, alpha: float) -> Self | None:
        """Return None where a table would be wrong, or no quicker."""
        if not is_tabulated(tests, splitter):
            return None
        assert isinstance(splitter, Normal)
        size = len(tests)
        spacing, z = size**-0.25 / 2, tests.z
        sample = lowest_keys(tests.key, _SAMPLE)
        low, high = np.clip(_bulk(z[sample], size), -_WIDEST_Z, _WIDEST_Z)
        least, most = np.exp(_bulk(np.log(tests.variance[sample]), size))
        least, most = max(least, tests.variance.min()), min(most, tests.variance.max())
        span = math.log(most / least)
        degrees = 6 + math.ceil(2 * span) if span else 1
        fine = attrs.evolve(splitter, nodes=min(math.isqrt(size), 2048))
        origin, step = fine.lattice(alpha)
        columns = spacing * np.arange(math.floor(low / spacing), math.ceil(high / spacing) + 2)
        places = (columns - origin) / step
        knots = np.arange(math.floor(places[0]) - 1, math.floor(places[-1]) + 3)
        if degrees * len(knots) > len(tests) / 4:
            return None

        roots = chebyshev.chebpts1(degrees)
        variance = np.repeat(least * np.exp(span * (roots + 1) / 2), len(knots))
        made_up = _made_up(tests, np.tile(origin + knots * step, degrees) * variance**0.5, variance)
        rows = max(math.ceil(span / spacing), 16) if span else 1
        down = chebyshev.chebvander(np.arange(rows + 2) * (2 / rows) - 1, degrees - 1)

        def cell_of(z: Floats, variance: Floats, key: Keys) -> Integers:
            # A key is a hash, so its bits are uniform and follow the test's identity.
            dither = np.ascontiguousarray(key, dtype="<u8").view("<u2").reshape(-1, 4)
            row = np.log(variance * (1 / least)) * (rows / span if span else 0)
            row += dither[:, 1] * 2.0**-16
            place: Floats = (z - columns[0]) * (1 / spacing)
            place += dither[:, 2] * 2.0**-16
            place += np.floor(row, out=row) * len(columns)
            place[(z < low) | (z > high) | (variance < least) | (variance > most)] = -1
            return place.astype(np.intp)

        cell = elementwise(cell_of, z, tests.variance, tests.key)
        typical = cell[sample][cell[sample] >= 0][:_TYPICAL]
        if not len(typical):
            return None
        return cls(made_up, fine, _cubic(places, knots), down, cell, typical)

    @cached_property
    def beyond(self) -> Integers:
        """The real tests that lie off the table."""
        return np.flatnonzero(self.cell < 0)

    def resolves(self, scores: Floats) -> bool:
        """Whether the made-up tests' scores vary smoothly enough with the variance."""
        series = self._series(scores)
        if len(series) == 1:
            return True
        across, down = self._at_typical
        terms = (series @ across) * down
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
    def _at_typical(self) -> tuple[Floats, Floats]:
        row, column = np.divmod(self.typical, len(self.across))
        return self.across[column].T.copy(), self.down[row].T.copy()


def _bulk(sample: Floats, tests: int) -> Floats:
    """The range of all but about √n tests on each side, which are quicker to score one by one."""
    ordered, outside = np.sort(sample), int(len(sample) / math.sqrt(tests))
    return ordered[[outside, -1 - outside]] + [-_MARGIN, _MARGIN]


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
