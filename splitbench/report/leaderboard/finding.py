"""The finding in plain sentences. It claims nothing that verdicts and rank intervals do not."""

import math
from collections.abc import Iterator, Sequence

from splitbench.inference.standings import Standing
from splitbench.ranking.boards import Board, Leaderboard, Row
from splitbench.report import numbers
from splitbench.report.leaderboard import wording

_NAMED = 3


def findings(result: Leaderboard) -> Iterator[str]:
    """A paragraph for each family of boards, then whatever applies to all of them."""
    for family in families(result.boards):
        board = family[0]
        if len(family) == 1:
            yield f"{wording.title(board, result.boards)}. {board_finding(board)}"
        else:
            where = f": {board.corpus}" if _several_corpora(result.boards) else ""
            yield f"{wording.subject(board)}{where}. {' '.join(_across(family))}"
    failed = sorted({absent.methodology for board in result.boards for absent in board.failed})
    if failed:
        yield f"The ranking is incomplete: {numbers.listing(failed, _NAMED)} failed."
    if any(_undecided(board) for board in result.boards):
        yield "To learn how many experiments would settle an open comparison, run splitbench power."


def families(boards: Sequence[Board]) -> list[list[Board]]:
    """Group the boards that ask one question of a corpus's metrics and segments."""
    grouped: dict[tuple[str, ...], list[Board]] = {}
    for board in boards:
        grouped.setdefault((board.corpus, board.performance, board.baseline), []).append(board)
    return list(grouped.values())


def board_finding(board: Board) -> str:
    noun = wording.NOUNS[board.kind]
    if not board.rows:
        return f"No {noun} could be scored."
    if len(board.rows) == 1:
        return f"Only {board.baseline} was scored, so there is nothing to compare it with."
    if all(row.verdict in ("baseline", "same") for row in board.rows):
        return (
            f"Every {noun} scores exactly as {board.baseline} does, so there is no choice to make."
        )
    pick = next((row for row in board.rows if row.verdict == "better"), None)
    return " ".join(_no_gain(board) if pick is None else _gain(board, pick))


def _gain(board: Board, pick: Row) -> Iterator[str]:
    """``pick`` is the best placed of those that beat the baseline."""
    name, noun = pick.methodology, wording.NOUNS[board.kind]
    rivals = _rivals(board, pick)
    if pick.rank_high == 1:
        yield f"{name} would have served best{_twins(board, pick)}."
    else:
        yield f"{name} would have served better than {board.baseline}."
    yield _size(board, pick, "Its")
    if pick.rank_high == 1 and len(board.rows) > 2:
        yield f"It beats every other {noun} at {numbers.level(board.confidence_level)} confidence."
    elif rivals:
        yield f"There is no single winner: the corpus cannot tell it from {_some(rivals)}."
    doubts = list(_doubts(board, pick))
    yield from doubts
    if doubts:
        yield "Confirm the gain on more experiments before you switch."
    else:
        yield f"The evidence supports switching from {board.baseline} to it."


def _no_gain(board: Board) -> Iterator[str]:
    base, noun = board[board.baseline], wording.NOUNS[board.kind]
    if base.rank_high == 1:
        yield f"The baseline, {board.baseline}, would have served best{_twins(board, base)}:"
        yield f"it beats every other {noun} at {numbers.level(board.confidence_level)} confidence."
    else:
        yield f"This corpus cannot tell whether any {noun} beats {board.baseline}."
    nearest = next(row for row in board.rows if row.verdict not in ("baseline", "same"))
    if nearest.rank < base.rank:
        yield f"{nearest.methodology} leads, but that may be chance."
    else:
        yield f"The closest is {nearest.methodology}."
    yield _size(board, nearest, "Its")
    worse = [row.methodology for row in board.rows if row.verdict == "worse"]
    if worse and base.rank_high > 1:
        yield f"{_some(worse)} would have done worse."
    if later := _better_on_full_sample(board):
        yield f"The full-sample verdict differs: there, {_beat(later)} {board.baseline}."
        yield "Confirm that on more experiments before you switch."
    else:
        yield f"Nothing here calls for leaving {board.baseline}."


def _size(board: Board, row: Row, owner: str) -> str:
    """By how much, and with what interval, on each sample."""
    level, measure = numbers.level(board.confidence_level), wording.Measure.of(board)

    def amount(standing: Standing, than: str, label: str) -> str:
        figure = getattr(standing, measure.field)
        if measure.field == "performance":
            said, ends = numbers.point(figure), numbers.bounds(figure)
        else:
            word = "higher" if figure.estimate > 0 else "lower"
            size = numbers.point(figure, as_percent=measure.is_percent).lstrip("+-")
            said = f"{size} {word}{than}"
            ends = numbers.bounds(figure, as_percent=measure.is_percent)
        exact = math.isnan(figure.low) or figure.low == figure.high
        return said if exact else f"{said} ({label}{ends})"

    per = "" if measure.is_percent else f" per {'experiment' if board.per_experiment else 'test'}"
    first = amount(row, f" than with {board.baseline}", f"{level} interval ")
    sentence = f"{owner} {wording.quantity(board)}{per} is {first}"
    if board.alpha == 1:
        return f"{sentence}."
    sentence += f" on {100 * board.alpha:.4g}% of each test's data"
    full = wording.full_sample(board, row)
    return sentence + (f", and {amount(full, '', '')} on the full sample." if full else ".")


