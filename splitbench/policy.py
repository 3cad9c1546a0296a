"""The interval policy: every constant that widens an interval or withholds a verdict.

Each names the module of ``tests.simulations`` that set it. Boards, studies and checks all take
their policy from ``ScoredBoard.policy``.
"""

import attrs

#: With fewer experiments, a true tie gets a verdict over twice as often as allowed (``limits``).
FEWEST_FOR_A_VERDICT = 10
#: With fewer experiments, Student's interval is too rough to narrow hindsight's (``hindsight``).
FEW_EXPERIMENTS = 30
#: Fewer A/A experiments would leave errors in such doubt that no rule had a verdict, so they count
#: only where they show errors to be too small (``a_a_tests``).
FEWEST_A_A_EXPERIMENTS = 10
#: How many times Σd² the noise of a fit adds to the variance (``full_sample``).
REFIT_FACTOR = 2.0
#: Under very heavy tails a corpus has usually missed its largest scores, so the degrees of freedom
#: are at most this (``units``).
HEAVY_TAILED_DEGREES = 2
#: Less skewness of the estimate misstates a launch value by under about 5% (``limits``).
NEGLIGIBLE_SKEWNESS = 0.03
#: As a standard error, so that a 95% interval reaches past the largest bias, 0.24·γ·τ (``limits``).
SKEW_BIAS_SHARE = 0.15
#: Hindsight redraws a test with this share of its standard error, and scales the variance back up.
#: At 1 the redraws blur thresholds, and cover 92%; near 0 they give Poincaré's bound, which always
#: covers and is wide (``hindsight``).
REDRAW_SHARE = 0.75
#: Unseen experiments are tried at this many z-scores on each side of those seen.
UNSEEN_STEPS = 7
#: Where a mean has fewer degrees of freedom than this, its most extreme tenth is also winsorized
#: (``limits``).
DOMINATED_DEGREES, WINSORIZED_SHARE = 10, 0.1
#: Past this many experiments, smoothing is not worth its time, and unseen ones count for little.
SMALL_CORPUS = 2000
#: Advice prefers a row that is shown to beat the baseline if it is within the first of these many
#: standard errors of the best, and else the best smoothed one within the second (``advice``).
NEAR_IF_SHOWN, NEAR_IF_SMOOTHED = 1, 2
#: Where a methodology cannot be run on made-up tests, as one in an older record, an unseen
#: experiment is taken to lie this many times as far out as any that was seen (``regression``).
UNSEEN_OVER_SEEN = 2.0
#: Above these deviances, a step in the z-scores is a concern, and then proof of selection. About
#: one clean corpus in 200 reaches the first, and hardly any the second (``selection``).
LIKELY_STEP, CLEAR_STEP = 9.0, 15.0
#: Above this one, the one-sided 5% point, intervals widen in proportion to it. Mild selection
#: biases scores before it can be proved (``selection``).
SUGGESTIVE_STEP = 2.7
#: The levels at which snapshots show optional stopping: alone, and beside a likely step
#: (``selection``).
STOPPING_LEVEL, STOPPING_LEVEL_WITH_A_STEP = 0.005, 0.05
#: A choice hardly matters if it is surely worth less than this share of the baseline's size.
NEGLIGIBLE_SHARE = 0.05
#: A recorded performance's size counts as at least this share of itself, however unsure it is, or
#: a change in the tenth digit could not pass where it may be zero (``regression``).
LEAST_RECORDED_SIZE = 0.1


def unseen_z(largest: float, experiments: int) -> float:
    """How large a z-score to allow for, in an experiment of a kind that the corpus may lack.

    A kind that is one experiment in twenty is often absent from 30, under-represented among 100,
    and all but surely seen among 300. So the allowance is four times the ``largest`` seen up to 33
    experiments, twice at 100, and a third more at 300 (``limits``).
    """
    return max(largest * min(1 + 100 / experiments, 4), largest + 1)


def unseen_size(evenness: float, experiments: int) -> float:
    """How many times as large as those seen an unseen experiment's scores may be.

    Where standard errors differ widely, a small corpus has usually missed its noisiest test too.
    ``evenness`` is 1 where they are all alike, and near 0 where one dominates (``regression``).
    """
    return 1 + max(1 - evenness, 0) * min(100 / experiments, 1)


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
    nonnegative
        Whether performance is a loss that cannot fall below zero, and so by no more than 100%.
    ratios
        False where a difference as a share of the baseline would mean nothing.
    widening
        The factor on standard errors where the z-scores hint at selection.
    modelled
        Whether scores are influences on a fitted model. A prior already bounds what a few of them
        can do, so their tails cost no degrees of freedom (``selection``).
    """

    confidence_level: float = 0.95
    heavy_tails: bool = False
    verdicts: bool = True
    nonnegative: bool = False
    widening: float = 1.0
    ratios: bool = True
    modelled: bool = False
