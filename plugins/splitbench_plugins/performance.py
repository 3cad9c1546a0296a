"""Performance functions. The first four are table 1 of Kessler, McQueen and Rokkanen."""

from typing import Any

import numpy as np

import splitbench as sb


@sb.performance_function(kind="estimator", better="zero")
class Bias:
    """The estimate minus the true effect."""

    def ideal(self, output: sb.Floats, effect: sb.Floats) -> sb.Floats:
        return output - effect

    def score(self, output: sb.Floats, proxy: sb.Proxy) -> sb.Floats:
        return self.ideal(output, proxy.estimate)


@sb.performance_function(kind="estimator", better="lower")
class SquaredError:
    """The squared distance from the estimate to the true effect, whose mean is the MSE."""

    def ideal(self, output: sb.Floats, effect: sb.Floats) -> sb.Floats:
        error = output - effect
        error *= error
        return error

    def score(self, output: sb.Floats, proxy: sb.Proxy) -> sb.Floats:
        score = self.ideal(output, proxy.estimate)
        score -= proxy.variance
        return score


@sb.performance_function(kind="rule", better="higher")
class LaunchOnlyValue:
    """The true effect, less `cost`, of what is launched."""

    def __init__(self, cost: float = 0.0) -> None:
        self.cost = cost

    def ideal(self, output: sb.Floats, effect: sb.Floats) -> sb.Floats:
        return output * (effect - self.cost if self.cost else effect)

    def score(self, output: sb.Floats, proxy: sb.Proxy) -> sb.Floats:
        return self.ideal(output, proxy.estimate)


@sb.performance_function(kind="rule", better="higher")
class DecisionValue(LaunchOnlyValue):
    """The true effect, less `cost`, of what is launched, and minus that of what is not."""

    def ideal(self, output: sb.Floats, effect: sb.Floats) -> sb.Floats:
        return super().ideal(2 * output - 1, effect)


@sb.performance_function(kind="estimator", better="zero")
class Exaggeration(Bias):
    """The winner's curse, or type M error: how far the estimate overshoots in its own direction."""

    def ideal(self, output: sb.Floats, effect: sb.Floats) -> sb.Floats:
        return np.sign(output) * (output - effect)


@sb.performance_function(kind="estimator-with-variance", better="zero")
class Calibration:
    """Squared error over the stated variance, less 1: above zero, stated errors are too small."""

    def ideal(self, output: sb.Estimate, effect: sb.Floats) -> Any:
        return (output.value - effect) ** 2 / output.variance - 1

    def score(self, output: sb.Estimate, proxy: sb.Proxy) -> Any:
        return self.ideal(output, proxy.estimate) - proxy.variance / output.variance


@sb.performance_function(kind="estimator-with-variance", better="lower", relative=False)
class DawidSebastiani(Calibration):
    """Squared error over the stated variance, plus its log: lowest if both honest and precise.

    A proper scoring rule for a mean and a variance. See Dawid and Sebastiani, "Coherent Dispersion
    Criteria for Optimal Experimental Design".
    """

    def ideal(self, output: sb.Estimate, effect: sb.Floats) -> Any:
        return super().ideal(output, effect) + 1 + np.log(output.variance)


@sb.hookimpl
def splitbench_performance_functions() -> list[Any]:
    return [
        Bias,
        SquaredError,
        DecisionValue,
        LaunchOnlyValue,
        Exaggeration,
        Calibration,
        DawidSebastiani,
    ]
