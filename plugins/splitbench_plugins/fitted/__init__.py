"""Methodologies that learn from other experiments."""

from typing import Any

import splitbench as sb
from splitbench_plugins.fitted.normal import EmpiricalBayes
from splitbench_plugins.fitted.npmle import Npmle
from splitbench_plugins.fitted.student import Close, ScaledT, StudentT
from splitbench_plugins.fitted.threshold import TunedThreshold

__all__ = ["Close", "EmpiricalBayes", "Npmle", "ScaledT", "StudentT", "TunedThreshold"]


@sb.hookimpl
def splitbench_methodologies() -> list[Any]:
    return [EmpiricalBayes, StudentT, ScaledT, Close, Npmle, TunedThreshold]
