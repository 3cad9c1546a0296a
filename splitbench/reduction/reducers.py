"""Call a unit-level methodology on each partition of a test, and hold it to its contract."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from splitbench.contract.arrays import Floats, Integers
from splitbench.contract.errors import InputError, NotApplicable, PluginError
from splitbench.contract.methodology import Methodology
from splitbench.contract.units import Units
from splitbench.corpus.units.experiments import Test
from splitbench.execution import guard, supervisor
from splitbench.reduction.plain import Prepared
from splitbench.reduction.views import moments_view, units_views
from splitbench.splitting.partitions import PartitionScheme

#: A rule gives most partitions one answer, even if it mixes them. So it is also probed among
#: decoys, whose effect is larger or smaller by this many standard errors.
_DECOYS = (1000.0, -1000.0)


@attrs.frozen
class Fault:
    """Why a methodology is off the boards."""

    reason: str
    skipped: bool = False


@attrs.frozen(kw_only=True)
class Caller:
    """How reducers are called.

    Attributes
    ----------
    probe
        Whether to check that answers are repeatable, and do not mix partitions.
    """

    plan: PartitionScheme
    timeout: float | None
    probe: bool

    def reduce(self, reducer: Methodology, experiment: Prepared) -> Floats | Fault:
        """Return tests × (value, variance) × partitions, with the whole sample last."""
        if reason := supervisor.casualty(_name(reducer)):
            return Fault(reason)
        outputs = np.full((len(experiment.tests), 2, self.plan.size + 1), np.nan)
        for output, test in zip(outputs, experiment.tests, strict=True):
            if test is None:
                continue
            # An estimator's answer is turned afterwards, so that it can tell the tails apart.
            sign = test.sign if reducer.output.decides else 1.0
            on_level = self._on_moments if reducer.level == "moments" else self._on_units
            try:
                with np.errstate(all="ignore"):
                    output[:] = on_level(reducer, test, sign)
            except NotApplicable as reason:
                return Fault(str(reason), skipped=True)
            except InputError as error:
                if reducer.parameters:
                    raise InputError(f"{reducer.label}: {error}") from error
                return Fault(str(error))
            except PluginError as error:
                metric = f", metric {test.record.metric}" if test.record.metric else ""
                return Fault(
                    f"{error}, on experiment {experiment.name}, arm {test.record.arm}{metric}"
                )
        return outputs

    def _on_moments(self, reducer: Methodology, test: Test, sign: float) -> Floats:
        def ask(rows: Integers | None = None, lift: Floats | None = None) -> Floats:
            view = moments_view(test, self.plan, sign, rows, lift)
            return self._ask(reducer, view, view.control.n.shape)

        together = ask()
        if not self.probe:
            return together
        _require_repeatable(together, ask(), reducer, test)
        parts = np.arange(1), np.arange(self.plan.size // 2, self.plan.size)
        pairs = [(together[:, rows], ask(rows)) for rows in parts]
        for lift in _decoys(reducer, test):
            with _refusal_ignored():
                among = ask(np.zeros(5, dtype=np.intp), lift * np.array([1, 1, 0, 1, 1]))
                pairs.append((together[:, 0], among[:, 2]))
        if not all(_agree(*pair, reducer, test) for pair in pairs):
            raise PluginError(
                "does not answer for each partition on its own: one's output changes with "
                "the others in the call, which hold its held-out units"
            )
        return together

    def _on_units(self, reducer: Methodology, test: Test, sign: float) -> Floats:
        def views(*rows: int) -> Iterator[Units]:
            return units_views(test, self.plan, sign, list(rows))

        answers = [self._ask(reducer, view, ()) for view in views(*range(self.plan.size))]

        def ask_again() -> None:
            """This shows any memory of the other partitions' units."""
            _require_repeatable(answers[0], self._ask(reducer, next(views(0)), ()), reducer, test)

        if self.probe:
            ask_again()
            for lift in _decoys(reducer, test):
                [view] = views(0)
                arm = view.treatment.with_outcome(
                    view.treatment.outcome + lift * view.treatment.denominator
                )
                with _refusal_ignored():
                    self._ask(reducer, attrs.evolve(view, treatment=arm), ())
                ask_again()
        return np.array([*answers, self._ask(reducer, next(views(self.plan.size)), ())]).T

    def _ask(self, reducer: Methodology, view: object, shape: tuple[int, ...]) -> Floats:
        def call() -> Floats:
            return checked_output(reducer.build()(view), shape, reducer)

        return guard.call_named(_name(reducer), call, self.timeout)


def _name(reducer: Methodology) -> str:
    return f"reducer {reducer.label}"


def _decoys(reducer: Methodology, test: Test) -> list[float]:
    error = math.sqrt(test.record.variance)
    return [size * error for size in _DECOYS] if reducer.output.decides else []


@contextlib.contextmanager
def _refusal_ignored() -> Iterator[None]:
    """A decoy may be impossible, as a rate above 1 is, so a plugin may fail on it."""
    try:
        yield
    except guard.Overdue:
        raise
    except (PluginError, NotApplicable, InputError):
        pass


def checked_output(returned: Any, shape: tuple[int, ...], reducer: Methodology) -> Floats:
    """Return the value over the variance, which is NaN where none is given."""
    answer = reducer.output.checked(returned, shape)
    variance = answer.checked_variance()
    return np.array([answer.value, answer.value * np.nan if variance is None else variance])


def _agree(first: Floats, second: Floats, reducer: Methodology, test: Test) -> bool:
    error = reducer.output.unit(np.sqrt(test.record.variance))
    return all(
        np.allclose(a, b, rtol=1e-6, atol=1e-6 * size, equal_nan=True)
        for a, b, size in zip(first, second, (error, error**2), strict=True)
    )


def _require_repeatable(first: Floats, again: Floats, reducer: Methodology, test: Test) -> None:
    if not _agree(first, again, reducer, test):
        raise PluginError(
            "gives another answer each time for the same units. A methodology must be "
            "deterministic: seed any generator inside it, and remember nothing between calls"
        )
