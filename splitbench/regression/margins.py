"""How much loss a check lets pass."""

import contextlib
import math
from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from splitbench.contract.errors import InputError, unknown_name


def _size(value: Any) -> float | None:
    with contextlib.suppress(TypeError, ValueError):
        if not isinstance(value, bool) and 0 <= float(value) < math.inf:
            return float(value)
    return None


def share_of(value: Any, flag: str, advice: str = "") -> float:
    """Read a share such as ``"2%"`` or 0.02."""
    in_percent = isinstance(value, str) and value.strip().endswith("%")
    size = _size(value.strip()[:-1] if in_percent else value)
    # A bare 2 is more likely meant as 2% than as 200%, and the wrong guess would pass anything.
    if size is None or (size >= 1 and not in_percent):
        raise InputError(
            f"{flag} must be a percentage such as 2%, or a fraction below 1, not {value!r}.{advice}"
        )
    return size / 100 if in_percent else size


def _share(value: Any) -> float:
    advice = " For an amount in the performance's own unit, use --absolute-margin."
    return 0.01 if value is None else share_of(value, "--margin", advice)


def _amounts(value: Any) -> dict[str, float]:
    given = value if isinstance(value, Mapping) else {} if value is None else {"": value}
    amounts = {}
    for board, amount in given.items():
        if (size := _size(amount)) is None:
            raise InputError(f"--absolute-margin must be a number, at least 0, not {amount!r}.")
        amounts[str(board)] = size
    return amounts


def _names(metric: str | None, performance: str) -> list[str]:
    """The keys that stand for a board, the most specific first."""
    return (
        [performance, ""]
        if metric is None
        else [f"{metric}/{performance}", performance, metric, ""]
    )


@attrs.frozen
class Margins:
    """A share of the recorded performance's size, and amounts for where that is less."""

    share: float = attrs.field(default=None, converter=_share)
    amounts: Mapping[str, float] = attrs.field(default=None, converter=_amounts)

    def amount(self, metric: str | None, performance: str) -> float:
        return next(
            (self.amounts[k] for k in _names(metric, performance) if k in self.amounts), 0.0
        )

    def refuse_unknown(self, boards: Iterable[tuple[str | None, str]]) -> None:
        known = {name for board in boards for name in _names(*board)}
        for name in self.amounts.keys() - known:
            raise unknown_name("board for --absolute-margin:", name, known - {""})
