"""Cross-fitting: fit on four folds of experiments and score on the fifth.

See Chernozhukov and others, "Double/Debiased Machine Learning for Treatment and Structural
Parameters", section 3.
"""

from collections.abc import Mapping, Sequence
from functools import partial

import attrs
import numpy as np

from splitbench.contract.arrays import Array
from splitbench.corpus.tests import Tests
from splitbench.scoring.evaluation import Evaluation
from splitbench.scoring.fitting import FOLDS, PastTests, folds_of, in_key_order, prepare
from splitbench.scoring.pipeline import FittedPipeline, Pipeline
from splitbench.scoring.probes import Probe
from splitbench.scoring.table import is_tabulated
from splitbench.splitting.splitter import Splitter
from splitbench.storage import keys

#: The noise of fitting shrinks as a corpus grows, so a sample of its tests will do to measure it.
_REFITTED, _FEWEST_REFITTED = 2000, 400


@attrs.frozen(eq=False)
class Fold:
    """The index of some tests, or None for all, and by label who is scored on them.

    Those that have ``seen`` them are scored only to measure the noise of fitting.
    """

    index: Array | None
    unseen: Mapping[str, FittedPipeline]
    seen: Mapping[str, FittedPipeline] = attrs.field(factory=dict)


def cross_fit(
    tests: Tests,
    splitter: Splitter,
    pipelines: Sequence[Pipeline],
    evaluation: Evaluation,
    alpha: float,
) -> tuple[list[Fold], dict[str, FittedPipeline]]:
    """Return who is scored on which tests, and the learners fitted once more on everything."""

    def built(chosen: Sequence[Pipeline], past: PastTests | None) -> dict[str, FittedPipeline]:
        found = {p.label: evaluation.attempt(p, partial(prepare, p, past)) for p in chosen}
        return {label: fitted for label, fitted in found.items() if fitted is not None}

    def examine(runners: Mapping[str, FittedPipeline], probe: Probe) -> None:
        for fitted in runners.values():
            explain = evaluation.explainer(
                fitted, probe.tests, partial(splitter.pieces, alpha=alpha)
            )
            evaluation.attempt(fitted.pipeline, partial(probe.check_elementwise, fitted), explain)

    learners = [pipeline for pipeline in pipelines if pipeline.fits]
    plain = built([pipeline for pipeline in pipelines if not pipeline.fits], None)
    probe = Probe.of(tests, splitter, alpha)
    examine(plain, probe)
    fold = folds_of(tests) if learners else np.zeros(1, dtype=int)
    first, *later = np.flatnonzero(np.bincount(fold, minlength=FOLDS)).tolist()
    if not later:
        evaluation.skipped |= {
            p.label: "has too few other experiments to learn from" for p in learners
        }
        return [Fold(None, plain)], {}

    ordered = in_key_order(tests)
    ordered_fold = folds_of(ordered)

    def without(held_out: int) -> dict[str, FittedPipeline]:
        return built(learners, PastTests(ordered.take(ordered_fold != held_out), splitter))

    by_fold = {first: without(first)}
    examine(by_fold[first], probe)
    # Later fits see the first fold. Had they shared that, its answers there would change.
    witness = Probe.of(tests.take(fold == first), splitter, alpha)
    before = [
        (fitted, evaluation.attempt(fitted.pipeline, partial(witness.fingerprint, fitted)))
        for fitted in by_fold[first].values()
    ]
    by_fold |= {held_out: without(held_out) for held_out in later}
    on_all = built(learners, PastTests(ordered, splitter))
    for fitted, outputs in before:
        if outputs is not None:
            evaluation.attempt(fitted.pipeline, partial(witness.check_unchanged, fitted, outputs))
    if len(tests) < 2 * _REFITTED:
        folds = [Fold(np.flatnonzero(fold == f), own) for f, own in by_fold.items()]
        return [Fold(None, plain, on_all), *folds], on_all
    # Sharing the folds' splits is quicker, unless a table can serve all tests at once.
    apart = is_tabulated(tests, splitter)
    folds = [
        Fold(np.flatnonzero(fold == f), own if apart else plain | own) for f, own in by_fold.items()
    ]
    chance = keys.uniform(keys.mix(tests.experiment_key, _REFITTED))
    most = max(_REFITTED / len(tests), _FEWEST_REFITTED / len(tests.starts))
    return [
        Fold(np.flatnonzero(chance < most), {}, on_all),
        *[Fold(None, plain)] * apart,
        *folds,
    ], on_all
