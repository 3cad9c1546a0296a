"""Keywords for editors to complete. ``python -m tests.keywords`` writes this file."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypedDict


class ReadKeywords(TypedDict, total=False):
    columns: Mapping[str, str | Sequence[str]] | None
    where: str | None
    aa_tests: str | None
    control: str | Sequence[str] | None
    context: str | Sequence[str] | None
    metric: str | Sequence[str] | None
    weight: str | None
    scale: Literal["absolute", "relative", "standardized"] | None
    pool_metrics: bool | None
    stopped_early: bool | None
    lower_is_better: bool | str | Sequence[str] | None
    horizon: float | None
    by: str | Sequence[str] | None
    interval_level: float | None
    correlation: float | Mapping[str, float] | None
    repeats: Literal["sum", "drop", "keep"] | None
    percent: str | Sequence[str] | None
    sheet: str | None
    table: str | None
    query: str | None
    decimal: str | None
    date_order: str | None


class RunKeywords(ReadKeywords, total=False):
    alpha: float | None
    confidence_level: float | None
    nodes: int | None
    draws: int | None
    seed: int | None
    split: Literal["auto", "normal", "exact"] | None
    reward: str | None
    per_experiment: bool | None
    looks: int | None
    jobs: int | None
    scheduler: str | None
    cache: bool | str | Path | None
    timeout: float | None


class LeaderboardKeywords(RunKeywords, total=False):
    full_sample: bool | None
    hindsight: bool | None
    typical: bool | None
    details: bool | None
    sensitivity: bool | None
    curve: bool | None


class JobKeywords(RunKeywords, total=False):
    performance: Any
    baseline: Any
    plugins: Any
    registry: str | PathLike[str] | None
