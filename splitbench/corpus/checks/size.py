"""Whether enough experiments count, and enough of the table's tests are among them."""

from collections.abc import Iterator

import numpy as np

from splitbench.contract.arrays import Floats
from splitbench.corpus.candidates import NO_LOSS
from splitbench.corpus.corpus import SummaryCorpus
from splitbench.corpus.tests import Concern, Tests
from splitbench.policy import FEW_EXPERIMENTS, FEWEST_FOR_A_VERDICT

#: How many of the noisiest experiments ``inspect`` names.
DOMINANT = 5
#: Experiments dominate if a tenth of them, and no more than this many, hold half of the noise.
_FEW = 20


def noise_shares(tests: Tests) -> Floats:
    """Return each experiment's share of the plain estimate's squared error."""
    noise = tests.weight * tests.variance
    noise = noise if len(tests.starts) == len(tests) else np.add.reduceat(noise, tests.starts)
    noise /= noise.sum()
    return noise


def dominant_experiments(tests: Tests) -> int:
    """Return how few experiments hold half of the noise, or 0 if they are not few."""
    few = min(len(tests.starts) // 10, _FEW)
    most = tests.weight.max() * tests.variance.max() * (len(tests) - len(tests.starts) + 1)
    if most * few < (0.5 - 1e-9) * (tests.weight @ tests.variance):
        return 0
    shares = noise_shares(tests)
    largest = np.sort(np.partition(shares, -few)[-few:])[::-1]
    needed = int(np.searchsorted(np.cumsum(largest), 0.5 - 1e-9)) + 1
    return needed if needed <= few else 0


def check(tests: Tests, corpus: SummaryCorpus) -> Iterator[Concern]:
    if len(tests.starts) == 1:
        yield Concern(
            "size",
            "One experiment gives no interval and no verdict: the figures describe it alone.",
        )
    elif len(tests.starts) < FEWEST_FOR_A_VERDICT:
        yield Concern(
            "size", f"With fewer than {FEWEST_FOR_A_VERDICT} experiments, a board gives no verdict."
        )
    elif len(tests.starts) < FEW_EXPERIMENTS:
        yield Concern(
            "size",
            f"With fewer than {FEW_EXPERIMENTS} experiments, only very large differences between "
            "methodologies can show.",
        )
    if dominant_experiments(tests):
        yield Concern(
            "dominance",
            "A few noisy experiments dominate. --scale standardized evens out their weight.",
        )
    name = tests.metric, tests.segment
    lost = (x for x in corpus.left_out if (x.metric, x.segment) == name and x.reason not in NO_LOSS)
    if sum(left.tests for left in lost) > len(tests) / 9:
        yield Concern(
            "left out",
            "Over a tenth of the tests were left out, so the rest may not stand for them all.",
        )
