"""Declare an option as one field of an attrs class. Its flag, keyword and key follow from that."""

import inspect
import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypeAlias, TypeVar

import attrs

from splitbench.contract.errors import InputError, unknown_name

Function = TypeVar("Function", bound=Callable[..., Any])

#: What an option is about, which decides the commands that take it and whether a record keeps it.
#:
#: - ``reading``: what the rows mean. Recorded.
#: - ``file``: how a table is opened. Recorded, but a check follows the registry.
#: - ``scores``: changes the scores. Recorded, and a check refuses another value.
#: - ``work``: where the work is done. It never changes a number.
#: - ``report``: what else a leaderboard measures or shows.
Topic: TypeAlias = Literal["reading", "file", "scores", "work", "report"]
READING: tuple[Topic, ...] = ("reading", "file")
RUNNING: tuple[Topic, ...] = (*READING, "scores", "work")
RANKING: tuple[Topic, ...] = (*RUNNING, "report")


class Unfit(Exception):
    """Raised by a conversion, with what the value must be: ``Unfit("a number")``."""


@attrs.frozen
class ValueType:
    """The values that an option takes.

    Attributes
    ----------
    annotation
        The keyword's type, as editors show it.
    convert
        Returns a value in its one stored form, or raises ``Unfit``.
    argparse
        Keywords of ``add_argument``.
    gather
        Turns what argparse collected into the keyword's value.
    empty
        The default of an option that states none.
    """

    annotation: str
    convert: Callable[[Any], Any]
    argparse: Mapping[str, Any] = attrs.field(factory=dict)
    gather: Callable[[Any], Any] = lambda value: value
    empty: Any = None


@attrs.frozen
class Option:
    """What ``option`` was told."""

    values: ValueType
    help: str
    topic: Topic
    default: Any
    metavar: str | None
    own_flag: str | None
    command_line_default: Any

    def flag(self, name: str) -> str:
        return self.own_flag or f"--{name.replace('_', '-')}"

    def convert(self, name: str, value: Any) -> Any:
        value = self.default if value is None else value
        try:
            return None if value is None else self.values.convert(value)
        except Unfit as wanted:
            raise InputError(f"{self.flag(name)} must be {wanted}, not {value!r}.") from None


def option(
    values: ValueType,
    help: str,
    topic: Topic,
    *,
    default: Any = None,
    metavar: str | None = None,
    flag: str | None = None,
    command_line_default: Any = None,
) -> Any:
    """Return the attrs field of an option. None always stands for its default."""
    default = values.empty if default is None else default
    declared = Option(values, help, topic, default, metavar, flag, command_line_default)

    def convert(value: Any, field: "attrs.Attribute[Any]") -> Any:
        return declared.convert(field.name, value)

    converter = attrs.Converter(convert, takes_field=True)
    return attrs.field(default=default, converter=converter, metadata={Option: declared})


def options_of(*classes: type, topics: Iterable[Topic] = RANKING) -> dict[str, Option]:
    """Return the options that these classes declare, by name."""
    found = {f.name: f.metadata[Option] for each in classes for f in attrs.fields(each)}
    return {name: declared for name, declared in found.items() if declared.topic in topics}


def checked(given: Mapping[str, Any], known: Mapping[str, Option], what: str) -> dict[str, Any]:
    """Convert the values that are not None, and refuse a name that is not ``known``."""
    for name in given.keys() - known.keys():
        raise unknown_name(what, str(name), known)
    return {k: known[k].convert(k, value) for k, value in given.items() if value is not None}


def takes(options: Mapping[str, Option]) -> Callable[[Function], Function]:
    """Spell out a function's ``**options`` in its signature and docstring, for ``help``."""

    def spell_out(function: Function) -> Function:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        keyword = inspect.Parameter.KEYWORD_ONLY
        own += [inspect.Parameter(name, keyword, default=None) for name in options]
        vars(function)["__signature__"] = signature.replace(parameters=own)
        lines = [f"{name} : {o.values.annotation}\n    {o.help}" for name, o in options.items()]
        docstring = inspect.cleandoc(function.__doc__ or "")
        function.__doc__ = "\n".join([docstring, "", "Other Parameters", "-" * 16, *lines])
        return function

    return spell_out


def as_text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str | numbers.Real):
        raise Unfit("text")
    return str(value)


def as_texts(value: Any) -> tuple[str, ...]:
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    items = value if isinstance(value, list | tuple) else () if value is None else (value,)
    return tuple(dict.fromkeys(map(as_text, items)))


def number(
    wanted: str = "a number", holds: Callable[[float], bool] = math.isfinite, *, text: bool = False
) -> ValueType:
    """A number of which ``holds`` is true. With ``text``, ``"7"`` is one too."""

    def convert(value: Any) -> float:
        try:
            if isinstance(value, bool) or not (text or isinstance(value, numbers.Real)):
                raise TypeError
            size = float(value)
        except (TypeError, ValueError, OverflowError):
            raise Unfit("a number") from None
        if not holds(size):
            raise Unfit(wanted)
        return size

    return ValueType("float", convert, {"type": float})


def whole(least: int, most: int) -> ValueType:
    def convert(value: Any) -> int:
        is_whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
        if not (is_whole and least <= value <= most):
            raise Unfit(f"a whole number from {least} to {most:,}")
        return int(value)

    return ValueType("int", convert, {"type": int})


def one_of(*choices: str) -> ValueType:
    def convert(value: Any) -> str:
        if not isinstance(value, str) or value not in choices:
            raise Unfit(f"{', '.join(choices[:-1])} or {choices[-1]}")
        return value

    return ValueType(f"Literal{list(choices)}", convert, {"choices": choices})


def _truth(value: Any) -> bool:
    if value not in (True, False):
        raise Unfit("true or false")
    return bool(value)


def pairs(flag: str, texts: Iterable[str], every: str = "") -> dict[str, str]:
    """Read repeats of ``flag [KEY=]VALUE``. A value without a key goes under ``every``."""
    found: dict[str, str] = {}
    for key, _, value in (text.rpartition("=") for text in texts):
        if (first := found.setdefault(key or every, value)) != value:
            raise InputError(f"{flag} was given twice, as {first} and {value}. Give it once.")
    return found


TEXT = ValueType("str", as_text)
TEXTS = ValueType("str | Sequence[str]", as_texts, {"action": "append"}, empty=())
#: Its flag has a twin that starts with ``--no-``, to override a registry.
SWITCH = ValueType("bool", _truth, {"action": "switch"}, empty=False)
