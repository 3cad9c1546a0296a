"""Which methodologies are scored on which board, and against which baseline."""

from collections.abc import Mapping, Sequence

import attrs

from splitbench.contract.errors import InputError
from splitbench.contract.methodology import Kind, Methodology
from splitbench.contract.performance import PerformanceFunction
from splitbench.contract.plugin import Plugin
from splitbench.execution import guard
from splitbench.loading.discovery import Catalog
from splitbench.runs.registry import MOST_ENTRIES, BoardChoice, Entry
from splitbench.runs.resolver import FIRST_PARTY, identity, needs_parameters, resolve_entry
from splitbench.scoring.pipeline import Pipeline
from splitbench.scoring.scorer import Scorer

DEFAULT_PERFORMANCE: dict[Kind, str] = {"estimator": "squared-error", "rule": "launch-only-value"}
DEFAULT_BASELINE: dict[Kind, str] = {"estimator": "unbiased", "rule": "significant"}


@attrs.frozen(eq=False)
class Candidate:
    """A methodology with the entry that named it. ``chosen`` is false if it is merely installed."""

    pipeline: Pipeline
    entry: Entry
    chosen: bool = True

    @property
    def label(self) -> str:
        return self.pipeline.label

    def is_same(self, other: "Candidate") -> bool:
        return identity(self.pipeline.steps) == identity(other.pipeline.steps)


@attrs.frozen(eq=False)
class Lineup:
    """The candidates, and each board's judge with the label of its baseline."""

    candidates: Mapping[str, Candidate]
    boards: tuple[tuple[Scorer, str], ...]

    @property
    def pipelines(self) -> list[Pipeline]:
        """The methodologies that some board judges."""
        kinds = {scorer.function.kind for scorer, _ in self.boards}
        return [c.pipeline for c in self.candidates.values() if c.pipeline.kind in kinds]

    @property
    def plugins(self) -> list[Plugin]:
        steps = [
            step for candidate in self.candidates.values() for step in candidate.pipeline.steps
        ]
        return [*steps, *(scorer.function for scorer, _ in self.boards)]


def line_up(
    catalog: Catalog,
    entries: Sequence[Entry],
    boards: Sequence[BoardChoice],
    baselines: Sequence[object] = (),
) -> Lineup:
    """Resolve entries and boards. With none, take all that is installed and the default boards."""
    if len(entries) > MOST_ENTRIES:
        raise InputError(f"A run has at most {MOST_ENTRIES:,} methodologies, not {len(entries):,}.")
    candidates: dict[str, Candidate] = {}

    def baseline(choice: object, prefer: str | None = None) -> Candidate:
        if isinstance(choice, str) and choice in candidates and not prefer:
            return candidates[choice]
        candidate = candidate_for(catalog, Entry(methodology=choice), prefer)
        twins = [p for p in candidates.values() if p.is_same(candidate)]
        nearest = min(twins, key=lambda p: (p.label != candidate.label, p.label), default=None)
        return nearest or add_once(candidates, candidate)

    for entry in entries:
        add_once(candidates, candidate_for(catalog, entry))
    candidates = candidates or installed(catalog)

    given: dict[Kind, Candidate] = {}
    for candidate in map(baseline, baselines):
        if given.setdefault(candidate.pipeline.kind, candidate) is not candidate:
            raise InputError(f"Give one baseline for {candidate.pipeline.kind}s, not several.")
    kinds = {candidate.pipeline.kind for candidate in candidates.values()}
    defaults = [BoardChoice(name) for kind, name in DEFAULT_PERFORMANCE.items() if kind in kinds]
    resolved: dict[tuple[str, str], tuple[Scorer, str]] = {}
    for board in boards or defaults:
        scorer = scorer_for(catalog, board.performance, None if boards else FIRST_PARTY)
        kind = scorer.function.kind
        scorer = next((j for j, _ in resolved.values() if j.label == scorer.label), scorer)
        if kind not in kinds:
            continue
        if kind in given or board.baseline is not None:
            against = given.get(kind) or baseline(board.baseline)
        else:
            against = baseline(DEFAULT_BASELINE[kind], FIRST_PARTY)
        if against.pipeline.kind != kind:
            raise InputError(
                f"{scorer.label} judges {kind}s, and its baseline {against.label} is not one."
            )
        resolved[scorer.label, against.label] = (scorer, against.label)

    judged = {scorer.function.kind for scorer, _ in resolved.values()}
    unjudged = [
        p
        for p in (given.values() if judged else candidates.values())
        if p.pipeline.kind not in judged
    ]
    if unjudged:
        kind = unjudged[0].pipeline.kind
        raise InputError(
            f"No board judges {kind}s such as {unjudged[0].label}. "
            f"Add the performance function {DEFAULT_PERFORMANCE[kind]}, or another for {kind}s."
        )
    costs = {j.function.parameters.get("cost") for j, _ in resolved.values() if j.output.decides}
    if len(costs) == 1 and (cost := costs.pop()):
        candidates = {
            label: _told_the_cost(candidate, cost) for label, candidate in candidates.items()
        }
    return Lineup(candidates, tuple(resolved.values()))


def add_once(candidates: dict[str, Candidate], candidate: Candidate) -> Candidate:
    known = candidates.setdefault(candidate.label, candidate)
    if not known.is_same(candidate):
        raise InputError(f"Two methodologies are named {candidate.label!r}. Rename one.")
    return known


def installed(catalog: Catalog) -> dict[str, Candidate]:
    return {
        name: Candidate(Pipeline(name, (found,)), Entry(methodology=name), chosen=False)
        for name, found in catalog.methodologies.items()
    }


def _told_the_cost(candidate: Candidate, cost: float) -> Candidate:
    """A rule that takes a ``cost`` and was given none plays for the one that it is charged."""
    *earlier, last = candidate.pipeline.steps
    if not last.output.decides or "cost" not in last.defaults or "cost" in last.parameters:
        return candidate
    steps = (*earlier, last.with_parameters({"cost": cost}))
    return attrs.evolve(candidate, pipeline=attrs.evolve(candidate.pipeline, steps=steps))


def candidate_for(catalog: Catalog, entry: Entry, prefer: str | None = None) -> Candidate:
    """Resolve one entry: a marked object, or text such as ``cuped+significant:z=2.5``."""
    label, steps = resolve_entry(catalog, Methodology, entry, prefer)
    _refuse_missing(steps)
    return Candidate(Pipeline(label, steps), entry)


def scorer_for(catalog: Catalog, choice: object, prefer: str | None = None) -> Scorer:
    label, steps = resolve_entry(catalog, PerformanceFunction, Entry(methodology=choice), prefer)
    _refuse_missing(steps)
    with guard.prints_to_stderr():
        return Scorer(label, steps[0], guard.call(steps[0].build))


def _refuse_missing(steps: Sequence[Plugin]) -> None:
    for step in steps:
        if step.missing:
            raise InputError(f"{step.name} {needs_parameters(step)}.")
