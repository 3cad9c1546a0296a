"""A plugin under test, and the checks that every kind of plugin faces."""

import abc
import contextlib
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Generic, Literal, TypeAlias, TypeVar

import attrs
import numpy as np

from splitbench.contract.arrays import Floats
from splitbench.contract.errors import InputError, NotApplicable, PluginError
from splitbench.contract.plugin import Plugin
from splitbench.execution import guard
from splitbench.execution.threads import one_blas_thread
from splitbench.results import plain

Inputs = TypeVar("Inputs")
Status: TypeAlias = Literal["passed", "failed", "skipped"]
#: A status, with the problem and its fix.
_Found: TypeAlias = tuple[Status, str, str]

#: Seconds that one check may take.
DEFAULT_TIMEOUT = 60.0
#: Units of the metric that a plugin must survive.
SCALES = (1e-9, 1e9)

_COPY_FIRST = (
    "Every plugin is handed the same arrays. Work on a copy: write x = x * 2 in place of x *= 2, "
    "and np.sort(x) in place of x.sort()"
)


@attrs.frozen
class Outcome:
    """One check of one plugin. ``problem`` says why it failed or was skipped."""

    plugin: str
    kind: str
    distribution: str
    check: str
    status: Status
    problem: str = ""
    fix: str = ""

    @property
    def message(self) -> str:
        return " ".join(filter(None, (f"{self.plugin}: {self.problem}.", self.fix)))


class Fault(PluginError):
    """What a check found, with how to mend it."""

    def __init__(self, problem: str, fix: str) -> None:
        super().__init__(problem)
        self.fix = fix


@attrs.frozen(kw_only=True)
class Setup:
    """What the made-up data hold, and how they are drawn."""

    context: Mapping[str, Sequence[Any]] = attrs.field(factory=dict)
    metrics: tuple[str, ...] = ()
    seed: int = 0
    timeout: float | None = DEFAULT_TIMEOUT


@attrs.frozen(eq=False)
class Configuration:
    """A plugin's steps, with values for whatever they need and the user did not give."""

    steps: tuple[Any, ...]
    setup: Setup
    advice: str = ""


@contextlib.contextmanager
def blaming(fix: str, when: str = "") -> Iterator[None]:
    """Turn a breach that the harness reports into a fault with its fix."""
    try:
        yield
    except Fault:
        raise
    except Exception as error:
        if isinstance(error, NotApplicable):
            raise
        known = isinstance(error, PluginError | InputError)
        problem = str(error).rstrip(".") if known else guard.describe(error)
        raise Fault(f"{when}, {problem}" if when else problem, fix) from error


def agree(first: Floats, second: Floats) -> bool:
    """Whether two answers are the same but for rounding."""
    if first.shape != second.shape:
        return False
    size = np.abs(first[np.isfinite(first)]).max(initial=0.0)
    return np.allclose(first, second, rtol=1e-7, atol=1e-9 * size, equal_nan=True)


