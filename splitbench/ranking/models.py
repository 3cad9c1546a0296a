"""Fit the methodology that a board picked, and apply it to new tests."""

from collections.abc import Mapping
from typing import Any, Unpack

import attrs
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from splitbench.contract.errors import InputError, NotApplicable, PluginError
from splitbench.contract.views import Split
from splitbench.corpus.options import ReadOptions
from splitbench.corpus.tests import Tests
from splitbench.execution import guard
from splitbench.options.keywords import JobKeywords
from splitbench.ranking import groups
from splitbench.runs.jobs import Job, jobs_for
from splitbench.scoring.fitting import PastTests, in_key_order, prepare
from splitbench.scoring.pipeline import FittedPipeline, Pipeline
from splitbench.splitting.splitter import Piece, Splitter


@attrs.frozen(eq=False)
class Model:
    """A methodology that is fitted on a whole corpus.

    Estimates go in and come out with the metric's own sign, also where lower is better.
    """

    methodology: str
    _ready: FittedPipeline = attrs.field(repr=False)
    _job: Job = attrs.field(repr=False)
    _sign: float = attrs.field(repr=False)

    @property
    def steps(self) -> tuple[Any, ...]:
        """The fitted objects, for a look at what they learned."""
        return self._ready.functions

    def __call__(
        self,
        estimate: ArrayLike,
        std_error: ArrayLike,
        *,
        context: Mapping[str, ArrayLike] | None = None,
        **sizes: ArrayLike,
    ) -> Any:
        """Return the estimate, or whether to launch, for one test or an array of them.

        ``sizes`` are ``n_control`` and ``n_treatment``, for a methodology that reads them. A rule
        that gives probabilities returns those.
        """
        pipeline = self._ready.pipeline
        if pipeline.level != "summary":
            raise InputError(f"{self.methodology} needs more than an estimate: use apply(table).")
        estimate, error = np.broadcast_arrays(
            np.asarray(estimate, float), np.asarray(std_error, float)
        )
        if not (np.isfinite(estimate).all() and np.isfinite(error).all() and (error > 0).all()):
            raise InputError("Each estimate must be finite, with a finite std_error above zero.")
        for name in (name for step in pipeline.steps for name in step.needs):
            if name not in (context or {}) and name not in sizes:
                raise InputError(f"{self.methodology} needs {name}: pass context={{{name!r}: …}}.")

        def flat(columns: Mapping[str, ArrayLike]) -> dict[str, Any]:
            return {k: np.broadcast_to(v, error.shape).ravel() for k, v in columns.items()}

        view = Split(
            self._sign * estimate.ravel(),
            error.ravel() ** 2,
            context=flat(context or {}),
            sizes=flat(sizes),
        )
        return self._output(Piece(view, [])).reshape(error.shape)[()]

    def apply(self, corpus: Any, **options: Any) -> pd.DataFrame:
        """Return each test of a new table with its ``output``, at any level.

        The table is read as the fitted corpus was, but whole and unweighted, unless ``options``
        say otherwise. The index is each test's row, counted as in messages. A test that cannot be
        used is an error.
        """
        reading = {k: v for k, v in self._job.reading.to_dict().items() if k != "where"}
        reading |= {"weight": "equal"} | options
        job = attrs.evolve(self._job, source=corpus, reading=ReadOptions.from_dict(reading))
        tests, splitter, read = _one_group(job)
        for left_out in getattr(read, "left_out", ()):
            raise InputError(f"{left_out} Mend it, or pass where= to apply the model to the rest.")
        frames = []
        for block, piece in PastTests(tests, splitter).blocks:
            names = {"experiment": block.experiment_id, "arm": block.arm, "control": block.control}
            columns = {name: values for name, values in names.items() if values is not None}
            columns["estimate"] = self._sign * block.estimate
            columns["std_error"] = np.sqrt(block.variance)
            columns["output"] = self._output(piece)
            frames.append(
                pd.DataFrame(columns, index=block.position if block.row is None else block.row)
            )
        return pd.concat(frames).sort_index(kind="stable").rename_axis("row")

    def _output(self, piece: Piece) -> Any:
        output = _attempt(self._ready.pipeline, lambda: self._ready(piece).value)
        if not self._ready.pipeline.output.decides:
            return self._sign * output
        return output.astype(bool) if np.isin(output, (0, 1)).all() else output


def fit(corpus: Any, methodology: Any, **options: Unpack[JobKeywords]) -> Model:
    """Fit a methodology on all of a corpus, to use it on new tests.

    Parameters
    ----------
    corpus, methodology, **options
        As for ``leaderboard``. The corpus must come to one metric and segment.

    Examples
    --------
    >>> model = fit("demo", "empirical-bayes+positive")
    >>> bool(model(estimate=0.08, std_error=0.05))
    True
    """
    job, *more = jobs_for(corpus, methodologies=[methodology], **options)
    if more:
        raise InputError(f"Name one corpus of {job.registry.path} to fit on.")
    tests, splitter, read = _one_group(job)
    pipeline = _pipeline(job)
    ready = _attempt(pipeline, lambda: prepare(pipeline, PastTests(in_key_order(tests), splitter)))
    job = attrs.evolve(job, source=None, reading=read.options)
    return Model(pipeline.label, ready, job, read.options.sign(tests.metric))


def _pipeline(job: Job) -> Pipeline:
    return next(iter(job.lineup.candidates.values())).pipeline


def _one_group(job: Job) -> tuple[Tests, Splitter, Any]:
    pipeline, found = _pipeline(job), groups.prepare(job)
    for reason in found.skipped.values():
        raise InputError(f"{pipeline.label} {reason}.")
    for reason in found.failed.values():
        raise PluginError(f"{pipeline.label} {reason}.")
    scored = list(found.with_splitters())
    if len(scored) > 1:
        metrics = sorted({str(tests.metric) for tests, _ in scored})
        raise InputError(
            f"A model fits one metric and segment, and this corpus has {len(scored)}. "
            f"Choose with metric= (one of {', '.join(metrics)}) or where=."
        )
    if cause := scored[0][0].contradiction:
        raise InputError(f"No model can be fitted on {found.corpus.name}. {cause}")
    return *scored[0], found.corpus


def _attempt(pipeline: Pipeline, job: Any) -> Any:
    try:
        return guard.call(job, timeout=None)
    except NotApplicable as reason:
        raise InputError(f"{pipeline.label} {reason}.") from reason
    except PluginError as error:
        raise PluginError(f"{pipeline.label} {error}.") from error
