"""The checks that ``inspect`` and every run share. They run once, as a corpus is assembled.

A check takes one board's tests and the corpus, and yields concerns. It must take milliseconds.
"""

from collections.abc import Callable, Iterable

import attrs

from splitbench.corpus.checks import copies, filters, sample_ratios, selection, size, z_scores
from splitbench.corpus.corpus import SummaryCorpus
from splitbench.corpus.tests import Concern, Tests

CHECKS: tuple[Callable[[Tests, SummaryCorpus], Iterable[Concern]], ...] = (
    filters.check,
    sample_ratios.check,
    copies.check,
    size.check,
    z_scores.check,
)


def checked(corpus: SummaryCorpus) -> SummaryCorpus:
    """Return the corpus with each group's ``concerns`` filled in."""
    corpus = selection.with_selection(sample_ratios.with_sample_ratios(corpus))

    def marked(tests: Tests) -> Tests:
        found = [concern for check in CHECKS for concern in check(tests, corpus)]
        return attrs.evolve(tests, concerns=(*tests.concerns, *found)) if found else tests

    return attrs.evolve(corpus, groups=tuple(map(marked, corpus.groups)))
