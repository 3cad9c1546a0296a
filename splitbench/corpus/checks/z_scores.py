"""Whether estimates and standard errors can belong together."""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtr

from splitbench.contract.arrays import Floats
from splitbench.contract.chunks import by_chunk
from splitbench.corpus.corpus import SummaryCorpus
from splitbench.corpus.tests import Concern, Tests
from splitbench.policy import FEWEST_FOR_A_VERDICT

#: The kind of concern that leaves a board its figures, and no verdicts.
LARGE_ERRORS = "large errors"
#: A z-score beyond this that holds a quarter of Σz² is suspect (Twyman's law). ASOS's reach 29.
_IMPLAUSIBLE = 35


def mean_square(tests: Tests) -> tuple[float, float]:
    """Return the mean of z², and its standard error, clustered by experiment."""
    squares, experiments = _squares(tests.z), len(tests.starts)
    centred = np.add.reduceat(squares - squares.mean(), tests.starts) / len(tests)
    correction = experiments / (experiments - 1) if experiments > 1 else np.nan
    return float(squares.mean()), float(np.sqrt(correction * (centred @ centred)))


@np.errstate(over="ignore")
def _squares(z: Floats) -> Floats:
    squares: Floats = np.square(z).clip(0, 1e100)
    return squares


def _sum_and_far(z: Floats) -> tuple[float, int]:
    squares = _squares(z)
    return float(squares.sum()), int(np.count_nonzero(squares > 5.75**2))


def check(tests: Tests, _corpus: SummaryCorpus) -> Iterator[Concern]:
    mean, far = by_chunk(_sum_and_far, tests.z).sum(axis=0) / len(tests)
    experiments = len(tests.starts)
    # Errors twice too large could turn a verdict. At four times they are not merely conservative.
    large = mean < 0.5**2 and bool(chdtr(experiments, experiments * mean) < 1e-6)
    large &= experiments >= FEWEST_FOR_A_VERDICT
    absurd = large and mean < 0.25**2
    if large or (mean < 0.9**2 and mean < 1 - 3 * mean_square(tests)[1]):
        yield Concern(
            LARGE_ERRORS if large else "z-scores",
            f"The z-scores have a spread of {mean**0.5:.2g}, where noise alone gives 1. Standard "
            "errors may be too large or in another unit (--percent COLUMN divides one by 100), or "
            "the estimates may already be shrunk."
            + " So there is no verdict."
            * bool(large and not absurd),
            fatal=bool(absurd),
        )
    if far > 0.5:
        yield Concern(
            "z-scores",
            "Most tests are about 6 standard errors or more from zero. Check that estimates and "
            "errors are in one unit, that a variance was not given as a standard error, and that "
            "sd is a unit's and not the mean's.",
        )
    elif far and tests.row is not None:
        top = int(np.abs(tests.z).argmax())
        if (z := abs(tests.z[top])) > max(_IMPLAUSIBLE, np.sqrt(mean * len(tests) / 4)):
            of = "" if tests.experiment_id is None else f", experiment {tests.experiment_id[top]},"
            yield Concern(
                "outlier",
                f"The test at row {tests.row[top]}{of} is {z:,.0f} standard errors from zero, far "
                "beyond the rest, and it can decide a board. Check its numbers for a slip.",
            )
