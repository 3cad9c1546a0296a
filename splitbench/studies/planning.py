"""How many experiments a difference needs, judging by a pilot corpus."""

import bisect
import math
import numbers
from typing import Any, ClassVar, Unpack

import attrs
from scipy import special

from splitbench.contract.errors import InputError
from splitbench.inference.means import Interval, Mean
from splitbench.inference.relative import Relative
from splitbench.inference.totals import Totals
from splitbench.options.keywords import JobKeywords
from splitbench.ranking.groups import prepare
from splitbench.ranking.scored import ScoredBoard, heading, score_boards
from splitbench.runs.jobs import jobs_for
from splitbench.scoring.engine import Condition
from splitbench.studies.study import Study, StudyBoard

#: Intervals from fewer experiments are too rough to plan on. More than the most count as never.
FEWEST_EXPERIMENTS, MOST_EXPERIMENTS = 20, 10**12
_ROUGH = 10


@attrs.frozen
class Needed:
    """A number of experiments, and the range that the pilot's noise leaves. Never is ``inf``."""

    estimate: float
    low: float
    high: float


@attrs.frozen(kw_only=True)
class SampleSize:
    """What it takes to tell one methodology from the baseline.

    Attributes
    ----------
    difference, relative
        What the pilot shows.
    detectable, detectable_relative
        The smallest true difference that a corpus of the pilot's size detects with the chosen
        power, and that over the baseline's size. The latter is NaN if the baseline may be zero.
    target
        The difference that is planned for.
    needed
        The experiments, the pilot's included, with which the interval of ``difference`` excludes
        zero with the chosen power. That is a verdict on a board of these two alone.
    needed_on_board
        The most that a verdict needs on a board with all of these methodologies.
    """

    methodology: str
    difference: Interval
    relative: Relative | None
    effective_experiments: float
    detectable: float
    detectable_relative: float
    target: float
    needed: Needed | None
    needed_on_board: float | None


@attrs.frozen(kw_only=True, eq=False)
class PowerBoard(StudyBoard[SampleSize]):
    """A plan for each methodology but the baseline, best first."""

    alpha: float


@attrs.frozen(kw_only=True, eq=False)
class Power(Study[PowerBoard]):
    """The result of ``power``, with the goal that it was given."""

    report: ClassVar[str] = "planning"

    power: float
    difference: float | None
    relative: float | None


def power(
    corpus: Any = None,
    methodologies: Any = None,
    *,
    difference: float | None = None,
    relative: float | None = None,
    power: float = 0.8,
    **options: Unpack[JobKeywords],
) -> Power:
    """Say how many experiments a difference needs, and what a pilot corpus can detect.

    Further experiments are taken to be like the pilot's, and each methodology's difference from
    the baseline to be as noisy as it is there.

    Parameters
    ----------
    corpus, methodologies, **options
        As for ``leaderboard``.
    difference, relative
        The difference to plan for: in the board's unit, or as a share of the baseline's
        performance, such as 0.05. By default, the one that the pilot shows.
    power
        The chance of detecting it.

    Examples
    --------
    >>> plan = power("demo", ["significant:z=1.6"], relative=0.05).boards[0].rows[0]
    >>> plan.needed.estimate > 4000
    True
    """
    if not (_is_number(power) and 0.5 <= power < 1):
        raise InputError(f"power must be at least 0.5 and below 1, such as 0.8, not {power!r}.")
    if difference is not None and relative is not None:
        raise InputError("Plan for a difference or a relative difference, not both.")
    for name, value in (("difference", difference), ("relative", relative)):
        if value is not None and not (_is_number(value) and value != 0):
            raise InputError(f"{name} must be a finite number other than 0, not {value!r}.")
    goal = Power(boards=(), power=power, difference=difference, relative=relative)
    jobs = jobs_for(corpus, methodologies=methodologies, **options)
    boards: list[PowerBoard] = []
    runs = []
    for job in jobs:
        condition = Condition(job.settings.alpha)
        prepared = prepare(job)
        asked = {"difference": difference, "relative": relative, "power": power}
        runs.append(job.describe(prepared.corpus) | {"study": asked})
        for scored in score_boards(prepared):
            boards.append(_board(scored, condition, goal))
            if difference is not None and len({(b.performance, b.metric) for b in boards}) > 1:
                raise InputError(
                    "A difference is in one board's unit, and these boards have several. Choose "
                    "one with --performance and --metric, or plan for --relative."
                )
    problems = jobs[0].catalog.problems
    return attrs.evolve(goal, boards=tuple(boards), problems=problems, runs=tuple(runs))


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and value is not True and math.isfinite(value)


