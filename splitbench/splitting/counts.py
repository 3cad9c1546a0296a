"""Split counts of successes exactly: a random part's successes are hypergeometric."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np
from scipy import special

from splitbench.contract.arrays import Floats, Integers
from splitbench.contract.errors import InputError
from splitbench.contract.views import Proxy, Split
from splitbench.corpus.tests import Tests
from splitbench.splitting.layout import repeated
from splitbench.splitting.partitions import fewest_units, too_small_note
from splitbench.splitting.splitter import Piece, Splitter
from splitbench.storage import keys

_DEFAULT_DRAWS = 89
#: λ = 0.2, 0.4 and 0.6.
_LADDER = (5 / 6, 5 / 7, 5 / 8)
#: A test has few events if either arm is expected to have fewer than this in training.
_FEW_EVENTS = 15
#: The share of a board's weight that such tests may hold before it is split exactly.
_FEW_EVENTS_SHARE = 0.25
#: Unequal arms skew the estimate. This much skewness misstates a launch value by about 5%.
_SKEWNESS = 0.03
#: Past this standard deviation, a skew-corrected normal quantile is off by under 1e-5 in chance.
_WIDE = 100.0
_TABLE_CELLS = 1 << 15

_Part = tuple[Floats, Floats]


def needs_exact_split(tests: Tests, alpha: float) -> bool:
    """Whether events are so few that the normal approximation of proposition 1 would mislead."""
    if tests.successes_control is None:
        return False
    (n_control, control), (n_treatment, treatment) = arms_of(tests)
    rate = (control + treatment) / (n_control + n_treatment)
    events = np.minimum(rate, 1 - rate) * np.minimum(n_control, n_treatment)
    few = events * (_LADDER[0] if alpha == 1 else alpha) < _FEW_EVENTS
    inverse_size = 1 / n_treatment + 1 / n_control
    lopsided = (1 - 2 * rate) * (1 / n_treatment - 1 / n_control)
    skewness = lopsided / np.sqrt(rate * (1 - rate) * inverse_size)
    share = tests.weight / tests.weight.sum()
    return bool(share @ few > _FEW_EVENTS_SHARE or abs(share @ skewness) > _SKEWNESS)


@attrs.frozen
class Counts(Splitter):
    """Draws each arm's held-out successes, at the points of a randomly shifted lattice.

    Each point is an exact draw, and together they cover the distribution evenly.
    """

    draws: int | None = None
    seed: int = 0
    rungs: tuple[float, ...] = attrs.field(default=_LADDER, converter=tuple[float, ...])

    @property
    def replicates(self) -> int:
        return self.draws or _DEFAULT_DRAWS

    @property
    def ladder(self) -> tuple[float, ...]:
        return self.rungs

    def describe(self) -> dict[str, Any]:
        settings = {"draws": self.replicates, "seed": self.seed, "ladder": self.rungs}
        return {"method": "hypergeometric", **settings, **super().describe()}

    def usable(self, tests: Tests, alphas: Iterable[float]) -> Tests:
        """Leave out, with a note, the tests that have an arm too small to split."""
        shares = [share for alpha in alphas for share in (self.rungs if alpha == 1 else [alpha])]
        smaller = np.minimum(*(n for n, _ in arms_of(tests)))
        kept = smaller >= max(map(fewest_units, shares))
        if kept.all():
            return tests
        note = too_small_note(smaller[~kept].tolist(), shares)
        if not kept.any():
            raise InputError(f"No test can be split. {note}")
        return attrs.evolve(tests.take(kept), notes=(*tests.notes, note))

    def split(self, tests: Tests, alpha: float) -> Iterator[Piece]:
        control, treatment = (
            split_arm(n, successes, alpha, chances)
            for (n, successes), chances in zip(arms_of(tests), self._chances(tests), strict=True)
        )
        yield self._piece(tests, alpha, control, treatment)

    def _piece(
        self, tests: Tests, alpha: float, control: Sequence[_Part], treatment: Sequence[_Part]
    ) -> Piece:
        count = self.replicates
        factor = 1.0 if tests.per_success is None else tests.per_success
        estimate, variance = _difference(control[0], treatment[0], factor)
        sizes = {"n_control": control[0][0], "n_treatment": treatment[0][0]}
        # A split with no events at all is told the variance of half an event in each arm.
        least = sum(0.5 * (factor / n) ** 2 for n in sizes.values())
        training = Split(
            estimate.ravel(),
            np.where(variance > 0, variance, least).ravel(),
            context=repeated(tests.context, count),
            sizes=repeated(sizes, count),
            share=alpha,
        )
        proxy = Proxy(*map(np.ravel, _difference(control[1], treatment[1], factor)))
        return Piece(training, [(proxy, np.full(count, 1 / count))])

    def _chances(self, tests: Tests) -> Iterator[Floats]:
        """Uniform numbers for each arm, draws × tests, that follow from each test's identity."""
        count = self.replicates
        golden = round(count * (math.sqrt(5) - 1) / 2)
        stride = next(k for k in range(golden, 2 * count + 1) if math.gcd(k, count) == 1)
        seeded = keys.mix(tests.key, self.seed)
        for arm, step in enumerate((1, stride)):
            points = np.arange(count) * step % count / count
            shifted = points[:, None] + keys.uniform(keys.mix(seeded, arm))
            yield shifted - (shifted >= 1)


