"""Apply a performance function to outputs and proxies: table 1 of Kessler, McQueen and Rokkanen."""

import contextlib
import itertools
from collections.abc import Sequence
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import attrs
import numpy as np

from splitbench.contract.arrays import Floats, read_only
from splitbench.contract.chunks import elementwise
from splitbench.contract.errors import NotApplicable, PluginError
from splitbench.contract.outputs import Answer, Output
from splitbench.contract.performance import PerformanceFunction
from splitbench.contract.views import Proxy
from splitbench.corpus.tests import Tests
from splitbench.execution import guard
from splitbench.scoring.pipeline import Pipeline

UNBIASING = (
    "The proxy is the effect plus noise, so take out what the noise adds: for a square, subtract "
    "proxy.variance. An ideal with a kink or a step in the effect, such as an absolute error, has "
    "no unbiased score. In its place use squared-error, with --scale standardized if a few noisy "
    "tests outweigh the rest; and for a share of right decisions, launch-only-value"
)
#: What a broken function raises. Its failure is reported where it scores, so not a second time.
_BROKEN = (PluginError, NotApplicable, ValueError, TypeError)


class BiasedScore(PluginError):
    def __init__(self, label: str, finding: str) -> None:
        super().__init__(f"cannot be ranked by {label}, which {finding}. {UNBIASING}")
        self.finding = finding


@attrs.frozen(eq=False, slots=False)
class Scorer:
    """A performance function, built, under the name of its board."""

    label: str
    function: PerformanceFunction
    instance: Any

    @property
    def output(self) -> Output:
        return self.function.output

    @cached_property
    def denominator(self) -> "Scorer | None":
        """What scores the denominator, where performance is a ratio of two means."""
        if not hasattr(self.instance, "denominator"):
            return None
        below = SimpleNamespace(score=lambda output, _: self.instance.denominator(output))
        return Scorer(self.label, self.function, below)

    def takes(self, pipeline: Pipeline) -> bool:
        """Whether this methodology belongs on its boards."""
        return pipeline.kind == self.function.kind

    def score(self, answer: Answer, proxies: Sequence[tuple[Proxy, Floats]]) -> Floats:
        """Return each test's weighted sum of scores, for each row of weights."""
        output = self.output.read(answer)
        parts = [w @ self.each(output, proxy).reshape(w.shape[-1], -1) for proxy, w in proxies]
        return self.finite(sum(parts[1:], parts[0]))

    def each(self, output: Any, proxy: Proxy) -> Floats:
        """Return the score of each value."""
        try:
            scores = np.asarray(self.instance.score(output, proxy), dtype=np.float64)
        except (PluginError, NotApplicable):
            raise
        except (Exception, SystemExit) as error:
            raise PluginError(f"has no score, as {self.label} {guard.describe(error)}") from error
        if scores.shape != proxy.estimate.shape:
            raise PluginError(f"got scores of the wrong shape from {self.label}")
        return scores

    def finite(self, scores: Floats) -> Floats:
        if not np.isfinite(np.vdot(scores, scores)):
            raise PluginError(
                f"got a score from {self.label} that is not finite, or too large to square"
            )
        return scores

    def check_unbiased(self, unit: float, nodes: int = 1001) -> None:
        """Raise unless ``score``, averaged over the proxy's normal noise, equals ``ideal``."""
        z = np.linspace(-8, 8, nodes)
        weights = np.exp(-(z**2) / 2)
        weights /= weights.sum()
        answers, effects = [(-1.3, 0.0), (0.2, 0.3), (0.9, 1.0)], (-0.8, 0.1, 1.7)
        cases = [(*a, b, c) for a, b, c in itertools.product(answers, effects, (0.5, 2))]
        estimate, launch, effect, error = np.array(cases).T * [[unit], [1], [unit], [unit]]
        parts = np.array([estimate, launch, np.full(len(cases), unit**2)])
        proxy = Proxy((effect + error * z[:, None]).ravel(), np.tile(error**2, nodes))
        scores = self.finite(self.each(self.output.made_up(*np.tile(parts, nodes)), proxy))
        scores = scores.reshape(nodes, -1)
        ideal = np.asarray(
            self.instance.ideal(self.output.made_up(*parts), read_only(effect)), float
        )
        output = launch if self.output.decides else estimate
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
        outputs = self.output.read(Answer(outputs))
        values = guard.call(self.instance.ideal, outputs, effects, timeout=timeout)
        return abs(float(np.dot(values, [1, -1, -1, 1])))

    @property
    def is_nonnegative(self) -> bool:
        """Whether performance is a loss that is zero for a perfect estimate and else positive."""
        estimate, effect = np.array([[-2, -2, -2, 0, 1, 1, 1], [-3, -2, 1, 0, -1, 1, 4]], float)
        with contextlib.suppress(*_BROKEN):
            output = self.output.made_up(estimate, estimate, np.ones(len(effect)))
            ideal = guard.call(self.instance.ideal, output, effect, timeout=guard.DEFAULT_TIMEOUT)
            return np.array_equal(np.sign(ideal), estimate != effect)
        return False

    def scale(self, tests: Tests, timeout: float | None) -> Floats:
        """The size of a score that misses by a standard error or two, whoever is on the board."""

        def largest(estimate: Floats, variance: Floats) -> Floats:
            scale = np.zeros(len(estimate))
            for value, effect in self.output.misses(estimate, np.sqrt(variance)):
                inputs = self.output.made_up(value, value, variance), Proxy(effect, variance)
                scores = guard.call(self.instance.score, *inputs, timeout=timeout)
                np.maximum(scale, np.abs(scores), out=scale, where=np.isfinite(scores))
            return scale

        with contextlib.suppress(*_BROKEN):
            return elementwise(largest, tests.estimate, tests.variance)
        return np.zeros(len(tests))

    def naive_total(self, answer: Answer, tests: Tests, timeout: float | None) -> float:
        """The weighted total of performance if every estimate were the true effect."""
        with contextlib.suppress(*_BROKEN):
            inputs = self.output.read(answer), read_only(tests.estimate)
            return float(tests.weight @ guard.call(self.instance.ideal, *inputs, timeout=timeout))
        return np.nan
