"""Performance functions: p(κ, δ) and its unbiased sample-split score."""

from collections.abc import Callable
from typing import Literal, TypeAlias, get_args

import attrs

from splitbench.contract.outputs import OUTPUTS, Kind, Output
from splitbench.contract.plugin import Plugin, Target, mark

Direction: TypeAlias = Literal["lower", "higher", "zero"]


@attrs.frozen(eq=False, kw_only=True)
class PerformanceFunction(Plugin):
    """A class with ``ideal(output, effect)`` and ``score(output, proxy)``."""

    reads: str = attrs.field(alias="kind", validator=attrs.validators.in_(tuple(OUTPUTS)))
    better: Direction = attrs.field(validator=attrs.validators.in_(get_args(Direction)))
    relative: bool = True

    @property
    def output(self) -> Output:
        return OUTPUTS[self.reads]

    @property
    def kind(self) -> Kind:
        """The methodologies on its boards."""
        return self.output.kind

    def __attrs_post_init__(self) -> None:
        for method in ("ideal(output, effect)", "score(output, proxy)"):
            if not callable(getattr(self.target, method.partition("(")[0], None)):
                raise TypeError(f"The performance function {self.name} needs a method {method}.")


def performance_function(
    *, kind: str, better: Direction, name: str | None = None, relative: bool = True
) -> Callable[[Target], Target]:
    """Mark a class whose ``score(output, proxy)`` is unbiased for ``ideal(output, effect)``.

    With a method ``denominator(output)``, performance is the ratio of the two means.

    Parameters
    ----------
    kind
        What it judges: ``"estimator"`` or ``"rule"``. With ``"estimator-with-variance"``,
        ``output`` is an ``Estimate``. With ``"stopping-rule"`` it judges rules too,
        and ``output`` is a ``Decision``, which also holds the share of the sample used.
    better
        Which values win: ``"lower"``, ``"higher"``, or those nearest ``"zero"``.
    name
        The name of its boards; by default the class's, in lower case with hyphens.
    relative
        False where a percentage of the score would mean nothing, as for a logarithm.

    Returns
    -------
    A decorator that returns the same class, marked as a plugin.
    """
    return lambda target: mark(
        target, PerformanceFunction, name, kind=kind, better=better, relative=relative
    )
