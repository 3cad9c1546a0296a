"""Run methodologies on blocks of tests, setting aside any that fails."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

import attrs
import numpy as np

from splitbench.contract.arrays import Floats
from splitbench.contract.errors import InputError, NotApplicable, PluginError
from splitbench.contract.outputs import Answer
from splitbench.corpus.tests import Tests
from splitbench.execution import guard
from splitbench.scoring.bracketing import bracketed, is_worth_bracketing
from splitbench.scoring.pipeline import FittedPipeline, Pipeline
from splitbench.scoring.probes import locate
from splitbench.scoring.scorer import Scorer
from splitbench.splitting.splitter import Piece, Splitter

T = TypeVar("T")


@attrs.define
class Evaluation:
    """The state of one run: who has failed or been skipped, and why.

    A methodology's own reason is under its label. A reason not to score it is under the pair of
    its label and the scorer's, and leaves its other boards alone.
    """

    scorers: Sequence[Scorer]
    timeout: float | None
    failed: dict[str | tuple[str, str], str] = attrs.field(factory=dict)
    skipped: dict[str | tuple[str, str], str] = attrs.field(factory=dict)
    #: For each methodology, the first level of paired quadratures that has never disagreed on it.
    level: dict[str, int] = attrs.field(factory=dict)

    def aside(self) -> "Evaluation":
        """Return a copy for made-up tests, a failure on which must not count against anyone."""
        return attrs.evolve(self, failed=dict(self.failed), skipped=dict(self.skipped))

    def is_out(self, pipeline: Pipeline, scorer: Scorer | None = None) -> bool:
        keys = [pipeline.label, *([(pipeline.label, scorer.label)] if scorer else [])]
        return any(key in self.failed or key in self.skipped for key in keys)

    def attempt(
        self,
        pipeline: Pipeline,
        job: Callable[[], T],
        explain: Callable[[PluginError], str] = str,
        scorer: Scorer | None = None,
    ) -> T | None:
        """Return what ``job`` gives, or None after noting why the methodology is out."""
        key = pipeline.label if scorer is None else (pipeline.label, scorer.label)
        if self.is_out(pipeline, scorer):
            return None
        try:
            return guard.call_named(repr(key), job, self.timeout)
        except NotApplicable as reason:
            self.skipped[key] = str(reason)
        except InputError as error:
            if any(step.parameters for step in pipeline.steps):
                raise InputError(f"{pipeline.label}: {error}") from error
            self.failed[key] = str(error)
        except PluginError as error:
            self.failed[key] = str(error) if isinstance(error, guard.Overdue) else explain(error)
        return None

    def examine_scorers(
        self, scorers: Sequence[Scorer], tests: Tests, pipelines: Sequence[Pipeline]
    ) -> None:
        """Rank nobody by a score that is biased at this corpus's scale."""
        unit = float(np.sqrt(tests.variance[tests.key.argmin()]))
        for scorer in scorers:
            try:
                guard.call_named(scorer.label, partial(scorer.check_unbiased, unit), self.timeout)
            except (PluginError, NotApplicable, InputError) as error:
                self.failed |= {(p.label, scorer.label): str(error) for p in pipelines}

    def explainer(
        self, fitted: FittedPipeline, block: Tests, split: Callable[[Tests], Iterable[Piece]]
    ) -> Callable[[PluginError], str]:
        """Return what names the test of ``block`` on which ``fitted`` fails."""

        def attempt(part: Tests) -> None:
            for piece in split(part):
                guard.call(fitted, piece, timeout=self.timeout)

        return partial(locate, block, attempt)

    def score_block(
        self, block: Tests, splitter: Splitter, alpha: float, runners: Iterable[FittedPipeline]
    ) -> dict[tuple[FittedPipeline, Scorer], Floats]:
        """Return each runner's score from each scorer of its kind, for each test of the block."""
        scores: dict[tuple[FittedPipeline, Scorer], Floats] = {}
        split, in_order = partial(splitter.pieces, alpha=alpha), splitter.paired(alpha) is not None
        for piece in split(block):
            latest: dict[int, Answer] = {}
            for fitted in runners:
                pipeline, explain = fitted.pipeline, self.explainer(fitted, block, split)
                ask = partial(fitted, piece, latest)
                if in_order and is_worth_bracketing(pipeline, piece):
                    ask = partial(bracketed, fitted, piece, len(block))
                answer = self.attempt(pipeline, ask, explain)
                for scorer in self.scorers:
                    if answer is None or not scorer.takes(pipeline):
                        continue
                    job = partial(scorer.score, answer, piece.proxies)
                    if (score := self.attempt(pipeline, job, scorer=scorer)) is not None:
                        key = (fitted, scorer)
                        scores[key] = scores[key] + score if key in scores else score
        return scores

    def launches(
        self, block: Tests, splitter: Splitter, rules: Iterable[FittedPipeline]
    ) -> dict[str, Answer]:
        """Return each rule's decision on each test, on its data as they are."""
        piece, found = splitter.whole(block), {}
        for fitted in rules:
            explain = self.explainer(fitted, block, lambda part: [splitter.whole(part)])
            if (
                output := self.attempt(fitted.pipeline, partial(fitted, piece), explain)
            ) is not None:
                found[fitted.pipeline.label] = output
        return found
