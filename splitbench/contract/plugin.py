"""What all plugins share: a name, parameters, and the mark that a decorator leaves."""

import functools
import inspect
import json
import numbers
import re
from collections.abc import Callable, Mapping
from typing import Any, Self, TypeVar

import attrs

from splitbench.contract.errors import InputError, unknown_name

Target = TypeVar("Target", bound=Callable[..., Any])

REQUIRED = inspect.Parameter.empty
_MARK = "__splitbench__"
_BARE_WORD = re.compile(r"(?!(true|false|inf|nan)$)[A-Za-z_][\w-]*")
_signature = functools.lru_cache(maxsize=1024)(inspect.signature)


@functools.lru_cache(maxsize=1024)
def _defaults(target: Callable[..., Any]) -> dict[str, Any]:
    found = list(_signature(target).parameters.values())
    named = found if inspect.isclass(target) else found[1:]
    return {p.name: p.default for p in named if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}


def _check_name(_plugin: object, _field: object, name: str) -> None:
    if not name or re.search(r"[:+/\s]", name):
        raise InputError(f"A plugin's name cannot be empty or hold : + / or spaces: {name!r}.")


@attrs.frozen
class Origin:
    """The distribution or file that a plugin came from."""

    distribution: str = "local"
    version: str | None = None

    def __str__(self) -> str:
        return " ".join(filter(None, (self.distribution, self.version)))


@attrs.frozen(eq=False, kw_only=True)
class Plugin:
    """A marked function or class, with the parameters chosen for it."""

    name: str = attrs.field(validator=_check_name)
    target: Callable[..., Any]
    parameters: Mapping[str, Any] = attrs.field(factory=dict)
    origin: Origin = Origin()

    @property
    def qualified_name(self) -> str:
        return f"{self.origin.distribution}/{self.name}"

    @property
    def summary(self) -> str:
        """The first line of the docstring."""
        return inspect.cleandoc(self.target.__doc__ or "").partition("\n")[0]

    @property
    def defaults(self) -> dict[str, Any]:
        """Each parameter's default, or ``REQUIRED``."""
        return dict(_defaults(self.target))

    @property
    def missing(self) -> list[str]:
        """The required parameters that have no value yet."""
        return [k for k, v in (self.defaults | dict(self.parameters)).items() if v is REQUIRED]

    @property
    def label(self) -> str:
        """The name with its parameters, as a user would type them."""
        return ":".join([self.name, *(f"{k}={spell(v)}" for k, v in self.parameters.items())])

    def with_parameters(self, parameters: Mapping[str, Any]) -> Self:
        defaults = self.defaults
        for key, value in parameters.items():
            if key not in defaults:
                raise unknown_name(f"parameter of {self.name}:", key, defaults)
            declared = _signature(self.target).parameters[key].annotation
            if wanted := _mismatch(value, defaults[key], declared):
                raise InputError(f"{key} of {self.name} must be {wanted}, not {spell(value)}.")
        return attrs.evolve(self, parameters={**self.parameters, **parameters})

    def build(self) -> Any:
        """Return a fresh instance of a class, or a function with its parameters bound."""
        if inspect.isclass(self.target):
            return self.target(**self.parameters)
        return functools.partial(self.target, **self.parameters)


def _mismatch(value: Any, default: Any, declared: Any) -> str | None:
    """Catch the commonest slip: a word where a number or a truth value belongs."""
    if declared is inspect.Parameter.empty:
        declared, slipped = type(default), isinstance(value, str)
    else:
        slipped = (value is not None and not isinstance(value, numbers.Real)) or value != value
    name = inspect.formatannotation(declared).strip("'").removesuffix(" | None")
    wanted = {"float": "a number", "int": "a number", "bool": "true or false"}
    return wanted.get(name) if slipped else None


def spell(value: Any) -> str:
    """Write a parameter's value so that ``name:key=value`` reads it back."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(spell, value))}]"
    if isinstance(value, Mapping):
        return f"{{{','.join(f'{spell(k)}={spell(v)}' for k, v in value.items())}}}"
    if isinstance(value, str) and _BARE_WORD.fullmatch(value):
        return value
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str | bool) else str(value)


def mark(target: Target, kind: type[Plugin], name: str | None, /, **fields: Any) -> Target:
    """Attach a contract to ``target``, which stays an ordinary function or class."""
    if _MARK in vars(target):
        target = _stand_in(target)
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", target.__name__)
    name = name or words.strip("_<>").replace("_", "-").lower()
    setattr(target, _MARK, kind(name=name, target=target, **fields))
    return target


def _stand_in(target: Any) -> Any:
    """Return a copy to mark, so that marking twice leaves the first plugin as it was."""
    if inspect.isclass(target):
        shared = {"__doc__": target.__doc__, "__module__": target.__module__}
        return type(target.__name__, (target,), shared)
    return functools.wraps(target)(lambda *args, **kwargs: target(*args, **kwargs))


def is_marked(candidate: object) -> bool:
    return isinstance(candidate, Plugin) or _MARK in getattr(candidate, "__dict__", ())


def contract_of(marked: object) -> Plugin:
    """Return the contract that a decorator attached to a function or class."""
    if not is_marked(marked):
        raise InputError(
            f"{marked!r} is not a splitbench plugin. Pass the function or class itself, marked "
            "with @estimator, @decision_rule, @performance_function or @protocol; "
            "splitbench.configure sets its parameters."
        )
    return marked if isinstance(marked, Plugin) else vars(marked)[_MARK]


def configure(marked: object, /, **parameters: Any) -> Plugin:
    """Set parameters of a marked function or class: ``configure(shrink, weight=0.3)``.

    Returns
    -------
    A plugin to pass wherever the marked object can be.
    """
    return contract_of(marked).with_parameters(parameters)
