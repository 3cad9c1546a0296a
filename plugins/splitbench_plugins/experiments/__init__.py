"""Methodologies that see all arms and metrics of an experiment."""

from typing import Any

import splitbench as sb
from splitbench_plugins.experiments.choosing import (
    best_arm,
    best_significant_arm,
    guardrails,
    proxy,
)
from splitbench_plugins.experiments.shrinking import BestPosteriorArm, JointShrinkage


@sb.hookimpl
def splitbench_methodologies() -> list[Any]:
    return [best_arm, best_significant_arm, BestPosteriorArm, proxy, guardrails, JointShrinkage]
