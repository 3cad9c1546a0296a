"""A performance function at work."""

import contextlib
import itertools
from typing import Any

import attrs
import numpy as np

from splitbench.contract.arrays import Floats, read_only
from splitbench.contract.errors import NotApplicable, PluginError
from splitbench.contract.performance import PerformanceFunction
from splitbench.contract.views import Proxy, Split
from splitbench.corpus.tests import Tests
from splitbench.execution import guard
from splitbench.splitting.splitter import Piece

UNBIASING = (
    "The proxy is the effect plus noise, so take out what the noise adds: for a square, subtract "
    "proxy.variance. An ideal with a kink or a step in the effect, such as an absolute error, has "
    "no unbiased score"
)
#: What a broken function raises. Its failure is reported where it scores, so not a second time.
_BROKEN = (PluginError, NotApplicable, ValueError, TypeError)


class BiasedScore(PluginError):
    def __init__(self, label: str, finding: str) -> None:
        super().__init__(f"cannot be ranked by {label}, which {finding}. {UNBIASING}")
        self.finding = finding


@attrs.frozen(eq=False)
class Scorer:
    """A performance function, built, under the name of its board."""

    label: str
    function: PerformanceFunction
    instance: Any

    def score(self, output: Floats, piece: Piece, tests: int) -> Floats:
        """Return each test's weighted sum of scores over the piece."""
        total = np.zeros(tests)
        try:
            for proxy, weights in piece.proxies:
                scores = np.asarray(self.instance.score(output, proxy), dtype=np.float64)
                if scores.shape != output.shape:
                    raise PluginError(f"got scores of the wrong shape from {self.label}")
                total += weights @ scores.reshape(len(weights), tests)
        except (PluginError, NotApplicable):
            raise
        except (Exception, SystemExit) as error:
            raise PluginError(f"has no score, as {self.label} {guard.describe(error)}") from error
        if not np.isfinite(total).all():
            raise PluginError(f"got a score from {self.label} that is not finite")
        return total

    def check_unbiased(self, unit: float, nodes: int = 1001) -> None:
        """Raise unless ``score``, averaged over the proxy's normal noise, equals ``ideal``."""
        z = np.linspace(-8, 8, nodes)
        weights = np.exp(-(z**2) / 2)
        weights /= weights.sum()
        rule = self.function.kind == "rule"
        outputs = (0.0, 0.3, 1.0) if rule else (-1.3 * unit, 0.2 * unit, 0.9 * unit)
        cases = itertools.product(outputs, unit * np.array([-0.8, 0.1, 1.7]), (unit / 2, 2 * unit))
        output, effect, error = np.array(list(cases)).T
        proxy = Proxy((effect + error * z[:, None]).ravel(), np.tile(error**2, nodes))
        every = read_only(np.tile(output, nodes))
        piece = Piece(Split(every, proxy.variance), [(proxy, np.ones(1))])
        scores = self.score(every, piece, len(every)).reshape(nodes, -1)
        ideal = np.asarray(self.instance.ideal(read_only(output), read_only(effect)), dtype=float)
        mean = weights @ scores
        spread = np.sqrt(weights @ (scores - mean) ** 2)
        # The grid integrates even a step to within its spacing, in standard deviations.
        wrong = np.abs(mean - ideal) > (z[1] - z[0]) * spread + 1e-9 * np.abs(ideal)
        for case in np.flatnonzero(wrong):
            raise BiasedScore(
                self.label,
                f"has a biased score: with output {output[case]:.3g}, true effect "
                f"{effect[case]:.3g} and proxy variance {error[case] ** 2:.3g}, score averages "
                f"{mean[case]:.4g} and ideal is {ideal[case]:.4g}",
            )

    def value_of_launching(self, effect: float, timeout: float | None) -> float:
        """How much more a launch is worth, against none, when the effect is this much higher."""
        outputs, effects = np.array([1.0, 1.0, 0.0, 0.0]), np.array([effect, 0.0, effect, 0.0])
        values = guard.call(self.instance.ideal, outputs, effects, timeout=timeout)
        return abs(float(np.dot(values, [1, -1, -1, 1])))

    def scale(self, tests: Tests, timeout: float | None) -> Floats:
        """The size of a score that misses by a standard error or two, whoever is on the board."""
        error = np.sqrt(tests.variance)
        if self.function.kind == "estimator":
            cases = [(tests.estimate + error, tests.estimate - error)]
        else:
            size = np.abs(tests.estimate) + error
            cases = [(np.ones(len(size)), size), (np.zeros(len(size)), size)]
        scale = np.zeros(len(error))
        with contextlib.suppress(*_BROKEN):
            for output, effect in cases:
                proxy = Proxy(effect, tests.variance)
                scores = guard.call(self.instance.score, output, proxy, timeout=timeout)
                np.maximum(scale, np.abs(scores), out=scale, where=np.isfinite(scores))
        return scale

    def naive_total(self, output: Floats, tests: Tests, timeout: float | None) -> float:
        """The weighted total of performance if every estimate were the true effect."""
        with contextlib.suppress(*_BROKEN):
            inputs = read_only(output), read_only(tests.estimate)
            return float(tests.weight @ guard.call(self.instance.ideal, *inputs, timeout=timeout))
        return np.nan
