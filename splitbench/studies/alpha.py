"""How a comparison depends on α, and what each α costs in bias and variance."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Literal, TypeAlias, Unpack

import attrs
import numpy as np

from splitbench.contract.arrays import Floats
from splitbench.contract.errors import InputError
from splitbench.inference.means import Interval
from splitbench.inference.relative import Relative
from splitbench.inference.standings import Comparison, Inference, Verdict
from splitbench.options.keywords import JobKeywords
from splitbench.ranking.groups import prepare
from splitbench.ranking.run import CURVE_ALPHAS
from splitbench.ranking.scored import ScoredBoard, heading, score_boards
from splitbench.runs.jobs import jobs_for
from splitbench.runs.settings import Settings
from splitbench.scoring.engine import Condition
from splitbench.studies.study import Study, StudyBoard

Measure: TypeAlias = Literal["relative", "difference"]

MOST_ALPHAS = 50


@attrs.frozen(kw_only=True)
class AlphaPoint:
    """One methodology against the baseline at one α.

    Attributes
    ----------
    measure
        The figure that the last four describe: ``relative``, unless the baseline may be zero.
    bias, bias_std_error
        The figure minus that at α = 1, which stands in for the truth, and its standard error.
    variance
        The figure's sampling variance.
    rmse
        Its root mean squared error for the full-sample figure. Noise in ``bias`` is taken out.
    """

    methodology: str
    alpha: float
    verdict: Verdict
    difference: Interval
    relative: Relative | None
    measure: Measure
    bias: float
    bias_std_error: float
    variance: float
    rmse: float


@attrs.frozen(kw_only=True, eq=False)
class AlphaBoard(StudyBoard[AlphaPoint]):
    """Each methodology's points in order of α, with the best on the full sample first."""

    @property
    def curves(self) -> dict[str, list[AlphaPoint]]:
        """The points of each methodology."""
        curves: dict[str, list[AlphaPoint]] = {}
        for point in self.rows:
            curves.setdefault(point.methodology, []).append(point)
        return curves


@attrs.frozen(kw_only=True, eq=False)
class AlphaCurves(Study[AlphaBoard]):
    """The result of ``alpha_curve``."""

    report: ClassVar[str] = "alpha"


def alpha_curve(
    corpus: Any = None,
    methodologies: Any = None,
    *,
    alphas: Iterable[float] | None = None,
    **options: Unpack[JobKeywords],
) -> AlphaCurves:
    """Trace each methodology's comparison with the baseline as the training share α grows to 1.

    This is figure 2 of Kessler, McQueen and Rokkanen, estimated on your own corpus.

    Parameters
    ----------
    corpus, methodologies, **options
        As for ``leaderboard``.
    alphas
        The training shares: 1/2, 2/3, 0.8 and 0.9 by default. The full sample is always added.

    Examples
    --------
    >>> curve = alpha_curve("demo", ["shrinkage"]).boards[0].curves["shrinkage"]
    >>> curve[0].alpha, curve[0].bias < 0
    (0.5, True)
    """
    if options.get("alpha") is not None:
        raise InputError("A curve has several training shares: pass alphas=[...], not alpha.")
    given = CURVE_ALPHAS if alphas is None else alphas
    shares = sorted({1.0, *(Settings(alpha=alpha).alpha for alpha in given)})
    if not 1 < len(shares) <= MOST_ALPHAS + 1:
        raise InputError(
            f"Give from 1 to {MOST_ALPHAS} values of α below 1, not {len(shares) - 1}."
        )
    jobs = jobs_for(corpus, methodologies=methodologies, **options)
    boards, runs = [], []
    for job in jobs:
        prepared = prepare(job, shares)
        for scored in score_boards(prepared, [Condition(alpha) for alpha in shares]):
            points = _points(scored, shares) if scored.names else ()
            boards.append(AlphaBoard(**heading(scored), rows=points))
        run = job.describe(prepared.corpus)
        del run["settings"]["alpha"]
        runs.append(run | {"study": {"alphas": shares}})
    return AlphaCurves(boards=tuple(boards), problems=jobs[0].catalog.problems, runs=tuple(runs))


def _measure_of(comparisons: Iterable[Comparison]) -> Measure:
    """Choose ``relative`` if it is defined and bounded throughout."""
    bounded = (c.relative and math.isfinite(c.relative.high - c.relative.low) for c in comparisons)
    return "relative" if all(bounded) else "difference"


def _points(scored: ScoredBoard, alphas: list[float]) -> tuple[AlphaPoint, ...]:
    inferences = {alpha: scored.inference(Condition(alpha)) for alpha in alphas}
    standings = inferences[1.0].standings()
    found: dict[float, Mapping[str, Comparison]] = {
        alpha: standings if alpha == 1 else inference.comparisons()
        for alpha, inference in inferences.items()
    }
    measure = _measure_of(c for comparisons in found.values() for c in comparisons.values())
    points = []
    for name in (name for name in standings if name != scored.baseline):
        rows = scored.names.index(name), scored.names.index(scored.baseline)
        truth, _, true_errors = _linearised(inferences[1.0], standings[name], rows, measure)
        for alpha, inference in inferences.items():
            comparison = found[alpha][name]
            figure, std_error, errors = _linearised(inference, comparison, rows, measure)
            bias = figure - truth
            noise = (
                math.nan if math.isnan(std_error) else float(np.sum((errors - true_errors) ** 2))
            )
            points.append(
                AlphaPoint(
                    methodology=name,
                    alpha=alpha,
                    verdict=comparison.verdict,
                    difference=comparison.difference,
                    relative=comparison.relative,
                    measure=measure,
                    bias=bias,
                    bias_std_error=math.sqrt(noise),
                    variance=std_error**2,
                    rmse=math.sqrt(max(bias**2 - noise, 0) + std_error**2),
                )
            )
    return tuple(points)


def _linearised(
    inference: Inference, comparison: Comparison, rows: tuple[int, int], measure: Measure
) -> tuple[float, float, Floats]:
    """Return a figure, its standard error, and each experiment's part of its error."""
    totals = inference.totals
    figure, std_error = comparison.difference.estimate, comparison.difference.std_error
    factor, size = -1.0, 1.0
    if measure == "relative":
        assert comparison.relative is not None
        base = float(totals.means[rows[1]])
        figure, size = comparison.relative.estimate, abs(base)
        factor -= math.copysign(1, base) * figure
        std_error = float(totals.mean(*rows, factor).std_error) / size
    return figure, std_error, totals.residuals(totals.contrast(*rows, factor)) * totals.unit / size
