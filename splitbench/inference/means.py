"""A mean of scores, with its interval and p-value."""

from functools import cached_property
from typing import Any

import attrs
import numpy as np
from scipy import special

from splitbench.policy import (
    FEW_EXPERIMENTS,
    HEAVY_TAILED_DEGREES,
)


@attrs.frozen
class Interval:
    """An estimate with its confidence interval. What is unknown or unbounded is NaN or infinite."""

    estimate: float = attrs.field(converter=float)
    std_error: float = attrs.field(converter=float)
    low: float = attrs.field(converter=float)
    high: float = attrs.field(converter=float)

    def times(self, factor: float) -> "Interval":
        """Rescale by a positive factor."""
        return Interval(*(factor * value for value in attrs.astuple(self)))


@attrs.frozen(eq=False, kw_only=True, slots=False)
class Mean:
    """One mean, or an array of them, with all that its interval needs.

    The interval is Student's, on a cluster-robust variance with Satterthwaite's degrees of freedom.
    It then reaches on to the mean of a population in which a share p of the experiments is of the
    most extreme unseen kind. With n experiments, (1 − p)ⁿ = 1 − level: the "rule of three" of
    Hanley and Lippman-Hand, "If Nothing Goes Wrong, Is Everything All Right?".

    Attributes
    ----------
    sum_squares, sum_fourth_powers
        Σe² and Σe⁴ over the experiments' centred scores, in units of ``unit`` so that fourth
        powers neither overflow nor vanish.
    added_variance
        What the scores cannot show: the noise of a fit, and any allowance for bias.
    unseen_below, unseen_above
        How far an experiment of an unseen kind may lie from the estimate, on each side.
    noise_variance
        In hindsight, the variance when true effects are held fixed, and otherwise NaN. The normal
        interval on it is then used. The other holds too, so in a corpus that is large enough to
        trust it, each end is the nearer of the two.
    winsorized
        Where a few experiments dominate, the mean with those on their side pulled in, and else NaN.
        That can only move the true mean the other way, so its interval bounds this one's there.
    experiments, kish_size
        Their number G, and the n above: (Σa)²/Σa² for sizes a, which is G where all are alike.
    """

    estimate: Any
    sum_squares: Any
    sum_fourth_powers: Any
    added_variance: Any
    unseen_below: Any
    unseen_above: Any
    noise_variance: Any
    experiments: int
    kish_size: float
    unit: float
    heavy_tails: bool = False
    winsorized: "Mean | None" = None

    @cached_property
    def effective_experiments(self) -> Any:
        """The degrees of freedom ν = min(G − 1, (Σe²)²/Σe⁴), few when some experiments dominate."""
        fourth = self.sum_fourth_powers
        with np.errstate(divide="ignore", invalid="ignore"):
            spread = np.where(fourth > 0, np.square(self.sum_squares) / fourth, np.inf)
        most = min(self.experiments - 1, HEAVY_TAILED_DEGREES if self.heavy_tails else np.inf)
        return np.minimum(np.maximum(spread, 1), most)

    @property
    def std_error(self) -> Any:
        return self._narrower(*self._std_errors)

    def reach(self, confidence_level: float) -> tuple[Any, Any]:
        """Return how far the interval reaches below the estimate, and above it."""
        upper = (1 + confidence_level) / 2
        sampling, noise = self._std_errors
        by_t = sampling * special.stdtrit(self.effective_experiments, upper)
        unseen_share = 1 - (1 - confidence_level) ** (1 / self.kish_size)
        gaps = (self.unseen_below, self.unseen_above)
        reach = [np.maximum(by_t, unseen_share * gap) for gap in gaps]
        if self.winsorized is not None:
            for side, further in enumerate(self.winsorized.reach(confidence_level)):
                moved = (self.winsorized.estimate - self.estimate) * (-1, 1)[side]
                reach[side] = np.fmin(reach[side], np.where(moved > 0, moved + further, np.nan))
        below, above = (self._narrower(own, noise * special.ndtri(upper)) for own in reach)
        return below, above

    @cached_property
    def p_value(self) -> Any:
        """Two-sided, against zero. It is below 1 − level exactly when the interval excludes 0."""
        size = np.abs(self.estimate)
        sampling, noise = self._std_errors
        gap = np.where(self.estimate > 0, self.unseen_below, self.unseen_above)
        with np.errstate(divide="ignore", invalid="ignore"):
            by_t = 2 * special.stdtr(self.effective_experiments, -size / sampling)
            none_seen = np.maximum(1 - np.divide(size, gap), 0) ** self.kish_size
            p_value = np.maximum(by_t, none_seen)
            if self.winsorized is not None:
                kept = np.divide(self.winsorized.estimate, self.estimate)
                other = np.where((kept > 0) & (kept < 1), self.winsorized.p_value, np.nan)
                p_value = np.fmin(p_value, other)
            p_value = self._narrower(p_value, 2 * special.ndtr(-size / noise))
        return np.where(np.isnan(p_value), 1.0, p_value)

    @property
    def is_zero(self) -> Any:
        """Whether every score is zero."""
        return (self.estimate == 0) & (self.sum_squares == 0)

    def intervals(self, confidence_level: float) -> list[Interval]:
        below, above = self.reach(confidence_level)
        figures = (self.estimate, self.std_error, self.estimate - below, self.estimate + above)
        return [Interval(*row) for row in np.reshape(figures, (4, -1)).T.tolist()]

    def interval(self, confidence_level: float) -> Interval:
        (only,) = self.intervals(confidence_level)
        return only

    def _narrower(self, future: Any, hindsight: Any) -> Any:
        if self.experiments >= FEW_EXPERIMENTS:
            return np.fmin(future, hindsight)
        return np.where(np.isnan(self.noise_variance), future, hindsight)[()]

    @cached_property
    def _std_errors(self) -> tuple[Any, Any]:
        count = self.experiments
        bessel = count / (count - 1) if count > 1 else np.nan
        sampling = bessel * self.sum_squares * self.unit**2
        return (
            np.sqrt(sampling + self.added_variance),
            np.sqrt(self.noise_variance + self.added_variance),
        )
