"""Run methodologies on blocks of tests, setting aside any that fails."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import attrs
import numpy as np

from splitbench import guard
from splitbench.contract.arrays import Floats, read_only
from splitbench.contract.errors import InputError, NotApplicable, PluginError
from splitbench.contract.performance import PerformanceFunction
from splitbench.corpus.tests import Tests
from splitbench.scoring.pipeline import Pipeline, Ready
from splitbench.scoring.probes import locate
from splitbench.splitting.splitter import Piece, Splitter

T = TypeVar("T")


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
                    raise PluginError(f"{self.label} returned scores of the wrong shape")
                total += weights @ scores.reshape(len(weights), tests)
        except (PluginError, NotApplicable):
            raise
        except (Exception, SystemExit) as error:
            raise PluginError(f"{self.label} {guard.describe(error)}") from error
        if not np.isfinite(total).all():
            raise PluginError(f"got a score from {self.label} that is not finite")
        return total


@attrs.define
class Trial:
    """The state of one run: who has failed or been skipped, and why.

    A methodology's own failure is under its label. A failure to score it is under the pair of
    its label and the judge's, and leaves its other boards alone.
    """

    judges: Sequence[Judge]
    timeout: float | None
    failed: dict[str | tuple[str, str], str] = attrs.field(factory=dict)
    skipped: dict[str, str] = attrs.field(factory=dict)

    def is_running(self, label: str) -> bool:
        return label not in self.failed and label not in self.skipped

    def attempt(
        self,
        pipeline: Pipeline,
        job: Callable[[], T],
        explain: Callable[[PluginError], str] = str,
        judge: Judge | None = None,
    ) -> T | None:
        """Return what ``job`` gives, or None after noting why the methodology is out."""
        key = pipeline.label if judge is None else (pipeline.label, judge.label)
        if not self.is_running(pipeline.label) or key in self.failed:
            return None
        try:
            return guard.call(job, timeout=self.timeout)
        except NotApplicable as reason:
            self.skipped[pipeline.label] = str(reason)
        except InputError as error:
            if any(step.parameters for step in pipeline.steps):
                raise InputError(f"{pipeline.label}: {error}") from error
            self.failed[key] = str(error)
        except PluginError as error:
            self.failed[key] = str(error) if isinstance(error, guard.Overdue) else explain(error)
        return None

    def explainer(
        self, ready: Ready, block: Tests, split: Callable[[Tests], Sequence[Piece]]
    ) -> Callable[[PluginError], str]:
        def attempt(part: Tests) -> None:
            for piece in split(part):
                guard.call(ready, piece, timeout=self.timeout)

        return lambda error: locate(block, attempt, error)

    def score_block(
        self, block: Tests, splitter: Splitter, alpha: float, runners: Mapping[Any, Ready]
    ) -> dict[tuple[Any, Judge], Floats]:
        """Return each runner's score from each judge of its kind, for each test of the block."""
        scores: dict[tuple[Any, Judge], Floats] = {}
        for piece in splitter.pieces(block, alpha):
            for name, ready in runners.items():
                explain = self.explainer(ready, block, lambda part: [*splitter.pieces(part, alpha)])
                for judge, score in self.score_piece(ready, piece, len(block), explain):
                    key = (name, judge)
                    scores[key] = scores[key] + score if key in scores else score
        return scores

    def score_piece(
        self, ready: Ready, piece: Piece, tests: int, explain: Callable[[PluginError], str] = str
    ) -> list[tuple[Judge, Floats]]:
        pipeline = ready.pipeline
        output = self.attempt(pipeline, lambda: read_only(ready(piece)), explain)
        if output is None:
            return []
        found = [
            (j, self.attempt(pipeline, lambda j=j: j.score(output, piece, tests), judge=j))  # type: ignore[misc]
            for j in self.judges
            if j.function.kind == pipeline.kind
        ]
        return [(judge, score) for judge, score in found if score is not None]
