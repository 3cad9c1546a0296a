"""A methodology as it runs: a chain of steps, whose outputs are checked against the contract."""

from collections.abc import Callable
from typing import Any, NoReturn

import attrs
import numpy as np

from splitbench.contract.arrays import Floats, Integers
from splitbench.contract.errors import InputError, NotApplicable, PluginError
from splitbench.contract.looks import Look
from splitbench.contract.methodology import Level, Methodology
from splitbench.contract.outputs import Answer, Kind, Output
from splitbench.contract.views import Split
from splitbench.scoring.one_by_one import answer_of
from splitbench.scoring.stopping import follow, schedule_of
from splitbench.splitting.splitter import Piece


@attrs.frozen(eq=False)
class Pipeline:
    """Steps that each feed their ``Estimate`` to the next, under the name of their row."""

    label: str
    steps: tuple[Methodology, ...]

    def __attrs_post_init__(self) -> None:
        for earlier, later in zip(self.steps, self.steps[1:], strict=False):
            if earlier.output.decides:
                raise InputError(f"In {self.label}, {earlier.name} is a rule, so it must be last.")
            if later.level != "summary" and not (earlier.reduces and later.reduces):
                raise InputError(
                    f"In {self.label}, {later.name} has level={later.level!r}, so it must be first."
                )

    @property
    def output(self) -> Output:
        return self.steps[-1].output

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
    def reducer(self) -> tuple[Methodology, ...]:
        """The steps that read units or moments. Their output is stored under ``reducer_key``."""
        return tuple(step for step in self.steps if step.reduces)

    @property
    def reducer_key(self) -> str:
        return "+".join(f"{step.origin.distribution}/{step.label}" for step in self.reducer)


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

    def __call__(self, piece: Piece, latest: dict[int, Answer] | None = None) -> Answer:
        """Return the last step's checked answer to each training value.

        ``latest`` keeps a first step's answer on this piece, for a chain that shares the step.
        """
        last, step = len(self.functions) - 1, self.pipeline.steps[-1]
        if step.output.sequential:
            return self._sequential(piece)
        latest, view, key = {} if latest is None else latest, piece.training, id(self.functions[0])
        if key not in latest or not self.pipeline.steps[0].fits:
            latest.clear()
            latest[key] = self._step(0, view, piece)
        answer = latest[key]
        for index in range(1, last + 1):
            answer = self._step(index, _handed_on(answer, view), piece)
        if step.output.decides and step.level == "summary" and piece.arms_in_order is not None:
            return Answer(_one_launch(answer.value, piece.arms_in_order))
        return answer

    def view_after(self, count: int, piece: Piece) -> Split:
        """Return what the first ``count`` steps hand to the next."""
        return self._through(range(count), piece.training, piece)

    def _sequential(self, piece: Piece) -> Answer:
        """Run every step that reads summaries afresh at each look."""
        if piece.paths is None or self.pipeline.level == "experiment":
            raise NotApplicable(
                "is a stopping rule, so it runs only on a board that takes looks at single tests"
            )
        reducer = self.pipeline.reducer_key if self.pipeline.reducer else None
        first, last = len(self.pipeline.reducer), len(self.functions) - 1
        final = self.view_after(first, piece)
        final.variance  # noqa: B018 (a path needs one, so a reducer that gives none fails here)
        wanted = schedule_of(self.functions[last], piece.paths.planned)
        stages = piece.stages(final, reducer, wanted)
        fractions = tuple(stage.fraction for stage in stages)

        def decide(view: Split, fraction: float) -> Floats:
            view = self._through(range(first, last), view, piece)
            look = Look.at(view, fraction, fractions)
            return self._step(last, look, piece).value

        return follow(stages, decide)

    def _through(self, steps: range, view: Split, piece: Piece) -> Split:
        for index in steps:
            view = _handed_on(self._step(index, view, piece), view)
        return view

    def _step(self, index: int, view: Split, piece: Piece) -> Answer:
        step, function = self.pipeline.steps[index], self.functions[index]
        if function is None:
            stored = piece.reduced[self.pipeline.reducer_key]
            variance = None if np.isnan(stored.variance).all() else stored.variance
            return Answer(stored.estimate, variance)
        if step.level == "summary":
            return answer_of(step, function, view)
        whole = piece.experiments
        assert whole is not None
        return step.output.checked_for_arms(function(whole), whole.estimate.shape)


def _handed_on(answer: Answer, view: Split) -> Split:
    """Return a step's answer to ``view`` as the next step sees it."""
    variance = answer.checked_variance()
    known: Any = {"context": view.context, "sizes": view.sizes, "share": view.share}
    if variance is None:
        return _WithoutVariance(answer.value, answer.value, **known)
    return Split(answer.value, variance, **known)


def _one_launch(chances: Floats, order: Integers) -> Floats:
    """Of the arms that a plug-in rule would launch, launch the one with the highest estimate."""
    launched, unclaimed = np.empty(len(chances)), np.ones(order.shape[1])
    for arms in order:
        launched[arms] = taken = chances.take(arms) * unclaimed
        unclaimed -= taken
    return launched
