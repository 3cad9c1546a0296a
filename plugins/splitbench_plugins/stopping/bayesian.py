"""Stopping rules that weigh what a decision may cost."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

import splitbench as sb
from splitbench_plugins.fitted.npmle import Npmle
from splitbench_plugins.stopping.simple import outside, require

#: The unit normal loss function, E max(Z − z, 0), on a log scale.
_Z = np.linspace(8, 0, 401)
_LOG_LOSS = np.log(np.exp(-(_Z**2) / 2) / math.sqrt(2 * math.pi) - _Z * ndtr(-_Z))

_ROW_STEP = 0.15  # in log standard error
_Z_STEP, _CELLS = 0.1, 120
_GRID = (np.arange(_CELLS) - _CELLS / 2 + 0.5) * _Z_STEP
_USUAL_PRICE = 0.25


@sb.stopping_rule
def expected_loss(look: sb.Look, *, share: float = 0.01, threshold: float | None = None) -> Any:
    """Stop once the better choice is expected to lose less than a threshold.

    The threshold is in the metric's unit, or else ``share`` of the planned standard error. The look
    is read as a normal posterior, so the prior is flat unless a shrinker comes first in a chain.
    See Stucchio, "Bayesian A/B Testing at VWO".
    """
    require(*(("share", share) if threshold is None else ("threshold", threshold)), 0)
    in_errors = (
        share * math.sqrt(look.fraction) if threshold is None else threshold / look.std_error
    )
    bar = np.interp(np.log(in_errors), _LOG_LOSS, _Z)
    return outside(look, -bar, bar)


@sb.stopping_rule
class OptimalStopping:
    """The rule with the highest net value under the fitted prior, by backward induction.

    The prior is that of npmle. See Chick and Frazier, "Sequential Sampling with Economics of
    Selection Procedures".

    Parameters
    ----------
    cost
        What a launch costs, in the metric's unit.
    sample_cost
        What a test's whole planned sample costs, in that unit. By default a quarter of what the
        prior expects a whole test to earn.
    """

    def __init__(self, cost: float = 0.0, sample_cost: float | None = None) -> None:
        if not math.isfinite(cost) or not 0 <= (sample_cost or 0) < math.inf:
            raise sb.InputError("cost must be finite, and sample_cost finite and at least 0.")
        self.cost, self.sample_cost = cost, sample_cost

    def fit(self, history: sb.History) -> None:
        learner = Npmle()
        learner.fit(history)
        self.prior = learner.prior
        if self.sample_cost is None:
            gain = np.maximum(learner(history).value - self.cost, 0)
            self.sample_cost = _USUAL_PRICE * float(np.average(gain, weights=history.weight))
        self._unit = math.sqrt(np.median(history.variance)) or 1.0
        self._policies: dict[Any, NDArray[np.int8]] = {}

    def __call__(self, look: sb.Look) -> Any:
        planned = np.log(look.variance * (look.fraction / self._unit**2)).clip(-200, 200)
        row = np.rint(planned / (2 * _ROW_STEP)).astype(np.intp)
        lowest = int(row.min())
        row -= lowest
        table = np.zeros((row.max() + 1, _CELLS), dtype=np.int8)
        for each in np.flatnonzero(np.bincount(row)).tolist():
            key = (lowest + each, look.fractions)
            if key not in self._policies:
                error = self._unit * math.exp(key[0] * _ROW_STEP)
                self._policies[key] = self._policy(error, look.fractions)
            table[each] = self._policies[key][look.index]
        cell = (look.estimate - self.cost) / (look.std_error * _Z_STEP) + _CELLS / 2
        return table.ravel().take(row * _CELLS + cell.clip(0, _CELLS - 1).astype(np.intp))

    def _policy(self, error: float, fractions: tuple[float, ...]) -> NDArray[np.int8]:
        """Return looks × cells of actions, for a test whose planned standard error is this.

        Values are in that unit, and multiplied by the estimate's marginal density. Expectations
        then step back by the law of an estimate given the next, which is free of the prior.
        """
        means = ((self.prior.means - self.cost) / error)[:, None]
        variances, t = (self.prior.variances / error**2)[:, None], np.array(fractions)
        estimate = _GRID / np.sqrt(t)[:, None]
        precision, gap = 1 / (variances + 1 / t[:, None, None]), estimate[:, None] - means
        each = np.exp(-np.minimum(gap * gap * precision, 1000) / 2) * np.sqrt(precision)
        density = self.prior.shares @ each
        gain = self.prior.shares @ (each * (means + variances * precision * gap))
        actions = np.where(gain > 0, sb.LAUNCH, sb.STOP).astype(np.int8)
        option = np.zeros(_CELLS)  # what waiting adds to the better choice
        for now in reversed(range(len(t) - 1)):
            step = math.sqrt(1 / t[now] - 1 / t[now + 1])
            apart = (estimate[now][:, None] - estimate[now + 1]) / step
            kernel = np.exp(-np.minimum(apart * apart, 200) / 2)
            kernel *= _Z_STEP / (step * math.sqrt(2 * math.pi * t[now + 1]))
            # Waiting pays only where it would reverse the choice.
            losses, wins = (option + np.maximum(np.outer([-1, 1], gain[now + 1]), 0)) @ kernel.T
            price = (self.sample_cost or 0) / error * (t[now + 1] - t[now]) * density[now]
            option = np.maximum(np.where(gain[now] > 0, losses, wins) - price, 0)
            actions[now][option > 0] = sb.CONTINUE
        return actions
