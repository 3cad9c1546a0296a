"""A formula: steps of arithmetic that need no plugin, and whose file can run no code."""

from collections.abc import Callable
from typing import Any, Self, TypeAlias

import attrs
import numpy as np

from splitbench.contract.arrays import Floats

#: An input, an earlier step such as ``"#3"``, a number, or a number for each term of a sum.
Operand: TypeAlias = str | float | tuple[float, ...]
Step: TypeAlias = tuple[Any, ...]
INPUTS = ("estimate", "std_error")

_UNARY = "negative absolute sign sqrt exp log logical_not"
_BINARY = (
    "add subtract multiply divide power maximum minimum logical_and logical_or "
    "greater greater_equal less less_equal equal not_equal"
)
#: Each operation's function and number of operands. Values are terms × tests, and truth is 1 or 0.
OPERATIONS: dict[str, tuple[Callable[..., Any], int]] = {
    **{name: (getattr(np, name), 1) for name in _UNARY.split()},
    **{name: (getattr(np, name), 2) for name in _BINARY.split()},
    "where": (np.where, 3),
    "clip": (np.clip, 3),
    "sum": (lambda terms: terms.sum(axis=0, keepdims=True), 1),
    "term": (lambda terms, index: terms[[int(index.item())]], 2),
}
_MOST_STEPS, MOST_TERMS = 1_000, 2_000
_CHUNK = 65_536  # values of each step


@attrs.frozen
class Formula:
    """Each step is an operation and its operands. The last gives the answer."""

    steps: tuple[Step, ...]

    @classmethod
    def checked(cls, steps: Any) -> Self:
        """Return the formula of these steps, or raise ``ValueError`` or ``TypeError``."""
        if not 0 < len(steps) <= _MOST_STEPS:
            raise ValueError(f"a formula has 1 to {_MOST_STEPS:,} steps")
        known, found = set(INPUTS), []
        for index, (name, *operands) in enumerate(steps):
            if name not in OPERATIONS or len(operands) != OPERATIONS[name][1]:
                raise ValueError(f"step {index} is not an operation with its operands")
            found.append((name, *(_operand(each, known, index) for each in operands)))
            known.add(f"#{index}")
        formula = cls(tuple(found))
        try:
            formula(np.ones(1), np.ones(1))
        except (IndexError, ValueError, OverflowError) as error:
            raise ValueError("its steps do not come to one number") from error
        return formula

    def __call__(self, estimate: Floats, std_error: Floats) -> Floats:
        constants = {
            each: np.reshape(each, (-1, 1))
            for step in self.steps
            for each in step
            if not isinstance(each, str)
        }
        answer = np.empty(len(estimate))
        size = _CHUNK // max(map(len, constants.values()), default=1)
        with np.errstate(all="ignore"):
            for start in range(0, len(estimate), size):
                part = slice(start, start + size)
                values = constants | {"estimate": estimate[None, part]}
                values["std_error"] = std_error[None, part]
                for index, (name, *operands) in enumerate(self.steps):
                    last = OPERATIONS[name][0](*(values[each] for each in operands))
                    values[f"#{index}"] = last.astype(float, copy=False)
                answer[part] = last.squeeze(axis=0)
        return answer


def _operand(given: Any, known: set[str], index: int) -> Operand:
    if isinstance(given, str):
        if given not in known:
            raise ValueError(f"step {index} reads {given!r}, which is no input or earlier step")
        return given
    numbers = np.array(given, dtype=float)
    if numbers.ndim > 1 or not 0 < numbers.size <= MOST_TERMS or not np.isfinite(numbers).all():
        raise ValueError(f"step {index} needs 1 to {MOST_TERMS:,} finite numbers")
    return tuple(numbers.tolist()) if numbers.size > 1 else numbers.item()
