"""Corpora whose rows are units, or the sums of buckets of units.

schema → survey → batches → cells → screening → samples → experiments → records → candidates
"""

from splitbench.corpus.units.corpus import UnitCorpus, open_units

__all__ = ["UnitCorpus", "open_units"]
