"""The options of a run that are not about reading the corpus."""

from pathlib import Path
from typing import Any

import attrs

from splitbench.contract.errors import InputError
from splitbench.corpus.options import ReadOptions
from splitbench.execution.guard import DEFAULT_TIMEOUT
from splitbench.options.fields import (
    SWITCH,
    TEXT,
    Option,
    Topic,
    ValueType,
    number,
    one_of,
    option,
    options_of,
    whole,
)

USUAL_LOOKS = 14


@attrs.frozen(kw_only=True)
class Settings:
    """How a run splits and scores, where it works, and what it reports."""

    alpha: float = option(
        number(
            "the training share: from 0.01 to 0.999, or 1 for the full sample",
            lambda alpha: 0.01 <= alpha <= 0.999 or alpha == 1,
        ),
        "the share of each test that a methodology sees; 1 for the full sample (default: 0.9)",
        "scores",
        default=0.9,
    )
    confidence_level: float = option(
        number("at least 0.5 and below 1, such as 0.95", lambda level: 0.5 <= level < 1),
        "of every interval (default: 0.95)",
        "scores",
        default=0.95,
        metavar="LEVEL",
    )
    nodes: int | None = option(
        whole(12, 16_384), "fixed splits (default: 12 to 1,024)", "scores", metavar="N"
    )
    draws: int | None = option(
        whole(1, 100_000), "random splits, in place of nodes", "scores", metavar="S"
    )
    seed: int = option(whole(0, 2**63 - 1), "for random splits (default: 0)", "scores", default=0)
    split: str = option(
        one_of("auto", "normal", "exact"),
        "how counts are split (default: auto, which is exact where events are few)",
        "scores",
        default="auto",
    )
    reward: str | None = option(
        TEXT, "the metric that pays; per experiment", "scores", metavar="METRIC"
    )
    per_experiment: bool = option(
        SWITCH, "score each experiment once, on the one arm that a rule launches", "scores"
    )
    looks: int | None = option(
        whole(1, 100),
        f"rank stopping rules too, at this many looks (default, if one is named: {USUAL_LOOKS})",
        "scores",
        metavar="N",
    )

    jobs: int | None = option(
        whole(1, 4096), "workers for unit data (default: all cores)", "work", metavar="N"
    )
    scheduler: str | None = option(
        ValueType("str", lambda address: address),
        "run unit data on this Dask scheduler",
        "work",
        metavar="ADDRESS",
    )
    cache: bool | str | Path = option(  # noqa: RUF009
        ValueType("bool | str | Path", lambda place: place, {"action": "store_false"}),
        "neither reuse nor keep each experiment's reduced output; in Python, False or a folder",
        "work",
        default=True,
        flag="--no-cache",
    )
    timeout: float = option(
        number("seconds, or 0 for no limit", lambda seconds: 0 <= seconds < 1e8),
        "how long one call of a plugin may take; 0 for no limit (default: 300)",
        "work",
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
    )

    full_sample: bool = option(
        SWITCH,
        "also measure at α = 1, into each row's full_sample (default: on the command line)",
        "report",
        command_line_default=True,
    )
    hindsight: bool = option(
        SWITCH,
        "also compare on these very experiments, into each row's hindsight (default: on the "
        "command line)",
        "report",
        command_line_default=True,
    )
    typical: bool = option(
        SWITCH,
        "add standardized boards where a few experiments dominate (default: on the command line)",
        "report",
        command_line_default=True,
    )
    details: bool = option(SWITCH, "print every board in full, with every note", "report")
    sensitivity: bool = option(
        SWITCH,
        "each verdict if true standard errors are 10% smaller or larger (default: in HTML)",
        "report",
    )
    curve: bool = option(SWITCH, "relative performance at several α (default: in HTML)", "report")

    def __attrs_post_init__(self) -> None:
        if self.nodes and self.draws:
            raise InputError("Give nodes or draws, not both: draws take the place of nodes.")

    def about(self, topic: Topic) -> dict[str, Any]:
        """Return the settings of one topic. The numbers depend on those about ``"scores"``."""
        return {name: getattr(self, name) for name in options_of(Settings, topics=[topic])}


def options_about(*topics: Topic) -> dict[str, Option]:
    """Return the options of a run that have one of these topics, by name."""
    return options_of(ReadOptions, Settings, topics=topics)
