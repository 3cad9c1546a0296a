"""Call a plug-in step as it asks: on whole arrays, on one test at a time, or with a generator."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from splitbench.contract.arrays import Keys
from splitbench.contract.errors import InputError, NotApplicable, PluginError
from splitbench.contract.methodology import Methodology
from splitbench.contract.outputs import Answer
from splitbench.contract.views import TEST_KEY, Columns, Estimate, Split
from splitbench.corpus.tests import Tests
from splitbench.execution import guard
from splitbench.storage import keys

#: Keeps a methodology's draws apart from the splitters', which have the same keys.
_STREAM = 0x72616E64


def with_keys(tests: Tests, steps: Sequence[Methodology]) -> Tests:
    """Let each test's key travel with its context, if some step needs a generator."""
    if not any(step.random for step in steps):
        return tests
    return attrs.evolve(tests, context={**tests.context, TEST_KEY: tests.key})


def answer_of(step: Methodology, function: Callable[..., Any], view: Split) -> Answer:
    """Return a step's checked answer for each value of ``view``."""
    if step.vectorized and not step.random:
        return step.output.checked(_on_arrays(function, view), view.estimate.shape)
    count = len(view.estimate)
    rows = (_Row(view, slice(k, k + 1) if step.vectorized else k) for k in range(count))
    if not step.random:
        each = list(map(function, rows))
    elif TEST_KEY in view.context:
        generators = _generators(view.context[TEST_KEY])
        each = [function(row, rng=rng) for row, rng in zip(rows, generators, strict=True)]
    else:
        raise NotApplicable("is random, and these values belong to no test")
    if all(isinstance(one, Estimate) for one in each):
        value, variance = [one.value for one in each], [one.variance for one in each]
        given = all(one is not None for one in variance)
        returned: Any = Estimate(_joined(value), _joined(variance) if given else None)
    else:
        returned = _joined([one.value if isinstance(one, Estimate) else one for one in each])
    return step.output.checked(returned, (count,))


class _Row:
    """The values of a view at ``index``."""

    __slots__ = ("_index", "_view")

    def __init__(self, view: Split, index: Any) -> None:
        self._view, self._index = view, index

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._view, name)
        if isinstance(found, np.ndarray):
            return found[self._index]
        return _Cells(found, self._index) if isinstance(found, Mapping) else found


class _Cells(Columns):
    def __init__(self, source: Mapping[str, Any], index: Any) -> None:
        super().__init__(source)
        self._index = index

    def __getitem__(self, name: str) -> Any:
        return self._source[name][self._index]


def _generators(test_keys: Keys) -> Iterator[np.random.Generator]:
    """Yield one generator, wound back each time to the start of a test's own stream.

    Every split of a test gets the same draws, so its answer is a function of the split alone.
    """
    rng = np.random.Generator(bits := np.random.PCG64(0))
    state: Any = bits.state
    high, low = (keys.mix(test_keys, _STREAM + half).tolist() for half in (0, 1))
    for first, second in zip(high, low, strict=True):
        state["state"]["state"] = first << 64 | second
        bits.state = state
        yield rng


def _joined(answers: Sequence[Any]) -> Any:
    try:
        joined = np.array(answers).reshape(len(answers))
    except ValueError:
        odd = next((one for one in answers if np.size(one) != 1), None)
        if odd is not None:
            raise PluginError(f"returned {np.size(odd)} values for one test") from None
        joined = np.concatenate([np.ravel(one) for one in answers])
    if joined.dtype.kind == "O" and any(one is None for one in answers):
        raise PluginError("returned None, where a number is needed")
    return joined


def _on_arrays(function: Callable[..., Any], view: Split) -> Any:
    try:
        return function(view)
    except (ValueError, TypeError) as error:
        twice = np.zeros(2, dtype=np.intp)
        if isinstance(error, InputError) or _works(function, view, twice):
            raise
        if not _works(function, view, 0):
            raise
        raise PluginError(
            f"{guard.describe(error)}. It is handed arrays of many tests: to take one at a time, "
            "mark it with vectorized=False"
        ) from error


def _works(function: Callable[..., Any], view: Split, index: Any) -> bool:
    try:
        function(_Row(view, index))
    except Exception:
        return False
    return True
