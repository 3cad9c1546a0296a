"""Fit the methodology that a board picked, and apply it to new tests."""

import os
from collections.abc import Mapping
from functools import cached_property
from types import SimpleNamespace
from typing import Any, Unpack

import attrs
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from splitbench.contract.arrays import Floats
from splitbench.contract.errors import InputError, NotApplicable, PluginError
from splitbench.contract.methodology import Methodology, decision_rule, estimator
from splitbench.contract.plugin import contract_of
from splitbench.contract.views import TEST_KEY, Columns, Split
from splitbench.corpus.options import ReadOptions
from splitbench.corpus.tests import Tests
from splitbench.execution import guard
from splitbench.formulas import files, sql
from splitbench.formulas.export import Accuracy, export
from splitbench.options.keywords import JobKeywords
from splitbench.ranking import groups
from splitbench.runs.jobs import Job, jobs_for
from splitbench.runs.sweeps import swept
from splitbench.scoring.fitting import PastTests, in_key_order, prepare
from splitbench.scoring.one_by_one import with_keys
from splitbench.scoring.pipeline import FittedPipeline, Pipeline
from splitbench.splitting.splitter import Piece, Splitter
from splitbench.storage.keys import result_keys

#: The reading options in a model file, which say what its inputs mean. Others may be secret.
_STORED = ("columns", "control", "metric", "scale", "pool_metrics", "lower_is_better")
#: Those that do not carry over to a new table.
_OF_THE_CORPUS = ("where", "aa_tests", "table", "query", "stopped_early", "pool_metrics")


