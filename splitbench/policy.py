"""The interval policy: every constant that widens an interval or withholds a verdict.

Each names the module of ``tests.simulations`` that set it. Boards, studies and checks all take
their policy from ``ScoredBoard.policy``.
"""

import attrs

#: With fewer experiments, a true tie gets a verdict over twice as often as allowed (``limits``).
FEWEST_FOR_A_VERDICT = 10
#: With fewer experiments, intervals are approximate. With fewer effective ones, a rule's launches
#: are too few to show its variance (``coverage``).
FEW_EXPERIMENTS = 30
#: How many times Σd² the noise of a fit adds to the variance (``full_sample``).
REFIT_FACTOR = 2.0
#: Under very heavy tails a corpus has usually missed its largest scores, so the degrees of freedom
#: are at most this (``units``).
HEAVY_TAILED_DEGREES = 2
#: Less skewness of the estimate misstates a launch value by under about 5% (``limits``).
NEGLIGIBLE_SKEWNESS = 0.03
#: As a standard error, so that a 95% interval reaches past the largest bias, 0.24·γ·τ (``limits``).
SKEW_BIAS_SHARE = 0.15
#: How many unseen extreme experiments a check's bound on a loss allows for (``regression``).
UNSEEN_EXPERIMENTS = 2
#: A recorded performance's size counts as at least this share of itself, however unsure it is, or
#: a change in the tenth digit could not pass where it may be zero (``regression``).
LEAST_RECORDED_SIZE = 0.1


def has_heavy_tails(concentration: float, kurtosis: float, denominator_noise: float) -> bool:
    """Whether a test's variance hangs on outliers that a whole corpus may still miss.

    The limits pass lognormal outcomes with σ = 1, where intervals of squared errors hold, and catch
    σ = 2, where they fail, from 30 units an arm to 100,000. A ratio's squared errors are biased by
    up to 4 times its ``denominator_noise`` (``units``).
    """
    outliers = concentration * kurtosis**0.5 > 0.7 or (concentration > 0.03 and kurtosis > 250)
    return bool(outliers or denominator_noise > 0.02)


@attrs.frozen
class IntervalPolicy:
    """How one board's intervals and verdicts are made.

    Attributes
    ----------
    heavy_tails
        Withholds the intervals of ``performance`` and ``difference``, and widens the rest.
    verdicts
        False, for a handful of experiments, lets nothing be called better or worse.
    """

    confidence_level: float = 0.95
    heavy_tails: bool = False
    verdicts: bool = True
