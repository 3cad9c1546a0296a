"""A performance function at work."""

import contextlib
from typing import Any

import attrs
import numpy as np

from splitbench import guard
from splitbench.contract.arrays import Floats, read_only
from splitbench.contract.errors import NotApplicable, PluginError
from splitbench.contract.performance import PerformanceFunction
from splitbench.contract.views import Proxy
from splitbench.corpus.tests import Tests
from splitbench.splitting.splitter import Piece

#: What a broken function raises. Its failure is reported where it scores, so not a second time.
_BROKEN = (PluginError, NotApplicable, ValueError, TypeError)


@attrs.frozen(eq=False)
class Judge:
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
