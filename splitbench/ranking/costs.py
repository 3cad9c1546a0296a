"""The best launch cut-off as the cost of a launch grows."""

from typing import TYPE_CHECKING

import attrs
import numpy as np

from splitbench.inference.means import Interval
from splitbench.ranking.learned import learned
from splitbench.runs.jobs import Job
from splitbench.runs.lineup import candidate_for
from splitbench.runs.registry import Entry
from splitbench.runs.resolver import FIRST_PARTY
from splitbench.scoring.fitting import PastTests, folds_of, in_key_order, prepare
from splitbench.splitting.normal import Normal

if TYPE_CHECKING:
    from splitbench.ranking.scored import ScoredBoard

TUNED_THRESHOLD = f"{FIRST_PARTY}/tuned-threshold"
_POINTS = 7


@attrs.frozen
class CostPoint:
    """The z above which launching paid best, had each launch cost this much."""

    cost: float
    cutoff: Interval


def cutoff_curve(job: Job, scored: "ScoredBoard") -> tuple[CostPoint, ...]:
    """Tune the threshold at costs up to twice the board's, or to a typical true effect."""
    function, level, catalog = scored.scorer.function, scored.confidence_level, job.catalog
    applies = "cost" in function.defaults and not job.settings.per_experiment
    if not (job.settings.curve and applies and scored.measured.naive):
        return ()
    charged = function.parameters.get("cost", 0)
    tests = in_key_order(scored.tests)
    fold = folds_of(tests)
    if len(folds := np.unique(fold)) < 2:
        return ()
    parts = [tests, *(tests.take(fold != each) for each in folds)]
    histories = [PastTests(part, Normal(rungs=())) for part in parts]
    signal = np.sqrt(
        max(float(np.quantile(tests.z**2, 0.68)) - 1, 0.25) * np.median(tests.variance)
    )
    points = []
    for cost in np.linspace(0, max(signal, 2 * charged), _POINTS).tolist():
        rule = candidate_for(catalog, Entry(methodology=TUNED_THRESHOLD, parameters={"cost": cost}))
        fits = [prepare(rule.pipeline, past) for past in histories]
        if cutoff := learned(fits, tests, level).cutoff:
            points.append(CostPoint(cost, cutoff))
    return tuple(points)
