"""The kinds of output, each with the one check that a plugin's answer must pass.

A methodology returns one kind. A performance function reads one, from every methodology of the
same ``kind``. A new one is a subclass of ``Output`` and an entry in ``OUTPUTS``.
"""

import abc
import math
from typing import Any, Literal, TypeAlias

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats, read_only
from splitbench.contract.errors import NotApplicable, PluginError
from splitbench.contract.experiments import NO_LAUNCH
from splitbench.contract.looks import CONTINUE, LAUNCH, STOP, Decision
from splitbench.contract.views import Estimate

Kind: TypeAlias = Literal["estimator", "rule"]
Shape: TypeAlias = tuple[int, ...]


@attrs.frozen(eq=False)
class Answer:
    """Each input's estimate or probability of launching.

    ``variance`` is as it was returned. ``fraction`` is the share of the sample that a stopping rule
    is expected to use.
    """

    value: Floats
    variance: Any = None
    fraction: Floats | None = None

    def checked_variance(self) -> Floats | None:
        """The variance, which is checked only for those that read it."""
        if self.variance is None:
            return None
        variance = _finite(self.variance, self.value.shape, "variance")
        if variance.min() < 0:
            raise PluginError(f"returned a negative variance ({variance.min():g})")
        return variance


class Output(abc.ABC):
    """What a methodology returns, or a performance function reads."""

    #: Methodologies of one kind share boards.
    kind: Kind
    #: A decision has no unit and no variance, ends its chain, and has launches to count.
    decides: bool
    #: Whether it is asked for at every look, and not only at the end.
    sequential = False
    #: What a valid answer is, for each input and for whole experiments.
    contract: str
    experiment_contract: str

    @abc.abstractmethod
    def checked(self, returned: Any, shape: Shape) -> Answer:
        """Return what a plugin returned for inputs of this shape, or raise ``PluginError``."""

    def checked_for_arms(self, returned: Any, shape: Shape) -> Answer:
        """The same for whole experiments, whose arms are the last axis. The answer is flat."""
        answer = self.checked(returned, shape)
        variance = None if answer.variance is None else np.broadcast_to(answer.variance, shape)
        return Answer(answer.value.ravel(), None if variance is None else variance.ravel())

    @abc.abstractmethod
    def unit(self, std_error: Any) -> Any:
        """The natural size of an answer, on data with this standard error."""

    def read(self, answer: Answer) -> Any:
        """Return a performance function's ``output``, or raise ``NotApplicable``."""
        return read_only(answer.value)

    def made_up(self, estimate: Floats, launch: Floats, variance: Floats) -> Any:
        """Return an ``output`` on which to try a performance function, from the parts it reads."""
        return self.read(Answer(launch if self.decides else estimate, variance))

    @abc.abstractmethod
    def misses(self, estimate: Floats, error: Floats) -> list[tuple[Floats, Floats]]:
        """Values and effects, the largest of whose scores is the size of a typical mistake."""


class Estimates(Output):
    kind = "estimator"
    decides = False
    contract = "finite numbers, or Estimate(value, variance)"
    experiment_contract = "finite numbers, splits × experiments × arms"

    def checked(self, returned: Any, shape: Shape) -> Answer:
        if isinstance(returned, Estimate):
            return Answer(_finite(returned.value, shape, "estimate"), returned.variance)
        return Answer(_finite(returned, shape, "estimate"))

    def unit(self, std_error: Any) -> Any:
        return std_error

    def misses(self, estimate: Floats, error: Floats) -> list[tuple[Floats, Floats]]:
        return [(estimate + error, estimate - error)]


class EstimatesWithVariance(Estimates):
    def read(self, answer: Answer) -> Estimate:
        variance = answer.checked_variance()
        if variance is None or variance.min() == 0:
            raise NotApplicable("states no variance above zero, as Estimate(value, variance)")
        return Estimate(read_only(answer.value), read_only(variance))