@attrs.frozen(eq=False, slots=False)
class Model:
    """A methodology that is fitted on a whole corpus.

    Estimates go in and come out with the metric's own sign, also where lower is better. A model
    fitted on the standardized scale divides by the standard error itself, and multiplies back.
    """

    methodology: str
    fitted_on: files.Provenance = attrs.field(repr=False)
    _fitted: FittedPipeline = attrs.field(repr=False)
    _job: Job = attrs.field(repr=False)
    _std_errors: Floats = attrs.field(repr=False)
    _stored: files.ModelFile | None = attrs.field(default=None, repr=False)

    @property
    def steps(self) -> tuple[Any, ...]:
        """The fitted objects, for a look at what they learned."""
        return self._fitted.functions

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
        pipeline = self._fitted.pipeline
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

        value, variance = self.sign * estimate.ravel(), error.ravel() ** 2
        view = Split(
            value,
            variance,
            context=Columns(flat(context or {}) | {TEST_KEY: result_keys(value, variance)}),
            sizes=flat(sizes),
        )
        return self._output(Piece(view, []), self.sign).reshape(error.shape)[()]

    def apply(self, corpus: Any, **options: Any) -> pd.DataFrame:
        """Return each test of a new table with its ``output``, at any level.

        The table is read as the fitted corpus was, but whole and unweighted, unless ``options``
        say otherwise. The index is each test's row, counted as in messages. A test that cannot be
        used is an error.
        """
        prepared = self._read(corpus, options)
        for left_out in getattr(prepared.corpus, "left_out", ()):
            raise InputError(f"{left_out} Mend it, or pass where= to apply the model to the rest.")
        pooled, reading = self._job.reading.pool_metrics, prepared.corpus.options
        frames = []
        for tests, splitter in _groups(prepared, several=pooled):
            tests = with_keys(tests, self._fitted.pipeline.steps)
            for block, piece in PastTests(tests, splitter).blocks:
                unit: Any = reading.sign(tests.metric)
                if reading.scale == "standardized" and block.factor is not None:
                    unit = 1 / block.factor
                names: dict[str, Any] = {"experiment": block.experiment_id, "arm": block.arm}
                names |= {"control": block.control, "metric": tests.metric if pooled else None}
                columns = {name: values for name, values in names.items() if values is not None}
                columns["estimate"] = unit * block.estimate
                columns["std_error"] = np.abs(unit) * np.sqrt(block.variance)
                columns["output"] = self._output(piece, unit)
                rows = block.position if block.row is None else block.row
                frames.append(pd.DataFrame(columns, index=rows))
        return pd.concat(frames).sort_index(kind="stable").rename_axis("row")

    @property
    def accuracy(self) -> Accuracy:
        """How closely ``to_sql`` and ``save`` follow the methodology: see ``largest_error``."""
        return self._file.accuracy

    def to_sql(self, estimate: str = "estimate", std_error: str = "std_error") -> str:
        """Return one SQL expression for the estimate, or for 1 to launch and 0 not to.

        Parameters
        ----------
        estimate, std_error
            The names of the columns, such as ``"lift"`` or ``"t.lift"``.

        Returns
        -------
        str
            An expression that is NULL without an estimate, or a standard error above zero.
        """
        return sql.to_sql(self._file.formula, estimate, std_error)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file that ``read_model`` opens, with no need of the plugin."""
        files.write(self._file, path)

    @cached_property
    def _file(self) -> files.ModelFile:
        pipeline = self._fitted.pipeline
        if self._stored is not None:
            return self._stored
        if pipeline.level != "summary" or any(step.needs for step in pipeline.steps):
            raise InputError(
                f"{self.methodology} needs more than an estimate and its standard error, so it has "
                "no formula. In Python, sb.fit(...).apply(table) runs it on new tests."
            )
        formula, accuracy = export(
            lambda estimate, error: self(estimate, error).astype(float),
            self._on_symbols,
            self._std_errors,
            decides=pipeline.output.decides,
        )
        return files.ModelFile(
            methodology=self.methodology,
            kind=pipeline.kind,
            fitted_on=self.fitted_on,
            accuracy=accuracy,
            formula=formula,
        )

    @property
    def sign(self) -> float:
        """−1 if lower is better for the metric, and otherwise 1."""
        return self._job.reading.sign(self.fitted_on.metric)

    @cached_property
    def _exact(self) -> FittedPipeline:
        """A step that takes shortcuts on a board offers the function itself as ``exactly``."""
        exact = tuple(getattr(step, "exactly", step) for step in self.steps)
        return attrs.evolve(self._fitted, functions=exact)

    @property
    def _standardizes(self) -> bool:
        """Whether the steps want z-scores. Units are standardized as they are read."""
        wanted = self._job.reading.scale == "standardized" and self._stored is None
        return wanted and self._fitted.pipeline.level == "summary"

    def _output(self, piece: Piece, unit: Any) -> Any:
        """``unit`` takes an estimate from the scale and sign of ``piece`` to the metric's."""
        if self._standardizes:
            view, error = piece.training, piece.training.std_error
            view = attrs.evolve(view, estimate=view.estimate / error, variance=np.ones(len(error)))
            piece, unit = attrs.evolve(piece, training=view), unit * error
        output = _attempt(self._fitted.pipeline, lambda: self._exact(piece).value)
        if not self._fitted.pipeline.output.decides:
            return unit * output
        return output.astype(bool) if np.isin(output, (0, 1)).all() else output

    def _on_symbols(self, estimate: Any, error: Any) -> Any:
        """The chain again, without the checks that need numbers."""
        unit: Any = self.sign
        if self._standardizes:
            unit, error = unit * error, np.ones_like(error)
        estimate, variance = estimate / unit, error**2
        for function in filter(None, self._exact.functions):
            view = SimpleNamespace(estimate=estimate, variance=variance, std_error=error, share=1.0)
            answer = function(view)
            estimate, variance = getattr(answer, "value", answer), getattr(answer, "variance", None)
            error = None if variance is None else np.sqrt(variance)
        return estimate if self._fitted.pipeline.output.decides else unit * estimate

    def _read(self, corpus: Any, options: Mapping[str, Any]) -> groups.Prepared:
        def read(reading: dict[str, Any]) -> groups.Prepared:
            given = ReadOptions.from_dict(reading | dict(options))
            return groups.prepare(attrs.evolve(self._job, source=corpus, reading=given))

        fitted = self._job.reading
        reading = {k: v for k, v in fitted.to_dict().items() if k not in _OF_THE_CORPUS}
        reading["weight"] = "equal"
        if fitted.scale == "standardized" and self._fitted.pipeline.level == "summary":
            del reading["scale"]
        if not fitted.pool_metrics:
            reading["lower_is_better"] = self.sign < 0
        try:
            return read(reading)
        except InputError as error:
            # A table that names no metric is taken to hold the model's.
            if not fitted.metric or str(error).startswith("Unknown metric"):
                raise
        columns = {role: names for role, names in fitted.columns.items() if role != "metric"}
        return read(reading | {"metric": (), "columns": columns})


