"""Who plays on which board: names and objects, resolved against the installed plugins."""

from collections.abc import Mapping, Sequence
from importlib import metadata
from typing import Any

import attrs

from splitbench.contract.errors import InputError, unknown_name
from splitbench.contract.methodology import Kind, Methodology
from splitbench.contract.performance import PerformanceFunction
from splitbench.contract.plugin import Plugin, spell
from splitbench.execution import guard
from splitbench.loading import specs
from splitbench.loading.discovery import Catalog
from splitbench.runs.registry import MOST_ENTRIES, BoardChoice, Entry
from splitbench.scoring.pipeline import Pipeline
from splitbench.scoring.scorer import Scorer

FIRST_PARTY = "splitbench"
DEFAULT_PERFORMANCE: dict[Kind, str] = {"estimator": "squared-error", "rule": "launch-only-value"}
DEFAULT_BASELINE: dict[Kind, str] = {"estimator": "unbiased", "rule": "significant"}


@attrs.frozen(eq=False)
class Player:
    """A methodology with the entry that named it. ``chosen`` is false if it is merely installed."""

    pipeline: Pipeline
    entry: Entry
    chosen: bool = True

    @property
    def label(self) -> str:
        return self.pipeline.label


@attrs.frozen(eq=False)
class Lineup:
    """The players, and each board's judge with the label of its baseline."""

    players: Mapping[str, Player]
    boards: tuple[tuple[Scorer, str], ...]

    @property
    def plugins(self) -> list[Plugin]:
        steps = [step for player in self.players.values() for step in player.pipeline.steps]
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
    players: dict[str, Player] = {}

    def add(player: Player) -> Player:
        known = players.setdefault(player.label, player)
        if _identity(known) != _identity(player):
            raise InputError(f"Two methodologies are named {player.label!r}. Rename one.")
        return known

    def baseline(choice: object, prefer: str | None = None) -> Player:
        if isinstance(choice, str) and choice in players and not prefer:
            return players[choice]
        player = player_for(catalog, Entry(methodology=choice), prefer)
        twins = [p for p in players.values() if _identity(p) == _identity(player)]
        return (
            min(twins, key=lambda p: (p.label != player.label, p.label)) if twins else add(player)
        )

    for entry in entries:
        add(player_for(catalog, entry))
    if not entries:
        for name, found in catalog.methodologies.items():
            add(Player(Pipeline(name, (found,)), Entry(methodology=name), chosen=False))

    given: dict[Kind, Player] = {}
    for player in map(baseline, baselines):
        if given.setdefault(player.pipeline.kind, player) is not player:
            raise InputError(f"Give one baseline for {player.pipeline.kind}s, not several.")
    kinds = {player.pipeline.kind for player in players.values()}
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
        p for p in (given.values() if judged else players.values()) if p.pipeline.kind not in judged
    ]
    if unjudged:
        kind = unjudged[0].pipeline.kind
        raise InputError(
            f"No board judges {kind}s such as {unjudged[0].label}. "
            f"Add the performance function {DEFAULT_PERFORMANCE[kind]}, or another for {kind}s."
        )
    costs = {
        j.function.parameters.get("cost") for j, _ in resolved.values() if j.function.kind == "rule"
    }
    if len(costs) == 1 and (cost := costs.pop()):
        players = {label: _told_the_cost(player, cost) for label, player in players.items()}
    return Lineup(players, tuple(resolved.values()))


def _told_the_cost(player: Player, cost: float) -> Player:
    """A rule that takes a ``cost`` and was given none plays for the one that it is charged."""
    *earlier, last = player.pipeline.steps
    if last.kind != "rule" or "cost" not in last.defaults or "cost" in last.parameters:
        return player
    steps = (*earlier, last.with_parameters({"cost": cost}))
    return attrs.evolve(player, pipeline=attrs.evolve(player.pipeline, steps=steps))


def player_for(catalog: Catalog, entry: Entry, prefer: str | None = None) -> Player:
    """Resolve one entry: a marked object, or text such as ``cuped+significant:z=2.5``."""
    required = check_requirements(entry)
    if isinstance(entry.methodology, str):
        prefer = prefer or next(iter(required), None)
        parsed = specs.parse(entry.methodology)
        names = [name for name, _ in parsed]
        steps = [catalog.find(Methodology, n, prefer).with_parameters(given) for n, given in parsed]
        label = entry.methodology.strip()
    else:
        steps = [catalog.resolve(Methodology, entry.methodology)]
        names, label = [steps[0].name], steps[0].label
    for key, value in entry.parameters.items():
        owners = [index for index, step in enumerate(steps) if key in step.defaults]
        if not owners:
            known = [name for step in steps for name in step.defaults]
            raise unknown_name(f"parameter of {label}:", key, known)
        if len(owners) > 1:
            raise InputError(f"Several steps of {label} have {key}. Write it inline: name:{key}=….")
        steps[owners[0]] = steps[owners[0]].with_parameters({key: value})
    if entry.parameters:
        label = "+".join(
            n + s.label.removeprefix(s.name) for n, s in zip(names, steps, strict=True)
        )
    for step in steps:
        if step.missing:
            raise InputError(f"{step.name} {needs_parameters(step)}.")
    return Player(Pipeline(entry.name or label, tuple(steps)), entry)


def scorer_for(catalog: Catalog, choice: object, prefer: str | None = None) -> Scorer:
    if prefer:
        function = catalog.find(PerformanceFunction, str(choice), prefer)
    else:
        function = catalog.resolve(PerformanceFunction, choice)
    if function.missing:
        raise InputError(f"{function.name} {needs_parameters(function)}.")
    label = choice.strip() if isinstance(choice, str) else function.label
    with guard.prints_to_stderr():
        return Scorer(label, function, guard.call(function.build))


def needs_parameters(plugin: Plugin) -> str:
    example = "".join(f":{key}=…" for key in plugin.missing)
    return f"needs a value: write {plugin.name}{example}"


def _identity(player: Player) -> list[Any]:
    steps = player.pipeline.steps
    return [(step.target, spell(step.defaults | dict(step.parameters))) for step in steps]


def check_requirements(entry: Entry) -> list[str]:
    """Return the distributions that an entry requires, once each is known to be installed."""
    return [_installed(requirement, entry) for requirement in entry.requires]


def _installed(text: str, entry: Entry) -> str:
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        requirement = Requirement(text)
        version = metadata.version(requirement.name)
    except InvalidRequirement:
        raise InputError(f"{text!r} is not a requirement. Write one as 'name>=1.2'.") from None
    except metadata.PackageNotFoundError:
        found = "it is not installed"
    else:
        if requirement.specifier.contains(version, prereleases=True):
            return requirement.name
        found = f"version {version} is installed"
    raise InputError(
        f"{entry.methodology} requires {text}, but {found}. Install it from where its owner"
        f"{f' ({entry.owner})' if entry.owner else ''} publishes it."
    )
