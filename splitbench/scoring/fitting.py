"""Fit methodologies on other experiments than those on which they are scored."""

import sys
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Integers
from splitbench.contract.errors import PluginError
from splitbench.contract.views import Columns, History
from splitbench.corpus.tests import Tests, run_starts
from splitbench.scoring.pipeline import FittedPipeline, Pipeline
from splitbench.splitting.splitter import Piece, Splitter
from splitbench.storage import keys

FOLDS = 5


def folds_of(tests: Tests) -> Integers:
    """Each test's fold, which follows from its experiment's identity alone."""
    return (keys.mix(tests.experiment_key, FOLDS) % np.uint64(FOLDS)).astype(np.int8)


def in_key_order(tests: Tests) -> Tests:
    """Sort by identity, so that no fit can depend on the order of rows."""
    # A fit names no test, and text is slow to copy.
    tests = attrs.evolve(tests, experiment_id=None, arm=None, control=None)
    if len(tests.starts) < len(tests) and len(tests.decision_starts) == len(tests):
        rank = np.unique(tests.experiment_key, return_inverse=True)[1].astype(np.uint64)
        return tests.take(np.argsort(rank << np.uint64(32) | tests.key >> np.uint64(32)))
    return tests.take(np.argsort(tests.experiment_key, kind="stable"))


@attrs.frozen(eq=False, slots=False)
class PastTests:
    """The unsplit tests that a methodology may learn from."""

    tests: Tests
    splitter: Splitter
    #: The steps fitted on them so far, by the chain up to each, so that chains share a fit; and
    #: what each chain hands to the step after it.
    fits: dict[Any, Any] = attrs.field(factory=dict, init=False)
    histories: dict[Any, History] = attrs.field(factory=dict, init=False)

    @cached_property
    def blocks(self) -> list[tuple[Tests, Piece]]:
        taken = (self.tests.take(index) for index in self.splitter.blocks(self.tests, sys.maxsize))
        return [(block, self.splitter.whole(block)) for block in taken]

    def history_after(self, earlier: FittedPipeline) -> History:
        """Return the past as the step after ``earlier`` would see it."""
        views = [earlier.view_after(len(earlier.functions), piece) for _, piece in self.blocks]

        def columns(each: Sequence[Columns | dict[str, Array]]) -> Columns:
            names = {name: name for name in each[0]}
            return Columns(names, lambda name: np.concatenate([part[name] for part in each]))

        experiment = np.concatenate([block.experiment for block, _ in self.blocks])
        first = np.zeros(len(experiment), dtype=np.int64)
        first[run_starts(experiment)] = 1
        return History(
            np.concatenate([view.estimate for view in views]),
            np.concatenate([view.variance for view in views]),
            context=columns([dict(block.context) for block, _ in self.blocks]),
            sizes=columns([block.sizes for block, _ in self.blocks]),
            experiment=np.cumsum(first) - 1,
            weight=np.concatenate([block.weight for block, _ in self.blocks]),
        )


def prepare(pipeline: Pipeline, past: PastTests | None) -> FittedPipeline:
    """Build each step afresh, and fit those that learn on what the steps before them give."""
    fitted = FittedPipeline(pipeline, ())
    chain: tuple[Any, ...] = ()
    for step in pipeline.steps:
        before, chain = chain, (*chain, step.target, step.label)
        function = None if step.reduces else step.build()
        if function is not None and not callable(function):
            raise PluginError(f"the class {step.target.__name__} needs a __call__ method")
        if step.fits:
            assert past is not None and function is not None
            if chain not in past.fits and step.level == "experiment":
                function.fit([piece.experiments for _, piece in past.blocks])
            elif chain not in past.fits:
                if before not in past.histories:
                    past.histories[before] = past.history_after(fitted)
                function.fit(past.histories[before])
            function = past.fits.setdefault(chain, function)
        fitted = FittedPipeline(pipeline, (*fitted.functions, function))
    return fitted
