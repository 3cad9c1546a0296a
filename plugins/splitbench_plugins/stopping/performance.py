"""Performance functions that count the sample, as a share of each test's planned sample."""

from typing import Any

import splitbench as sb


@sb.performance_function(kind="stopping-rule", better="lower")
class SampleUsed:
    """The share of a test's planned sample that is used before it stops."""

    def ideal(self, output: sb.Decision, effect: sb.Floats) -> Any:
        return output.fraction

    def score(self, output: sb.Decision, proxy: sb.Proxy) -> Any:
        return output.fraction


@sb.performance_function(kind="stopping-rule", better="higher")
class NetValue:
    """The true effect, less `cost`, of what is launched, less `sample_cost` for a whole test."""

    def __init__(self, cost: float = 0.0, sample_cost: float = 0.0) -> None:
        self.cost, self.sample_cost = cost, sample_cost

    def ideal(self, output: sb.Decision, effect: sb.Floats) -> Any:
        return output.launch * (effect - self.cost) - self.sample_cost * output.fraction

    def score(self, output: sb.Decision, proxy: sb.Proxy) -> Any:
        return self.ideal(output, proxy.estimate)


@sb.performance_function(kind="stopping-rule", better="higher")
class ValuePerSample(NetValue):
    """The true effect, less `cost`, that is launched for each whole test's worth of traffic."""

    def __init__(self, cost: float = 0.0) -> None:
        super().__init__(cost)

    def denominator(self, output: sb.Decision) -> Any:
        return output.fraction
