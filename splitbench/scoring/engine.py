"""Algorithm 1 for a whole board at once: fit, split each block once, and score everyone on it."""

from collections.abc import Mapping, Sequence
from functools import partial

import attrs
import numpy as np

from splitbench import guard
from splitbench.contract.arrays import Array, Floats
from splitbench.contract.errors import PluginError
from splitbench.contract.views import Proxy
from splitbench.corpus.contests import Contests
from splitbench.corpus.tests import Tests
from splitbench.scoring.fitting import FOLDS, Past, folds_of, in_key_order, prepare
from splitbench.scoring.null import null_blocks
from splitbench.scoring.pipeline import Pipeline, Ready
from splitbench.scoring.probes import Probe
from splitbench.scoring.scores import ROUNDING, Scores
from splitbench.scoring.trial import Judge, Trial
from splitbench.splitting.splitter import BLOCK_VALUES, Splitter


@attrs.frozen
class Condition:
    """What is measured: performance at α, if true standard errors are a factor of the reported."""

    alpha: float
    error_factor: float = 1.0


@attrs.frozen(eq=False)
class Judged:
    """One performance function's scores.

    Attributes
    ----------
    scores
        For each condition that the splitter supports.
    launches
        For each rule, each test's probability of launching on its data as they are.
    naive
        For each rule, its weighted total if every estimate were the true effect.
    """

    scores: Mapping[Condition, Scores]
    launches: Mapping[str, Floats]
    naive: Mapping[str, float]
    skipped: Mapping[str, str]
    failed: Mapping[str, str]


def score(
    tests: Tests,
    splitter: Splitter,
    pipelines: Sequence[Pipeline],
    judges: Sequence[Judge],
    conditions: Sequence[Condition],
    timeout: float | None = guard.DEFAULT_TIMEOUT,
) -> list[Judged]:
    """Score every pipeline with every judge of its kind, under every condition."""
    # Freeing one large array makes glibc keep freed blocks, instead of faulting them in anew.
    np.empty(32 * BLOCK_VALUES)
    with np.errstate(all="ignore"), guard.prints_to_stderr(), guard.time_limits():
        run = _Run(tests, splitter, pipelines, Trial(judges, timeout), conditions)
        for index, runners in run.folds():
            run.score_fold(index, runners)
        nulls = {condition: run.null_covariances(condition) for condition in run.splitters}
        return [run.collect(judge, nulls) for judge in judges]


