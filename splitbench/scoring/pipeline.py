"""A methodology as it runs: a chain of steps, whose outputs are checked against the contract."""

from collections.abc import Callable
from typing import Any, NoReturn

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.errors import InputError, PluginError
from splitbench.contract.experiments import NO_LAUNCH, Experiments
from splitbench.contract.methodology import Kind, Level, Methodology
from splitbench.contract.views import Estimate, Split
from splitbench.splitting.splitter import Piece


@attrs.frozen(eq=False)
class Pipeline:
    """Steps that each feed their ``Estimate`` to the next, under the name of their row."""

    label: str
    steps: tuple[Methodology, ...]

    def __attrs_post_init__(self) -> None:
        for earlier, later in zip(self.steps, self.steps[1:], strict=False):
            if earlier.kind == "rule":
                raise InputError(f"In {self.label}, {earlier.name} is a rule, so it must be last.")
            if later.level != "summary":
                raise InputError(
                    f"In {self.label}, {later.name} has level={later.level!r}, so it must be first."
                )

    @property
    def kind(self) -> Kind:
        return self.steps[-1].kind

    @property
    def level(self) -> Level:
        return self.steps[0].level

    @property
    def fits(self) -> bool:
        return any(step.fits for step in self.steps)

    @property
    def reducer(self) -> Methodology | None:
        """The step that reads units or moments. Its output is stored under ``reducer_key``."""
        return self.steps[0] if self.steps[0].reduces else None

    @property
    def reducer_key(self) -> str:
        return f"{self.steps[0].origin.distribution}/{self.steps[0].label}"


class _WithoutVariance(Split):
    """Refuses to show a variance that the step before did not give."""

    @property
    def variance(self) -> NoReturn:  # type: ignore[override]
        raise PluginError(
            "a step needs a variance that the step before it did not return. "
            "Return splitbench.Estimate(value, variance) from that step"
        )


@attrs.frozen(eq=False)
class FittedPipeline:
    """A pipeline whose first steps, or all of them, are built and fitted."""

    pipeline: Pipeline
    functions: tuple[Callable[[Any], Any] | None, ...]

    def __call__(self, piece: Piece) -> Floats:
        """Return each value's estimate, or its probability of launching."""
        last = len(self.functions) - 1
        output = self._step(last, self.view_after(last, piece), piece).value
        if self.pipeline.kind == "estimator":
            return np.asarray(output)
        if piece.experiments is not None and self.pipeline.steps[last].level == "summary":
            return _one_launch(output, piece.experiments)
        return np.asarray(output)

    def view_after(self, count: int, piece: Piece) -> Split:
        """Return what the first ``count`` steps hand to the next."""
        view = piece.training
        for index in range(count):
            output = self._step(index, view, piece)
            kind, variance = _WithoutVariance, output.value
            if output.variance is not None:
                kind, variance = Split, _numbers(output.variance, output.value.shape, "variance")  # type: ignore[assignment]
                if variance.min() < 0:
                    raise PluginError(f"returned a negative variance ({variance.min():g})")
            view = kind(output.value, variance, context=view.context, sizes=view.sizes)
        return view

    def output(self, piece: Piece) -> Estimate:
        """Return the last step's output with its variance, if it gives one."""
        last = len(self.functions) - 1
        return self._step(last, self.view_after(last, piece), piece)

    def _step(self, index: int, view: Split, piece: Piece) -> Estimate:
        step, function = self.pipeline.steps[index], self.functions[index]
        shape = view.estimate.shape
        if function is None:
            stored = piece.reduced[self.pipeline.reducer_key]
            has_variance = not np.isnan(stored.variance).all()
            answer = Estimate(stored.estimate, stored.variance if has_variance else None)
        elif step.level == "summary":
            answer = function(view)
        else:
            assert piece.experiments is not None
            answer, shape = function(piece.experiments), piece.experiments.estimate.shape
            if step.kind == "rule":
                return Estimate(_launches(answer, shape).ravel(), None)
        answer = answer if isinstance(answer, Estimate) else Estimate(answer, None)
        value, variance = answer.value, answer.variance
        if step.kind == "rule":
            return Estimate(_probabilities(value, shape), None)
        if variance is not None and step.level == "experiment":
            variance = np.broadcast_to(variance, shape).ravel()
        return Estimate(_numbers(value, shape, "estimate").ravel(), variance)


def _numbers(answer: Any, shape: tuple[int, ...], what: str) -> Floats:
    values = _shaped(answer, shape).astype(np.float64, copy=False)
    flat = values.ravel()
    # One dot product is the cheapest way to see a NaN or an infinity anywhere.
    if not np.isfinite(flat @ flat) and not np.isfinite(flat).all():
        raise PluginError(f"returned {flat[~np.isfinite(flat)][0]} as its {what}")
    return values


def _shaped(answer: Any, shape: tuple[int, ...]) -> Array:
    values = np.asarray(answer.filled(np.nan) if np.ma.is_masked(answer) else answer)
    if values.dtype.kind not in "biuf":
        held = "None" if answer is None else f"values of type {values.dtype}"
        raise PluginError(f"returned {held}, where numbers are needed")
    if values.ndim == 0:
        return np.full(shape, values)
    if values.shape != shape:
        raise PluginError(
            f"returned the wrong shape ({values.shape} for {shape}): give one value for each input"
        )
    return values


def _probabilities(answer: Any, shape: tuple[int, ...]) -> Floats:
    values = _shaped(answer, shape)
    if values.dtype.kind != "b" and not (values.min() >= 0 and values.max() <= 1):
        wrong = values[~((values >= 0) & (values <= 1))][0]
        raise PluginError(f"returned {wrong:g}, where a rule gives true, false or a probability")
    return values.astype(np.float64, copy=False)


def _launches(answer: Any, shape: tuple[int, ...]) -> Floats:
    """Turn the chosen arms, or each arm's probability, into each arm's probability."""
    if np.ndim(answer) == len(shape):
        chances = _probabilities(answer, shape)
        if chances.sum(axis=-1).max() > 1 + 1e-9:
            raise PluginError("launched more than one arm of an experiment")
        return chances
    chosen, arms = _shaped(answer, shape[:-1]), shape[-1]
    if chosen.dtype.kind not in "iu" or chosen.min() < NO_LAUNCH or chosen.max() >= arms:
        raise PluginError(
            "must return the index of the arm to launch, as an integer from 0 to "
            f"{arms - 1}, or splitbench.NO_LAUNCH"
        )
    return np.eye(arms + 1, arms).take(chosen, axis=0)


def _one_launch(chances: Floats, experiments: Experiments) -> Floats:
    """Of the arms that a plug-in rule would launch, launch the one with the highest estimate."""
    if experiments.arms == 1:
        return chances
    estimate = np.ascontiguousarray(experiments.estimate.reshape(-1, experiments.arms).T)
    passes = np.ascontiguousarray(chances.reshape(-1, experiments.arms).T)
    launched = passes.copy()
    for arm in range(experiments.arms):
        for rival in range(arm):
            ahead = estimate[rival] >= estimate[arm]
            launched[arm] *= 1 - passes[rival] * ahead
            launched[rival] *= 1 - passes[arm] * ~ahead
    return launched.T.ravel()
