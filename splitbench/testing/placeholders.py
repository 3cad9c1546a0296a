"""Values to try for required parameters and context columns, where the user gave none."""

import inspect
import itertools
import typing
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from splitbench.contract.methodology import Methodology
from splitbench.contract.plugin import Plugin
from splitbench.contract.units import ROLES
from splitbench.testing.subject import Configuration, Setup

#: The metrics of made-up experiments. The first is the reward.
METRICS = ("reward", "guardrail")

_PROVIDED = (*ROLES, "n_control", "n_treatment")
#: A column of a corpus reaches a plugin as numbers, text, dates or booleans.
_COLUMNS: tuple[Sequence[Any], ...] = (
    [1.0, 2.0, 3.0],
    ["a", "b", "c"],
    list(np.array(["2023-01-02", "2024-06-15", "2025-11-28"], dtype="datetime64[ns]")),
    [True, False],
)
_VALUES: dict[str, tuple[Any, Any]] = {
    "int": (2, 10),
    "bool": (False, True),
    "str": (METRICS[1], METRICS[0]),
    "float": (0.5, 2.0),
}


def configurations_of(steps: Sequence[Plugin], setup: Setup) -> list[Configuration]:
    """Return the ways to complete a plugin, the likeliest first."""
    methodologies = [step for step in steps if isinstance(step, Methodology)]
    needs = {name for step in methodologies for name in step.needs}
    unknown = sorted(needs - {*_PROVIDED, *setup.context})
    metrics = [setup.metrics or METRICS]
    if not setup.metrics and any(step.level == "experiment" for step in methodologies):
        # Any text among the parameters may be a metric's name.
        given = [(step.defaults | dict(step.parameters)).values() for step in steps]
        metrics.append(tuple(dict.fromkeys([*METRICS, *_texts(list(itertools.chain(*given)))])))

    found = []
    attempts = (0, 1) if any(step.missing for step in steps) else (0,)
    columns = _COLUMNS if unknown else _COLUMNS[:1]
    for attempt, column, names in itertools.product(attempts, columns, dict.fromkeys(metrics)):
        completed = tuple(_completed(step, attempt) for step in steps)
        context = {**setup.context, **dict.fromkeys(unknown, column)}
        advice = _advice(steps, completed, unknown)
        found.append(
            Configuration(completed, attrs.evolve(setup, context=context, metrics=names), advice)
        )
    return found


def _completed(step: Plugin, attempt: int) -> Plugin:
    declared = inspect.signature(step.target).parameters
    values = {name: _value(declared[name].annotation, attempt) for name in step.missing}
    return attrs.evolve(step, parameters={**step.parameters, **values})


def _value(annotation: Any, attempt: int) -> Any:
    if typing.get_origin(annotation) is typing.Literal:
        return typing.get_args(annotation)[-attempt]
    if annotation is inspect.Parameter.empty:
        return (0.5, 2)[attempt]
    name = inspect.formatannotation(annotation).strip("'").partition(" | ")[0]
    container, _, element = name.removesuffix("]").rpartition("[")
    value = _VALUES.get(element, _VALUES["float"])[attempt]
    return [value] if container and "Optional" not in container else value


def _texts(value: Any) -> list[str]:
    if isinstance(value, list | tuple | dict):
        return [text for item in value for text in _texts(item)]
    return [value] if isinstance(value, str) else []


def _advice(steps: Sequence[Plugin], completed: Sequence[Plugin], unknown: Sequence[str]) -> str:
    parts = []
    if any(step.missing for step in steps):
        tried = "+".join(step.label for step in completed)
        parts.append(f"It was tried as {tried}: name it with values that suit it")
    if unknown:
        flags = " ".join(f"--context {name}=VALUE,VALUE" for name in unknown)
        parts.append(f"Its context was made up: give real values with {flags}")
    return ". ".join(parts)
