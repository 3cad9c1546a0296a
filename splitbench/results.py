"""What every command's result shares: strict JSON, a table, a report and a plot."""

import abc
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import attrs
import numpy as np

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

FORMAT = 1


def plain(value: Any) -> Any:
    """Return ``value`` as strict JSON's types, with ``None`` for the unbounded or undefined.

    Fields of attrs classes that are declared with ``repr=False`` are working data, and left out.
    """
    if attrs.has(type(value)):
        return {f.name: plain(getattr(value, f.name)) for f in attrs.fields(type(value)) if f.repr}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value + 0.0 if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


class Result(abc.ABC):
    """A frozen attrs class that ``splitbench.report`` can show."""

    #: Who builds its document: ``"module"`` or ``"module:function"`` among the reports' builders.
    report: ClassVar[str]

    def to_dict(self) -> dict[str, Any]:
        """Return what ``--format json`` prints."""
        return {"format": FORMAT, **plain(self)}

    @abc.abstractmethod
    def to_frame(self) -> "pd.DataFrame":
        """Return what ``--format csv`` prints."""

    def render(self, format: str = "table") -> str:
        """Return the report: ``table``, ``json``, ``csv``, ``markdown``, ``html`` or a plugin's."""
        return str(_report().render(self, _report().find(format)))

    def plot(self) -> "Figure":
        """Draw the report's main charts."""
        figure: Figure = _report().module("render.plots").draw(_report().document(self))
        return figure

    def __str__(self) -> str:
        return self.render()

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(self.render())

    def _repr_html_(self) -> str:
        return str(_report().module("render.page").fragment(_report().document(self)))


def _report() -> Any:
    from splitbench.report import formats

    return formats