class Subject(abc.ABC, Generic[Inputs]):
    """Runs the checks of one plugin, each once. The check ``a-b`` is the method ``check_a_b``."""

    #: The checks after those that all kinds share.
    own_checks: ClassVar[tuple[str, ...]] = ()
    #: What a valid answer is, for whoever gave another.
    contract: str
    #: What usually goes wrong on extreme inputs.
    extreme_fix: ClassVar[str]
    pickle_fix = "Hold no open file, lock, connection or generator: create it inside the call"
    random_fix: ClassVar[str] = (
        "Keep nothing from one call to the next. A methodology that draws random numbers is marked "
        "random=True, and takes them from its argument rng, which is seeded for each test"
    )

    def __init__(self, label: str, kind: str, configurations: Sequence[Configuration]) -> None:
        self.label, self.kind = label, kind
        self.configuration, self._configurations = configurations[0], configurations
        self._outcomes: dict[str, Outcome] = {}

    def __repr__(self) -> str:
        return self.label

    @abc.abstractmethod
    def ordinary(self) -> Inputs:
        """Return fresh inputs of the usual sort, the same each time."""

    @abc.abstractmethod
    def extremes(self) -> Iterator[tuple[str, Inputs]]:
        """Yield inputs that are rare and legal, each with words that follow "on"."""

    @abc.abstractmethod
    def answer(self, built: Any, inputs: Inputs) -> Floats:
        """Return all that the plugin gives, once the harness has accepted it."""

    def build(self, inputs: Inputs) -> Any:
        return self.plugin.build()

    def handed(self, inputs: Inputs) -> Any:
        """The part of the inputs that the plugin can reach."""
        return inputs

    @property
    def plugin(self) -> Plugin:
        plugin: Plugin = self.configuration.steps[0]
        return plugin

    @property
    def checks(self) -> tuple[str, ...]:
        shared = ("output", "inputs-untouched", "deterministic", "finite", "picklable")
        return (*shared, *self.own_checks)

    def rng(self, stream: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.configuration.setup.seed, stream])

    def run(self, inputs: Inputs) -> Floats:
        return self.answer(self.build(inputs), inputs)

    def outcome(self, check: str) -> Outcome:
        """Run a check, unless an earlier failure would only show again under the wrong name."""
        if check not in self._outcomes:
            earlier = self.checks[: min(self.checks.index(check), 3)]
            broken = [name for name in earlier if self.outcome(name).status == "failed"]
            found: _Found = (
                ("skipped", f"mend {broken[0]} first", "") if broken else self._attempt(check)
            )
            origin = self.plugin.origin.distribution
            self._outcomes[check] = Outcome(self.label, self.kind, origin, check, *found)
        return self._outcomes[check]

    @one_blas_thread()
    def _attempt(self, check: str) -> _Found:
        method: Callable[[], None] = getattr(self, f"check_{check.replace('-', '_')}")
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(), guard.prints_to_stderr():
                warnings.simplefilter("ignore")
                guard.call(method, timeout=self.configuration.setup.timeout)
        except NotApplicable as reason:
            return "skipped", str(reason), ""
        except guard.Overdue as error:
            return "failed", str(error), "Work on whole arrays in place of loops, or allow longer."
        except (PluginError, InputError) as error:
            fix = error.fix if isinstance(error, Fault) else self.contract
            return "failed", str(error).rstrip("."), f"{fix}."
        return "passed", "", ""

    def check_output(self) -> None:
        """It runs on ordinary inputs, and its answer has the right type, shape and range."""
        faults = []
        for self.configuration in self._configurations:  # noqa: B020 (later checks use it)
            try:
                with blaming(self.contract):
                    self.run(self.ordinary())
            except NotApplicable as reason:
                fix = "Set its parameters, --context or --metric so that it applies"
                faults.append(Fault(f"cannot be checked on made-up data: {reason}", fix))
            except Fault as fault:
                if _wrote_to_input(fault):
                    return  # the next check names this
                faults.append(fault)
            else:
                return
        self.configuration = self._configurations[0]
        raise Fault(
            str(faults[0]), ". ".join(filter(None, (self.configuration.advice, faults[0].fix)))
        )

    def check_inputs_untouched(self) -> None:
        """It leaves what it is handed as it was."""
        inputs = self.ordinary()
        before = _contents(self.handed(inputs))
        with blaming(_COPY_FIRST, "writing to its input"):
            self.run(inputs)
        if _contents(self.handed(inputs)) != before:
            raise Fault("changed its input", _COPY_FIRST)

    def check_deterministic(self) -> None:
        """The same input gives the same answer, from the same copy and from a fresh one."""
        inputs = self.ordinary()
        built = self.build(inputs)
        first = self.answer(built, inputs)
        if not (agree(first, self.answer(built, inputs)) and agree(first, self.run(inputs))):
            raise Fault("gives another answer each time for the same input", self.random_fix)

    def check_finite(self) -> None:
        """Rare inputs get a valid answer, or ``NotApplicable``."""
        for words, inputs in self.extremes():
            with contextlib.suppress(NotApplicable), blaming(self.extreme_fix, f"on {words}"):
                self.run(inputs)

    def check_picklable(self) -> None:
        """It can travel to a worker process, and answers the same there."""
        import cloudpickle

        inputs = self.ordinary()
        built = self.build(inputs)
        with blaming(self.pickle_fix, "when pickled"):
            copied = self.answer(cloudpickle.loads(cloudpickle.dumps(built)), inputs)
        if not agree(self.answer(built, inputs), copied):
            raise Fault("answers differently once pickled", "Keep all its state in __getstate__")


def _contents(value: Any) -> Any:
    """A copy that is equal only while nothing in ``value`` has changed."""
    if attrs.has(type(value)):
        return [_contents(getattr(value, f.name)) for f in attrs.fields(type(value)) if f.repr]
    if isinstance(value, Mapping | list | tuple):
        return list(map(_contents, value.items() if isinstance(value, Mapping) else value))
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.shape, value.tobytes()
    return plain(value)


def _wrote_to_input(fault: Fault) -> bool:
    return any(sign in str(fault) for sign in ("read-only", "WRITEABLE", "support item assignment"))
