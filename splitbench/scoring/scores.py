"""Scores: all that inference, records, power and reports know about a run."""

from collections.abc import Mapping

import attrs
import numpy as np

from splitbench.contract.arrays import Floats, Integers

#: Scores and differences below this share of a test's own scale are rounding, and count as zero.
ROUNDING = 1e-9


@attrs.frozen(eq=False, kw_only=True)
class Imagined:
    """How one methodology scores on made-up copies of the corpus's tests.

    Attributes
    ----------
    design
        Identifies the copies. Two methodologies can be compared where theirs is the same.
    unseen
        Its mean score if every test had one z-score, for some beyond those seen; and then if
        every test had one effect, for some usual ones.
    redrawn
        Its row of a matrix F such that FFᵀ is the covariance of the mean scores when the true
        effects are held fixed. Empty unless hindsight was asked for.
    sampled
        Where only some tests were redrawn, their parts of the mean, scaled to stand for all.
    error_slope
        The change in its mean score for each unit of (true ÷ reported standard error)².
    smoothed
        For a rule, its mean score under a distribution of effects that is fitted to the corpus.
    """

    design: int
    unseen: Floats
    redrawn: Floats = attrs.field(factory=lambda: np.empty(0))
    sampled: Floats = attrs.field(factory=lambda: np.empty(0))
    error_slope: float = np.nan
    smoothed: float = np.nan


@attrs.frozen(eq=False, kw_only=True)
class Scores:
    """One unbiased score for each of M methodologies on each of T tests.

    Attributes
    ----------
    names
        The M methodologies.
    values
        The scores, M × T.
    starts
        The index of each experiment's first test. By default each test stands alone.
    weight
        Each test's weight in the mean.
    scale
        The natural size of each test's scores, against which rounding is judged.
    refit
        For each fitted methodology, its cross-fitted scores minus those of a fit on all data. On
        a large corpus it is zero but for a sample of experiments, whose squares stand for all.
    imagined
        For each methodology that could be run on made-up tests, how it scored. None where the
        scores are not those of a sample of experiments.
    allowance
        A standard error for possible bias, added to that of every mean and difference.
    error_variance
        The variance of the measured (true ÷ reported standard error)², where it is measured.
    """

    names: tuple[str, ...] = attrs.field(converter=tuple[str, ...])
    values: Floats
    starts: Integers = attrs.field(
        default=attrs.Factory(lambda self: np.arange(self.values.shape[1]), takes_self=True)
    )
    weight: Floats = attrs.field(
        default=attrs.Factory(lambda self: np.ones(self.values.shape[1]), takes_self=True)
    )
    scale: Floats = attrs.field(
        default=attrs.Factory(lambda self: np.abs(self.values).max(axis=0), takes_self=True)
    )
    refit: Mapping[str, Floats] = attrs.field(factory=dict)
    imagined: Mapping[str, Imagined] | None = None
    allowance: float = 0.0
    error_variance: float = 0.0

    def take(self, tests: Integers) -> "Scores":
        """Return the scores of these tests, which are whole experiments, in rising order."""
        if len(tests) == len(self.weight):
            return self
        return attrs.evolve(
            self,
            values=self.values[:, tests],
            starts=np.flatnonzero(np.isin(tests, self.starts)),
            weight=self.weight[tests],
            scale=self.scale[tests],
            refit={name: values[tests] for name, values in self.refit.items()},
            # What was imagined beyond all the tests lies beyond these too, but their noise differs.
            imagined=self.imagined
            and {k: attrs.evolve(row, redrawn=np.empty(0)) for k, row in self.imagined.items()},
        )

    def by_experiment(self, per_test: Floats) -> Floats:
        """Sum the last axis within each experiment."""
        if len(self.starts) == per_test.shape[-1]:
            return per_test
        return np.add.reduceat(per_test, self.starts, axis=-1)
