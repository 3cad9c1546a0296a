"""Find a formula for a methodology, and measure how far the two disagree."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import attrs
import numpy as np

from splitbench.contract.arrays import Floats
from splitbench.contract.errors import InputError, PluginError
from splitbench.formulas.formula import Formula
from splitbench.formulas.splines import spline
from splitbench.formulas.sql import to_sql
from splitbench.formulas.tracing import trace

#: From estimates and standard errors to estimates, or to probabilities of launching.
Function: TypeAlias = Callable[[Any, Any], Any]

#: The error that a formula aims to stay below, in standard errors.
TOLERANCE = 0.01
#: The largest z, and the factor beyond the corpus's standard errors. The second serves a
#: methodology that fails on the first, or that no formula follows there.
_REACHES = ((1000.0, 1e4), (20.0, 2.0))
#: A trace holds at any range, so a spline must reach this far to replace one for its length alone.
_FAR_REACH, _LONG_SQL = (1e6, 1e7), 20_000
_FARTHEST_CUTOFF = 1e9
_MOST_PIECES, _FEW_PIECES = 400, 50
_POINTS = 20_000


@attrs.frozen
class Accuracy:
    """How closely a formula follows its methodology.

    Attributes
    ----------
    method
        ``"traced"`` for the methodology's own arithmetic, or ``"spline"`` for an approximation.
    largest_error
        In standard errors: of an estimate, or of a rule's cut-off. For a rule with no single
        cut-off, it is in the probability of launching.
    largest_z, std_errors
        The range over which that was measured.
    """

    method: str
    largest_error: float
    largest_z: float
    std_errors: tuple[float, ...]


def cutoffs(rule: Function, std_error: Floats) -> Floats:
    """Return the z above which a rule launches at each standard error, by bisection."""
    low, step = np.full(len(std_error), -np.arcsinh(_FARTHEST_CUTOFF)), np.arcsinh(_FARTHEST_CUTOFF)
    for _ in range(50):
        low += step * (rule(np.sinh(low + step) * std_error, std_error) <= 0.5)
        step /= 2
    found: Floats = np.sinh(low + step)
    return found


def export(
    function: Function, symbolic: Function, std_errors: Floats, *, decides: bool
) -> tuple[Formula, Accuracy]:
    """Return the first formula for ``function`` that is close enough, or else the closest."""

    def target(reach: float, factor: float) -> _Target:
        errors = (float(std_errors.min() / factor), float(std_errors.max() * factor))
        return _Target(function, decides, reach, errors)

    def shorter(length: int) -> tuple[Formula, Accuracy] | None:
        with contextlib.suppress(PluginError, InputError):
            if (far := target(*_FAR_REACH)).has_one_variable():
                formula, accuracy = far.approximated(1, _FEW_PIECES)
                if _is_close(accuracy) and len(to_sql(formula)) < length:
                    return formula, accuracy
        return None

    found = []
    for reach, factor in _REACHES:
        try:
            for formula, accuracy in target(reach, factor).formulas(symbolic):
                if _is_close(accuracy):
                    length = len(to_sql(formula)) if accuracy.method == "traced" else 0
                    return (length > _LONG_SQL and shorter(length)) or (formula, accuracy)
                found.append((formula, accuracy))
        except PluginError:
            if (reach, factor) == _REACHES[-1]:
                raise
    return min(found, key=lambda each: each[1].largest_error)


def _is_close(accuracy: Accuracy) -> bool:
    return accuracy.largest_error <= 0.8 * TOLERANCE  # a lattice may miss the worst


class _Target:
    """A methodology over a range of z and of standard errors, with its answers on a lattice."""

    def __init__(
        self, function: Function, decides: bool, reach: float, errors: tuple[float, float]
    ) -> None:
        self._function, self._decides, self._reach, self._errors = function, decides, reach, errors
        # A Fibonacci lattice, even in asinh z and the log standard error.
        z = np.sinh(np.arcsinh(reach) * np.linspace(-1, 1, _POINTS))
        error = errors[0] * (errors[1] / errors[0]) ** (np.arange(_POINTS) * (5**0.5 - 1) / 2 % 1)
        self._points = z * error, error
        self._answers = function(*self._points)
        self._is_binary = decides and np.isin(self._answers, (0, 1)).all()
        self._has_cutoff = False
        if self._is_binary:
            # Where lower is better, a rule launches below its cut-off.
            self._side = -1 if self._answers[z < 0].sum() > self._answers[z > 0].sum() else 1
            self._cutoffs = self._cutoffs_of(function, error[::20])
            self._has_cutoff = (self._answers[::20] == (self._side * z[::20] > self._cutoffs)).all()

    def _cutoffs_of(self, rule: Function, std_error: Floats) -> Floats:
        return cutoffs(lambda estimate, error: rule(self._side * estimate, error), std_error)

    def formulas(self, symbolic: Function) -> Iterator[tuple[Formula, Accuracy]]:
        """Yield the trace, then splines in z, then splines in the estimate itself."""
        traced = None
        with contextlib.suppress(Exception):  # a plugin may do anything with its supposed arrays
            formula = trace(symbolic)
            to_sql(formula)
            traced = self._measured(formula, "traced")
        if traced:
            yield traced
        for power in (1,) if self._has_cutoff else (1, 0):
            yield self.approximated(power, _MOST_PIECES)

    def approximated(self, power: int, pieces: int) -> tuple[Formula, Accuracy]:
        return self._measured(trace(self._spline(power, pieces)), "spline")

    def has_one_variable(self) -> bool:
        """Whether it is a cut-off in the standard error, or an estimator of z alone."""
        if self._decides:
            return self._has_cutoff
        estimate, error = (each[::20] for each in self._points)
        doubled = self._function(2 * estimate, 2 * error)
        return bool((np.abs(doubled - 2 * self._answers[::20]) <= TOLERANCE * error).all())

    def _measured(self, formula: Formula, method: str) -> tuple[Formula, Accuracy]:
        error = self._points[1]
        if self._has_cutoff:
            misses = self._cutoffs_of(formula, error[::20]) - self._cutoffs
        else:
            misses = (formula(*self._points) - self._answers) / (1 if self._decides else error)
        largest = float(np.nan_to_num(np.abs(misses), nan=np.finfo(float).max).max())
        return formula, Accuracy(method, largest, self._reach, self._errors)

    def _spline(self, power: int, most_pieces: int) -> Function:
        """Measure estimates in the standard error to this power. A rule's cut-off is smooth."""
        function, (least, most) = self._function, self._errors

        def unit(error: Any) -> Any:
            return error if power else least

        def target(z: Floats, log_error: Floats) -> Any:
            error = np.exp(log_error)
            if self._has_cutoff:
                each, index = np.unique(error, return_inverse=True)
                return self._cutoffs_of(function, each)[index]
            return function(z * unit(error), error) / (1 if self._decides else unit(error))

        def tolerance(log_error: Floats) -> Any:
            return TOLERANCE / 3 * (1 if power or self._decides else np.exp(log_error) / least)

        reach = self._reach * most / unit(most)
        pieces = spline(
            target, np.array([[-reach, reach], np.log(self._errors)]), tolerance, most_pieces
        )

        def approximation(estimate: Any, error: Any) -> Any:
            value = pieces(estimate / unit(error), np.log(error))
            if self._has_cutoff:
                return self._side * estimate > value * error
            if self._decides:
                return value > 0.5 if self._is_binary else np.clip(value, 0, 1)
            return value * unit(error)

        return approximation
