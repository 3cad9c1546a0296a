"""The leaderboard of protocols, from replays of the user's own history."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import attrs
import numpy as np
import pandas as pd

from splitbench.contract.errors import InputError, NotApplicable, PluginError, unknown_name
from splitbench.execution import guard
from splitbench.execution.threads import one_blas_thread
from splitbench.h2h.comparison.lineup import Unranked, choose_protocols
from splitbench.h2h.comparison.monte_carlo import Figure, MonteCarlo, scores_of
from splitbench.h2h.comparison.replays import Replays, Scenario, Shape, Windows, run_replays
from splitbench.h2h.panels.history import GeoHistory, as_history
from splitbench.h2h.protocols import calls
from splitbench.inference.relative import Relative
from splitbench.inference.standings import Inference, Verdict
from splitbench.loading.discovery import PluginFiles
from splitbench.options.ranges import require, require_whole
from splitbench.policy import IntervalPolicy
from splitbench.results import Result
from splitbench.runs.jobs import catalog_for
from splitbench.runs.registry import Registry
from splitbench.runs.registry_file import read_registry
from splitbench.runs.specification import Choices

_MOST_UPLIFTS = 20
_FIGURES = (
    "error",
    "relative",
    "root_mean_squared_error",
    "bias",
    "spread",
    "coverage",
    "power",
    "wrong_winner",
)


@attrs.frozen(kw_only=True)
class ProtocolRow:
    """A protocol's figures in one scenario. Those that it cannot have are None.

    Attributes
    ----------
    verdict
        On ``error`` against the baseline. With the ranks, it holds for the whole board at once.
    error, relative
        The mean absolute error of the uplift, and that over the baseline's, less 1. Squared errors
        would rest on the few stretches with a holiday or a disaster, and decide little.
    bias, spread
        The mean and the standard deviation of the error.
    coverage, power, wrong_winner
        How often the interval holds the truth, names the true winner, and names another. Without
        an interval, the wrong winner is named whenever the estimate has the wrong sign.
    margin
        Half the width of the median interval.
    """

    protocol: str
    rank: int
    rank_low: int
    rank_high: int
    verdict: Verdict
    error: Figure
    relative: Figure | None
    root_mean_squared_error: Figure
    bias: Figure
    spread: Figure
    coverage: Figure | None
    power: Figure | None
    wrong_winner: Figure | None
    margin: float | None


@attrs.frozen(kw_only=True, eq=False)
class ProtocolBoard:
    """Protocols ranked in one scenario, best first.

    Attributes
    ----------
    true_uplift
        The mean, over replays, of the uplift that was injected, weighted by volume.
    user_split
        For a simulated market, the error of splitting users, which no protocol can do.
    """

    scenario: Scenario
    true_uplift: float
    rows: tuple[ProtocolRow, ...]
    user_split: Figure | None
    inference: Inference = attrs.field(repr=False)

    def __getitem__(self, protocol: str) -> ProtocolRow:
        rows = {row.protocol: row for row in self.rows}
        if protocol not in rows:
            raise unknown_name("protocol on this board:", protocol, rows)
        return rows[protocol]


@attrs.frozen(kw_only=True, eq=False)
class ProtocolComparison(Result):
    """A board for the placebo, and one for each injected uplift.

    Attributes
    ----------
    stretches
        How many separate stretches of the history the intervals rest on. None if it is too short
        for several: the intervals then speak for these very days alone.
    problems
        Plugins that could not be loaded.
    """

    report: ClassVar[str] = "h2h_comparison"

    boards: tuple[ProtocolBoard, ...]
    baseline: str | None
    days: int
    replays: int
    stretches: int | None
    geos: int
    first_day: str
    last_day: str
    lag: int
    seed: int
    confidence_level: float
    skipped: tuple[Unranked, ...]
    failed: tuple[Unranked, ...]
    problems: tuple[str, ...]
    notes: tuple[str, ...]
    command: tuple[str, ...] = attrs.field(default=(), repr=False)

    @property
    def ok(self) -> bool:
        """Whether no plugin failed."""
        return not self.failed and not self.problems

    def to_frame(self) -> pd.DataFrame:
        """One line for each protocol in each scenario, with columns such as ``bias_low``."""
        lines = []
        for board in self.boards:
            for row in board.rows:
                line = attrs.asdict(board.scenario) | attrs.asdict(row)
                for name in _FIGURES:
                    figure = line.pop(name) or dict.fromkeys(attrs.fields_dict(Figure), np.nan)
                    line |= {f"{name}_{part}": value for part, value in figure.items()}
                lines.append(line)
        return pd.DataFrame(lines)


@one_blas_thread()
def compare(
    history: Any,
    *,
    protocols: Iterable[Any] | None = None,
    baseline: Any = None,
    days: int = 56,
    uplifts: Sequence[float] = (0.05,),
    shape: Shape = "constant",
    carry_over: float = 0.0,
    carry_days: int = 1,
    lag: int = 0,
    replays: int | None = None,
    confidence_level: float = 0.95,
    seed: int = 0,
    plugins: PluginFiles = (),
    registry: str | os.PathLike[str] | None = None,
    timeout: float = guard.DEFAULT_TIMEOUT,
    **reading: Any,
) -> ProtocolComparison:
    """Rank protocols by replaying a history, with no uplift and with injected ones.

    Parameters
    ----------
    history
        Past days by geo: what :func:`read_history` takes or returns.
    protocols, baseline
        Marked classes, or text such as ``"paired-swaps:period=1"``. By default every installed
        protocol, against ``paired-swaps``.
    days, lag
        The length of the test, and the days after each swap that are not counted.
    uplifts, shape, carry_over, carry_days
        What is injected: see :class:`Scenario`.
    replays
        By default 500, and fewer for hundreds of geos.
    plugins, registry
        Files that define protocols, and a registry whose ``[[protocols]]`` are ranked.
    timeout
        The seconds that one call of a protocol may take.
    **reading
        The options of :func:`read_history`.

    Returns
    -------
    ProtocolComparison
    """
    calls.check_test(days, lag, confidence_level, seed)
    require("--timeout", timeout or 0, 0, 10**8)
    sizes = dict.fromkeys(uplifts if isinstance(uplifts, Iterable) else [uplifts])
    require_whole("The number of --uplift", len(sizes), 0, _MOST_UPLIFTS)
    injected = [Scenario(size, shape, carry_over, carry_days) for size in sizes if size]
    scenarios = [Scenario(), *injected]
    league = read_registry(registry) if registry else Registry()
    catalog = catalog_for(Choices(plugins=plugins, options={"timeout": timeout}), league)
    chosen, skipped, failed, wanted = choose_protocols(catalog, protocols, baseline, league)
    past = as_history(history, **reading)
    panel = past.panel
    count = int(np.clip(40_000 // len(panel.geos), 60, 500)) if replays is None else replays
    windows = Windows.apart(len(panel.dates), days, count, seed)
    windows.check_work(len(panel.geos), len(scenarios))
    runs = {}
    options: dict[str, Any] = {"seed": seed, "washout": lag, "confidence_level": confidence_level}
    with guard.prints_to_stderr():
        for name, protocol in sorted(chosen.items()):
            try:
                runs[name] = run_replays(
                    protocol, panel, windows, scenarios, timeout=timeout, **options
                )
            except NotApplicable as reason:
                skipped.append(Unranked(name, str(reason)))
            except (PluginError, InputError) as error:
                if isinstance(error, InputError) and protocol.parameters:
                    raise InputError(f"{name}: {error}") from error
                failed.append(Unranked(name, str(error)))

    notes = list(past.notes)
    reference = wanted if wanted in runs else next((name for name in chosen if name in runs), None)
    if reference not in (wanted, None) and wanted in chosen:
        notes.insert(0, f"{wanted} is not ranked, so the baseline is {reference}.")
    if not runs and not failed:
        reasons = "; ".join(f"{each.protocol}: {each.reason}" for each in skipped)
        raise InputError(f"No protocol can be replayed on this history. {reasons}.")
    monte_carlo = MonteCarlo(windows, confidence_level)
    return ProtocolComparison(
        boards=tuple(
            _board(
                scenario, {name: run[n] for name, run in runs.items()}, reference, monte_carlo, past
            )
            for n, scenario in enumerate(scenarios)
            if reference
        ),
        baseline=reference,
        days=int(days),
        replays=int(count),
        stretches=None if windows.stretch is None else int(windows.stretch[-1]) + 1,
        geos=len(panel.geos),
        first_day=str(panel.dates[0]),
        last_day=str(panel.dates[-1]),
        lag=int(lag),
        seed=int(seed),
        confidence_level=confidence_level,
        skipped=tuple(skipped),
        failed=tuple(failed),
        problems=catalog.problems,
        notes=tuple(notes),
    )


def _at_least_none(relative: Relative | None) -> Figure | None:
    """An error cannot fall by more than all of it."""
    return None if relative is None else Figure(*np.maximum(attrs.astuple(relative), -1))


def _board(
    scenario: Scenario,
    runs: dict[str, Replays],
    baseline: str,
    monte_carlo: MonteCarlo,
    past: GeoHistory,
) -> ProtocolBoard:
    windows = monte_carlo.windows
    errors = np.array([run.error for run in runs.values()])
    # An uplift has no unit, so what is rounding can be said once.
    sizes = np.where(np.abs(errors) < 1e-9, 0.0, np.abs(errors))
    scores = attrs.evolve(scores_of(list(runs), sizes, windows), scale=np.ones(sizes.shape[1]))
    inference = Inference(
        scores,
        better="lower",
        baseline=baseline,
        policy=IntervalPolicy(monte_carlo.confidence_level),
    )
    rows = [
        ProtocolRow(
            protocol=name,
            rank=standing.rank,
            rank_low=standing.rank_low,
            rank_high=standing.rank_high,
            verdict=standing.verdict,
            relative=_at_least_none(standing.relative),
            **monte_carlo.figures(runs[name]),
        )
        for name, standing in inference.standings().items()
    ]
    user_split = None
    if past.market and not scenario.uplift:
        rng = np.random.default_rng(0)
        days = (past.panel.dates[start : start + windows.days] for start in windows.starts)
        gaps = [past.market.user_split(d, rng) - past.market.true_uplift(d) for d in days]
        user_split = monte_carlo.mean_size(np.array(gaps))
    return ProtocolBoard(
        scenario=scenario,
        true_uplift=float(runs[baseline].truth.mean()),
        rows=tuple(rows),
        user_split=user_split,
        inference=inference,
    )
