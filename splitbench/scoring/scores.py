"""Scores: all that inference, records, power and reports know about a run."""

from collections.abc import Mapping

import attrs
import numpy as np

from splitbench.contract.arrays import Floats, Integers

#: Scores and differences below this share of a test's own scale are rounding, and count as zero.
ROUNDING = 1e-9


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
        For each fitted methodology, its cross-fitted scores minus those of a fit on all data.
    null_factor
        For rules, the M × K matrix F such that FFᵀ is the covariance that the means would have if
        every effect were zero. A row is NaN where that is unknown.
    allowance
        A standard error for possible bias, added to that of every mean and difference.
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
    null_factor: Floats | None = None
    allowance: float = 0.0

    @property
    def null_covariance(self) -> Floats | None:
        return None if self.null_factor is None else self.null_factor @ self.null_factor.T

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
        )

    def by_experiment(self, per_test: Floats) -> Floats:
        """Sum the last axis within each experiment."""
        if len(self.starts) == per_test.shape[-1]:
            return per_test
        return np.add.reduceat(per_test, self.starts, axis=-1)
