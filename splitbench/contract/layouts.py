"""Table layouts: exports that are known by their columns."""

from collections.abc import Mapping

import attrs

from splitbench.contract.plugin import Plugin, Target, mark


@attrs.frozen
class Layout:
    """A known export.

    Attributes
    ----------
    required
        The column of each of these roles. A table that has them all is taken for this export.
    optional
        Columns that are used where present.
    marks
        Other columns that the table must have.
    only
        A column, and the value that picks the rows about all units and not a slice of them.
    file_is_experiment
        Whether each file holds one experiment and does not name it.
    empty_is_zero
        Roles in which the export writes nothing for zero.
    results
        Columns without a role that depend on the outcome.
    ignored
        Roles that a column of this export would fill wrongly.
    """

    name: str
    required: Mapping[str, str]
    optional: Mapping[str, str] = attrs.field(factory=dict)
    marks: tuple[str, ...] = ()
    only: tuple[str, str] | None = None
    file_is_experiment: bool = False
    empty_is_zero: tuple[str, ...] = ()
    results: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()


@attrs.frozen(eq=False, kw_only=True)
class TableLayout(Plugin):
    """A function from a table's column names to the layouts that it might have."""


def table_layout(target: Target) -> Target:
    """Mark a function that takes a table's column names and returns a list of ``Layout``.

    The first whose ``required`` columns the table has is used.

    Returns
    -------
    Callable
        The function itself.
    """
    return mark(target, TableLayout, None)
