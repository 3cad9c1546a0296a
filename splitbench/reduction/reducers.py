"""Call a unit-level methodology on each partition of a test, and hold it to its contract."""

import contextlib
import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from splitbench.contract.arrays import Floats, Integers
from splitbench.contract.errors import InputError, NotApplicable, PluginError
from splitbench.contract.units import Moments, Units
from splitbench.corpus.units.experiments import Test
from splitbench.execution import guard, supervisor
from splitbench.reduction.chains import Reducer
from splitbench.reduction.plain import Prepared
from splitbench.reduction.views import Partitions, units_views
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

    def reduce(self, reducer: Reducer, experiment: Prepared) -> Floats | Fault:
        """Return tests × what the reducer does × partitions, with the whole sample last."""
        if reason := supervisor.casualty(_name(reducer)):
            return Fault(reason)
        on_level = self._on_moments if reducer.takes_moments else self._on_units
        outputs = {}
        for place, test in enumerate(experiment.tests):
            if test is None:
                continue
            try:
                with np.errstate(all="ignore"):
                    outputs[place] = on_level(reducer, test)
            except NotApplicable as reason:
                return Fault(str(reason), skipped=True)
            except InputError as error:
                if reducer.steps[1:] or reducer.steps[0].parameters:
                    raise InputError(f"{reducer.label}: {error}") from error
                return Fault(str(error))
            except PluginError as error:
                metric = f", metric {test.record.metric}" if test.record.metric else ""
                return Fault(
                    f"{error}, on experiment {experiment.name}, arm {test.record.arm}{metric}"
                )
        return _stacked(
            [outputs.get(k, ()) for k in range(len(experiment.tests))], self.plan.size + 1
        )

    def _on_moments(self, reducer: Reducer, test: Test) -> Floats:
        def ask(rows: Integers | None = None, lift: Floats | None = None) -> Floats:
            view = Partitions(test, self.plan, rows, lift).moments(reducer.steps[0].caps_only)
            return self._ask(reducer, view, test)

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

    def _on_units(self, reducer: Reducer, test: Test) -> Floats:
        def first() -> Units:
            return next(units_views(test, self.plan, [0]))

        views = units_views(test, self.plan, list(range(self.plan.size + 1)))
        answers = [self._ask(reducer, next(views), test) for _ in range(self.plan.size)]

        def ask_again() -> None:
            """This shows any memory of the other partitions' units."""
            _require_repeatable(answers[0], self._ask(reducer, first(), test), reducer, test)

        if self.probe:
            ask_again()
            for lift in _decoys(reducer, test):
                view = first()
                arm = view.treatment.with_outcome(
                    view.treatment.outcome + lift * view.treatment.denominator
                )
                with _refusal_ignored():
                    self._ask(reducer, attrs.evolve(view, treatment=arm), test)
                ask_again()
        answers.append(self._ask(reducer, next(views), test))
        return _stacked([answer[:, None] for answer in answers], 1)[..., 0].T

    def _ask(self, reducer: Reducer, view: Units | Moments, test: Test) -> Floats:
        job = functools.partial(reducer, view, test.sign, test.key)
        return guard.call_named(_name(reducer), job, self.timeout)


def _stacked(outputs: Sequence[Any], width: int) -> Floats:
    """Stack outputs, with NaN for the rows that some lack: a cap's, or all of an unsplit test's."""
    table = np.full((len(outputs), max([2, *map(len, outputs)]), width), np.nan)
    for row, output in zip(table, outputs, strict=True):
        if len(output):
            row[: len(output)] = output
    return table


def _name(reducer: Reducer) -> str:
    return f"reducer {reducer.label}"


def _decoys(reducer: Reducer, test: Test) -> list[float]:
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


def _agree(first: Floats, second: Floats, reducer: Reducer, test: Test) -> bool:
    error = reducer.output.unit(np.sqrt(test.record.variance))
    return all(
        np.allclose(a, b, rtol=1e-6, atol=1e-6 * size, equal_nan=True)
        for a, b, size in zip(first[:2], second[:2], (error, error**2), strict=True)
    )


def _require_repeatable(first: Floats, again: Floats, reducer: Reducer, test: Test) -> None:
    if not _agree(first, again, reducer, test):
        raise PluginError(
            "gives another answer each time for the same units. A methodology must be "
            "deterministic: remember nothing between calls, and draw from the rng that random=True "
            "hands it"
        )
