"""A result in each format. Renderers are imported on use, since some are slow to load."""

import importlib
import json
from typing import TYPE_CHECKING, Any

from splitbench.contract.errors import unknown_name
from splitbench.report.render.escaping import for_spreadsheet

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from splitbench.report.render.document import Document
    from splitbench.results import Result

#: Each format, with the extensions of its files.
FORMATS = {
    "table": (".txt",),
    "json": (".json",),
    "csv": (".csv",),
    "markdown": (".md", ".markdown"),
    "html": (".html", ".htm"),
}


def document(result: "Result") -> "Document":
    """Build the document that the result's class names in ``report``."""
    module, _, function = result.report.partition(":")
    built: Document = getattr(_module(f"builders.{module}"), function or "document")(result)
    return built


def render(result: "Result", format: str = "table", **screen: Any) -> str:
    """Return a result's report. ``screen`` is a table's ``width``, ``colour`` and ``encoding``."""
    if format not in FORMATS:
        raise unknown_name("format", format, FORMATS)
    if format == "json":
        return json.dumps(result.to_dict(), indent=2, allow_nan=False) + "\n"
    if format == "csv":
        return csv_text(result.to_frame())
    if format == "table":
        return str(_module("render.terminal").render(document(result), **screen))
    return str(
        _module("render.page" if format == "html" else "render.markdown").render(document(result))
    )


def notebook_html(result: "Result") -> str:
    """Return the finding and the tables, as a fragment whose styles touch nothing around it."""
    return str(_module("render.page").fragment(document(result)))


def plot(result: "Result") -> "Figure":
    """Draw the main charts of a result's report."""
    figure: Figure = _module("render.plots").draw(document(result))
    return figure


def csv_text(frame: "pd.DataFrame") -> str:
    """Write a table whose text stays text in a spreadsheet."""

    def safe(value: Any) -> Any:
        return for_spreadsheet(value) if isinstance(value, str) else value

    frame = frame.rename(columns=safe)
    for index, dtype in enumerate(frame.dtypes):
        if dtype.kind in "OU":
            frame.isetitem(index, frame.iloc[:, index].map(safe))
    return str(frame.to_csv(index=False, lineterminator="\n"))


def _module(name: str) -> Any:
    return importlib.import_module(f"splitbench.report.{name}")
