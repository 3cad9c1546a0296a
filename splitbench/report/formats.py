"""A result in each format. Renderers are imported on use, since some are slow to load."""

import importlib
import json
import sys
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from splitbench.contract.errors import InputError, PluginError, unknown_name
from splitbench.contract.formats import ReportFormat, report_format
from splitbench.execution import guard
from splitbench.hookspecs import hookimpl
from splitbench.loading.discovery import PluginFiles, each
from splitbench.report.render.escaping import for_spreadsheet

if TYPE_CHECKING:
    from splitbench.report.render.document import Document
    from splitbench.results import Result


def available(files: PluginFiles = (), command: str | None = None) -> Iterator[ReportFormat]:
    """Yield the formats that ``command`` offers, or all of them."""
    found = each(ReportFormat, sys.modules[__name__], files)
    return (format for format in found if not command or format.command in (None, command))


def find(name: str, files: PluginFiles = (), command: str | None = None) -> ReportFormat:
    for format in available(files, command):
        if format.name == name:
            return format
    raise unknown_name("format", name, [format.name for format in available(files, command)])


def render(result: "Result", format: ReportFormat, **screen: Any) -> str:
    """Return a result's report. ``screen`` reaches the formats that have such parameters."""
    write = partial(format.build(), **{k: v for k, v in screen.items() if k in format.defaults})
    text = guard.call_named(f"The format {format.name}", partial(write, result))
    if not isinstance(text, str):
        raise PluginError(f"The format {format.name} returned {type(text).__name__}, not text.")
    return text


def document(result: "Result") -> "Document":
    """Build the document that the result's class names in ``report``."""
    name, _, function = result.report.partition(":")
    built: Document = getattr(module(f"builders.{name}"), function or "document")(result)
    return built


def module(name: str) -> Any:
    return importlib.import_module(f"splitbench.report.{name}")


@report_format(".txt")
def table(result: "Result", width: int = 80, colour: bool = False, encoding: str = "utf-8") -> Any:
    """For a terminal."""
    return module("render.terminal").render(document(result), width, colour, encoding)


@report_format(".json", name="json")
def as_json(result: "Result") -> str:
    """Every figure, unrounded."""
    return json.dumps(result.to_dict(), indent=2, allow_nan=False) + "\n"


@report_format(".csv")
def csv(result: "Result") -> Any:
    """One table, whose text stays text in a spreadsheet."""
    frame = result.to_frame().rename(columns=for_spreadsheet)
    for index, dtype in enumerate(frame.dtypes):
        if dtype.kind in "OU":
            frame.isetitem(index, frame.iloc[:, index].map(for_spreadsheet))
    return frame.to_csv(index=False, lineterminator="\n")


@report_format(".md", ".markdown")
def markdown(result: "Result") -> Any:
    """For a pull request or a wiki."""
    return module("render.markdown").render(document(result))


@report_format(".html", ".htm")
def html(result: "Result") -> Any:
    """One page, with charts."""
    return module("render.page").render(document(result))


@report_format(".xml", command="check")
def junit(result: "Result") -> Any:
    """A regression check as test results, for a CI service."""
    if result.report != "regression:check":
        raise InputError("Only the result of a check can be written as junit.")
    return module("builders.regression_junit").render(result)


@hookimpl
def splitbench_formats() -> list[Any]:
    return [table, as_json, csv, markdown, html, junit]
