"""Turn JSON and TOML into attrs classes, with cattrs. No value is coerced to another type."""

import functools
import types
import typing
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import attrs

from splitbench.contract.errors import InputError, unknown_name

if TYPE_CHECKING:
    import cattrs

T = TypeVar("T")

#: For each declared type, the types that a file may hold in its place, and what to call them.
_PLAIN: dict[Any, tuple[tuple[type, ...], str]] = {
    str: ((str,), "text in quotes"),
    types.NoneType: ((types.NoneType,), "null"),
    bool: ((bool,), "true or false"),
    int: ((int,), "a whole number"),
    float: ((int, float), "a number"),
    **dict.fromkeys((tuple, list), ((list, tuple), "a list")),
    **dict.fromkeys((Mapping, dict), ((dict,), "a table")),
}
_UNFIT = object()


class _WrongType(ValueError):
    pass


def structure(data: Any, kind: type[T], where: str = "", *, closed: bool = False) -> T:
    """Return ``data`` as the attrs class ``kind``, or raise an ``InputError`` that names a key.

    ``where`` places ``data`` in its file, as in ``"in [check]"``. A key that ``kind`` lacks is an
    error if it is ``closed``, and is otherwise passed over. A value of a type that JSON does not
    have, such as an array, is handed to its field as it is.
    """
    try:
        return _converter(closed).structure(data, kind)
    except ExceptionGroup as errors:
        raise _explained(errors, f" {where}".rstrip()) from errors


@functools.cache
def _converter(closed: bool) -> "cattrs.Converter":
    import cattrs  # a run without a registry or a record has no need of it

    def strictly(value: Any, declared: Any) -> Any:
        members = _members(declared)
        kind = next((kind for kind in members if type(value) in _PLAIN[members[kind]][0]), _UNFIT)
        if kind is _UNFIT:
            words = (_PLAIN[outer][1] for outer in members.values() if outer is not types.NoneType)
            raise _WrongType(f"must be {' or '.join(words)}, not {value!r}")
        parts = typing.get_args(kind)
        if parts and isinstance(value, dict):
            return {key: converter.structure(item, parts[1]) for key, item in value.items()}
        if parts:
            return members[kind](converter.structure(item, parts[0]) for item in value)
        return value

    converter = cattrs.Converter(
        forbid_extra_keys=closed, structure_fallback_factory=lambda _: lambda value, _: value
    )
    converter.register_structure_hook_func(
        lambda declared: _PLAIN.keys() >= {*_members(declared).values()}, strictly
    )
    for scalar in (str, bool, int, float):  # cattrs has hooks for these that come first
        converter.register_structure_hook(scalar, strictly)
    return converter


@functools.cache
def _members(declared: Any) -> dict[Any, Any]:
    """Each member of a union, with its outer type: ``tuple`` for ``tuple[str, ...]``."""
    is_union = typing.get_origin(declared) in (typing.Union, types.UnionType)
    members = typing.get_args(declared) if is_union else (declared,)
    return {kind: typing.get_origin(kind) or kind for kind in members}


def _explained(error: Any, where: str) -> InputError:
    path: list[str] = []
    while isinstance(error, ExceptionGroup):
        # A misspelt key is also a missing one, and the spelling is the better clue.
        error = max(error.exceptions, key=lambda each: hasattr(each, "extra_fields"))
        path += [note.name for note in getattr(error, "__notes__", ()) if hasattr(note, "name")]
    key = ".".join(path)
    if hasattr(error, "extra_fields"):
        return unknown_name(f"key{where}:", min(error.extra_fields), attrs.fields_dict(error.cl))
    if isinstance(error, KeyError):
        return InputError(f"The key {key} is missing{where}.")
    problem = error if isinstance(error, _WrongType) else f"cannot be read: {error}"
    return InputError(f"{key}{where} {str(problem).rstrip('.')}.".lstrip())
