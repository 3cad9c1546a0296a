"""Deal an arm's buckets into folds, so that every unit is held out equally often."""

import functools
import math
from collections.abc import Iterable, Sequence
from fractions import Fraction

import attrs
import numpy as np

from splitbench.contract.arrays import Floats, read_only
from splitbench.contract.errors import InputError
from splitbench.storage import keys

#: Five, three and two folds, from which full-sample performance is extrapolated.
LADDER = (4 / 5, 2 / 3, 1 / 2)
DEFAULT_DRAWS = 30
MOST_DRAWS = 10_000

_MOST_FOLDS = 100
_ROUND_ALPHAS = (0.99, 0.98, 0.95, 0.9, 0.8, 0.75, 0.5)


@functools.lru_cache(maxsize=256)
def _held_share(alpha: float) -> Fraction:
    return 1 - Fraction(alpha).limit_denominator(100_000)


def fewest_units(alpha: float) -> int:
    """The smallest arm whose two parts each have the two units that a variance needs."""
    held = _held_share(alpha)
    return math.ceil(2 / min(held, 1 - held))


def too_small_note(sizes: Sequence[float], alphas: Iterable[float], noun: str = "units") -> str:
    """Say that tests whose smaller arms have these sizes are out, and what would keep them."""
    alpha = max(alphas, key=fewest_units)
    tests = f"{len(sizes):,} test{'s' * (len(sizes) != 1)}"
    note = (
        f"Left out {tests} with an arm of fewer than {fewest_units(alpha):,} {noun}, "
        f"too small to split at α = {alpha:.3g}."
    )
    savable = [size for size in sizes if size >= fewest_units(0.5)]
    if not savable:
        return f"{note} No α can split an arm of fewer than {fewest_units(0.5)}."
    better = next(a for a in _ROUND_ALPHAS if fewest_units(a) <= min(savable))
    kept = "them" if len(savable) == len(sizes) else f"{len(savable):,} of them"
    alone = " --no-full-sample" if better < LADDER[0] else ""
    return f"{note} --alpha {better:g}{alone} would keep {kept}."


@attrs.frozen(slots=False)
class PartitionScheme:
    """The partitions of a run: for each α, whole rounds of folds, about ``draws`` in all."""

    alphas: tuple[float, ...]
    draws: int
    seed: int

    @classmethod
    def of(
        cls, alphas: Iterable[float], draws: int | None = None, seed: int = 0
    ) -> "PartitionScheme":
        """Plan for ``alphas``, among which 1 stands for the ladder."""
        wanted = {float(a) for alpha in alphas for a in (LADDER if alpha == 1 else [alpha])}
        for alpha in wanted:
            nearest = min(max(alpha, 1 / _MOST_FOLDS), 1 - 1 / _MOST_FOLDS)
            if alpha != nearest:
                raise InputError(
                    f"Units are dealt into at most {_MOST_FOLDS} folds, so they cannot be split at "
                    f"α = {alpha:g}. Use --alpha {nearest:g}, or --alpha 1 for the full sample."
                )
        if draws and draws > MOST_DRAWS:
            raise InputError(f"--draws is limited to {MOST_DRAWS:,} on a corpus of units.")
        return cls(tuple(sorted(wanted)), int(draws or DEFAULT_DRAWS), int(seed))

    @functools.cached_property
    def fewest_units(self) -> int:
        return max(map(fewest_units, self.alphas))

    @functools.cached_property
    def size(self) -> int:
        """The number of partitions at every α together."""
        return sum(math.prod(self.shape(alpha)) for alpha in self.alphas)

    def shape(self, alpha: float) -> tuple[int, int]:
        """The rounds at ``alpha``, and the partitions in each."""
        held = _held_share(alpha)
        folds = held.denominator if held.denominator <= 20 else math.ceil(1 / min(held, 1 - held))
        return math.ceil(self.draws / folds), folds

    def rows(self, alpha: float) -> slice:
        """Where the partitions at ``alpha`` stand among all of the plan's."""
        before = self.alphas[: self.alphas.index(alpha)]
        start = sum(math.prod(self.shape(other)) for other in before)
        return slice(start, start + math.prod(self.shape(alpha)))


@functools.lru_cache(maxsize=64)
def training_buckets(plan: PartitionScheme, buckets: int) -> Floats:
    """Return partitions × buckets, 1 for training and 0 for held out, then the whole sample.

    Each round shuffles the buckets onto a circle, and holds out evenly spaced arcs in turn. Every
    experiment gets the same deals, and its own assignment of units to buckets.
    """
    parts = []
    for alpha in plan.alphas:
        (rounds, folds), held = plan.shape(alpha), _held_share(alpha)
        salts = keys.mix(np.arange(rounds, dtype=np.uint64), plan.seed)[:, None]
        place = np.argsort(keys.mix(salts, np.arange(buckets, dtype=np.uint64)), axis=1)
        # Whole numbers keep a bucket on the edge of two arcs from falling in both.
        circle = buckets * folds
        along = (place[:, None] * folds - np.arange(folds)[:, None] * buckets) % circle
        parts.append((along * held.denominator >= circle * held.numerator).reshape(-1, buckets))
    return read_only(np.concatenate([*parts, np.ones((1, buckets))]))
