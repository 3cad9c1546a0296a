"""What every splitter yields, and the extrapolation that turns any of them to the full sample."""

import abc
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.experiments import Experiments
from splitbench.contract.views import Estimate, Proxy, Split
from splitbench.corpus.tests import Tests
from splitbench.splitting.layout import repeated
from splitbench.splitting.paths import Bridge, Fractions, Looks, Stage
from splitbench.splitting.snapshots import Observed, Replay

#: Pieces of about this many values stay in the processor's cache.
BLOCK_VALUES = 64_000


@attrs.frozen(eq=False, slots=False)
class Piece:
    """R replicates of a block of T tests, flat: replicate r of test t is element r·T + t.

    Attributes
    ----------
    training
        The plain estimate on each training split.
    proxies
        Each proxy with the weight of each replicate. A test's score is the weighted sum over
        all proxies of all pieces, so the weights add up to 1. They may be negative.
    reduced
        Each unit-level methodology's output on the same training splits, by its label. The
        variance is NaN where it returned none.
    experiments
        The same training splits as whole experiments, on a board that scores each once.
    paths
        How the training estimates may have been reached, on a board with looks.
    interim
        The plain estimates at each look but the last, where units came in a known order.
    """

    training: Split
    proxies: Sequence[tuple[Proxy, Floats]]
    reduced: Mapping[str, Split] = attrs.field(factory=dict)
    experiments: Experiments | None = None
    paths: Bridge | Replay | None = None
    interim: Sequence[Split] = ()

    @cached_property
    def arms_in_order(self) -> Integers | None:
        """With several arms, the place of each decision's highest estimate, then the next."""
        if self.experiments is None or (arms := self.experiments.arms) == 1:
            return None
        order = np.argsort(-self.experiments.estimate.reshape(-1, arms), axis=1, kind="stable")
        return np.add(order.T, np.arange(0, order.size, arms), order="C")

    def stages(self, final: Split, reducer: str | None, fractions: Fractions) -> Sequence[Stage]:
        """Return the looks on the way to ``final``: real ones, at or after these, where known."""
        assert self.paths is not None
        if reducer or not self.interim:
            return self.paths.stages(final, reducer, fractions)
        planned, views = self.paths.planned, [*self.interim, final]
        taken = np.unique(np.searchsorted(planned, np.subtract(fractions, 1e-9)))
        return [Stage(planned[look], views[look]) for look in taken]


@attrs.frozen(eq=False)
class Splitter(abc.ABC):
    """Turns a block of whole experiments into pieces.

    With ``looks`` they have paths: those that were ``observed``, or else Brownian bridges.
    """

    looks: Looks | None = attrs.field(default=None, kw_only=True)
    observed: Observed | None = attrs.field(default=None, kw_only=True)

    #: Whether it takes estimates to be normal, so that skewed ones bias it.
    assumes_normality: ClassVar[bool] = False

    @property
    @abc.abstractmethod
    def replicates(self) -> int:
        """About how many values a piece holds for each test. It sizes the blocks."""

    @property
    @abc.abstractmethod
    def ladder(self) -> Sequence[float]:
        """The values of α from which full-sample performance is extrapolated."""

    def describe(self) -> dict[str, Any]:
        """The settings that reproduce this splitter, with its name under ``"method"``."""
        found = attrs.asdict(self.looks) if self.looks else {}
        if self.observed:
            found |= {"order": "snapshots", "roughness": round(self.observed.roughness, 2)}
        return found

    @abc.abstractmethod
    def split(self, tests: Tests, alpha: float) -> Iterator[Piece]:
        """Yield pieces whose training splits hold the fraction ``alpha`` < 1 of the data."""

    def split_full(self, tests: Tests) -> Iterator[Piece]:
        """Yield pieces whose signed weights extrapolate each score to α = 1."""
        for alpha, factor in zip(self.ladder, extrapolation(self.ladder), strict=True):
            for piece in self.split(tests, alpha):
                yield Piece(
                    _as_if_full(piece.training, alpha),
                    [(proxy, factor * weights) for proxy, weights in piece.proxies],
                    {label: _as_if_full(view, alpha) for label, view in piece.reduced.items()},
                    piece.experiments and piece.experiments.with_more_data(1 / alpha),
                    interim=[_as_if_full(view, alpha) for view in piece.interim],
                )

    def pieces(self, tests: Tests, alpha: float) -> Iterator[Piece]:
        pieces = self.split_full(tests) if alpha == 1 else self.split(tests, alpha)
        if self.looks is None:
            return pieces
        noise = 1 - alpha if alpha < 1 else 1 / min(self.ladder) - 1
        paths = self._paths(tests, self.looks, alpha, math.sqrt(noise))
        return (attrs.evolve(piece, paths=paths) for piece in pieces)

    def _paths(self, tests: Tests, looks: Looks, share: float, spread: float) -> Bridge | Replay:
        if self.observed:
            return Replay(self.observed, tests, share, looks.fractions)
        return Bridge(looks, _unsplit(tests), share, spread)

    def blocks(self, tests: Tests, values: int | None = None) -> Iterator[slice | Array]:
        """Yield indices of tests that can be split together, into about ``values`` values."""
        size = (values or BLOCK_VALUES) // self.replicates
        if self.looks is not None:  # each look holds a grid of estimates for each test
            size = min(size, BLOCK_VALUES // (8 * self.looks.looks))
        return tests.blocks(max(size, 1))

    def whole(self, tests: Tests) -> Piece:
        """Return a block as it is, unsplit and with no proxy."""
        views = _unsplit(tests)
        # These paths only count launches, for which half as many points will do.
        looks = self.looks and attrs.evolve(self.looks, points=self.looks.points / 2)
        paths = self._paths(tests, looks, 1.0, 0.0) if looks else None
        return Piece(views[None], [], {k: v for k, v in views.items() if k}, paths=paths)

    def coarse(self, alpha: float) -> "Splitter":
        """The cheapest splitter that will do for the smoothest methodologies."""
        return self

    def paired(self, alpha: float, level: int = 0) -> "Splitter | None":
        """Two quadratures at once, whose agreement shows that a methodology needs no finer one.

        Its weights have a row for each. None where it would save too little.
        """
        return None

    def approximation(self) -> "Splitter":
        """The splitter for made-up estimates of these tests, which have no units or counts."""
        from splitbench.splitting.normal import Normal

        return Normal(rungs=self.ladder, looks=self.looks, observed=self.observed)

    def with_errors(self, factor: float) -> "Splitter | None":
        """The splitter for true standard errors ``factor`` times those reported.

        None where it splits the data themselves, and so takes no reported error on trust.
        """
        return self if factor == 1 else None


def extrapolation(alphas: Sequence[float]) -> Floats:
    """Return Lagrange's weights for the value at λ = 0, from values at λ = (1 − α)/α."""
    noise = [(1 - alpha) / alpha for alpha in alphas]
    return np.array([math.prod([b / (b - a) for b in noise if b != a]) for a in noise])


def _unsplit(tests: Tests) -> dict[str | None, Split]:
    known: Any = {"context": repeated(tests.context, 1), "sizes": repeated(tests.sizes, 1)}
    found = [(None, Estimate(tests.estimate, tests.variance)), *tests.reduced.items()]
    return {label: Split(each.value, each.variance, **known) for label, each in found}


def _as_if_full(view: Split, alpha: float) -> Split:
    """Tell the methodology the full sample's variance and sizes, so it acts as it would there."""
    sizes = repeated(view.sizes, 1, 1 / alpha)
    return attrs.evolve(view, variance=view.variance * alpha, sizes=sizes, share=view.share / alpha)
