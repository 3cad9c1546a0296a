"""From scores to each methodology's figures, verdict and rank."""

import copy
from collections.abc import Callable
from typing import Literal, TypeAlias

import attrs
import numpy as np

from splitbench.contract.errors import unknown_name
from splitbench.contract.performance import Direction
from splitbench.execution.threads import one_blas_thread
from splitbench.inference.advice import Recommendation, recommend
from splitbench.inference.means import Interval, Mean
from splitbench.inference.pairs import Pairs, decide_pairs, merit
from splitbench.inference.relative import Relative, relatives
from splitbench.inference.totals import Totals
from splitbench.policy import IntervalPolicy
from splitbench.scoring.scores import Scores

Verdict: TypeAlias = Literal["baseline", "better", "worse", "same", "unclear"]

_DRIVERS = 3


@attrs.frozen
class Driver:
    """An experiment that pushes a difference the way it points, and its share of it."""

    experiment: str
    share: float


@attrs.frozen(kw_only=True)
class Comparison:
    """One methodology against another.

    Attributes
    ----------
    difference, relative
        θ(κ) − θ(baseline), and that over the baseline's size.
        Their intervals hold one at a time.
    p_value
        Two-sided, against no difference. It agrees with the interval of ``difference``.
    verdict
        Holds for the whole board at once, so it can be ``unclear`` where an interval excludes 0.
    effective_experiments
        How many experiments of equal influence would be as informative.
    """

    verdict: Verdict
    difference: Interval
    relative: Relative | None
    p_value: float
    effective_experiments: float


@attrs.frozen(kw_only=True)
class Standing(Comparison):
    """A methodology's place on a board, and its comparison with the baseline.

    Attributes
    ----------
    rank, rank_low, rank_high
        Its rank by estimate, and the best and worst that the data allow.
    drivers
        The experiments that contribute most to ``difference``.
    survives
        Whether a verdict of better or worse stands without the first of the drivers.
    """

    rank: int
    rank_low: int
    rank_high: int
    performance: Interval
    drivers: tuple[Driver, ...]
    survives: bool | None


