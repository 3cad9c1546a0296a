"""Whether experiments that have different ids have the same numbers."""

from collections.abc import Iterator

import numpy as np

from splitbench.corpus.corpus import SummaryCorpus
from splitbench.corpus.repairs.ties import Ties, later_copies
from splitbench.corpus.sheet import BY_HAND
from splitbench.corpus.tests import Concern, Tests


def check(tests: Tests, corpus: SummaryCorpus) -> Iterator[Concern]:
    if tests.experiment_id is None or len(tests.starts) > BY_HAND or corpus.options.repeats:
        return
    estimate, variance = (np.add.reduceat(x, tests.starts) for x in (tests.z**2, tests.variance))
    if len(np.unique(estimate + variance)) > 0.95 * len(estimate):
        return
    first = tests.take(tests.starts)
    step = 0.0 if first.n_treatment is None or first.per_success is None else first.per_success
    step = step if first.n_treatment is None else np.max(np.abs(step) / first.n_treatment)
    ties = Ties.of(
        np.zeros(len(first), dtype=np.int64), first.estimate, first.variance, float(step)
    )
    if ties.beyond_chance and ties.pairs >= 2:
        copies = later_copies(ties.same)
        yield Concern(
            "copies",
            f"{copies.sum():,} experiments, like {first.experiment_label(int(copies.argmax()))}, "
            "have exactly the numbers of another. Counting one twice makes intervals too narrow: "
            "leave out the copies with --repeats drop.",
        )