def _board(scored: ScoredBoard, condition: Condition, goal: Power) -> PowerBoard:
    board = PowerBoard(**heading(scored), alpha=condition.alpha, rows=())
    if not scored.names:
        return board
    inference, level = scored.inference(condition), scored.confidence_level
    baseline = scored.names.index(scored.baseline)
    base = inference.totals.mean(baseline).interval(level)
    directed = scored.scorer.function.better != "zero"
    has_size = directed and base.estimate != 0
    is_clear = directed and (base.low > 0 or base.high < 0)
    rivals = len(scored.names) - 1
    # With several rivals, half of the board's error rate is shared among them.
    board_level = 1 - (1 - level) / (2 * rivals if rivals > 1 else 1)
    plans = []
    for name, standing in inference.standings().items():
        if name == scored.baseline:
            continue
        target = standing.difference
        if goal.difference is not None:
            target = Interval(goal.difference, 0, goal.difference, goal.difference)
        elif goal.relative is not None:
            target = base.times(abs(goal.relative) if has_size else math.nan)
        detectable, needed, on_board = math.nan, None, None
        if standing.difference.std_error > 0:
            pilot = _Pilot.of(inference.totals, scored.names.index(name), baseline, level, goal)
            detectable = pilot.detectable(board.experiments)
            if not math.isnan(target.estimate):
                needed = pilot.needed_for(target)
                if directed:
                    on_board = attrs.evolve(pilot, level=board_level).needed(abs(target.estimate))
        plans.append(
            SampleSize(
                methodology=name,
                difference=standing.difference,
                relative=standing.relative,
                effective_experiments=standing.effective_experiments,
                detectable=detectable,
                detectable_relative=detectable / abs(base.estimate) if is_clear else math.nan,
                target=abs(target.estimate),
                needed=needed,
                needed_on_board=on_board,
            )
        )
    notes = list(scored.notes)
    if goal.relative is not None and not is_clear:
        notes.append(
            f"The performance of {scored.baseline} may be zero, so a share of it is no firm "
            "target. Plan for a --difference."
        )
    if rough := [p.methodology for p in plans if p.needed and p.effective_experiments < _ROUGH]:
        notes.append(
            f"A few experiments dominate the figures of {', '.join(rough)}. Larger corpora tend "
            "to hold still larger outliers, so read those sizes as rough and low."
        )
    return attrs.evolve(board, rows=tuple(plans), notes=tuple(notes))


@attrs.frozen
class _Pilot:
    """A paired difference, and its mean's skewness in the direction that it is to be found in."""

    mean: Mean
    skewness: float
    level: float
    power: float

    @classmethod
    def of(cls, totals: Totals, row: int, baseline: int, level: float, goal: Power) -> "_Pilot":
        mean = totals.mean(row, baseline, -1.0)
        errors = totals.residuals(totals.contrast(row, baseline, -1.0))
        skewness = float(errors**2 @ errors / mean.sum_squares**1.5) if mean.sum_squares else 0.0
        if mean.p_value < 1 - level:
            return cls(mean, skewness * math.copysign(1, mean.estimate), level, goal.power)
        return cls(mean, -abs(skewness), level, goal.power)  # the harder direction

    def detectable(self, experiments: int) -> float:
        """The smallest true difference that so many experiments like the pilot's detect."""
        shrink = self.mean.experiments / experiments
        # However heavy the tails, a small corpus shows a few effective experiments.
        effective = self.mean.effective_experiments / shrink + 2 * max(1 - 1 / shrink, 0)
        squares = self.mean.sum_squares * shrink
        mean = attrs.evolve(
            self.mean,
            experiments=experiments,
            sum_squares=squares,
            sum_fourth_powers=squares**2 / effective,
            added_variance=self.mean.added_variance * shrink,
            winsorized=None,
            kish_size=self.mean.kish_size / shrink,
        )
        # The end that must clear zero is the one on the other side from the difference.
        half, error = float(mean.reach(self.level)[int(mean.estimate < 0)]), float(mean.std_error)
        # The interval's width varies too. Outliers that oppose the difference cut the estimate and
        # widen the interval at once, so its near end is noisier than the estimate alone.
        skewness = math.copysign(
            min(abs(self.skewness) * shrink**0.5, effective**-0.5), self.skewness
        )
        reach = half / error
        noise = 1 - reach * skewness + reach**2 * (1 / effective - 1 / experiments) / 4
        return half + float(special.ndtri(self.power)) * error * math.sqrt(max(noise, 0.25))

    def needed(self, size: float) -> float:
        counts = range(FEWEST_EXPERIMENTS, MOST_EXPERIMENTS)
        first = bisect.bisect_left(counts, True, key=lambda count: self.detectable(count) <= size)
        return counts[first] if first < len(counts) else math.inf

    def needed_for(self, target: Interval) -> Needed:
        size = abs(target.estimate)
        if size == 0:
            return Needed(math.inf, self.needed(target.high), math.inf)
        # The target and the pilot's standard error are both uncertain; their logs' errors combine.
        margin = (target.high - target.low) / 2 / size
        noise = special.ndtri((1 + self.level) / 2) / (2 * self.mean.effective_experiments**0.5)
        largest = size * math.exp(math.hypot(math.log1p(margin), noise))
        smallest = size / math.exp(math.hypot(math.log1p(-margin), noise)) if margin < 1 else 0.0
        return Needed(*map(self.needed, (size, largest, smallest)))
