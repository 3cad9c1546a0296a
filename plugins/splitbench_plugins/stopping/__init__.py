"""Stopping rules, and the performance functions that count the sample they use."""

from typing import Any

import splitbench as sb
from splitbench_plugins.stopping.anytime import eppo_sequence, growthbook_sequence, mixture_sprt
from splitbench_plugins.stopping.bayesian import OptimalStopping, expected_loss
from splitbench_plugins.stopping.performance import NetValue, SampleUsed, ValuePerSample
from splitbench_plugins.stopping.simple import FixedHorizon, naive_peeking, stop_losers
from splitbench_plugins.stopping.spending import obrien_fleming, pocock


@sb.hookimpl
def splitbench_methodologies() -> list[Any]:
    simple, spending = [FixedHorizon, naive_peeking, stop_losers], [obrien_fleming, pocock]
    anytime = [mixture_sprt, growthbook_sequence, eppo_sequence]
    return [*simple, *spending, *anytime, expected_loss, OptimalStopping]


@sb.hookimpl
def splitbench_performance_functions() -> list[Any]:
    return [SampleUsed, NetValue, ValuePerSample]
