"""A job's scores, board by board: where leaderboards, records and studies all start."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from splitbench.corpus.tests import Tests
from splitbench.inference.standings import Inference
from splitbench.policy import FEW_EXPERIMENTS, FEWEST_FOR_A_VERDICT, IntervalPolicy
from splitbench.ranking.boards import Absence
from splitbench.ranking.groups import Prepared
from splitbench.runs.lineup import DEFAULT_BASELINE
from splitbench.scoring.engine import BoardScores, Condition, score
from splitbench.scoring.scorer import Scorer


@attrs.frozen(eq=False, kw_only=True)
class ScoredBoard:
    """One board before inference. ``judged`` also lists who was skipped or failed."""

    corpus: str
    tests: Tests
    scorer: Scorer
    baseline: str
    confidence_level: float
    splitting: Mapping[str, Any]
    judged: BoardScores
    notes: tuple[str, ...]

    @property
    def names(self) -> tuple[str, ...]:
        """The methodologies that have scores."""
        return next(iter(self.judged.scores.values())).names

    @property
    def policy(self) -> IntervalPolicy:
        enough = len(self.tests.starts) >= FEWEST_FOR_A_VERDICT
        heavy = _too_heavy(self.tests, self.scorer)
        return IntervalPolicy(self.confidence_level, heavy, enough, self.scorer.is_nonnegative)

    def inference(self, condition: Condition) -> Inference:
        return Inference(
            self.judged.scores[condition],
            better=self.scorer.function.better,
            baseline=self.baseline,
            policy=self.policy,
            label=self.tests.experiment_label,
        )


def score_boards(
    prepared: Prepared, conditions: Sequence[Condition] = (), hindsight: bool = False
) -> Iterator[ScoredBoard]:
    """Yield each board of each metric and segment, under every condition or else at the job's α."""
    job, corpus = prepared.job, prepared.corpus
    conditions = list(dict.fromkeys(conditions or [Condition(job.settings.alpha)]))
    scorers = list(dict.fromkeys(scorer for scorer, _ in job.lineup.boards))
    kinds = {scorer.function.kind for scorer in scorers}
    candidates = job.lineup.candidates
    unjudged = {
        label: f"no board judges {candidate.pipeline.kind}s"
        for label, candidate in candidates.items()
        if candidate.chosen and candidate.pipeline.kind not in kinds
    }
    for tests, splitter in prepared.with_splitters():
        found = score(
            tests,
            splitter,
            prepared.pipelines,
            scorers,
            conditions,
            job.settings.timeout,
            hindsight,
        )
        for scorer, baseline in job.lineup.boards:
            judged = found[scorers.index(scorer)]
            own = {k for k, candidate in candidates.items() if scorer.takes(candidate.pipeline)}
            skipped = {k: why for k, why in prepared.skipped.items() if k in own} | unjudged
            failed = {k: why for k, why in prepared.failed.items() if k in own}
            failed |= {k: each.reason for k, each in job.lineup.unavailable.items()}
            judged = attrs.evolve(
                judged, skipped=skipped | dict(judged.skipped), failed=failed | dict(judged.failed)
            )
            notes = [*prepared.notes, *tests.notes, *_caveats(tests, scorer)]
            names = judged.scores[conditions[0]].names
            if judged.scores[conditions[0]].allowance:
                notes.append(
                    "Arms are unequal and the outcome is skewed, which biases launch values from "
                    "summaries. Intervals are widened for it. Unit data would avoid it."
                )
            if names and baseline not in names:
                usual = DEFAULT_BASELINE[scorer.function.kind]
                absent, baseline = baseline, usual if usual in names else names[0]
                if absent in candidates or absent in failed:
                    notes.append(
                        f"The baseline {absent} could not run, so {baseline} takes its place."
                    )
            yield ScoredBoard(
                corpus=corpus.name,
                tests=tests,
                scorer=scorer,
                baseline=baseline,
                confidence_level=job.settings.confidence_level,
                splitting=splitter.describe(),
                judged=judged,
                notes=tuple(dict.fromkeys(notes)),
            )


def _too_heavy(tests: Tests, scorer: Scorer) -> bool:
    return tests.heavy_tails and not scorer.output.decides and scorer.function.better != "zero"


def _caveats(tests: Tests, scorer: Scorer) -> Iterator[str]:
    experiments = len(tests.starts)
    if experiments == 1:
        yield "One experiment gives no interval and no verdict: these figures describe it alone."
    elif experiments < FEWEST_FOR_A_VERDICT:
        yield (
            f"With only {experiments} experiments, intervals are rough. "
            f"A verdict needs at least {FEWEST_FOR_A_VERDICT}."
        )
    elif experiments < FEW_EXPERIMENTS:
        yield f"With only {experiments} experiments, intervals are wide and approximate."
    if _too_heavy(tests, scorer):
        yield (
            "Outcomes are so heavy-tailed that absolute errors have no honest interval. "
            "Read the relative figures."
        )
    if scorer.output.decides:
        yield (
            "Launch values assume that no test was stopped, extended or kept because of its "
            "result. Where snapshots exist, --horizon reads every test at one age."
        )


def heading(scored: ScoredBoard) -> dict[str, Any]:
    """Return the fields of a ``Heading``."""
    return {
        "performance": scored.scorer.label,
        "kind": scored.scorer.function.kind,
        "better": scored.scorer.function.better,
        "corpus": scored.corpus,
        "metric": scored.tests.metric,
        "segment": scored.tests.segment,
        "baseline": scored.baseline,
        "confidence_level": scored.confidence_level,
        "splitting": scored.splitting,
        "tests": len(scored.tests),
        "experiments": len(scored.tests.starts),
        "notes": scored.notes,
        "skipped": tuple(Absence(*item) for item in sorted(scored.judged.skipped.items())),
        "failed": tuple(Absence(*item) for item in sorted(scored.judged.failed.items())),
    }
