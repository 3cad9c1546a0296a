"""What fitted methodologies learned, with intervals from the fits that cross-fitting made."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import attrs
import numpy as np
from scipy import special

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.errors import InputError, NotApplicable, PluginError
from splitbench.contract.parameters import Parameter
from splitbench.contract.views import Split
from splitbench.corpus.tests import Tests
from splitbench.execution import guard
from splitbench.inference.means import Interval
from splitbench.scoring.pipeline import FittedPipeline, Pipeline
from splitbench.splitting.splitter import Piece

if TYPE_CHECKING:
    from splitbench.ranking.scored import ScoredBoard

#: Estimates in standard errors. A cut-off beyond their ends is put at the end.
_CUTOFFS = np.linspace(-8, 8, 801)[:-1] + 0.01
_ESTIMATES = np.linspace(-5, 5, 41)
#: A methodology that reads more than an estimate, or fails on these, is described in part.
_SILENT = (PluginError, NotApplicable, InputError)


@attrs.frozen
class Response:
    """The estimate that comes out for each that goes in, both in standard errors."""

    z: Floats
    output: Floats
    low: Floats
    high: Floats


@attrs.frozen(kw_only=True)
class Learned:
    """A methodology as fitted on all tests. Higher effects are better, as on its board.

    Attributes
    ----------
    parameters
        What its steps name in their method ``learned``.
    std_error
        The median standard error, to which the figures below apply.
    kept
        For an estimator, the share that it keeps of an estimate of two standard errors.
    cutoff, p_value
        For a rule, the z above which it launches, and the two-sided p-value of that z.
    scale_free
        Whether it treats a z-score alike at any standard error.
    """

    parameters: Mapping[str, Interval]
    std_error: float
    kept: Interval | None = None
    cutoff: Interval | None = None
    p_value: float | None = None
    scale_free: bool = False
    response: Response | None = attrs.field(default=None, repr=False, eq=False)


def learned(fits: Sequence[FittedPipeline], tests: Tests, level: float) -> Learned:
    """Describe the first of ``fits``. Each of the others left out one fold of experiments."""
    error = float(np.sqrt(np.median(tests.variance)))
    found = Learned(parameters={}, std_error=error)
    with contextlib.suppress(*_SILENT):
        found = attrs.evolve(found, parameters=guard.call(_parameters, fits, level))
    if fits[0].pipeline.level == "experiment":
        return found
    with contextlib.suppress(*_SILENT):
        decides = fits[0].pipeline.output.decides
        z = _CUTOFFS if decides else _ESTIMATES

        def answer(fit: FittedPipeline, error: float = error) -> Floats:
            piece = Piece(Split(z * error, np.full(len(z), error**2)), [])
            return after_units(fit)(piece).value / (1.0 if decides else error)

        *answers, noisier = guard.call(lambda: [*map(answer, fits), answer(fits[0], 1.5 * error)])
        found = attrs.evolve(found, scale_free=np.allclose(answers[0], noisier))
        if not decides:
            figures = jackknife(np.array(answers), level)
            kept = Interval(*figures[:, np.searchsorted(z, 2)] / 2)
            return attrs.evolve(found, kept=kept, response=Response(z, *figures[[0, 2, 3]]))
        launches = 1.0 * (np.array(answers) > 0.5)
        if (np.diff(launches) >= 0).all():
            figures = jackknife(_cutoffs(launches), level, -8, 8)
            *earlier, last = after_units(fits[0]).functions
            if limits := getattr(last, "confidence_limits", None):
                bounding = (
                    attrs.evolve(fits[0], functions=(*fits[0].functions[:-1], rule))
                    for rule in guard.call(limits, level)
                )
                ends = _cutoffs(np.array(guard.call(lambda: [*map(answer, bounding)])) > 0.5)
                # Those allow for the last step's fit alone.
                if any(hasattr(step, "fit") for step in earlier):
                    ends = np.append(ends, figures[2:])
                figures[2:] = np.nanmin(ends), np.nanmax(ends)
                figures[1] = np.ptp(figures[2:]) / (2 * special.ndtri((1 + level) / 2))
            cutoff = Interval(*figures)
            p_value = float(2 * special.ndtr(-abs(cutoff.estimate)))
            return attrs.evolve(found, cutoff=cutoff, p_value=p_value)
    return found


def _cutoffs(launches: Array) -> Floats:
    cutoffs: Floats = 8 - 0.02 * launches.sum(axis=1)
    return cutoffs.round(2)


def learned_on(scored: "ScoredBoard", name: str) -> Learned | None:
    """Describe a row of a board, if it was fitted."""
    fits = scored.measured.fits.get(name)
    return learned(fits, scored.tests, scored.confidence_level) if fits else None


def jackknife(
    values: Floats, level: float, low: float = -math.inf, high: float = math.inf
) -> Floats:
    """Return the estimate, standard error and ends, from the fit on all and on each fold's rest.

    This is the delete-a-group jackknife, with Student's t. A positive quantity's interval is made
    on the log scale. Where every fit gives the same, as at a limit, the ends are unknown.
    """
    groups = len(values) - 1

    def ends(values: Floats) -> tuple[Floats, Floats]:
        error = np.sqrt((groups - 1) * values[1:].var(axis=0))
        half = special.stdtrit(groups - 1, (1 + level) / 2) * np.where(error > 0, error, np.nan)
        return error, values[0] + np.multiply.outer([-1, 1], half)

    error, both = ends(values)
    if low >= 0 and values.min() > values.max() / 10:
        both = np.exp(ends(np.log(values))[1])
    return np.array([values[0], error, *np.clip(both, low, high)])


def _parameters(fits: Sequence[FittedPipeline], level: float) -> dict[str, Interval]:
    def named(fit: FittedPipeline) -> dict[str, Parameter]:
        tells = (getattr(step, "learned", dict) for step in fit.functions)
        return {str(name): value for tell in tells for name, value in tell().items()}

    each, found = list(map(named, fits)), {}
    for name, own in each[0].items():
        figures = jackknife(np.array([fit[name].value for fit in each]), level, own.low, own.high)
        if own.quantile is not None:
            z = float(special.ndtri((1 + level) / 2))
            figures[2:] = (
                np.fmin(figures[2], own.quantile(-z)),
                np.fmax(figures[3], own.quantile(z)),
            )
        found[name] = Interval(*figures)
    return found


def after_units(fit: FittedPipeline) -> FittedPipeline:
    """The steps that read an estimate and its variance."""
    first = len(fit.pipeline.reducer)
    return FittedPipeline(Pipeline("", fit.pipeline.steps[first:]), fit.functions[first:])
