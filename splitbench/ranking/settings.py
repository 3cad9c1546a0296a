"""How a run splits, and how sure its intervals are."""

import numbers
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs

from splitbench.contract.errors import InputError
from splitbench.execution.guard import DEFAULT_TIMEOUT

SPLITS = ("auto", "normal", "exact")


def _must(wanted: str, holds: Callable[[Any], bool], kind: Any, optional: bool = False) -> Any:
    def check(_settings: object, field: "attrs.Attribute[Any]", value: Any) -> None:
        fits = isinstance(value, kind) and (kind is bool or not isinstance(value, bool))
        if not (optional and value is None) and not (fits and holds(value)):
            raise InputError(f"{field.name} must be {wanted}, not {value!r}.")

    return check


def _whole(least: int, most: int, optional: bool = True) -> Any:
    wanted = f"a whole number from {least} to {most:,}"
    return _must(wanted, lambda n: least <= n <= most, numbers.Integral, optional)


def _text(value: object) -> str | None:
    return None if value is None else str(value)


_SWITCH = _must("true or false", lambda _: True, bool)


@attrs.frozen(kw_only=True)
class Settings:
    """The options of a run that are not about reading. ``leaderboard`` documents each."""

    alpha: float = attrs.field(
        default=0.9,
        validator=_must(
            "the training share: from 0.01 to 0.999, or 1 for the full sample",
            lambda alpha: 0.01 <= alpha <= 0.999 or alpha == 1,
            numbers.Real,
        ),
    )
    confidence_level: float = attrs.field(
        default=0.95,
        validator=_must(
            "at least 0.5 and below 1, such as 0.95", lambda c: 0.5 <= c < 1, numbers.Real
        ),
    )
    nodes: int | None = attrs.field(default=None, validator=_whole(12, 16_384))
    draws: int | None = attrs.field(default=None, validator=_whole(1, 100_000))
    seed: int = attrs.field(default=0, validator=_whole(0, 2**63 - 1, optional=False))
    split: str = attrs.field(
        default="auto", validator=_must("auto, normal or exact", SPLITS.__contains__, str)
    )
    reward: str | None = attrs.field(default=None, converter=_text)
    per_experiment: bool = attrs.field(default=False, validator=_SWITCH)
    timeout: float = attrs.field(
        default=DEFAULT_TIMEOUT,
        validator=_must("seconds, or 0 for no limit", lambda s: 0 <= s < 1e8, numbers.Real),
    )
    jobs: int | None = attrs.field(default=None, validator=_whole(1, 4096))
    scheduler: str | None = None
    cache: bool | str | Path = True

    def __attrs_post_init__(self) -> None:
        if self.nodes and self.draws:
            raise InputError("Give nodes or draws, not both: draws take the place of nodes.")

    def reproducible(self) -> dict[str, Any]:
        """The settings on which the numbers depend."""
        machine = ("timeout", "jobs", "scheduler", "cache")
        return attrs.asdict(self, filter=lambda field, _: field.name not in machine)
