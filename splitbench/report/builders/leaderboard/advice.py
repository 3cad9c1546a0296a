"""One board's recommendation in plain sentences. Each uses one kind of number."""

import math
from collections.abc import Iterator, Sequence

from splitbench.inference.standings import Comparison, Inference
from splitbench.policy import FEWEST_FOR_A_VERDICT, NEGLIGIBLE_SHARE
from splitbench.ranking.boards import Board, Row
from splitbench.report.builders import learned
from splitbench.report.builders.leaderboard import wording
from splitbench.report.builders.leaderboard.wording import named, some
from splitbench.report.render import numbers


def sentences(board: Board) -> Iterator[str]:
    """Say what to use, how sure that is, what it gains, and the most that it could lose."""
    noun, baseline = wording.NOUNS[board.kind], named(board.baseline)
    if board.contradiction and not board.rows:
        yield "No figures can be trusted."
    elif not board.rows or board.recommendation is None:
        yield f"No {noun} could be scored."
    elif len(board.rows) == 1:
        yield f"Only {baseline} was scored, so there is nothing to compare it with."
    elif not wording.challengers(board):
        yield f"Keep {baseline}: every {noun} scores exactly as it does."
    else:
        pick = board[board.recommendation.methodology]
        yield from _keep(board, pick) if pick.verdict == "baseline" else _switch(board, pick)
        if pick.rank > 1 and pick.rank >= board[board.baseline].rank:
            yield f"{named(board.rows[0].methodology)} ranks higher, but within noise, and does no"
            yield "better under a distribution of effects that is fitted to the corpus."
        if board.experiments < FEWEST_FOR_A_VERDICT:
            yield f"A verdict needs {FEWEST_FOR_A_VERDICT} experiments, and this board has"
            yield f"{board.experiments}."


def strength(board: Board) -> str:
    """``shown`` or ``best bet``. A verdict that the corpus itself casts doubt on is marked."""
    assert board.recommendation is not None
    if board.recommendation.strength != "shown":
        return "best bet"
    return "shown?" if any(_caveats(board, board[board.recommendation.methodology])) else "shown"


def worst_case(board: Board) -> str:
    """The most that the advice could lose: a share of the baseline's size, if that is known."""
    advice = board.recommendation
    assert advice is not None
    if math.isinf(advice.worst_case):
        return "unknown"
    if advice.worst_case_relative is not None and _measure(board, board.rows).is_percent:
        return numbers.percent(advice.worst_case_relative)
    return numbers.number(advice.worst_case, digits=2)


def gain(board: Board, row: Row) -> str:
    """A row's comparison with the baseline, with its interval."""
    measure = _measure(board, [row]).comparative
    return numbers.interval(getattr(row, measure.field), as_percent=measure.is_percent)


def _switch(board: Board, pick: Row) -> Iterator[str]:
    advice, name, baseline = board.recommendation, named(pick.methodology), named(board.baseline)
    assert advice is not None
    if cutoff := learned.in_practice(pick.learned):
        name += f" ({cutoff})"
    caveats = list(_caveats(board, pick))
    if advice.strength != "shown":
        yield f"{name} is the best bet, though not shown to beat {baseline}."
    elif caveats:
        yield f"{name} beats {baseline}, but confirm that on more experiments before you switch."
    else:
        rest = " and than every other" if pick.rank_high == 1 and len(board.rows) > 2 else ""
        yield f"Switch to {name}, which is shown to be better than {baseline}{rest}."
    yield _size(board, pick)
    if pick.learned and board.scale == "standardized" and not pick.learned.scale_free:
        yield "Fit it with --scale standardized."
    if advice.strength != "shown" and pick.hindsight and pick.hindsight.verdict == "better":
        yield "On these very experiments, it is shown to have served better."
    yield from caveats
    yield from _stakes(board)
    if advice.understatement == math.inf:
        yield "Understated standard errors would only add to its gain."
    elif advice.understatement is not None:
        larger = numbers.percent(advice.understatement - 1)
        yield f"Its gain is gone if true standard errors are {larger} larger."


