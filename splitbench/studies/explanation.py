"""``explain``: a fitted model, what it learned, and the simplest setting that stands in for it."""

from collections.abc import Mapping
from typing import Any, ClassVar, Unpack

import attrs
import numpy as np
import pandas as pd

from splitbench.formulas.export import Accuracy, cutoffs
from splitbench.formulas.files import Provenance
from splitbench.inference.pairs import merit
from splitbench.inference.standings import Comparison
from splitbench.options.keywords import JobKeywords
from splitbench.ranking import groups
from splitbench.ranking.costs import TUNED_THRESHOLD
from splitbench.ranking.learned import Learned, learned_on
from splitbench.ranking.models import Model, model_of, only_job
from splitbench.ranking.scored import ScoredBoard, score_boards
from splitbench.results import Result, plain
from splitbench.runs.lineup import candidate_for, told_the_cost
from splitbench.runs.registry import Entry
from splitbench.runs.resolver import FIRST_PARTY
from splitbench.scoring.engine import Condition

_SIMPLE = {"estimator": f"{FIRST_PARTY}/empirical-bayes:criterion=sure", "rule": TUNED_THRESHOLD}


@attrs.frozen(kw_only=True)
class StandIn:
    """The best setting for a platform that takes only a normal prior, or only a threshold.

    Attributes
    ----------
    parameters
        ``prior_mean``, with the metric's own sign, and ``prior_sd``; or the cut-off ``z``.
    kept
        Its gain over the baseline, as a share of the model's. Both are cross-fitted. None if the
        model gains nothing.
    comparison
        Its performance against the model's. None if the model is itself this threshold.
    """

    parameters: Mapping[str, float]
    performance: str
    baseline: str
    kept: float | None
    comparison: Comparison | None


@attrs.frozen(kw_only=True, eq=False)
class Explanation(Result):
    """The result of ``explain``. ``model`` is what ``fit`` returns."""

    report: ClassVar[str] = "explanation"

    methodology: str
    fitted_on: Provenance
    confidence_level: float
    learned: Learned | None
    stand_in: StandIn | None
    accuracy: Accuracy
    concerns: tuple[str, ...]
    model: Model = attrs.field(repr=False)

    def to_frame(self) -> pd.DataFrame:
        """One line, with columns such as ``accuracy_largest_error``."""
        return pd.json_normalize(plain(self), sep="_")


def explain(corpus: Any, methodology: Any, **options: Unpack[JobKeywords]) -> Explanation:
    """Fit a methodology for production, and report as ``splitbench fit`` does.

    Parameters
    ----------
    corpus, methodology, **options
        As for ``fit``. The stand-in is measured on the first board of the methodology's kind.

    Returns
    -------
    Explanation
        What it learned, its formula's largest error, and the best normal prior or threshold.

    Examples
    --------
    >>> explain("demo", "student-t").stand_in.kept < 1
    True
    """
    job = only_job(corpus, methodology, options)
    pipeline = next(iter(job.lineup.candidates.values())).pipeline
    simple = candidate_for(job.catalog, Entry(methodology=_SIMPLE[pipeline.kind]))
    lineup = attrs.evolve(job.lineup, candidates={**job.lineup.candidates, simple.label: simple})
    prepared = groups.prepare(attrs.evolve(job, lineup=told_the_cost(lineup)))
    model = model_of(prepared)
    accuracy, level = model.accuracy, job.settings.confidence_level
    scored = next(board for board in score_boards(prepared) if board.scorer.takes(pipeline))
    return Explanation(
        methodology=model.methodology,
        fitted_on=model.fitted_on,
        confidence_level=level,
        learned=learned_on(scored, pipeline.label),
        stand_in=_stand_in(model, scored, Condition(job.settings.alpha)),
        accuracy=accuracy,
        concerns=tuple(concern.text for concern in scored.tests.concerns),
        model=model,
    )


def _stand_in(model: Model, scored: ScoredBoard, condition: Condition) -> StandIn | None:
    simple = _SIMPLE[scored.scorer.function.kind]
    about: Any = {"performance": scored.scorer.label, "baseline": scored.baseline}
    if scored.scorer.output.decides:
        errors = np.sqrt(np.quantile(scored.tests.variance, np.linspace(0, 1, 9)))
        own = cutoffs(lambda estimate, error: model(model.sign * estimate, error), errors)
        if np.ptp(own) < 1e-6 and abs(own[0]) < 100:
            return StandIn(parameters={"z": round(own[0], 6)}, kept=1.0, comparison=None, **about)
    if not {simple, model.methodology} <= set(scored.names):
        return None
    step: Any = scored.measured.fits[simple][0].functions[0]
    if scored.scorer.output.decides:
        parameters = {"z": step.z}
    else:
        parameters = {
            "prior_mean": model.sign * step.prior_mean,
            "prior_sd": step.prior_variance**0.5,
        }
    inference = scored.inference(condition)
    standings = inference.standings()
    base, best, near = (
        merit(standings[name].performance.estimate, scored.scorer.function.better)
        for name in (scored.baseline, model.methodology, simple)
    )
    return StandIn(
        parameters=parameters,
        kept=float((near - base) / (best - base)) if best > base else None,
        comparison=inference.compare(simple, model.methodology),
        **about,
    )
