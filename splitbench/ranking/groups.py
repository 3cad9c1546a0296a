"""Get a corpus ready to score: reduce its units, regroup its tests, and choose the splitters."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import attrs

from splitbench.contract.errors import unknown_name
from splitbench.corpus.corpus import Corpus
from splitbench.corpus.tests import Tests
from splitbench.execution.threads import one_blas_thread
from splitbench.ranking.lineup import needs_parameters
from splitbench.ranking.settings import Settings
from splitbench.ranking.splitters import choose_splitter
from splitbench.scoring.pipeline import Pipeline
from splitbench.splitting.splitter import Splitter

if TYPE_CHECKING:
    from splitbench.corpus.units import UnitCorpus

#: A board's ``splitting``, by metric and segment.
Splittings: TypeAlias = Mapping[tuple[str | None, str | None], Mapping[str, Any]]
#: Given the tests of every metric and segment, returns those to score.
Selection: TypeAlias = Callable[[Sequence[Tests]], Sequence[Tests]]


@attrs.frozen(eq=False)
class Groups:
    """Each metric and segment's tests with their splitter, and who cannot run on them."""

    groups: tuple[tuple[Tests, Splitter], ...]
    pipelines: tuple[Pipeline, ...]
    skipped: Mapping[str, str]
    failed: Mapping[str, str]
    notes: tuple[str, ...]


@one_blas_thread()
def groups_of(
    corpus: "Corpus | UnitCorpus",
    pipelines: Sequence[Pipeline],
    settings: Settings,
    alphas: Sequence[float],
    *,
    select: Selection | None = None,
    splittings: Splittings | None = None,
) -> Groups:
    """Prepare ``corpus``, or what ``select`` keeps of it, to be split as ``splittings`` say."""
    skipped = {p.label: why for p in pipelines if (why := _unmet(p, corpus, settings))}
    failed: dict[str, str] = {}
    notes = corpus.notes
    groups: Sequence[tuple[Tests, Splitter | None]]
    if not isinstance(corpus, Corpus):
        from splitbench.reduction.run import reduce_corpus

        reducing = [p for p in pipelines if p.reducer and p.label not in skipped]
        reduction = reduce_corpus(
            corpus,
            {p.reducer_key: p.steps[0] for p in reducing},
            alphas=alphas,
            draws=settings.draws,
            seed=settings.seed,
            jobs=settings.jobs,
            scheduler=settings.scheduler,
            cache=settings.cache,
            timeout=settings.timeout,
        )
        for found, reasons in ((skipped, reduction.skipped), (failed, reduction.failed)):
            found |= {p.label: reasons[p.reducer_key] for p in reducing if p.reducer_key in reasons}
        groups, notes = reduction.groups, (*notes, *reduction.notes)
    else:
        groups = [(tests, None) for tests in corpus.groups]
    if select is not None:
        own = {(tests.metric, tests.segment): splitter for tests, splitter in groups}
        groups = [(t, own[t.metric, t.segment]) for t in select([tests for tests, _ in groups])]
    everything = [tests for tests, _ in groups]
    if settings.per_experiment:
        groups = [(tests, None) for tests in _rewards(everything, settings.reward)]

    def paired(tests: Tests) -> tuple[Tests, Splitter]:
        earlier = (splittings or {}).get((tests.metric, tests.segment), {})
        others = [t for t in everything if t is not tests and t.segment == tests.segment]
        return choose_splitter(tests, others, settings, alphas, earlier)

    return Groups(
        groups=tuple((tests, found) if found else paired(tests) for tests, found in groups),
        pipelines=tuple(p for p in pipelines if p.label not in skipped and p.label not in failed),
        skipped=skipped,
        failed=failed,
        notes=tuple(dict.fromkeys(notes)),
    )


def _unmet(pipeline: Pipeline, corpus: "Corpus | UnitCorpus", settings: Settings) -> str | None:
    """Why a methodology cannot run here, if it cannot."""
    if pipeline.level == "experiment" and not settings.per_experiment:
        return "needs --per-experiment"
    for step in pipeline.steps:
        if step.missing:
            return needs_parameters(step)
        if not isinstance(corpus, Corpus):
            if step.reduces and settings.per_experiment:
                return "reads units, and cannot share a board that scores whole experiments"
            if why := corpus.unmet(step):
                return why
        elif step.reduces:
            return "needs unit data"
        else:
            tests = corpus.groups[0]
            for name in step.needs:
                if name in ("n_control", "n_treatment") and name not in tests.sizes:
                    return f"needs {name}, which this corpus does not have"
                if name not in tests.context and name not in tests.sizes:
                    return f"needs the column {name}: list it with --context {name}"
    return None


def _rewards(groups: Sequence[Tests], reward: str | None) -> list[Tests]:
    """The reward's group in each segment. With no reward named, each metric takes a turn."""
    metrics = {str(tests.metric) for tests in groups if tests.metric is not None}
    if reward is not None and reward not in metrics:
        advice = "" if metrics else "The corpus has one metric, so --per-experiment is enough."
        raise unknown_name("reward metric", reward, metrics, advice)
    return [tests for tests in groups if reward in (None, tests.metric)]