class Launches(Output):
    kind = "rule"
    decides = True
    contract = "true, false or probabilities from 0 to 1"
    experiment_contract = (
        "splits × experiments integers, each an arm's index or NO_LAUNCH; or splits × "
        "experiments × arms probabilities that add up to at most 1"
    )

    def checked(self, returned: Any, shape: Shape) -> Answer:
        values = _shaped(returned.value if isinstance(returned, Estimate) else returned, shape)
        if values.dtype.kind != "b" and not (values.min() >= 0 and values.max() <= 1):
            wrong = values[~((values >= 0) & (values <= 1))][0]
            raise PluginError(
                f"returned {wrong:g}, where a rule gives true, false or a probability"
            )
        return Answer(values.astype(np.float64, copy=False))

    def checked_for_arms(self, returned: Any, shape: Shape) -> Answer:
        if np.ndim(returned) == len(shape):
            chances = self.checked(returned, shape).value
            if chances.sum(axis=-1).max() > 1 + 1e-9:
                raise PluginError("launched more than one arm of an experiment")
            return Answer(chances.ravel())
        chosen, arms = _shaped(returned, shape[:-1]), shape[-1]
        if chosen.dtype.kind not in "iu" or chosen.min() < NO_LAUNCH or chosen.max() >= arms:
            raise PluginError(
                "must return the index of the arm to launch, as an integer from 0 to "
                f"{arms - 1}, or splitbench.NO_LAUNCH"
            )
        return Answer(np.eye(arms + 1, arms).take(chosen, axis=0).ravel())

    def unit(self, std_error: Any) -> Any:
        return 1.0

    def misses(self, estimate: Floats, error: Floats) -> list[tuple[Floats, Floats]]:
        size = np.abs(estimate) + error
        return [(np.ones(len(size)), size), (np.zeros(len(size)), size)]


class Stops(Launches):
    sequential = True
    contract = "splitbench.LAUNCH, STOP or CONTINUE"

    def checked(self, returned: Any, shape: Shape) -> Answer:
        actions = _shaped(returned, shape)
        if actions.dtype.kind == "b":
            raise PluginError(
                f"returned true or false, where a stopping rule gives {self.contract}"
            )
        if actions.dtype.kind == "f" or actions.min() < STOP or actions.max() > LAUNCH:
            for wrong in actions[(np.abs(actions) != LAUNCH) & (actions != CONTINUE)][:1]:
                raise PluginError(
                    f"returned {wrong:g}, where a stopping rule gives {self.contract}"
                )
        return Answer(actions)

    def read(self, answer: Answer) -> Decision:
        used = np.ones(len(answer.value)) if answer.fraction is None else answer.fraction
        return Decision(answer.value, used)

    def made_up(self, estimate: Floats, launch: Floats, variance: Floats) -> Decision:
        return Decision(launch, np.full(len(launch), 0.6))


#: By the name that ``performance_function`` takes as its ``kind``.
OUTPUTS: dict[str, Output] = {
    "estimator": Estimates(),
    "estimator-with-variance": EstimatesWithVariance(),
    "rule": Launches(),
    "stopping-rule": Stops(),
}


def _finite(returned: Any, shape: Shape, what: str) -> Floats:
    if not shape and isinstance(returned, float) and math.isfinite(returned):
        return np.array(returned)  # a call for each partition of each test must be cheap
    values = _shaped(returned, shape).astype(np.float64, copy=False)
    flat = values.ravel()
    # One dot product is the cheapest way to see a NaN or an infinity anywhere.
    if not np.isfinite(flat @ flat) and not np.isfinite(flat).all():
        raise PluginError(f"returned {flat[~np.isfinite(flat)][0]} as its {what}")
    return values


def _shaped(returned: Any, shape: Shape) -> Array:
    values = np.asarray(returned.filled(np.nan) if np.ma.is_masked(returned) else returned)
    if values.dtype.kind not in "biuf":
        held = f"values of type {values.dtype}" if values.ndim else f"{returned!r:.40}"
        raise PluginError(f"returned {held}, where numbers are needed")
    if values.ndim == 0:
        return np.full(shape, values)
    if values.shape != shape:
        wanted = "one value for each input" if shape else "one number"
        raise PluginError(f"returned the wrong shape ({values.shape} for {shape}): give {wanted}")
    return values
