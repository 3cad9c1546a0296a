"""What plug-in methodologies and performance functions are handed, and what they may return."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats, read_only, read_only_floats
from splitbench.contract.errors import NotApplicable

#: The column of context in which a test's key reaches a random methodology. It is never listed.
TEST_KEY = "\0key"


@attrs.frozen(eq=False)
class Estimate:
    """An estimate with its variance. Return one so that a later step of a chain can use it."""

    value: Any
    variance: Any


class Columns(Mapping[str, Array]):
    """Read-only arrays by name, each laid out on first use: most methodologies read none."""

    def __init__(
        self, source: Mapping[str, Any], lay_out: Callable[[Any], Array] = np.asarray
    ) -> None:
        self._source = source
        self._lay_out = lay_out
        self._ready: dict[str, Array] = {}

    def __getitem__(self, name: str) -> Array:
        if name not in self._ready:
            self._ready[name] = read_only(self._lay_out(self._source[name]))
        return self._ready[name]

    def __contains__(self, name: object) -> bool:
        return name in self._source

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._source if name != TEST_KEY)

    def __len__(self) -> int:
        return len(self._source) - (TEST_KEY in self._source)


class Noisy:
    """A view that has a ``variance``."""

    variance: Floats

    @cached_property
    def std_error(self) -> Floats:
        """The square root of ``variance``."""
        return read_only(np.sqrt(self.variance))


class Sized:
    """A view that has the sizes of its arms, where the corpus does."""

    sizes: Mapping[str, Array]

    @property
    def n_control(self) -> Floats:
        """The number of control units in the split."""
        return self._size("n_control")

    @property
    def n_treatment(self) -> Floats:
        """The number of treated units in the split."""
        return self._size("n_treatment")

    def _size(self, name: str) -> Floats:
        if name not in self.sizes:
            raise NotApplicable(f"needs {name}, which this corpus does not have")
        return self.sizes[name]


@attrs.frozen(eq=False, slots=False)
class Split(Noisy, Sized):
    """The training splits of many tests, as read-only one-dimensional arrays of one length.

    Attributes
    ----------
    estimate
        The unbiased estimate of each effect. Higher is better.
    variance
        Its sampling variance.
    context
        The columns that the corpus's owner listed as known before the test ran.
    sizes
        ``n_control`` and ``n_treatment``, where the corpus has them.
    share
        The share of each test's data that it holds, so ``variance * share`` is the whole test's.
    """

    estimate: Floats = attrs.field(converter=read_only_floats)
    variance: Floats = attrs.field(converter=read_only_floats)
    context: Mapping[str, Array] = attrs.field(factory=dict, kw_only=True)
    sizes: Mapping[str, Array] = attrs.field(factory=dict, kw_only=True)
    share: float = attrs.field(default=1.0, kw_only=True)


@attrs.frozen(eq=False, slots=False)
class History(Split):
    """What ``fit`` learns from: the full-sample results of other experiments' tests.

    Attributes
    ----------
    experiment
        An integer that is equal for tests of one experiment.
    weight
        Each test's weight on the board.
    """

    experiment: Array = attrs.field(
        kw_only=True,
        converter=read_only,
        default=attrs.Factory(lambda self: np.arange(len(self.estimate)), takes_self=True),
    )
    weight: Floats = attrs.field(
        kw_only=True,
        converter=read_only_floats,
        default=attrs.Factory(lambda self: np.ones(len(self.estimate)), takes_self=True),
    )


@attrs.frozen(eq=False, slots=False)
class Proxy(Noisy):
    """The held-out estimate of each effect: unbiased, and independent of the training split."""

    estimate: Floats = attrs.field(converter=read_only_floats)
    variance: Floats = attrs.field(converter=read_only_floats)
