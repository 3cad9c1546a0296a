"""The paths by which training estimates were reached, for stopping rules.

Given the estimate X at the end, with variance v, the estimate at the fraction t of the sample is
X + √v·W(1/t − 1), with W a Brownian motion. This is the Brownian bridge of units that arrive
independently. It does not depend on the true effect, so a stopping rule is a launch rule
that tosses coins, and proposition 1 of Kessler, McQueen and Rokkanen applies as it is.

No path is drawn. They are integrated out, look by look, as in Armitage, McPherson and Rowe,
"Repeated Significance Tests on Accumulating Data".
"""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from splitbench.contract.arrays import Floats
from splitbench.contract.views import Split
from splitbench.splitting.layout import repeated, tiled

#: Standard deviations that a grid reaches to either side.
_REACH = 4.2

Fractions: TypeAlias = tuple[float, ...]


@attrs.frozen(kw_only=True)
class Looks:
    """When running tests are analysed, and how their paths are integrated.

    Attributes
    ----------
    looks
        How many looks there are, at equal steps of the planned sample.
    points
        Grid points for each standard deviation of the step from one look to the next.
    """

    looks: int
    points: float = 2.0

    @property
    def fractions(self) -> Fractions:
        return tuple(look / self.looks for look in range(1, self.looks + 1))


def points_for(tests: int) -> float:
    """Finer grids for fewer tests, where one test's error of integration does not average out."""
    return round(min(max((80_000 / tests) ** 0.25, 2.0), 4.0), 2)


@attrs.frozen(eq=False)
class Stage:
    """The estimates that one look may see.

    ``carry`` turns quantities given each estimate of the look before, along their last axis, into
    their expectations given each of these.
    """

    fraction: float
    view: Split
    carry: Callable[[Floats], Floats] = np.asarray


@attrs.frozen(eq=False, slots=False)
class Bridge:
    """Every path to each training estimate, on grids that are centred on the test's own estimate.

    A rule's boundary thus falls anywhere between two points, and the error averages out.

    Attributes
    ----------
    unsplit
        The tests as they are: plain under None, and by each reducer under its label.
    share
        The share of a test that a methodology is told it has at the last look.
    spread
        The standard deviation of the training estimates about a test's own, in told errors.
    """

    looks: Looks
    unsplit: Mapping[str | None, Split]
    share: float
    spread: float
    _known: dict[Any, Sequence[Stage]] = attrs.field(factory=dict, init=False)

    @property
    def planned(self) -> Fractions:
        return self.looks.fractions

    def stages(self, final: Split, reducer: str | None, fractions: Fractions) -> Sequence[Stage]:
        """Return the looks that lead to ``final``: the plain estimates, or a reducer's."""
        # Every rule on a piece sees the same stages, so they are laid out once.
        known = self._known.get((reducer, fractions))
        if known is None or known[-1].view is not final:
            earlier = self._interim(reducer, fractions) if known is None else known[:-1]
            known = [*earlier, self._last(final, reducer, fractions)]
            self._known[reducer, fractions] = known
        return known

    def _grids(self, fractions: Fractions) -> Sequence[tuple[Floats, Floats]]:
        return _grids(self.looks, fractions, self.spread, self.share)

    def _interim(self, reducer: str | None, fractions: Fractions) -> list[Stage]:
        whole, stages = self.unsplit[reducer], []
        error = np.sqrt(whole.variance / self.share)
        for fraction, (grid, kernel) in zip(fractions, self._grids(fractions), strict=False):
            count, share = len(grid), self.share * fraction
            estimate = grid[:, None] * error
            estimate += whole.estimate
            view = Split(
                estimate.ravel(),
                tiled(whole.variance / share, count),
                context=repeated(whole.context, count),
                sizes=repeated(whole.sizes, count, share),
                share=share,
            )
            stages.append(Stage(fraction, view, functools.partial(_average, kernel)))
        return stages

    def _last(self, final: Split, reducer: str | None, fractions: Fractions) -> Stage:
        if len(fractions) == 1:
            return Stage(1.0, final)
        whole, grid = self.unsplit[reducer], self._grids(fractions)[-1][0]
        ends = final.estimate.reshape(-1, len(whole.estimate)) - whole.estimate
        ends /= np.sqrt(whole.variance / self.share)
        if np.ptp(ends, axis=1).max() < 1e-9:  # nodes, which all tests share
            ends = ends[:, 0]
        step = math.sqrt(1 / fractions[-2] - 1)
        return Stage(1.0, final, functools.partial(_average, _kernel(ends, grid, step)))


@functools.lru_cache(maxsize=64)
def _grids(
    looks: Looks, fractions: Fractions, spread: float, share: float
) -> list[tuple[Floats, Floats]]:
    """Each interim look's grid, in final standard errors, and its kernel over the grid before."""
    variances = 1 / np.array(fractions) - 1
    steps = np.sqrt(-np.diff(variances))
    grids: list[tuple[Floats, Floats]] = []
    for look, step in enumerate(steps):
        # Estimates of different tests must scatter by more than a spacing. Neighbouring looks get
        # unlike spacings, or their errors would be in phase and add up.
        spacing = min(step / looks.points, math.sqrt(share)) * (1, 0.79)[look % 2]
        half = math.ceil(_REACH * math.sqrt(spread**2 + variances[look]) / spacing)
        grid = spacing * np.arange(0.5 - half, half)
        grids.append((grid, _kernel(grid, grids[-1][0], steps[look - 1]) if grids else grid))
    return grids


def _kernel(later: Floats, earlier: Floats, step: float) -> Floats:
    """The chance of each earlier point, along a new last axis, given each later one."""
    exponent = np.square((later[..., None] - earlier) / step)
    exponent -= exponent.min(axis=-1, keepdims=True)
    kernel: Floats = np.exp(-0.5 * np.minimum(exponent, 80))  # numbers near underflow are slow
    kernel /= kernel.sum(axis=-1, keepdims=True)
    return kernel


def _average(kernel: Floats, values: Floats) -> Floats:
    by_point = values.reshape(len(values), kernel.shape[-1], -1)
    found = kernel @ by_point if kernel.ndim == 2 else np.einsum("rtp,qpt->qrt", kernel, by_point)
    return np.reshape(found, (len(values), -1))
