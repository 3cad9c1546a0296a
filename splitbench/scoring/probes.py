"""Metamorphic checks that catch a methodology whose scores would be invalid."""

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from splitbench.contract.arrays import Floats, Integers
from splitbench.contract.errors import PluginError
from splitbench.contract.views import Split
from splitbench.corpus.tests import Tests, run_members
from splitbench.scoring.pipeline import FittedPipeline
from splitbench.scoring.sampling import lowest_keys
from splitbench.splitting.layout import narrowed, values_at
from splitbench.splitting.splitter import Piece, Splitter

_CANDIDATES, _DECISIONS, _SPLITS = 4096, 12, 6
_TELLING_Z = np.array([-3, -2, 1.5, 2, 2.5, 3, 4])
_POOLS = (
    "is not element-wise: a test's output changes with the other values in the call, which leaks "
    "the held-out split. To learn from other experiments, write a class with fit(history). To draw "
    "random numbers, mark it with random=True and take them from its argument rng"
)


@attrs.frozen(eq=False)
class Probe:
    """A few tests split together, and some of those values apart from the rest.

    Attributes
    ----------
    apart, places
        Pieces that hold one split or a few tests, and where their values lie in ``together``.
    """

    tests: Tests
    unsplit: Piece
    together: Piece
    apart: Sequence[Piece]
    places: Integers

    @classmethod
    def of(cls, tests: Tests, splitter: Splitter, alpha: float) -> "Probe":
        splitter = splitter.coarse(alpha) if splitter.paired(alpha) else splitter

        def first_piece(block: Tests) -> Piece:
            return next(splitter.pieces(block, alpha))

        starts = tests.decision_starts
        pool = lowest_keys(
            tests.key[starts] if len(starts) < len(tests) else tests.key, _CANDIDATES
        )
        # A rule shows that it pools only on tests that it might launch.
        z = tests.estimate[starts[pool]] / np.sqrt(tests.variance[starts[pool]])
        telling = np.abs(z[:, None] - _TELLING_Z).argmin(axis=0)
        chosen = np.union1d(pool[:_DECISIONS], pool[telling])
        sample = tests.take(run_members(starts, len(tests), chosen))
        blocks = [sample.take(index) for index in splitter.blocks(sample, 2**24)]
        sample = max(blocks, key=lambda block: (len(block.decision_starts) > 1, len(block)))
        # The extremes move anything that is pooled the most.
        starts = sample.decision_starts
        order = np.argsort(np.add.reduceat(sample.estimate, starts))
        groups = (order[:1], order[-1:], np.sort(order[: (len(order) + 1) // 2]))
        parts = [run_members(starts, len(sample), group) for group in groups]
        together = first_piece(sample)
        places = np.arange(len(together.training.estimate)).reshape(-1, len(sample))
        # The splits of a test average to its full estimate, which holds the held-out part.
        splits = np.unique(np.linspace(0, len(places) - 1, _SPLITS).astype(int)).tolist()
        apart = [_one_split(together, len(sample), split) for split in splits]
        apart += [first_piece(sample.take(part)) for part in parts]
        where = np.concatenate([*places[splits], *(places[:, part].ravel() for part in parts)])
        return cls(sample, splitter.whole(sample), together, apart, where)

    def fingerprint(self, fitted: FittedPipeline) -> Floats:
        """Outputs on the splits and on the tests as they are, where a memory would show most."""
        return _outputs(fitted, [self.together, self.unsplit])

    def check_elementwise(self, fitted: FittedPipeline) -> None:
        """Raise unless each test's output is repeatable and ignores the other tests in the call."""
        together, again = (_outputs(fitted, [self.together]) for _ in range(2))
        if not self._agree(together, again, fitted):
            raise PluginError(
                "gives another answer each time for the same input. A methodology must be "
                "deterministic: mark it with random=True and draw from its argument rng, or have a "
                "rule return a probability of launching"
            )
        if not self._agree(together, _outputs(fitted, self.apart), fitted, self.places):
            raise PluginError(_POOLS)

    def check_unchanged(self, fitted: FittedPipeline, before: Floats) -> None:
        """Raise unless ``fitted`` still gives the ``fingerprint`` that it gave before."""
        if not self._agree(before, self.fingerprint(fitted), fitted):
            raise PluginError(
                "changes its answers when another copy of it is fitted, so it would see the tests "
                "that it is scored on. Keep what fit learns on self, not in the class or a global"
            )

    def _agree(self, a: Floats, b: Floats, fitted: FittedPipeline, places: Any = ...) -> bool:
        sizes = np.sqrt(self.tests.variance) + np.abs(a.reshape(-1, len(self.tests)))
        scale = fitted.pipeline.output.unit(sizes.ravel()[places])
        return bool((np.abs(a[places] - b) <= 1e-6 * scale).all())


def _outputs(fitted: FittedPipeline, pieces: Sequence[Piece]) -> Floats:
    # A methodology may return one buffer again and again.
    return np.concatenate([fitted(piece).value.copy() for piece in pieces])


def _one_split(piece: Piece, tests: int, split: int) -> Piece:
    def summary(view: Split) -> Split:
        return values_at(view, slice(split * tests, (split + 1) * tests))

    if whole := piece.experiments:
        count = tests // whole.arms
        # Splits with covariances of their own are laid out as further experiments.
        start = split * count % len(whole.weight)
        rows = slice(start, start + count)
        estimates = whole.estimates.reshape(-1, count, *whole.estimates.shape[2:])[
            split : split + 1
        ]
        covariance, weight = whole.joint_covariance[rows], whole.weight[rows]
        whole = narrowed(
            whole, rows, estimates=estimates, joint_covariance=covariance, weight=weight
        )
    reduced = {label: summary(view) for label, view in piece.reduced.items()}
    interim = [summary(view) for view in piece.interim]
    return Piece(summary(piece.training), [], reduced, whole, piece.paths, interim)


def locate(tests: Tests, attempt: Callable[[Tests], object], error: PluginError) -> str:
    """Halve a block on which ``attempt`` failed, to name a test on which it fails."""
    while len(starts := tests.decision_starts) > 1:
        middle = int(starts[len(starts) // 2])
        for half in (tests.take(slice(middle)), tests.take(slice(middle, None))):
            try:
                attempt(half)
            except PluginError as narrower:
                tests, error = half, narrower
                break
        else:
            return str(error)
    return f"{error}, on {tests.label(0)}"