class Inference:
    """All that one set of scores says.

    Parameters
    ----------
    scores, better, baseline, policy
        The scores, which values win, the name to compare with, and how intervals are made.
    label
        Names the experiment of the test at an index.
    """

    @one_blas_thread()
    def __init__(
        self,
        scores: Scores,
        *,
        better: Direction,
        baseline: str,
        policy: IntervalPolicy | None = None,
        label: Callable[[int], str] = str,
    ) -> None:
        self.scores = scores
        self.totals = Totals.of(scores, policy)
        self._better: Direction = better
        self._baseline = self._index(baseline)
        self._label = label
        self._pairs: Pairs = decide_pairs(self.totals, better, self._baseline)

    @one_blas_thread()
    def in_hindsight(self) -> "Inference":
        """Return what the scores say of the corpus's own experiments, their effects held fixed.

        Returns
        -------
        Inference
            With the same estimates, and the intervals and verdicts of hindsight.
        """
        other = copy.copy(self)
        other.totals = attrs.evolve(self.totals, hindsight=True)
        other._pairs = decide_pairs(other.totals, self._better, self._baseline)
        return other

    @one_blas_thread()
    def recommendation(self) -> Recommendation:
        """Return which methodology to use, and the most that it could lose."""
        return recommend(self.scores.names, self.totals, self._pairs, self._better, self._baseline)

    def verdict(self, name: str, against: str) -> Verdict:
        return self._verdict(self._index(name), self._index(against))

    def verdicts(self) -> dict[str, Verdict]:
        """Every methodology's verdict against the baseline."""
        return {
            name: self._verdict(row, self._baseline) for row, name in enumerate(self.scores.names)
        }

    def compare(self, name: str, against: str) -> Comparison:
        return self._comparisons([self._index(name)], self._index(against))[0]

    def comparisons(self) -> dict[str, Comparison]:
        """Every methodology's comparison with the baseline."""
        rows = list(range(len(self.scores.names)))
        return dict(zip(self.scores.names, self._comparisons(rows, self._baseline), strict=True))

    @one_blas_thread()
    def standings(self) -> dict[str, Standing]:
        """Every methodology's standing, best first."""
        count = len(self.scores.names)
        beats, same = self._pairs.beats, self._pairs.same
        means = self.totals.many(np.arange(count), 0, 0.0)
        merits = merit(means.estimate, self._better)
        found = {}
        performances = self._intervals(means)
        for row, comparison in enumerate(self.comparisons().values()):
            figures = attrs.asdict(comparison, recurse=False)
            if row == self._baseline:
                figures["effective_experiments"] = float(means.effective_experiments[row])
            drivers, survives = self._influence(row, comparison)
            found[self.scores.names[row]] = Standing(
                **figures,
                rank=1 + int(np.sum((merits > merits[row]) & ~same[row])),
                rank_low=1 + int(beats[:, row].sum()),
                rank_high=count - int(beats[row].sum() + same[row].sum()),
                performance=performances[row],
                drivers=drivers,
                survives=survives,
            )
        return dict(sorted(found.items(), key=lambda item: (item[1].rank, item[0])))

    def _index(self, name: str) -> int:
        if name not in self.scores.names:
            raise unknown_name("methodology on this board:", name, self.scores.names)
        return self.scores.names.index(name)

    def _verdict(self, row: int, against: int) -> Verdict:
        if row == against:
            return "baseline"
        if self._pairs.same[row, against]:
            return "same"
        if self._pairs.beats[row, against]:
            return "better"
        return "worse" if self._pairs.beats[against, row] else "unclear"

    def _intervals(self, means: Mean) -> list[Interval]:
        if means.heavy_tails:
            return [Interval(estimate, np.nan, np.nan, np.nan) for estimate in means.estimate]
        return means.intervals(self.totals.policy.confidence_level)

    @one_blas_thread()
    def _comparisons(self, rows: list[int], against: int) -> list[Comparison]:
        means = self.totals.many(rows, against, -1.0)
        differences = self._intervals(means)
        ratios: list[Relative | None] = [None] * len(rows)
        if self._better != "zero" and self.totals.policy.ratios:
            ratios = relatives(self.totals, rows, against, means)
        return [
            Comparison(
                verdict=self._verdict(row, against),
                difference=Interval(0, 0, 0, 0) if row == against else differences[index],
                relative=ratios[index],
                p_value=float(means.p_value[index]),
                effective_experiments=float(means.effective_experiments[index]),
            )
            for index, row in enumerate(rows)
        ]

    def _influence(self, row: int, found: Comparison) -> tuple[tuple[Driver, ...], bool | None]:
        if row == self._baseline:
            return (), None
        if not (top := self.totals.drivers(row, self._baseline, _DRIVERS)):
            return (), None
        drivers = tuple(Driver(self._label(int(self.scores.starts[g])), share) for g, share in top)
        verdict = self._verdict(row, self._baseline)
        if verdict not in ("better", "worse"):
            return drivers, None
        # Where no experiment dominates, so small a p-value passes any cut-off without a new pass.
        sure = found.effective_experiments > 100 and top[0][1] < 0.1 and found.p_value < 1e-12
        if self._better != "zero" and sure:
            return drivers, True
        # Performance nearest zero is decided by the signs of both the difference and the sum.
        for factor in (-1.0, 1.0) if self._better == "zero" else (-1.0,):
            rest = self.totals.mean_without(top[0][0], row, self._baseline, factor)
            before = self.totals.means[row] + factor * self.totals.means[self._baseline]
            if (
                rest.estimate * before <= 0
                or rest.p_value >= self._pairs.cutoff[row, self._baseline]
            ):
                return drivers, False
        return drivers, True
