"""Report formats: a result as text."""

from collections.abc import Callable

import attrs

from splitbench.contract.plugin import Plugin, Target, mark


@attrs.frozen(eq=False, kw_only=True)
class ReportFormat(Plugin):
    """A function from a result to text."""

    extensions: tuple[str, ...]
    command: str | None


def report_format(
    *extensions: str, name: str | None = None, command: str | None = None
) -> Callable[[Target], Target]:
    """Mark a function that takes a ``Result`` and returns its report as text.

    Parameters
    ----------
    *extensions
        The endings that choose it in ``-o``, such as ``".tex"``.
    name
        Its name for ``--format`` and ``render``; by default the function's, with hyphens.
    command
        The one command that offers it. By default all do.

    Returns
    -------
    Callable
        The decorator.
    """
    return lambda target: mark(target, ReportFormat, name, extensions=extensions, command=command)
