"""Find a function's formula by running it on symbols that record what NumPy is asked to do.

Whatever a symbol cannot do raises an exception. A trace is only a guess, to be checked on numbers.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from splitbench.formulas.formula import INPUTS, OPERATIONS, Formula, Step

_LARGEST, _DIGITS = 1e300, 12


def trace(function: Callable[[Any, Any], Any]) -> Formula:
    """Return the formula of ``function(estimate, std_error)``."""
    answer = function(*(Symbol(name, (1,)) for name in INPUTS))
    steps: dict[Step, str] = {}
    seen: dict[int, str] = {}

    def operand(node: Any) -> Any:
        if not isinstance(node, list):
            return node
        if id(node) not in seen:
            step = (node[0], *map(operand, node[1:]))
            seen[id(node)] = steps.setdefault(step, f"#{len(steps)}")
        return seen[id(node)]

    node = _node(answer)
    operand(node if isinstance(node, list) else ["add", node, 0.0])
    return Formula.checked(list(steps))


class Symbol(NDArrayOperatorsMixin):
    """An array for one test. One of its axes may be longer, for the terms of a sum."""

    dtype = np.dtype(float)

    def __init__(self, node: Any, shape: tuple[int, ...]) -> None:
        if math.prod(shape) != max(shape, default=1):
            raise TypeError("a formula has no sums of two indices")
        self.node, self.shape, self.ndim, self.size = node, shape, len(shape), math.prod(shape)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, out: Any = None) -> Any:
        if method != "__call__":
            return NotImplemented
        found = _apply(ufunc.__name__, *inputs)
        if out and isinstance(out[0], Symbol):
            out[0].node = found.node
            return out[0]
        return found

    def __array_function__(self, function: Any, _types: Any, args: Any, kwargs: Any) -> Any:
        return _COMPOSITE[function.__name__](*args, **kwargs)

    def __array__(self, *_args: Any, **_kwargs: Any) -> Any:
        raise TypeError("a symbol has no value")

    __bool__ = __array__

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> "Symbol":
        if isinstance(key, Symbol):
            return self.copy()  # a mask, which counts when the result is assigned through it
        places = np.arange(self.size).reshape(self.shape)[key]
        if places.size == self.size:
            return self.reshape(places.shape)
        return Symbol(["term", self.node, float(places.item())], places.shape)

    def __setitem__(self, mask: "Symbol", value: Any) -> None:
        self.node = ["where", mask.node, _node(value), self.node]

    def reshape(self, *shape: Any) -> "Symbol":
        return Symbol(self.node, np.empty(self.shape).reshape(*shape).shape)

    def copy(self) -> "Symbol":
        return self.reshape(self.shape)

    def astype(self, _type: Any) -> "Symbol":
        return self.copy()

    def clip(self, low: Any = None, high: Any = None) -> Any:
        if low is None or high is None:
            return np.maximum(self, low) if high is None else np.minimum(self, high)
        return _apply("clip", self, low, high)

    def sum(self, axis: int | None = None, keepdims: bool = False) -> "Symbol":
        shape = np.empty(self.shape).sum(axis, keepdims=keepdims).shape
        return Symbol(["sum", self.node] if math.prod(shape) < self.size else self.node, shape)


def _node(value: Any) -> Any:
    if isinstance(value, Symbol):
        return value.node
    numbers = np.clip(np.asarray(value, dtype=float).ravel(), -_LARGEST, _LARGEST)
    rounded = tuple(float(f"{number:.{_DIGITS}g}") for number in numbers)
    return rounded[0] if len(set(rounded)) == 1 else rounded


def _apply(name: str, *inputs: Any) -> Any:
    if name not in OPERATIONS:
        return _COMPOSITE[name](*inputs)
    shapes = [each.shape if isinstance(each, Symbol) else np.shape(each) for each in inputs]
    found = Symbol([name, *map(_node, inputs)], np.broadcast_shapes(*shapes))
    if all(isinstance(operand, float | tuple) for operand in found.node[1:]):
        values = (np.reshape(operand, (-1, 1)) for operand in found.node[1:])
        found.node = _node(OPERATIONS[name][0](*values))
    match found.node:
        case ["multiply" | "divide", node, 1.0] | ["multiply", 1.0, node]:
            found.node = node
        case ["add" | "subtract", node, 0.0] | ["add", 0.0, node]:
            found.node = node
        case ["sqrt", ["power", "std_error", 2.0]]:
            found.node = "std_error"
    return found


def _select(conditions: Any, choices: Any, default: Any = 0) -> Any:
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        default = _apply("where", condition, choice, default)
    return default


def _filled(like: Symbol, value: float, **_type: Any) -> Symbol:
    return Symbol(float(value), like.shape)


def _matmul(left: Any, right: Any) -> Any:
    if len(right.shape) == 1:
        return (left * right).sum(axis=-1)
    return (left[:, None] * right).sum(axis=0)


def _expit(x: Any) -> Any:
    return 1 / (1 + np.exp(np.minimum(-x, 700)))


_COMPOSITE: dict[str, Callable[..., Any]] = {
    "where": functools.partial(_apply, "where"),
    "select": _select,
    "clip": Symbol.clip,
    "sum": Symbol.sum,
    "matmul": _matmul,
    "einsum": lambda _sum_over_terms, left, right: (left * right).sum(axis=0),
    "concatenate": lambda parts: parts[0],
    "zeros_like": functools.partial(_filled, value=0),
    "ones_like": functools.partial(_filled, value=1),
    "full_like": _filled,
    "bitwise_and": np.logical_and,
    "bitwise_or": np.logical_or,
    "invert": np.logical_not,
    "fabs": np.absolute,
    "square": lambda x: np.power(x, 2),
    "hypot": lambda x, y: np.sqrt(x**2 + y**2),
    "copysign": lambda size, x: np.where(x < 0, -abs(size), abs(size)),
    "log1p": lambda x: np.log(1 + x),
    "expm1": lambda x: np.exp(x) - 1,
    "expit": _expit,
    "tanh": lambda x: 2 * _expit(2 * x) - 1,
}
