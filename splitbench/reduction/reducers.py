"""Call a unit-level methodology on each partition of a test, and hold it to its contract."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.errors import InputError, NotApplicable, PluginError
from splitbench.contract.methodology import Methodology
from splitbench.contract.units import Units
from splitbench.contract.views import Estimate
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
            sign = test.sign if reducer.kind == "rule" else 1.0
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
    return [size * error for size in _DECOYS] if reducer.kind == "rule" else []


@contextlib.contextmanager
def _refusal_ignored() -> Iterator[None]:
    """A decoy may be impossible, as a rate above 1 is, so a plugin may fail on it."""
    try:
        yield
    except guard.Overdue:
        raise
    except (PluginError, NotApplicable, InputError):
        pass


def checked_output(answer: Any, shape: tuple[int, ...], reducer: Methodology) -> Floats:
    given = isinstance(answer, Estimate)
    if not shape and reducer.kind == "estimator":  # the usual answers, checked without arrays
        value, variance = (answer.value, answer.variance) if given else (answer, 0.0)
        usual = isinstance(value, float) and isinstance(variance, float)
        if usual and math.isfinite(value + variance) and variance >= 0:
            return np.array([value, variance if given else np.nan])
    output = np.full((2, *shape), np.nan)
    output[0] = _numbers(answer.value if given else answer, shape, "answer")
    if reducer.kind == "rule":
        if (outside := np.abs(output[0] - 0.5) > 0.5).any():
            wrong = output[0][outside][0]
            raise PluginError(
                f"returned {wrong:g}, where a rule gives true, false or a probability"
            )
    elif given and answer.variance is not None:
        output[1] = _numbers(answer.variance, shape, "variance")
        if (least := output[1].min()) < 0:
            raise PluginError(f"returned a negative variance ({least:g})")
    return output


def _numbers(answer: Any, shape: tuple[int, ...], what: str) -> Array:
    values = np.asarray(answer.filled(np.nan) if np.ma.is_masked(answer) else answer)
    if values.dtype.kind not in "biuf":
        raise PluginError(f"returned {answer!r:.40} as its {what}, where a number is needed")
    if values.shape not in ((), shape):
        wanted = "one value for each partition" if shape else "one number"
        raise PluginError(f"returned the wrong shape ({values.shape}): give {wanted}")
    if not (finite := np.isfinite(values)).all():
        raise PluginError(f"returned {values[~finite][0]} as its {what}")
    return values


def _agree(first: Floats, second: Floats, reducer: Methodology, test: Test) -> bool:
    error = 1.0 if reducer.kind == "rule" else np.sqrt(test.record.variance)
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
