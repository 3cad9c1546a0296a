"""Whether tests were stopped or kept because of their results, which makes splitting invalid."""

import math
from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from splitbench import policy
from splitbench.contract.arrays import Integers
from splitbench.corpus.checks.caliper import Step, find_step
from splitbench.corpus.checks.endings import Endings, find_endings
from splitbench.corpus.corpus import SummaryCorpus
from splitbench.corpus.options import ReadOptions
from splitbench.corpus.tests import Concern, Tests

_KIND = "selection"
_MODEL = (
    "Splitting such tests would flatter them, so the figures come from a fitted distribution of "
    "effects. They assume that every test is in the file, and that effects are unrelated to "
    "planned sizes."
)


def with_selection(corpus: SummaryCorpus) -> SummaryCorpus:
    """Mark each group that stopped early, is a selection, or shows a hint of either."""
    groups, options = corpus.groups, corpus.options
    metrics: dict[str | None, list[Tests]] = {}
    for tests in groups:
        metrics.setdefault(tests.metric, []).append(tests)
    # A metric's segments are looked at together too, which is the stronger test.
    looks = [[tests] for tests in groups] + [own for own in metrics.values() if own[1:]]
    steps = [_step(own) for own in looks]
    paths = _paths(groups)
    concerns: dict[Tests, Concern] = {}
    for own, step in zip(looks, steps, strict=True):
        if found := _concern(step, _endings(own, paths, options), len(looks), options):
            concerns |= dict.fromkeys(own, found)
    for chosen, concern in list(concerns.items()):
        concerns |= {t: _inherited(concern, chosen) for t in _tied(chosen, groups, concerns)}

    def marked(tests: Tests, step: Step | None) -> Tests:
        concern = concerns.get(tests)
        if concern is None and options.stopped_early and _may_be_cut_short(tests, paths, options):
            concern = _stopped("Tests were stopped early.", options)
        if concern is None:
            return _hinted(tests, step, len(looks)) if step else tests
        concerns_now = (*tests.concerns, concern)
        return attrs.evolve(tests, concerns=concerns_now, stopped_early=not concern.fatal)

    return attrs.evolve(corpus, groups=tuple(map(marked, groups, steps)))


def _concern(
    step: Step | None, endings: Endings | None, looks: int, options: ReadOptions
) -> Concern | None:
    """Weigh the evidence, allowing for the number of ``looks`` at the corpus."""
    deviance = _corrected(step, looks) if step else 0.0
    if endings and (
        endings.p_value < policy.STOPPING_LEVEL_WITH_A_STEP
        if deviance > policy.LIKELY_STEP
        else endings.p_value < policy.STOPPING_LEVEL / looks and not endings.planned
    ):
        return _stopped(
            f"Experiments were stopped for their results: {endings.ended:,} ended just when "
            f"they were {endings.state}, where {endings.expected:,.0f} would by chance.",
            options,
        )
    if not step or deviance <= policy.CLEAR_STEP or (options.stopped_early and endings is None):
        return None
    seen = (
        f"z-scores pile up just {step.place} ({step.past:,} tests, against {step.before:,} just "
        "short of it), which no set of true effects can cause."
    )
    if endings:
        cause = (
            "Tests were kept for their results, as in a file drawer: {} Their snapshots show no "
            "early stopping. Add the tests that are missing."
        )
    else:
        cause = (
            "Tests were stopped early or kept for their results: {} If every test is in the file, "
            "add --stopped-early. If not, add those that are missing."
        )
    return Concern(_KIND, cause.format(seen), fatal=True)


def _corrected(step: Step, looks: int) -> float:
    """Bonferroni's correction, on the scale of a deviance."""
    return step.deviance - 2 * math.log(looks)


