"""A job's scores, board by board: where leaderboards, records and studies all start."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from splitbench.corpus.checks.precision import ROUNDED
from splitbench.corpus.checks.z_scores import LARGE_ERRORS
from splitbench.corpus.options import ReadOptions
from splitbench.corpus.tests import Concern, Tests
from splitbench.inference.standings import Inference
from splitbench.phrases import counted, listing
from splitbench.policy import FEWEST_FOR_A_VERDICT, IntervalPolicy
from splitbench.ranking.boards import Absence
from splitbench.ranking.groups import Prepared
from splitbench.ranking.modelled import EffectsModel
from splitbench.runs.lineup import DEFAULT_BASELINE
from splitbench.scoring.engine import BoardScores, Condition, score
from splitbench.scoring.scorer import Scorer

_NO_MODEL_OF_UNITS = "reads units, which cannot be split once tests have stopped on their results"
_NO_MODEL_OF_ARMS = Concern(
    "selection",
    "Tests that stopped on their results can be ranked only one at a time, and not as whole "
    "experiments. Leave out --per-experiment and --reward.",
    fatal=True,
)


@attrs.frozen(eq=False, kw_only=True)
class ScoredBoard:
    """One board before inference. ``measured`` also lists who was skipped or failed."""

    corpus: str
    reading: ReadOptions = attrs.field(factory=ReadOptions)
    added_because: str | None = None
    tests: Tests
    scorer: Scorer
    baseline: str
    confidence_level: float
    splitting: Mapping[str, Any]
    measured: BoardScores
    notes: tuple[str, ...]

    @property
    def names(self) -> tuple[str, ...]:
        """The methodologies that have scores."""
        return next(iter(self.measured.scores.values())).names

    @property
    def policy(self) -> IntervalPolicy:
        return IntervalPolicy(
            self.confidence_level,
            heavy_tails=_too_heavy(self.tests, self.scorer),
            verdicts=len(self.tests.starts) >= FEWEST_FOR_A_VERDICT
            and all(concern.kind not in (LARGE_ERRORS, ROUNDED) for concern in self.tests.concerns),
            nonnegative=self.scorer.is_nonnegative,
            widening=self.tests.widening,
            ratios=self.scorer.function.relative,
            modelled=self.tests.stopped_early,
        )

    @property
    def concerns(self) -> tuple[str, ...]:
        """The checks' concerns, fatal ones first, and what mismatched experiments decide."""
        found = sorted(self.tests.concerns, key=lambda concern: not concern.fatal)
        return (*(concern.text for concern in found), *_without_mismatches(self))

    def inference(self, condition: Condition) -> Inference:
        return Inference(
            self.measured.scores[condition],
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
        pipelines, unfit, model, asked = prepared.pipelines, {}, None, conditions
        if tests.stopped_early and job.settings.per_experiment:
            tests = attrs.evolve(tests, concerns=(*tests.concerns, _NO_MODEL_OF_ARMS))
        if tests.contradiction:
            pipelines = ()
        elif tests.stopped_early:
            model, splitter = EffectsModel.fit(tests), splitter.approximation()
            unfit = {p.label: _NO_MODEL_OF_UNITS for p in pipelines if p.reducer}
            pipelines = tuple(p for p in pipelines if not p.reducer)
            asked = [condition for condition in conditions if condition.error_factor == 1]
        timeout = job.settings.timeout
        found = score(tests, splitter, pipelines, scorers, asked, timeout, hindsight, model)
        for scorer, baseline in job.lineup.boards:
            measured = found[scorers.index(scorer)]
            own = {k for k, candidate in candidates.items() if scorer.takes(candidate.pipeline)}
            skipped = {k: why for k, why in {**prepared.skipped, **unfit}.items() if k in own}
            skipped |= unjudged
            failed = {k: why for k, why in prepared.failed.items() if k in own}
            failed |= {k: each.reason for k, each in job.lineup.unavailable.items()}
            measured = attrs.evolve(
                measured,
                skipped=skipped | dict(measured.skipped),
                failed=failed | dict(measured.failed),
            )
            notes = [*prepared.notes, *tests.notes, *caveats(tests, scorer)]
            names = measured.scores[conditions[0]].names
            if any(candidates[name].pipeline.output.sequential for name in names):
                notes += about_paths(splitter.describe())
            if measured.scores[conditions[0]].allowance:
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
                reading=corpus.options,
                added_because=prepared.added_because,
                tests=tests,
                scorer=scorer,
                baseline=baseline,
                confidence_level=job.settings.confidence_level,
                splitting=splitter.describe(),
                measured=measured,
                notes=tuple(dict.fromkeys(notes)),
            )


