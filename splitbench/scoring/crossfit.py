"""Get every methodology ready for each fold, so that none is scored on a test that it has seen."""

from collections.abc import Mapping, Sequence
from functools import partial

import attrs
import numpy as np

from splitbench.contract.arrays import Array
from splitbench.corpus.tests import Tests
from splitbench.scoring.fitting import FOLDS, Past, folds_of, in_key_order, prepare
from splitbench.scoring.pipeline import Pipeline, Ready
from splitbench.scoring.probes import Probe
from splitbench.scoring.trial import Trial
from splitbench.splitting.splitter import Splitter


@attrs.frozen(eq=False)
class Fold:
    """The index of a fold's tests, or None for all, and by label who is scored on them."""

    index: Array | None
    unseen: Mapping[str, Ready]


def cross_fit(
    tests: Tests, splitter: Splitter, pipelines: Sequence[Pipeline], trial: Trial, alpha: float
) -> tuple[list[Fold], dict[str, Ready]]:
    """Return the folds, and the learners fitted once more on everything."""

    def built(chosen: Sequence[Pipeline], past: Past | None) -> dict[str, Ready]:
        found = {p.label: trial.attempt(p, partial(prepare, p, past)) for p in chosen}
        return {label: ready for label, ready in found.items() if ready is not None}

    def examine(runners: Mapping[str, Ready], probe: Probe) -> None:
        for ready in runners.values():
            explain = trial.explainer(ready, probe.tests, partial(splitter.pieces, alpha=alpha))
            trial.attempt(ready.pipeline, partial(probe.check_elementwise, ready), explain)

    learners = [pipeline for pipeline in pipelines if pipeline.fits]
    plain = built([pipeline for pipeline in pipelines if not pipeline.fits], None)
    probe = Probe.of(tests, splitter, alpha)
    examine(plain, probe)
    fold = folds_of(tests) if learners else np.zeros(1, dtype=int)
    first, *later = np.flatnonzero(np.bincount(fold, minlength=FOLDS)).tolist()
    if not later:
        trial.skipped |= {p.label: "has too few other experiments to learn from" for p in learners}
        return [Fold(None, plain)], {}

    ordered = in_key_order(tests)
    ordered_fold = folds_of(ordered)

    def without(held_out: int) -> dict[str, Ready]:
        return built(learners, Past(ordered.take(ordered_fold != held_out), splitter))

    fitted = {first: without(first)}
    examine(fitted[first], probe)
    # Later fits see the first fold. Had they shared that, its answers there would change.
    witness = Probe.of(tests.take(fold == first), splitter, alpha)
    before = [
        (ready, trial.attempt(ready.pipeline, partial(witness.fingerprint, ready)))
        for ready in fitted[first].values()
    ]
    fitted |= {held_out: without(held_out) for held_out in later}
    on_all = built(learners, Past(ordered, splitter))
    for ready, outputs in before:
        if outputs is not None:
            trial.attempt(ready.pipeline, partial(witness.check_unchanged, ready, outputs))
    return [Fold(np.flatnonzero(fold == f), plain | own) for f, own in fitted.items()], on_all
