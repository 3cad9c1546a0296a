"""Allow for the bias of the normal approximation where a skewed outcome meets unequal arms.

The small arm's variance then moves with its mean, so a rule sees through its standard error what
the held-out part holds. To first order, the launch value of a threshold c on a null effect is off
by γ·τ·c·φ(c), where γ is the skewness of the estimate.
"""

import numpy as np

from splitbench.corpus.tests import Tests
from splitbench.policy import NEGLIGIBLE_SKEWNESS, SKEW_BIAS_SHARE


def skew_allowance(tests: Tests) -> float:
    """The doubt to add to the mean effect of what a rule launches: zero for most corpora.

    γ is measured from how the gap between the arms' variances follows z across the corpus.
    """
    control, n_control, n_treatment = tests.control_variance, tests.n_control, tests.n_treatment
    if control is None or n_control is None or n_treatment is None:
        return 0.0
    of_control, of_treatment = control * n_control, (tests.variance - control) * n_treatment
    gap = 2 * (of_treatment - of_control) / (of_treatment + of_control)
    imbalance = (n_control - n_treatment) / (n_control + n_treatment)
    error = np.sqrt(tests.variance)
    z = tests.estimate / error
    # Each test's own slope counts, so that a few large true effects do not drown the rest.
    damped = z / np.maximum(np.abs(z) / 3, 1) ** 2
    size = tests.weight * error
    terms = np.add.reduceat(size * imbalance * gap * damped, tests.starts)
    skewness = abs(terms.sum()) / max(size @ (z * damped), size.sum())
    # Arms whose variances merely differ give terms of either sign.
    if skewness < NEGLIGIBLE_SKEWNESS or terms.sum() ** 2 < 4 * (terms @ terms):
        return 0.0
    return float(SKEW_BIAS_SHARE * skewness * size.sum() / tests.weight.sum())