def fit(corpus: Any, methodology: Any, **options: Unpack[JobKeywords]) -> Model:
    """Fit a methodology on all of a corpus, to use it on new tests.

    Parameters
    ----------
    corpus, methodology, **options
        As for ``leaderboard``. The corpus must come to one metric and segment.

    Returns
    -------
    Model
        To call, to ``apply`` to a table, to ``save``, or to write ``to_sql``.

    Examples
    --------
    >>> model = fit("demo", "empirical-bayes+positive")
    >>> bool(model(estimate=0.08, std_error=0.05))
    True
    """
    return model_of(groups.prepare(only_job(corpus, methodology, options)))


def read_model(path: str | os.PathLike[str]) -> Model:
    """Open a file that ``splitbench fit`` or ``Model.save`` wrote. It runs no code.

    Returns
    -------
    Model
        One that needs neither the corpus nor the plugin.
    """
    stored = files.read(path)
    reading = ReadOptions.from_dict(stored.fitted_on.reading)
    step = _Stored(stored, reading.sign(stored.fitted_on.metric))
    marked = (decision_rule if stored.kind == "rule" else estimator)(_Stored, name="stored")
    plugin = contract_of(marked)
    assert isinstance(plugin, Methodology)
    fitted = FittedPipeline(Pipeline(stored.methodology, (plugin,)), (step,))
    job = attrs.evolve(only_job("demo", "splitbench/unbiased", {}), source=None, reading=reading)
    errors = np.array(stored.accuracy.std_errors)
    return Model(stored.methodology, stored.fitted_on, fitted, job, errors, stored)


@attrs.frozen
class _Stored:
    """A formula as a step, which works where higher is better."""

    file: files.ModelFile
    sign: float

    def __call__(self, split: Split) -> Floats:
        output = self.file.formula(self.sign * split.estimate, split.std_error)
        return output if self.file.kind == "rule" else self.sign * output


def only_job(corpus: Any, methodology: Any, options: Mapping[str, Any]) -> Job:
    job, *more = jobs_for(corpus, methodologies=[methodology], **options)
    if more:
        raise InputError(f"Name one corpus of {job.registry.path} to fit on.")
    if swept(job.choices, job.catalog).methodologies[1:]:
        raise InputError(f"{methodology} is a sweep. Give one value for each parameter.")
    return job


def model_of(prepared: groups.Prepared) -> Model:
    """Fit the first methodology of a job."""
    job, pipeline = prepared.job, _first(prepared.job)
    ((tests, splitter),) = _groups(prepared)
    if tests.contradiction:
        raise InputError(tests.contradiction)
    past = PastTests(with_keys(in_key_order(tests), pipeline.steps), splitter)
    fitted = _attempt(pipeline, lambda: prepare(pipeline, past))
    run = job.describe(prepared.corpus)
    fitted_on = files.Provenance(
        corpus=run["corpus"],
        metric=tests.metric,
        tests=len(tests),
        experiments=len(tests.starts),
        reading={key: value for key, value in run["reading"].items() if key in _STORED},
        versions=run["versions"],
    )
    job = attrs.evolve(job, source=None, reading=prepared.corpus.options)
    errors = np.sqrt(tests.variance)
    if job.reading.scale == "standardized" and tests.factor is not None:
        errors = errors / np.abs(tests.factor)
    return Model(pipeline.label, fitted_on, fitted, job, np.array([errors.min(), errors.max()]))


def _first(job: Job) -> Pipeline:
    return next(iter(job.lineup.candidates.values())).pipeline


def _groups(prepared: groups.Prepared, several: bool = False) -> list[tuple[Tests, Splitter]]:
    label = _first(prepared.job).label
    if label in prepared.skipped:
        raise InputError(f"{label} {prepared.skipped[label]}.")
    if label in prepared.failed:
        raise PluginError(f"{label} {prepared.failed[label]}.")
    scored = list(prepared.with_splitters())
    if len(scored) > 1 and not several:
        metrics = sorted({str(tests.metric) for tests, _ in scored})
        raise InputError(
            f"A model fits one metric and segment, and this corpus has {len(scored)}. "
            f"Choose with metric= or --metric (one of {', '.join(metrics)}), or with where=."
        )
    return scored


def _attempt(pipeline: Pipeline, job: Any) -> Any:
    try:
        return guard.call(job, timeout=None)
    except NotApplicable as reason:
        raise InputError(f"{pipeline.label} {reason}.") from reason
    except PluginError as error:
        raise PluginError(f"{pipeline.label} {error}.") from error
