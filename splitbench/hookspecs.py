"""The hooks through which plugins arrive. Each returns a list and is called once, at discovery."""

from typing import Any

import pluggy

GROUP = "splitbench"

hookspec = pluggy.HookspecMarker(GROUP)
hookimpl = pluggy.HookimplMarker(GROUP)


@hookspec
def splitbench_methodologies() -> list[Any]:  # type: ignore[empty-body]
    """Return functions and classes marked with ``@estimator`` or ``@decision_rule``."""


@hookspec
def splitbench_performance_functions() -> list[Any]:  # type: ignore[empty-body]
    """Return classes marked with ``@performance_function``."""


@hookspec
def splitbench_protocols() -> list[Any]:  # type: ignore[empty-body]
    """Return classes marked with ``@protocol``."""


@hookspec
def splitbench_formats() -> list[Any]:  # type: ignore[empty-body]
    """Return functions marked with ``@report_format``."""


@hookspec
def splitbench_layouts() -> list[Any]:  # type: ignore[empty-body]
    """Return functions marked with ``@table_layout``."""
