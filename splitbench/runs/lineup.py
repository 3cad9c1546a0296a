"""Which methodologies are scored on which board, and against which baseline."""

import contextlib
import itertools
from collections.abc import Iterable, Mapping, Sequence

import attrs

from splitbench.contract.errors import InputError
from splitbench.contract.methodology import Kind, Methodology
from splitbench.contract.performance import PerformanceFunction
from splitbench.contract.plugin import Plugin, spell
from splitbench.execution import guard
from splitbench.loading.discovery import Catalog
from splitbench.runs.registry import MOST_ENTRIES, BoardChoice, Entry
from splitbench.runs.resolver import (
    FIRST_PARTY,
    MissingPlugin,
    identity,
    needs_parameters,
    resolve_entry,
)
from splitbench.scoring.pipeline import Pipeline
from splitbench.scoring.scorer import Scorer

DEFAULT_PERFORMANCE: dict[Kind, str] = {"estimator": "squared-error", "rule": "launch-only-value"}
DEFAULT_BASELINE: dict[Kind, str] = {"estimator": "unbiased", "rule": "significant"}
#: After a prior this is the Bayes rule. Alone, it joins the default only where launches cost.
ABOVE_COST = "above-cost"
DEFAULT_CHAINS = (f"scaled-t+{ABOVE_COST}", f"close+{ABOVE_COST}")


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
class Unavailable:
    """A registry's entry that cannot be run here. It fails alone."""

    entry: Entry
    reason: str

    @classmethod
    def of(cls, entry: Entry, error: InputError) -> "Unavailable":
        return cls(entry, f"cannot be run: {error}")


@attrs.frozen(eq=False)
class Lineup:
    """The candidates, and each board's scorer with the label of its baseline.

    ``implied`` holds the labels of those that are there only as baselines.
    """

    candidates: Mapping[str, Candidate]
    boards: tuple[tuple[Scorer, str], ...]
    unavailable: Mapping[str, Unavailable] = attrs.field(factory=dict)
    implied: frozenset[str] = frozenset()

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
    baselines: Sequence[object],
    by_name: Mapping[object, Entry],
) -> Lineup:
    """Resolve entries and boards. With none, take all that is installed and the default boards.

    ``by_name`` holds the registry's entries, which a baseline may name.
    """
    if len(entries) > MOST_ENTRIES:
        raise InputError(f"A run has at most {MOST_ENTRIES:,} methodologies, not {len(entries):,}.")
    candidates: dict[str, Candidate] = {}

    unavailable: dict[str, Unavailable] = {}

    def available(entry: Entry, prefer: str | None = None) -> Candidate | None:
        try:
            return candidate_for(catalog, entry, prefer)
        except MissingPlugin as error:
            if not entry.listed:
                raise
            unavailable[entry.label] = Unavailable.of(entry, error)
            return None

    def baseline(choice: object, prefer: str | None = None) -> Candidate | None:
        entry = Entry(methodology=choice)
        if isinstance(choice, str) and not prefer:
            if choice in candidates:
                return candidates[choice]
            entry = by_name.get(choice, entry)
        if not (candidate := available(entry, prefer)):
            return None
        twins = [p for p in candidates.values() if p.is_same(candidate) and not entry.name]
        nearest = min(twins, key=lambda p: (p.label != candidate.label, p.label), default=None)
        return nearest or add_once(candidates, candidate)

    for candidate in filter(None, map(available, entries)):
        add_once(candidates, candidate)
    if entries and not candidates:
        raise InputError(" ".join(f"{k} {each.reason}" for k, each in unavailable.items()))
    candidates = candidates or installed(catalog)
    named = set(candidates)

    given: dict[Kind, Candidate] = {}
    for candidate in filter(None, map(baseline, baselines)):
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
        stated = given.get(kind) or (board.baseline is not None and baseline(board.baseline))
        against = stated or baseline(DEFAULT_BASELINE[kind], FIRST_PARTY)
        assert against is not None
        if against.pipeline.kind != kind:
            raise InputError(
                f"{scorer.label} judges {kind}s, and its baseline {against.label} is not one."
            )
        # A baseline that is unavailable keeps its place, so that the board says who stands in.
        label = against.label if stated or board.baseline is None else str(board.baseline)
        resolved[scorer.label, label] = (scorer, label)

    scored_kinds = {scorer.function.kind for scorer, _ in resolved.values()}
    unjudged = [
        p
        for p in (given.values() if scored_kinds else candidates.values())
        if p.pipeline.kind not in scored_kinds
    ]
    if unjudged:
        kind = unjudged[0].pipeline.kind
        raise InputError(
            f"No board judges {kind}s such as {unjudged[0].label}. "
            f"Add the performance function {DEFAULT_PERFORMANCE[kind]}, or another for {kind}s."
        )
    implied, costs = frozenset(candidates.keys() - named), _costs(resolved.values())
    if any(costs) and not entries:
        candidates = _of_ours(catalog, ABOVE_COST) | candidates
    if len(costs) > 1:  # one row cannot play for several costs, so each gets its own
        for each, cost in itertools.product(list(candidates.values()), sorted(filter(None, costs))):
            if (told := _at_cost(each, cost)) is not each and not each.entry.listed:
                entry = Entry(methodology=f"{each.label}:cost={spell(cost)}")
                pipeline = attrs.evolve(told.pipeline, label=entry.label)
                candidates.setdefault(pipeline.label, Candidate(pipeline, entry, each.chosen))
    return told_the_cost(Lineup(candidates, tuple(resolved.values()), unavailable, implied))


def add_once(candidates: dict[str, Candidate], candidate: Candidate) -> Candidate:
    known = candidates.setdefault(candidate.label, candidate)
    if not known.is_same(candidate):
        raise InputError(f"Two methodologies are named {candidate.label!r}. Rename one.")
    return known


def installed(catalog: Catalog) -> dict[str, Candidate]:
    return _of_ours(catalog, *DEFAULT_CHAINS) | {
        name: Candidate(Pipeline(name, (found,)), Entry(methodology=name), chosen=False)
        for name, found in catalog.methodologies.items()
        if not found.on_request
    }


def _of_ours(catalog: Catalog, *names: str) -> dict[str, Candidate]:
    """Those of the names that no plugin of the caller's has displaced."""
    found = {}
    for name in names:
        with contextlib.suppress(InputError):
            candidate = candidate_for(catalog, Entry(methodology=name), FIRST_PARTY)
            if all(step.origin.distribution == FIRST_PARTY for step in candidate.pipeline.steps):
                found[name] = attrs.evolve(candidate, chosen=False)
    return found


def _costs(boards: Iterable[tuple[Scorer, str]], name: str = "cost") -> set[float]:
    """What the boards charge: for a launch, or as ``sample_cost`` for the sample."""
    functions = (scorer.function for scorer, _ in boards if scorer.output.decides)
    return {f.parameters.get(name, 0) for f in functions if name in f.defaults}


def told_the_cost(lineup: Lineup) -> Lineup:
    """Give each rule that takes a ``cost``, and was given none, the one that it is charged."""
    told = lineup.candidates
    for name in ("cost", "sample_cost"):
        if len(costs := _costs(lineup.boards, name)) == 1 and (cost := costs.pop()):
            told = {label: _at_cost(each, cost, name) for label, each in told.items()}
    return attrs.evolve(lineup, candidates=told)


def _at_cost(candidate: Candidate, cost: float, name: str = "cost") -> Candidate:
    *earlier, last = candidate.pipeline.steps
    if not last.output.decides or name not in last.defaults or name in last.parameters:
        return candidate
    steps = (*earlier, last.with_parameters({name: cost}))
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
