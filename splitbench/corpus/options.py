"""How to read a corpus: the same choices on the command line, in Python and in a registry."""

import contextlib
import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any, Self

import attrs

from splitbench.contract.errors import InputError, unknown_name
from splitbench.tables.names import alike

#: The key of ``correlation`` that stands for every pair of metrics not named.
EVERY_PAIR = "*"


def _wrong(flag: str, wanted: str, value: Any) -> InputError:
    return InputError(f"--{flag} must be {wanted}, not {value!r}.")


def _word(value: Any, flag: str) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str | numbers.Real):
        raise _wrong(flag, "text", value)
    return str(value)


def _text(value: Any, flag: str) -> str | None:
    return None if value is None else _word(value, flag)


def _texts(value: Any, flag: str) -> tuple[str, ...]:
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    items = value if isinstance(value, list | tuple) else () if value is None else (value,)
    return tuple(dict.fromkeys(_word(item, flag) for item in items))


def _all_or_texts(value: Any, flag: str) -> bool | tuple[str, ...]:
    return value if isinstance(value, bool) else _texts(value, flag) or False


def _number(value: Any, flag: str) -> float:
    with contextlib.suppress(TypeError, ValueError):
        if not isinstance(value, bool) and math.isfinite(float(value)):
            return float(value)
    raise _wrong(flag, "a number", value)


def _horizon(value: Any, flag: str) -> float | None:
    return None if value is None else _number(value, flag)


def _level(value: Any, flag: str) -> float | None:
    if value is not None and not 0.5 < _number(value, flag) < 1:
        raise _wrong(flag, "between 0.5 and 1, such as 0.95", value)
    return None if value is None else float(value)


def _scale(value: Any, flag: str) -> str:
    if value not in (None, "absolute", "relative"):
        raise _wrong(flag, "absolute or relative", value)
    return str(value or "absolute")


def _columns(value: Any, flag: str) -> dict[str, tuple[str, ...]]:
    if not isinstance(value, Mapping | None):
        raise InputError(f"columns must map roles to names, as estimate = 'lift', not {value!r}.")
    return {
        str(role).strip().lower().replace("-", "_"): tuple(filter(None, _texts(names, flag)))
        for role, names in (value or {}).items()
    }


def _correlation(value: Any, flag: str) -> dict[str, float]:
    given = value if isinstance(value, Mapping) else {} if value is None else {EVERY_PAIR: value}
    found = {}
    for pair, size in given.items():
        if abs(_number(size, flag)) > 1:
            raise _wrong(flag, "between -1 and 1", size)
        found[",".join(_texts(pair, flag))] = float(size)
    return found


def _option(convert: Callable[[Any, str], Any], flag: str) -> Any:
    return attrs.field(default=None, converter=lambda value: convert(value, flag))


@attrs.frozen(kw_only=True)
class ReadOptions:
    """The keywords of ``read_corpus``, checked. Where several names are allowed, one will do.

    Attributes
    ----------
    columns
        The column of each role. An empty name leaves the role unfilled.
    where
        An SQL condition that rows must pass.
    control
        The control arm's name or names; ``"first"`` for each experiment's first row; or
        ``"each"`` for every arm in turn.
    context
        Columns that were known before each test ran, which methodologies may read.
    metric
        The metrics to read. The default is all.
    weight
        A column, ``"precision"`` or ``"equal"``. The default is a column named weight, if any.
    scale
        ``"relative"`` divides each test by its experiment's mean over all arms.
    lower_is_better
        True for every metric, or the names of some.
    horizon
        Read each test at this age, and not at its last snapshot.
    by
        Columns whose values each get their own boards.
    interval_level
        The level of the intervals that a table gives in place of standard errors.
    correlation
        How the metrics' noise correlates: one number, or one for each ``"first,second"``.
    sheet, decimal, date_order
        A workbook's sheet; ``"."`` or ``","``; and ``"dmy"``, ``"mdy"`` or ``"ymd"``.
    """

    columns: Mapping[str, tuple[str, ...]] = _option(_columns, "column")
    where: str | None = _option(_text, "where")
    control: tuple[str, ...] = _option(_texts, "control")
    context: tuple[str, ...] = _option(_texts, "context")
    metric: tuple[str, ...] = _option(_texts, "metric")
    weight: str | None = _option(_text, "weight")
    scale: str = _option(_scale, "scale")
    lower_is_better: bool | tuple[str, ...] = _option(_all_or_texts, "lower-is-better")
    horizon: float | None = _option(_horizon, "horizon")
    by: tuple[str, ...] = _option(_texts, "by")
    interval_level: float | None = _option(_level, "interval-level")
    correlation: Mapping[str, float] = _option(_correlation, "correlation")
    sheet: str | None = _option(_text, "sheet")
    decimal: str | None = _option(_text, "decimal")
    date_order: str | None = _option(_text, "date-order")

    @classmethod
    def from_dict(cls, given: Mapping[str, Any]) -> Self:
        """Build the options from stored or typed keys, and refuse any that is misspelt."""
        for key in given.keys() - attrs.fields_dict(cls).keys():
            raise unknown_name("reading option", str(key), attrs.fields_dict(cls))
        return cls(**given)

    def to_dict(self) -> dict[str, Any]:
        """Return the options that differ from their defaults, in types that JSON and TOML hold."""
        defaults, given = attrs.asdict(ReadOptions()), attrs.asdict(self)
        return {key: _listed(value) for key, value in given.items() if value != defaults[key]}

    def sign(self, metric: str | None) -> float:
        """Return −1 if lower is better for this metric, and otherwise 1."""
        if isinstance(self.lower_is_better, bool):
            return -1.0 if self.lower_is_better else 1.0
        return -1.0 if metric is not None and alike(metric, self.lower_is_better) else 1.0


def _listed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _listed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return value[0] if len(value) == 1 else list(value)
    return value
