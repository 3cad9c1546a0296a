"""Run methodologies on blocks of tests, setting aside any that fails."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

import attrs
import numpy as np

from splitbench.contract.arrays import Floats, read_only
from splitbench.contract.errors import InputError, NotApplicable, PluginError
from splitbench.corpus.tests import Tests
from splitbench.execution import guard
from splitbench.scoring.judge import Judge
from splitbench.scoring.pipeline import Pipeline, Ready
from splitbench.scoring.probes import locate
from splitbench.splitting.splitter import Piece, Splitter

T = TypeVar("T")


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
            return guard.call_named(repr(key), job, self.timeout)
        except NotApplicable as reason:
            self.skipped[pipeline.label] = str(reason)
        except InputError as error:
            if any(step.parameters for step in pipeline.steps):
                raise InputError(f"{pipeline.label}: {error}") from error
            self.failed[key] = str(error)
        except PluginError as error:
            self.failed[key] = str(error) if isinstance(error, guard.Overdue) else explain(error)
        return None

    def examine_judges(self, tests: Tests, pipelines: Sequence[Pipeline]) -> None:
        """Rank nobody by a score that is biased at this corpus's scale."""
        unit = float(np.sqrt(tests.variance[tests.key.argmin()]))
        for judge in self.judges:
            try:
                guard.call_named(judge.label, partial(judge.check_unbiased, unit), self.timeout)
            except (PluginError, NotApplicable, InputError) as error:
                self.failed |= {(p.label, judge.label): str(error) for p in pipelines}

    def explainer(
        self, ready: Ready, block: Tests, split: Callable[[Tests], Iterable[Piece]]
    ) -> Callable[[PluginError], str]:
        """Return what names the test of ``block`` on which ``ready`` fails."""

        def attempt(part: Tests) -> None:
            for piece in split(part):
                guard.call(ready, piece, timeout=self.timeout)

        return partial(locate, block, attempt)

    def score_block(
        self, block: Tests, splitter: Splitter, alpha: float, runners: Iterable[Ready]
    ) -> dict[tuple[Ready, Judge], Floats]:
        """Return each runner's score from each judge of its kind, for each test of the block."""
        scores: dict[tuple[Ready, Judge], Floats] = {}
        split = partial(splitter.pieces, alpha=alpha)
        for piece in split(block):
            for ready in runners:
                pipeline, explain = ready.pipeline, self.explainer(ready, block, split)
                output = self.attempt(pipeline, partial(ready, piece), explain)
                for judge in self.judges:
                    if output is None or judge.function.kind != pipeline.kind:
                        continue
                    job = partial(judge.score, read_only(output), piece, len(block))
                    if (score := self.attempt(pipeline, job, judge=judge)) is not None:
                        key = (ready, judge)
                        scores[key] = scores[key] + score if key in scores else score
        return scores

    def launches(
        self, block: Tests, splitter: Splitter, rules: Iterable[Ready]
    ) -> dict[str, Floats]:
        """Return each rule's probability of launching each test, on its data as they are."""
        piece, found = splitter.whole(block), {}
        for ready in rules:
            explain = self.explainer(ready, block, lambda part: [splitter.whole(part)])
            if (output := self.attempt(ready.pipeline, partial(ready, piece), explain)) is not None:
                found[ready.pipeline.label] = output
        return found
