"""Methodologies: estimators and decision rules."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, Unpack, get_args, overload

import attrs

from splitbench.contract.outputs import OUTPUTS, Output
from splitbench.contract.outputs import Kind as Kind
from splitbench.contract.plugin import Plugin, Target, mark

Level: TypeAlias = Literal["summary", "moments", "units", "experiment"]


def _names(value: str | Iterable[str]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value)


@attrs.frozen(eq=False, kw_only=True)
class Methodology(Plugin):
    """One step from a training view to an estimate or a launch decision."""

    output: Output
    level: Level = attrs.field(default="summary", validator=attrs.validators.in_(get_args(Level)))
    needs: tuple[str, ...] = attrs.field(default=(), converter=_names)
    vectorized: bool = True
    random: bool = False
    pure: bool = False
    caps_only: bool = False
    on_request: bool = False

    @property
    def kind(self) -> Kind:
        return self.output.kind

    @property
    def defaults(self) -> dict[str, Any]:
        return {k: v for k, v in super().defaults.items() if not (self.random and k == "rng")}

    @property
    def fits(self) -> bool:
        """Whether it learns from other experiments."""
        return inspect.isclass(self.target) and hasattr(self.target, "fit")

    @property
    def reduces(self) -> bool:
        """Whether it reads units or their moments."""
        return self.level in ("moments", "units")

    def __attrs_post_init__(self) -> None:
        if self.output.sequential and self.level != "summary":
            raise TypeError(
                f"{self.name} is a stopping rule, which reads summaries and takes no level. To "
                f"read units, chain an estimator before it, as cuped+{self.name}."
            )
        if (self.random or not self.vectorized) and self.level in ("moments", "experiment"):
            raise TypeError(
                f"{self.name} has level={self.level!r}, which is always handed arrays and no "
                'generator. Use level="units" or a plug-in, or have a rule return probabilities.'
            )
        if self.fits and self.reduces:
            raise TypeError(
                f"{self.name} has level={self.level!r} and a fit method. Only later steps are "
                f"fitted: move fit to a plug-in methodology and chain them, as {self.name}+other."
            )


class Options(TypedDict, total=False):
    """The keywords of the decorators. Each is a field of ``Methodology``."""

    name: str | None
    level: Level
    needs: str | Iterable[str]
    vectorized: bool
    random: bool
    pure: bool
    caps_only: bool
    on_request: bool


_USAGE = """

Use it bare or with keywords, on a function or on a class with ``__call__`` and optionally
``fit(history)``. Further arguments, or those of the constructor, are its parameters.

Parameters
----------
name
    The name on the board; by default the function's or class's, in lower case with hyphens.
level
    The view that it is handed: ``"summary"``, ``"moments"``, ``"units"`` or ``"experiment"``.
needs
    Context columns or roles without which it is skipped.
vectorized
    False to be called on one test at a time, with numbers in place of arrays. It is slower.
random
    True to be called with ``rng=``, a NumPy generator that is keyed by the test, so that scores
    repeat. Each call then gets one test.
pure
    A promise that its answer follows from its view, its parameters and its code alone: it
    reads no file, clock or service as it runs, and keeps no state. Only then are its results
    on units cached, and its calls shared among threads.
caps_only
    At ``level="units"``, a promise to use only ``quantile``, ``capped`` and ``difference``. It may
    then be handed ``Moments``, which is far quicker, and works on sums from a warehouse.
on_request
    Run it only where it is named, because it is slow.

Returns
-------
The same function or class, marked as a plugin.
"""


class Decorator(Protocol):
    @overload
    def __call__(self, target: Target, /, **options: Unpack[Options]) -> Target: ...

    @overload
    def __call__(self, /, **options: Unpack[Options]) -> Callable[[Target], Target]: ...


def _decorator(title: str, output: str, summary: str) -> Decorator:
    def decorator(target: Any = None, /, *, name: str | None = None, **options: Any) -> Any:
        def decorate(target: Target) -> Target:
            return mark(target, Methodology, name, output=OUTPUTS[output], **options)

        return decorate if target is None else decorate(target)

    decorator.__name__ = decorator.__qualname__ = title
    decorator.__doc__ = summary + _USAGE
    return decorator


estimator = _decorator(
    "estimator",
    "estimator",
    "Mark an estimator of the effect, which returns values or an ``Estimate`` with a variance.",
)
decision_rule = _decorator(
    "decision_rule",
    "rule",
    "Mark a launch rule, which returns true to launch, or a probability of launching.",
)
stopping_rule = _decorator(
    "stopping_rule",
    "stopping-rule",
    "Mark a stopping rule, which is called once a look with a ``Look`` at the running tests.\n\n"
    "It returns ``LAUNCH``, ``STOP`` or ``CONTINUE`` for each. A class may choose its own looks:\n"
    "``schedule(fractions)`` is given the board's, and returns those that it wants.",
)