class _Run:
    def __init__(
        self,
        tests: Tests,
        splitter: Splitter,
        pipelines: Sequence[Pipeline],
        trial: Trial,
        conditions: Sequence[Condition],
    ) -> None:
        self.tests, self.splitter, self.trial = tests, splitter, trial
        self.pipelines = sorted(pipelines, key=lambda pipeline: pipeline.label)
        varied = {
            c: splitter if c.error_factor == 1 else splitter.with_errors(c.error_factor)
            for c in conditions
        }
        self.splitters = {c: found for c, found in varied.items() if found is not None}
        self.rows = {
            judge: [p.label for p in self.pipelines if p.kind == judge.function.kind]
            for judge in trial.judges
        }
        fitted = {p.label for p in self.pipelines if p.fits}
        self.values, self.refit = {}, {}
        for condition in self.splitters:
            for judge, labels in self.rows.items():
                self.values[condition, judge] = np.zeros((len(labels), len(tests)))
                for label in fitted.intersection(labels):
                    self.refit[condition, judge, label] = np.zeros(len(tests))
        self.launches = {p.label: np.zeros(len(tests)) for p in self.pipelines if p.kind == "rule"}
        self.probe = Probe.of(tests, splitter, conditions[0].alpha)
        self.on_all: dict[str, Ready] = {}

    def folds(self) -> list[tuple[Array | None, dict[tuple[str, bool], Ready]]]:
        """Return each fold's tests with its runners, by label and whether it has seen them."""
        learners = [p for p in self.pipelines if p.fits]
        plain = self._prepare([p for p in self.pipelines if not p.fits], None)
        fold = folds_of(self.tests) if learners else np.zeros(1, dtype=int)
        used = np.flatnonzero(np.bincount(fold, minlength=FOLDS))
        crossed: list[dict[str, Ready]] = []
        if len(used) > 1:
            ordered = in_key_order(self.tests)
            ordered_fold = folds_of(ordered)
            before: list[tuple[Ready, Probe, Floats | None]] = []
            for held_out in used:
                past = Past(ordered.take(ordered_fold != held_out), self.splitter)
                crossed.append(self._prepare(learners, past, check=held_out == used[0]))
                if held_out == used[0]:
                    probe = Probe.of(self.tests.take(fold == held_out), self.splitter, self._alpha)
                    before = [(r, probe, self._ask(r, probe)) for r in crossed[0].values()]
            self.on_all = self._prepare(learners, Past(ordered, self.splitter), check=False)
            for ready, probe, outputs in before:
                self.trial.attempt(ready.pipeline, partial(probe.check_unchanged, ready, outputs))  # type: ignore[arg-type]
        else:
            for pipeline in learners:
                self.trial.skipped[pipeline.label] = "has too few other experiments to learn from"
        seen = {(label, True): ready for label, ready in self.on_all.items()}
        self.on_all |= plain
        if not crossed:
            return [(None, {(label, False): ready for label, ready in plain.items()})]
        return [
            (np.flatnonzero(fold == f), {(k, False): r for k, r in (plain | own).items()} | seen)
            for f, own in zip(used, crossed, strict=True)
        ]

    @property
    def _alpha(self) -> float:
        return next(iter(self.splitters)).alpha

    def _ask(self, ready: Ready, probe: Probe) -> Floats | None:
        return self.trial.attempt(ready.pipeline, partial(probe.fingerprint, ready))

    def _prepare(
        self, pipelines: Sequence[Pipeline], past: Past | None, check: bool = True
    ) -> dict[str, Ready]:
        found = {}
        for pipeline in pipelines:
            ready = self.trial.attempt(pipeline, partial(prepare, pipeline, past))
            if ready is None:
                continue
            found[pipeline.label] = ready
            if check:
                explain = self.trial.explainer(
                    ready, self.probe.tests, lambda part: [*self.splitter.pieces(part, self._alpha)]
                )
                self.trial.attempt(pipeline, partial(self.probe.check_elementwise, ready), explain)
        return found

    def score_fold(self, index: Array | None, runners: Mapping[tuple[str, bool], Ready]) -> None:
        tests = self.tests if index is None else self.tests.take(index)
        rows = {judge: {k: i for i, k in enumerate(labels)} for judge, labels in self.rows.items()}
        for within in self.splitter.blocks(tests):
            block, where = tests.take(within), within if index is None else index[within]
            for condition, splitter in self.splitters.items():
                found = self.trial.score_block(block, splitter, condition.alpha, runners)
                for ((label, seen), judge), scores in found.items():
                    if seen:
                        self.refit[condition, judge, label][where] = scores
                    else:
                        self.values[condition, judge][rows[judge][label], where] = scores
        rules = [r for (label, seen), r in runners.items() if label in self.launches and not seen]
        for within in self.splitter.blocks(tests, BLOCK_VALUES * 16) if rules else ():
            block, where = tests.take(within), within if index is None else index[within]
            piece = self.splitter.whole(block)
            for ready in rules:
                explain = self.trial.explainer(ready, block, lambda t: [self.splitter.whole(t)])
                launches = self.trial.attempt(ready.pipeline, partial(ready, piece), explain)
                self.launches[ready.pipeline.label][where] = launches

    def null_covariances(self, condition: Condition) -> dict[Judge, Floats]:
        judges = [judge for judge in self.rows if judge.function.kind == "rule"]
        # These inputs are made up, so a failure on them costs a rule its floor and nothing more.
        trial = Trial(judges, self.trial.timeout)
        runners = {
            label: _without_reducer(ready)
            for label, ready in self.on_all.items()
            if label in self.launches and self.trial.is_running(label) and ready.functions[-1]
        }
        totals = {judge: np.zeros((len(self.rows[judge]),) * 2) for judge in judges}
        for block in null_blocks(self.tests, self.splitter) if judges else ():
            found = trial.score_block(block.tests, block.splitter, condition.alpha, runners)
            unknown = np.full(len(block.tests), np.nan)
            for judge in judges:
                scores = np.array([found.get((k, judge), unknown) for k in self.rows[judge]])
                totals[judge] += block.covariance(scores) * condition.error_factor**2
        return totals

    def collect(self, judge: Judge, nulls: Mapping[Condition, Mapping[Judge, Floats]]) -> Judged:
        tests, trial, labels = self.tests, self.trial, self.rows[judge]
        failed = {k: trial.failed.get(k) or trial.failed.get((k, judge.label)) for k in labels}
        kept = [i for i, k in enumerate(labels) if not failed[k] and k not in trial.skipped]
        names = [labels[i] for i in kept]
        # A contest counts once: rules add their arms up, and estimators average them.
        arms = tests.arms if isinstance(tests, Contests) else None
        weight = tests.weight if arms is None else tests.weight / arms
        factor = arms if judge.function.kind == "rule" else None
        scale = self._scale(judge)
        rounding = ROUNDING * scale
        scores = {}
        for condition in self.splitters:
            values = self.values.pop((condition, judge))
            values = values if len(kept) == len(labels) else values[kept]
            refit = {}
            for name, row in zip(names, values, strict=True):
                if (condition, judge, name) in self.refit:
                    gap = row - self.refit[condition, judge, name]
                    gap[np.abs(gap) <= rounding] = 0.0
                    refit[name] = gap if factor is None else gap * factor
                row[np.abs(row) <= rounding] = 0.0
            null = nulls[condition].get(judge)
            scores[condition] = Scores(
                names=names,
                values=values if factor is None else values * factor,
                starts=tests.starts,
                weight=weight,
                scale=scale if factor is None else scale * factor,
                refit=refit,
                null_covariance=None
                if null is None
                else null[np.ix_(kept, kept)] / weight.sum() ** 2,
            )
        launches = {name: self.launches[name] for name in names if name in self.launches}
        return Judged(
            scores=scores,
            launches=launches,
            naive={name: self._naive(judge, output) for name, output in launches.items()},
            skipped={k: trial.skipped[k] for k in labels if k in trial.skipped},
            failed={k: reason for k, reason in failed.items() if reason},
        )

    def _scale(self, judge: Judge) -> Floats:
        """The size of a score that misses by a standard error or two, whoever is on the board."""
        estimate, variance = self.tests.estimate, self.tests.variance
        error = np.sqrt(variance)
        if judge.function.kind == "estimator":
            trials = [(estimate + error, estimate - error)]
        else:
            size = np.abs(estimate) + error
            trials = [(np.ones(len(size)), size), (np.zeros(len(size)), size)]
        scale = np.zeros(len(error))
        for output, truth in trials:
            try:
                scores = guard.call(judge.instance.score, output, Proxy(truth, variance))
                scale = np.fmax(scale, np.where(np.isfinite(scores), np.abs(scores), 0.0))
            except (PluginError, ValueError, TypeError):
                break  # a broken function is reported where it scores
        return scale

    def _naive(self, judge: Judge, launches: Floats) -> float:
        try:
            ideal = guard.call(judge.instance.ideal, launches.copy(), self.tests.estimate.copy())
            return float(self.tests.weight @ ideal)
        except (PluginError, ValueError, TypeError):
            return np.nan


def _without_reducer(ready: Ready) -> Ready:
    """Made-up tests have no units, so the plain estimate stands in for the reducer's."""
    pipeline = ready.pipeline
    if pipeline.reducer is None:
        return ready
    return Ready(Pipeline(pipeline.label, pipeline.steps[1:]), ready.functions[1:])
