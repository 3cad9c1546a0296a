"""A list where a parameter takes one value, as in ``significant:z=[1,2]``, sweeps it."""

import inspect
import itertools
import math
import numbers
from collections.abc import Iterator
from typing import Any

import attrs

from splitbench.contract.errors import InputError
from splitbench.contract.methodology import Methodology
from splitbench.contract.performance import PerformanceFunction
from splitbench.contract.plugin import Plugin, spell
from splitbench.loading import specs
from splitbench.loading.discovery import Catalog
from splitbench.runs.registry import MOST_ENTRIES
from splitbench.runs.specification import Choices

#: Each cost gets a board, and a row on every board for each rule that plays for it.
MOST_BOARDS = 25
_SCALARS = {"float", "int", "bool", "str", "None"}


def swept(choices: Choices, catalog: Catalog) -> Choices:
    """Return the choices with a methodology, or a board, for each point of each sweep."""

    def every(kind: type[Plugin], given: list[Any]) -> list[Any]:
        return [point for choice in given for point in _points(catalog, kind, choice)]

    return attrs.evolve(
        choices,
        methodologies=every(Methodology, choices.methodologies),
        performance=every(PerformanceFunction, choices.performance),
    )


def _points(catalog: Catalog, kind: type[Plugin], choice: Any) -> Iterator[Any]:
    steps = (
        specs.parse(choice) if isinstance(choice, str) and "=" in choice and "[" in choice else []
    )
    axes = {
        (place, key): values
        for place, (name, given) in enumerate(steps)
        for key, values in given.items()
        if isinstance(values, list) and values and _takes_one(catalog.find(kind, name), key)
    }
    if not axes:
        yield choice
        return
    most = MOST_ENTRIES if kind is Methodology else MOST_BOARDS
    if (count := math.prod(map(len, axes.values()))) > most:
        raise InputError(f"The sweep of {steps[0][0]} has {count:,} points; the limit is {most:,}.")
    for values in itertools.product(*axes.values()):
        point = dict(zip(axes, values, strict=True))
        yield "+".join(
            ":".join([name, *(f"{k}={spell(point.get((place, k), v))}" for k, v in given.items())])
            for place, (name, given) in enumerate(steps)
        )


def _takes_one(plugin: Plugin, key: str) -> bool:
    """Judge by the annotation, or without one by whether the default is a number."""
    if key not in plugin.defaults:
        return False
    declared = inspect.signature(plugin.target).parameters[key].annotation
    if declared is inspect.Parameter.empty:
        return isinstance(plugin.defaults[key], numbers.Real)
    return set(inspect.formatannotation(declared).strip("'").split(" | ")) <= _SCALARS
