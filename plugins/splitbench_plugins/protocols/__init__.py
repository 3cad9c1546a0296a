"""Protocols for head-to-head tests."""

from typing import Any

import splitbench as sb
from splitbench_plugins.protocols.paired import PairedSwaps
from splitbench_plugins.protocols.splits import FixedSplit, IncumbentHistory, RandomSplit
from splitbench_plugins.protocols.swaps import DailySwaps, TimeOnly, WeeklySwaps


@sb.hookimpl
def splitbench_protocols() -> list[Any]:
    return [
        PairedSwaps,
        WeeklySwaps,
        DailySwaps,
        TimeOnly,
        FixedSplit,
        RandomSplit,
        IncumbentHistory,
    ]
