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
        In nested JSON, the outermost objects that have them all are the rows.
    optional
        Columns that are used where present.
    marks
        Other columns that the table must have.
    only
        Columns, each with the value that picks the rows to read, such as those about all units
        and not a slice of them. An empty value stands for an empty cell.
    file_is_experiment
        Whether each file holds one experiment and does not name it.
    empty_is_zero
        Roles in which the export writes nothing for zero.
    results
        Columns without a role that depend on the outcome.
    ignored
        Roles that a column of this export would fill wrongly.
    change
        A column with each arm's relative change from the baseline, which is the first arm that
        has none, whatever its name.
    dates_are_cohorts
        Whether a row's date is its units' day of first exposure, so that rows add up.
    resampled
        Whether its intervals are percentiles of a bootstrap, and so only roughly symmetric.
    """

    name: str
    required: Mapping[str, str]
    optional: Mapping[str, str] = attrs.field(factory=dict)
    marks: tuple[str, ...] = ()
    only: Mapping[str, str] = attrs.field(factory=dict)
    file_is_experiment: bool = False
    empty_is_zero: tuple[str, ...] = ()
    results: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    resampled: bool = False
    change: str | None = None
    dates_are_cohorts: bool = False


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