def _doubts(board: Board, pick: Row) -> Iterator[str]:
    """Every reason to distrust a verdict of better."""
    full = wording.full_sample(board, pick)
    if full and full.verdict != "better":
        said = {"worse": "it does worse", "same": "the two are the same"}
        yield f"The full-sample verdict differs: there, {said.get(full.verdict, 'the gain is unclear')}."
    elif full and (above := _beating_on_full_sample(board, pick)):
        yield f"The full-sample ranking differs: there, {_beat(above)} it."
    if pick.survives is False:
        yield f"The verdict does not survive without one experiment, {pick.drivers[0].experiment}."
    for varied in pick.sensitivity:
        if varied.comparison.verdict != "better":
            yield f"It does not hold if true standard errors are {error_change(varied.factor)}."


def error_change(factor: float) -> str:
    return f"{100 * abs(factor - 1):.3g}% {'larger' if factor > 1 else 'smaller'}"


def _across(family: Sequence[Board]) -> Iterator[str]:
    """One question on several metrics or segments: who beats the baseline where."""
    first = family[0]
    noun, baseline = wording.NOUNS[first.kind], first.baseline

    def on(boards: Sequence[Board]) -> str:
        if len(boards) == len(family):
            return f"on all {len(family)} boards" if len(family) > 2 else "on both boards"
        if len(boards) > _NAMED:
            return f"on {len(boards)} of {len(family)} boards"
        return "on " + numbers.listing(wording.place(board, family) for board in boards)

    entries: dict[str, list[tuple[Board, Row]]] = {}
    for board in family:
        for row in board.rows:
            entries.setdefault(row.methodology, []).append((board, row))
    if len(entries) < 2:
        yield board_finding(first)
        return

    def where(name: str, verdict: str) -> list[Board]:
        return [board for board, row in entries[name] if row.verdict == verdict]

    def mean_rank(name: str) -> float:
        return sum(row.rank for _, row in entries[name]) / len(entries[name])

    pick = min(entries, key=lambda name: (-len(where(name, "better")), mean_rank(name), name))
    wins = [(board, row) for board, row in entries[pick] if row.verdict == "better"]
    if wins:
        yield f"{pick} would have served better than {baseline} {on(where(pick, 'better'))}"
        yield f"({_range(wins)})."
        if losses := where(pick, "worse"):
            yield f"It does worse {on(losses)}."
        if clear := [board for board, row in wins if row.rank_high == 1]:
            yield f"It beats every other {noun} {on(clear)}."
        elif not any(row.rank_high == 1 for board in family for row in board.rows):
            yield "No board has a single winner."
        if doubted := [board for board, row in wins if any(_doubts(board, row))]:
            yield f"The verdict is fragile, or differs on the full sample, {on(doubted)}."
    won = [b for b in family if any(row.verdict == "better" for row in b.rows)]
    if others := [board for board in won if board not in where(pick, "better")]:
        yield f"Other {noun}s beat {baseline} {on(others)}."
    if kept := [b for b in family if len(b.rows) > 1 and b[baseline].rank_high == 1]:
        yield f"The baseline, {baseline}, would have served best {on(kept)}."
    if open_ := [board for board in family if _undecided(board)]:
        yield f"This corpus cannot tell whether any {noun} beats {baseline}"
        yield f"{on(open_)}." if len(open_) < len(family) else "on any board."
    if later := [b for b in family if b not in won and _better_on_full_sample(b)]:
        yield f"The full-sample verdict differs {on(later)}: see there."
    elif not won:
        yield f"Nothing here calls for leaving {baseline}."


def _range(wins: Sequence[tuple[Board, Row]]) -> str:
    """The size of a gain over several boards, whose own units may not be comparable."""
    board, row = wins[0]
    changes = [row.relative.estimate for _, row in wins if row.relative]
    if len(wins) == 1:
        measure = wording.Measure.of(board)
        figure = getattr(row, measure.field)
        size = numbers.interval(figure, as_percent=measure.is_percent)
        return f"{wording.quantity(board)} {size.replace(' (', ', interval ').rstrip(')')}"
    if not all(wording.is_bounded(row.relative) for _, row in wins):
        return "each board says by how much"
    sizes = dict.fromkeys(map(numbers.percent, (min(map(abs, changes)), max(map(abs, changes)))))
    return f"{wording.quantity(board)} {' to '.join(sizes)} {board.better}"


def _undecided(board: Board) -> bool:
    verdicts = {row.verdict for row in board.rows}
    return "unclear" in verdicts and "better" not in verdicts


def _better_on_full_sample(board: Board) -> list[str]:
    full = {row.methodology: wording.full_sample(board, row) for row in board.rows}
    return [name for name, standing in full.items() if standing and standing.verdict == "better"]


def _beating_on_full_sample(board: Board, pick: Row) -> list[str]:
    inference, names = board.full_sample_inference, (row.methodology for row in board.rows)
    return [n for n in names if inference and inference.verdict(n, pick.methodology) == "better"]


def _with_verdict(board: Board, row: Row, *verdicts: str) -> list[str]:
    inference, names = board.inference, (other.methodology for other in board.rows)
    return [n for n in names if inference and inference.verdict(n, row.methodology) in verdicts]


def _rivals(board: Board, row: Row) -> list[str]:
    return _with_verdict(board, row, "unclear")


def _twins(board: Board, row: Row) -> str:
    twins = _with_verdict(board, row, "same")
    return f" (level with {_some(twins)})" if twins else ""


def _some(names: Sequence[str]) -> str:
    return numbers.listing(names, _NAMED)


def _beat(names: Sequence[str]) -> str:
    return f"{_some(names)} {'beats' if len(names) == 1 else 'beat'}"


def _several_corpora(boards: Sequence[Board]) -> bool:
    return len({board.corpus for board in boards}) > 1
