"""The kinds of package that ``new`` writes. Each has a template of its name."""

from typing import NamedTuple


class Kind(NamedTuple):
    """``trial`` holds the commands that show the plugin at work in its own project."""

    noun: str
    hook: str = "methodologies"
    trial: tuple[str, ...] = ("splitbench leaderboard",)


KINDS = {
    "estimator": Kind("An estimator"),
    "rule": Kind("A launch rule"),
    "stopping-rule": Kind("A stopping rule"),
    "unit-level": Kind(
        "A unit-level estimator",
        trial=("splitbench simulate units -o units.parquet", "splitbench leaderboard"),
    ),
    "experiment-level": Kind("A launch rule that chooses among arms"),
    "performance-function": Kind("A performance function", "performance_functions"),
    "protocol": Kind(
        "A head-to-head protocol",
        "protocols",
        ("splitbench h2h compare demo --registry registry.toml",),
    ),
}
