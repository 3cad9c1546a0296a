"""Prepare a corpus to be scored: reduce its units, and see which methodologies can run on it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

import attrs

from splitbench.contract.errors import unknown_name
from splitbench.corpus.corpus import Corpus, SummaryCorpus
from splitbench.corpus.corpus import GroupName as GroupName
from splitbench.corpus.tests import Tests
from splitbench.execution.threads import one_blas_thread
from splitbench.ranking.splitters import choose_splitter, with_looks
from splitbench.runs.jobs import Job
from splitbench.runs.resolver import needs_parameters
from splitbench.runs.settings import Settings
from splitbench.scoring.pipeline import Pipeline
from splitbench.splitting.splitter import Splitter

if TYPE_CHECKING:
    from splitbench.corpus.units import UnitCorpus


@attrs.frozen(eq=False, kw_only=True)
class Prepared:
    """A job's corpus as summaries. A caller may replace ``groups`` or ``splittings``, then score.

    Attributes
    ----------
    groups
        The tests of each metric and segment.
    pipelines, skipped, failed
        The methodologies that can run, and why each of the others cannot.
    unit_splitters
        For units, the splitter that replays each group's reduction.
    splittings
        An earlier run's ``splitting`` for each group that is to be split as it was then.
    added_because
        Why these boards are added to those that were asked for, if they are.
    """

    job: Job
    corpus: Corpus
    alphas: Sequence[float]
    groups: Mapping[GroupName, Tests]
    pipelines: tuple[Pipeline, ...]
    skipped: Mapping[str, str]
    failed: Mapping[str, str]
    notes: tuple[str, ...]
    unit_splitters: Mapping[GroupName, Splitter]
    splittings: Mapping[GroupName, Mapping[str, Any]] = attrs.field(factory=dict)
    added_because: str | None = None

    def with_splitters(self) -> Iterator[tuple[Tests, Splitter]]:
        """Yield each group that gets boards, as it is scored, with its splitter."""
        settings, groups = self.job.settings, list(self.groups.values())
        for tests in _rewards(groups, settings.reward):
            name = tests.metric, tests.segment
            earlier = self.splittings.get(name, {})
            if name in self.unit_splitters and not settings.per_experiment:
                yield tests, with_looks(tests, self.unit_splitters[name], settings, earlier)
                continue
            others = [t for t in groups if t is not tests and t.segment == tests.segment]
            with one_blas_thread():
                tests, splitter = choose_splitter(tests, others, settings, self.alphas, earlier)
            yield tests, with_looks(tests, splitter, settings, earlier)


@one_blas_thread()
def prepare(job: Job, alphas: Sequence[float] = ()) -> Prepared:
    """Read a job's corpus, and reduce it for ``alphas``: by default, for the job's own α."""
    corpus, settings, pipelines = (
        job.read(job.catalog),
        job.settings,
        job.lineup.pipelines,
    )
    alphas = list(dict.fromkeys(alphas or [settings.alpha]))
    skipped = {p.label: why for p in pipelines if (why := _unmet(p, corpus, settings))}
    failed: dict[str, str] = {}
    groups: Sequence[tuple[Tests, Splitter | None]]
    if not isinstance(corpus, SummaryCorpus):
        from splitbench.reduction.run import reduce_corpus

        reducing = [p for p in pipelines if p.reducer and p.label not in skipped]
        reduction = reduce_corpus(
            cast("UnitCorpus", corpus),
            {p.reducer_key: p.reducer for p in reducing},
            alphas=alphas,
            draws=settings.draws,
            seed=settings.seed,
            looks=None if settings.per_experiment else settings.looks,
            jobs=settings.jobs,
            scheduler=settings.scheduler,
            cache=settings.cache,
            timeout=settings.timeout,
        )
        for found, reasons in ((skipped, reduction.skipped), (failed, reduction.failed)):
            found |= {p.label: reasons[p.reducer_key] for p in reducing if p.reducer_key in reasons}
        groups, notes = reduction.groups, reduction.notes
    else:
        groups, notes = [(tests, None) for tests in corpus.groups], corpus.notes
    return Prepared(
        job=job,
        corpus=corpus,
        alphas=alphas,
        groups={(tests.metric, tests.segment): tests for tests, _ in groups},
        pipelines=tuple(p for p in pipelines if p.label not in skipped and p.label not in failed),
        skipped=skipped,
        failed=failed,
        notes=tuple(dict.fromkeys(notes)),
        unit_splitters={(tests.metric, tests.segment): own for tests, own in groups if own},
    )


def _unmet(pipeline: Pipeline, corpus: Corpus, settings: Settings) -> str | None:
    """Why a methodology cannot run here, if it cannot."""
    if pipeline.level == "experiment" and not settings.per_experiment:
        return "needs --per-experiment"
    if pipeline.output.sequential and settings.per_experiment:
        return "stops each test alone, and cannot share a board that scores whole experiments"
    if pipeline.output.sequential and not settings.looks:
        return "needs --looks"
    for step in pipeline.steps:
        if step.missing:
            return needs_parameters(step)
        if why := corpus.unmet(step):
            return why
        if step.reduces and settings.per_experiment:
            return "reads units, and cannot share a board that scores whole experiments"
    return None


def _rewards(groups: Sequence[Tests], reward: str | None) -> list[Tests]:
    """The reward's group in each segment. With no reward named, each metric takes a turn."""
    metrics = {str(tests.metric) for tests in groups if tests.metric is not None}
    if reward is not None and reward not in metrics:
        advice = "" if metrics else "The corpus has one metric, so --per-experiment is enough."
        raise unknown_name("reward metric", reward, metrics, advice)
    return [tests for tests in groups if reward in (None, tests.metric)]
