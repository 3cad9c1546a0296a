"""The splitter of a unit corpus, which replays what the reduction stored."""

from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from splitbench.contract.arrays import Floats
from splitbench.contract.views import Columns, Proxy, Split
from splitbench.corpus.tests import Tests
from splitbench.splitting.partitions import LADDER, PartitionScheme
from splitbench.splitting.splitter import Piece, Splitter, repeated

#: A training split with no spread at all is told this share of the test's variance, and not zero.
LEAST_VARIANCE = 1e-8
#: The step by which a score's slope in the proxy's variance is found.
_STEP = 1 / 16


@attrs.frozen(eq=False)
class Folds(Splitter):
    """Partitions of units.

    Attributes
    ----------
    plain
        The fields of ``Plain`` × partitions × the group's tests.
    reduced
        For each reducer, (value, variance) × partitions × tests.
    """

    plan: PartitionScheme
    plain: Floats
    reduced: Mapping[str, Floats]

    @property
    def replicates(self) -> int:
        return self.plan.draws

    @property
    def ladder(self) -> tuple[float, ...]:
        return LADDER

    def describe(self) -> dict[str, Any]:
        return {
            "method": "folds",
            "draws": self.plan.draws,
            "seed": self.plan.seed,
            "ladder": LADDER,
        }

    def split(self, tests: Tests, alpha: float) -> Iterator[Piece]:
        rows = self.plan.rows(alpha)
        estimate, variance, n_control, n_treatment, proxy, noise, excess = self.plain[
            :, rows, tests.position
        ]
        count = len(estimate)
        least = LEAST_VARIANCE * tests.variance

        def view(estimate: Floats, variance: Floats) -> Split:
            sizes = Columns({"n_control": n_control, "n_treatment": n_treatment}, np.ravel)
            variance = np.where(variance == 0, least, variance).ravel()
            context = repeated(tests.context, count)
            return Split(estimate.ravel(), variance, context=context, sizes=sizes, share=alpha)

        weights = np.full(count, 1 / count)
        proxies = [(Proxy(proxy.ravel(), noise.ravel()), weights)]
        if (control := self._control_variate(alpha, excess)) is not None:
            for sign in (1, -1):
                varied = noise + _STEP * np.maximum(sign * control, 0)
                proxies.append((Proxy(proxy.ravel(), varied.ravel()), sign * weights / _STEP))
        reduced = {
            label: view(*own[:, rows, tests.position]) for label, own in self.reduced.items()
        }
        yield Piece(view(estimate, variance), proxies, reduced)

    def _control_variate(self, alpha: float, excess: Floats) -> Floats | None:
        """A control variate: the other rounds' excess squared distance from proxy to estimate.

        Given the data this is zero on average, and says nothing of this round's partitions, so a
        multiple of it can be added to any score without bias. Adding it times the score's slope in
        the proxy's variance removes most of the partitions' Monte Carlo error from squared errors.
        """
        rounds, folds = self.plan.shape(alpha)
        if rounds == 1:
            return None
        by_round = excess.reshape(rounds, folds, -1).mean(axis=1)
        others: Floats = (by_round.sum(axis=0) - by_round) / (rounds - 1)
        return others.repeat(folds, axis=0)
