"""The notation ``name:key=value+other`` for plugins, their parameters and chains."""

import re
import tomllib
from typing import Any

from splitbench.contract.errors import InputError

_QUOTED = r""""(?:[^"\\]|\\.)*"|'[^']*'"""
_NUMBER = r"(?<=[=\[,])\s*[+-]?(?:\d[\d_]*\.?[\d_]*|\.\d+)(?:[eE][+-]?\d+)?"
_TOKEN = re.compile(rf"{_QUOTED}|{_NUMBER}|.", re.DOTALL)


def parse(spec: str) -> list[tuple[str, dict[str, Any]]]:
    """Return each step's name and parameters."""
    steps = []
    for step in _split(spec, "+"):
        name, *settings = _split(step, ":")
        parameters: dict[str, Any] = {}
        for setting in settings:
            key, equals, value = (part.strip() for part in setting.partition("="))
            if not (key and equals and value) or key in parameters:
                raise InputError(
                    f"Cannot read {setting!r} in {spec!r}. "
                    "Give each parameter once, as name:key=value:key=value."
                )
            parameters[key] = _value(value, spec)
        if not name:
            raise InputError(f"{spec!r} lacks a name. Write name:key=value, or first+second.")
        steps.append((name, parameters))
    return steps


def _split(text: str, separator: str) -> list[str]:
    """Split outside quotes, brackets and numbers."""
    parts, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token == separator and depth == 0:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts]


def _value(text: str, spec: str) -> Any:
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        pass
    else:
        return value
    if text[0] + text[-1] in ("[]", "{}"):
        items = [item for item in _split("," + text[1:-1], ",") if item]
        if text[0] == "[":
            return [_value(item, spec) for item in items]
        pairs = [item.partition("=") for item in items]
        if all(value.strip() for _, _, value in pairs):
            return {str(_value(k.strip(), spec)): _value(v.strip(), spec) for k, _, v in pairs}
    if text[0] in "[{\"'":
        raise InputError(
            f"Cannot read the value {text} in {spec!r}: check its brackets and quotes."
        )
    # TOML has no .5 or 5., which people type all the same.
    return float(text) if re.fullmatch(r"[+-]?(\.\d+|\d+\.)([eE][+-]?\d+)?", text) else text