def _hinted(tests: Tests, step: Step, looks: int) -> Tests:
    """Widen intervals for a step that falls short of proof."""
    if _corrected(step, looks) <= policy.LIKELY_STEP:
        widening = step.usual_deviance / policy.SUGGESTIVE_STEP
        return attrs.evolve(tests, widening=widening) if widening > 1 else tests
    concern = Concern(
        _KIND,
        f"Many z-scores lie just {step.place}, as if tests were stopped or kept for their results. "
        "If they were stopped early, add --stopped-early. If some are missing, add them.",
    )
    widening = step.deviance / policy.SUGGESTIVE_STEP
    return attrs.evolve(tests, widening=widening, concerns=(*tests.concerns, concern))


def _stopped(evidence: str, options: ReadOptions) -> Concern:
    if options.horizon is not None:
        text = "So those that reached --horizon are a biased sample. Leave that flag out."
    elif options.scale == "standardized":
        text = "So their standard errors depend on their results. Leave out --scale standardized."
    else:
        return Concern(_KIND, f"{evidence} {_MODEL}")
    return Concern(_KIND, f"{evidence} {text}", fatal=True)


def _step(groups: Sequence[Tests]) -> Step | None:
    z, experiment = groups[0].z, groups[0].experiment
    if len(groups) > 1:
        z = np.concatenate([tests.z for tests in groups])
        experiment = np.concatenate([tests.experiment for tests in groups])
    return find_step(z, experiment) if len(z) >= policy.FEWEST_FOR_A_VERDICT else None


def _paths(groups: Sequence[Tests]) -> dict[Tests, Integers]:
    """Each group's usable snapshots by series and age, with those that ended before the horizon."""
    looks = groups[0].every_snapshot
    if looks is None or looks.group is None:
        return {}
    order = np.flatnonzero(np.isfinite(looks.estimate + looks.std_error) & (looks.std_error > 0))
    order = order[np.lexsort((looks.age[order], looks.test[order], looks.group[order]))]
    group_of = np.empty(looks.test.max() + 1, dtype=looks.group.dtype)
    group_of[looks.test] = looks.group
    codes = np.array([group_of[tests.series][0] for tests in groups])
    bounds = looks.group[order].searchsorted([codes, codes + 1]).T
    return {tests: order[start:stop] for tests, (start, stop) in zip(groups, bounds, strict=True)}


def _may_be_cut_short(tests: Tests, paths: dict[Tests, Integers], options: ReadOptions) -> bool:
    """At a horizon that every test reached, it does not matter why they stopped later."""
    if options.horizon is None or (looks := tests.every_snapshot) is None:
        return True
    series, age = looks.test[paths[tests]], looks.age[paths[tests]]
    last = np.append(series[1:] != series[:-1], True)
    return bool((age[last] < options.horizon - 1e-9 * abs(options.horizon)).any())


def _endings(
    groups: Sequence[Tests], paths: dict[Tests, Integers], options: ReadOptions
) -> Endings | None:
    looks = groups[0].every_snapshot
    if not paths or looks is None or looks.experiment is None:
        return None
    order = np.concatenate([paths[tests] for tests in groups])
    if not (np.diff(looks.test[order]) == 0).any():
        return None
    return find_endings(
        looks.test[order],
        looks.experiment[order],
        looks.estimate[order] * options.sign(groups[0].metric),
        looks.std_error[order] ** 2,
        looks.age[order] < (options.horizon or np.inf),
    )


def _tied(chosen: Tests, groups: Sequence[Tests], done: dict[Tests, Concern]) -> Iterator[Tests]:
    """Other metrics whose z-scores move with those on which tests were selected."""
    for tests in groups:
        if tests not in done and tests.segment == chosen.segment:
            _, here, there = np.intersect1d(tests.key, chosen.key, return_indices=True)
            if len(here) > 3 and np.ptp(tests.z[here]) and np.ptp(chosen.z[there]):
                correlation = np.corrcoef(tests.z[here], chosen.z[there])[0, 1]
                if abs(correlation) * math.sqrt(len(here)) > 1.96:
                    yield tests


def _inherited(concern: Concern, chosen: Tests) -> Concern:
    text = f"This metric moves with metric {chosen.metric}. {concern.text}"
    return attrs.evolve(concern, text=text)
