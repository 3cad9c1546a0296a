"""Whether enough experiments count, and enough of the table's tests are among them."""

from collections.abc import Iterator

import numpy as np

from splitbench.contract.arrays import Floats
from splitbench.corpus.corpus import SummaryCorpus
from splitbench.corpus.tests import Concern, Tests
from splitbench.policy import FEW_EXPERIMENTS, FEWEST_FOR_A_VERDICT

#: So few experiments dominate a board if they hold half of its noise.
DOMINANT = 5


def noise_shares(tests: Tests) -> Floats:
    """Return each experiment's share of the plain estimate's squared error."""
    noise = np.add.reduceat(tests.weight * tests.variance, tests.starts)
    shares: Floats = noise / noise.sum()
    return shares


def check(tests: Tests, corpus: SummaryCorpus) -> Iterator[Concern]:
    if len(tests.starts) < FEWEST_FOR_A_VERDICT:
        yield Concern(
            "size", f"With fewer than {FEWEST_FOR_A_VERDICT} experiments, a board gives no verdict."
        )
    elif len(tests.starts) < FEW_EXPERIMENTS:
        yield Concern(
            "size",
            f"With fewer than {FEW_EXPERIMENTS} experiments, only very large differences between "
            "methodologies can show.",
        )
    elif np.partition(noise_shares(tests), -DOMINANT)[-DOMINANT:].sum() >= 0.5 - 1e-9:
        yield Concern(
            "dominance",
            f"{DOMINANT} experiments or fewer hold half of the squared error, so intervals will be "
            "wide. --weight precision or --scale relative evens them out.",
        )
    if corpus.left_out_of(tests) > len(tests) / 9:
        yield Concern(
            "left out",
            "Over a tenth of the tests were left out, so the rest may not stand for them all.",
        )