def arms_of(tests: Tests) -> tuple[_Part, _Part]:
    assert tests.n_control is not None and tests.successes_control is not None
    assert tests.n_treatment is not None and tests.successes_treatment is not None
    return (
        (tests.n_control, tests.successes_control),
        (tests.n_treatment, tests.successes_treatment),
    )


def split_arm(n: Floats, successes: Floats, alpha: float, chances: Floats) -> tuple[_Part, _Part]:
    """Return the units and successes in training, and those held out."""
    held = np.clip(np.rint((1 - alpha) * n), 1, n - 1)
    found = hypergeometric_quantiles(n, successes, held, chances)
    return (n - held, successes - found), (held, found)


def _difference(control: _Part, treatment: _Part, factor: Floats | float) -> _Part:
    rates = [successes / n for n, successes in (control, treatment)]
    variance = sum(
        rate * (1 - rate) * (factor**2 / np.maximum(n - 1, 1))
        for rate, (n, _) in zip(rates, (control, treatment), strict=True)
    )
    return (rates[1] - rates[0]) * factor, np.asarray(variance)


def hypergeometric_quantiles(n: Floats, marked: Floats, drawn: Floats, chances: Floats) -> Floats:
    """Return how many marked units are among those drawn, at each row of ``chances``."""
    mean = drawn * marked / n
    spread = np.sqrt(mean * (1 - marked / n) * (n - drawn) / (n - 1))
    found = np.empty(chances.shape)
    wide = spread > _WIDE
    if wide.any():
        z = special.ndtri(chances[:, wide])
        skew = ((1 - 2 * marked / n) * (1 - 2 * drawn / n))[wide] / 6
        found[:, wide] = np.rint(mean[wide] + spread[wide] * z + skew * (z**2 - 1))
    # Arms are tabulated together with others whose distribution is about as wide.
    reach = np.where(wide, 0, np.ceil(2 ** (np.ceil(2 * np.log2(6 * spread + 6)) / 2))).astype(int)
    for width in np.unique(reach[~wide]):
        alike = np.flatnonzero(reach == width)
        for part in np.array_split(alike, math.ceil(2 * width * len(alike) / _TABLE_CELLS)):
            first = np.maximum(np.floor(mean[part]) - width, (marked + drawn - n)[part]).clip(0)
            cumulative = _cumulative(n[part], marked[part], drawn[part], first, 2 * width)
            found[:, part] = first + _count_below(cumulative, chances[:, part])
    return found


def _cumulative(n: Floats, marked: Floats, drawn: Floats, first: Floats, length: int) -> Floats:
    """Tabulate the distribution function from ``first`` on, by the ratio of successive terms."""
    k = np.arange(length)[:, None]
    terms: Floats = (marked - first + 1 - k).clip(0) * (drawn - first + 1 - k).clip(0)
    terms[1:] /= (first + k[1:]) * (first + n - marked - drawn + k[1:])
    terms[0] = 1.0
    np.cumsum(np.cumprod(terms, axis=0, out=terms), axis=0, out=terms)
    terms *= 1 / terms[-1]
    return terms


def _count_below(table: Floats, values: Floats) -> Integers:
    """``searchsorted`` in each column of the table, by bisecting all columns at once."""
    length, columns = table.shape
    place: Integers = np.tile(np.arange(columns), (len(values), 1))
    while length > 1:
        half = length // 2
        place += (table[half - 1 :].take(place) < values) * (half * columns)
        length -= half
    place //= columns
    return place