def _without_mismatches(scored: ScoredBoard) -> Iterator[str]:
    """Say which verdicts survive when sample-ratio mismatches are given no weight."""
    tests, condition = scored.tests, next(iter(scored.measured.scores))
    if tests.mismatched is None or not tests.mismatched.any() or len(scored.names) < 2:
        return
    scores, sound = scored.measured.scores[condition], ~tests.mismatched[tests.starts]
    before = scored.inference(condition).verdicts()
    claims = {name: verdict for name, verdict in before.items() if verdict in ("better", "worse")}
    lost = list(claims)
    if claims and sound.sum() >= FEWEST_FOR_A_VERDICT:
        weight = scores.weight * sound.repeat(np.diff(scores.starts, append=len(scores.weight)))
        rest = {condition: attrs.evolve(scores, weight=weight)}
        without = attrs.evolve(scored, measured=attrs.evolve(scored.measured, scores=rest))
        after = without.inference(condition).verdicts()
        lost = [name for name, verdict in claims.items() if after[name] != verdict]
    if claims:
        outcome = (
            f"the verdict on {listing(lost, 6)} does not hold" if lost else "every verdict holds"
        )
        count = counted(int((~sound).sum()), "mismatched experiment")
        yield f"Without the {count}, {outcome}."


def _too_heavy(tests: Tests, scorer: Scorer) -> bool:
    return tests.heavy_tails and not scorer.output.decides and scorer.function.better != "zero"


def caveats(tests: Tests, scorer: Scorer) -> Iterator[str]:
    if _too_heavy(tests, scorer):
        yield (
            "Outcomes are so heavy-tailed that absolute errors have no honest interval. "
            "Read the relative figures."
        )
    if tests.widening >= 1.05:
        yield (
            "More z-scores than usual lie just past a threshold. That may be chance, but "
            f"intervals are {tests.widening:.1f} times as wide for it."
        )


def about_paths(splitting: Mapping[str, Any]) -> Iterator[str]:
    """Say what the earlier looks of stopping rules rest on."""
    if splitting["looks"] == 1:
        return
    looks = f"Stopping rules look {splitting['looks']} times"
    if splitting.get("order") == "arrival":
        yield (
            f"{looks}, at the units in the order of their first date, each with its final outcome. "
            "After a step that reads units, they take units to arrive independently."
        )
    elif "order" in splitting:
        yield f"{looks}, along the paths in the snapshots."
    else:
        yield (
            f"{looks}, and take units to arrive independently and effects to be steady. Where "
            "users return, rules stop sooner. Snapshots, or units with a date, would show it."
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
        "method": "model" if scored.tests.stopped_early else "split",
        "scale": scored.reading.scale,
        "weight": None if scored.reading.weight == "equal" else scored.reading.weight,
        "pooled": scored.tests.pooled,
        "added_because": scored.added_because,
        "confidence_level": scored.confidence_level,
        "splitting": scored.splitting,
        "tests": len(scored.tests),
        "experiments": len(scored.tests.starts),
        "notes": scored.notes,
        "concerns": scored.concerns,
        "contradiction": scored.tests.contradiction,
        "skipped": tuple(Absence(*item) for item in sorted(scored.measured.skipped.items())),
        "failed": tuple(Absence(*item) for item in sorted(scored.measured.failed.items())),
    }
