"""The steps of a methodology that read units, as one function of a training view."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from splitbench.contract.arrays import Floats
from splitbench.contract.errors import InputError, PluginError
from splitbench.contract.methodology import Methodology
from splitbench.contract.outputs import Output
from splitbench.contract.units import Moments, Units
from splitbench.corpus.units.samples import Kept
from splitbench.reduction.views import moments_of, turned


@attrs.frozen(eq=False)
class Reducer:
    """Steps that each hand their units or moments to the next. The last one answers."""

    steps: tuple[Methodology, ...]

    @property
    def label(self) -> str:
        return "+".join(step.label for step in self.steps)

    @property
    def output(self) -> Output:
        return self.steps[-1].output

    @property
    def pure(self) -> bool:
        return all(step.pure for step in self.steps)

    @property
    def needs(self) -> Kept:
        if all(step.level == "moments" for step in self.steps):
            return Kept.SUMS
        return Kept.MEMBERS if self.takes_moments else Kept.ORDER

    @property
    def takes_moments(self) -> bool:
        """Whether it can answer for all partitions at once."""
        first, *rest = self.steps
        on_moments = all(step.level == "moments" for step in rest)
        return on_moments and (first.level == "moments" or first.caps_only)

    def __call__(
        self, view: Units | Moments, sign: float = 1.0, key: int = 0, built: Sequence[Any] = ()
    ) -> Floats:
        """Return the value, its variance or NaN, and the fields of the last ``Cap`` if any.

        An estimator sees outcomes as they were recorded, so that it can tell the tails apart. A
        rule sees them times ``sign``. ``key`` seeds any generator. Each step is built afresh,
        unless ``built`` holds them.
        """
        shape, cap = np.shape(view.control.n), None
        answer: Any = view
        for place, step in enumerate(self.steps):
            if not isinstance(answer, Units | Moments):
                raise InputError(self._ended_at(place - 1))
            view = answer
            if step.level == "moments" and isinstance(view, Units):
                view = moments_of(view)
            elif place and step.level == "units" and isinstance(view, Moments):
                raise InputError(self._ended_at(place - 1))
            function = built[place] if built else step.build()
            if step.random:
                function = functools.partial(function, rng=np.random.default_rng([key, place]))
            answer = function(turned(view) if step.output.decides and sign < 0 else view)
            if isinstance(answer, Units | Moments):
                answer, cap = _handed_on(answer, view, step), answer.cap or cap
        if isinstance(answer, Units | Moments):
            answer = answer.difference()
        checked = self.output.checked(answer, np.shape(view.control.n))
        variance = checked.checked_variance()
        rows = [checked.value, checked.value * np.nan if variance is None else variance]
        found = np.array(rows).reshape(2, *shape)
        return found if cap is None else np.concatenate([found, np.broadcast_arrays(*cap)])

    def _ended_at(self, place: int) -> str:
        earlier, later = self.steps[place : place + 2]
        return (
            f"{earlier.name} hands on no units for {later.name} to read. Put it last, as in "
            f"{later.name}+{earlier.name}, or have it return splitbench.Units."
        )


def most_needed(reducers: Mapping[str, Reducer]) -> Kept:
    return max((reducer.needs for reducer in reducers.values()), default=Kept.SUMS)


def _handed_on(answer: Units | Moments, view: Units | Moments, step: Methodology) -> Any:
    """Keep what is known of a test through a step that builds its answer from two arms alone."""
    if step.output.decides:
        raise PluginError("returned units, where a rule gives true, false or a probability")
    if isinstance(answer, Units) and min(answer.control.n, answer.treatment.n) < 2:
        raise PluginError(f"was left with an arm of fewer than 2 units by {step.name}")
    if answer.context is view.context:
        return answer
    names = answer.covariate_names or view.covariate_names
    return attrs.evolve(answer, context=answer.context or view.context, covariate_names=names)