def _keep(board: Board, base: Row) -> Iterator[str]:
    advice, baseline = board.recommendation, named(board.baseline)
    assert advice is not None
    if board.better == "zero" and base.performance.low == base.performance.high == 0:
        yield f"Keep {baseline}: its {wording.quantity(board)} is exactly zero."
        return
    if advice.strength == "shown":
        yield f"Keep {baseline}, which is shown to be better than every other."
    else:
        yield f"Keep {baseline}: it is the best bet, though not shown to be the best."
    nearest = board[wording.challengers(board)[0]]
    yield f"The closest is {named(nearest.methodology)}."
    yield _size(board, nearest)
    yield from _stakes(board)
    full = {row.methodology: wording.full_sample(board, row) for row in board.rows}
    if later := [name for name, own in full.items() if own and own.verdict == "better"]:
        yield f"With all the data the verdict differs: there, {_beat(later)} {baseline}."


def _stakes(board: Board) -> Iterator[str]:
    advice = board.recommendation
    assert advice is not None
    if advice.hardly_matters:
        least = numbers.level(NEGLIGIBLE_SHARE)
        yield f"The choice hardly matters: it is surely worth under {least}."
    elif advice.rival and math.isfinite(advice.worst_case):
        most = worst_case(board).replace("%", " points")
        yield f"At worst it trails {named(advice.rival)} by {most}."


def _measure(board: Board, rows: Sequence[Row]) -> wording.Measure:
    return wording.Measure(wording.Measure.of(board, rows).field)


def _unit(board: Board) -> str:
    if board.scale != "standardized":
        return f"per {wording.scored(board)}"
    return "in standard errors" if board.kind == "rule" else "on the standardized scale"


def _ends(measure: wording.Measure, figure: numbers.Estimated) -> str:
    """An interval in the words of its estimate: ``26% to 50%``, ``3% lower to 9% higher``."""
    ends = numbers.spread(figure, as_percent=measure.is_percent)
    low, between, high = (part.lstrip("+-") for part in ends.partition(" to "))
    if measure.field == "performance" or not between:
        return ends
    if figure.low < 0 < figure.high:
        return f"{low} lower to {high} higher"
    return f"{low} to {high}" if figure.low >= 0 else f"{high} to {low}"


def _size(board: Board, row: Row) -> str:
    """By how much, with its interval, and what that comes to with all the data."""
    measure = _measure(board, [row])
    figure = getattr(row, measure.field)
    amount = _amount(measure, row) + ("" if measure.is_percent else f" {_unit(board)}")
    if ends := _ends(measure, figure):
        amount += f" ({numbers.level(board.confidence_level)} interval {ends})"
    sentence = f"On {wording.share(board.alpha)}, its {wording.quantity(board)} is {amount}"
    if full := wording.full_sample(board, row):
        sentence += f"; on all of it, {_amount(measure, full)}"
    if measure.field == "performance":
        usual = numbers.point(board[board.baseline].performance)
        sentence += f"; that of {named(board.baseline)} is {usual}"
    return f"{sentence}."


def _amount(measure: wording.Measure, comparison: Comparison) -> str:
    figure = getattr(comparison, measure.field)
    said = numbers.point(figure, as_percent=measure.is_percent)
    if measure.field == "performance":
        return said
    return f"{said.lstrip('+-')} {'higher' if figure.estimate > 0 else 'lower'}"


def _caveats(board: Board, pick: Row) -> Iterator[str]:
    """What the corpus itself says against a verdict of better."""
    if pick.verdict != "better":
        return
    full = wording.full_sample(board, pick)
    if full and full.verdict in ("worse", "same"):
        said = "it does worse" if full.verdict == "worse" else "the two are the same"
        yield f"With all the data the verdict differs: there, {said}."
    elif full and full.verdict == "unclear" and _shrinks(pick.difference.estimate, full.difference):
        yield "With all the data the verdict differs: there, the gain is smaller and unclear."
    elif full and (above := _better(board.full_sample_inference, board, pick)):
        yield f"With all the data the ranking differs: there, {_beat(above)} it."
    if pick.survives is False:
        yield f"The verdict does not hold without one experiment, {pick.drivers[0].experiment}."


def _shrinks(gain: float, later: numbers.Estimated) -> bool:
    """Whether the full sample rules out so large a gain, and is not merely less precise."""
    return gain > later.high if gain > 0 else gain < later.low


def _better(inference: Inference | None, board: Board, row: Row) -> list[str]:
    names = (other.methodology for other in board.rows)
    return [n for n in names if inference and inference.verdict(n, row.methodology) == "better"]


def _beat(names: list[str]) -> str:
    return f"{some(names)} {'beats' if len(names) == 1 else 'beat'}"
