"""The finding in plain sentences. It claims nothing that verdicts and rank intervals do not."""

from collections.abc import Container, Iterator, Sequence

from scipy import special

from splitbench.corpus.corpus import once_each
from splitbench.inference.standings import Inference, Standing
from splitbench.policy import FEWEST_FOR_A_VERDICT
from splitbench.ranking.boards import Board, Leaderboard, Row
from splitbench.report.builders.leaderboard import wording
from splitbench.report.builders.leaderboard.wording import named, some
from splitbench.report.render import numbers

#: Past this many, boards are counted and not named.
_NAMED_BOARDS = 3
#: Past this many, one board's figure stands for the rest.
_QUOTED_BOARDS = 4
_DOMINATED = "A few experiments dominate, which widens the intervals."


def findings(result: Leaderboard) -> Iterator[str]:
    """A paragraph for each family of boards, then whatever applies to all of them."""
    for family in families(result.boards):
        board = family[0]
        if len(family) == 1:
            yield f"{wording.title(board, result.boards)}: {board_finding(board)}"
        else:
            several = any(other.corpus != board.corpus for other in result.boards)
            where = f" ({wording.corpus(board)})" if several else ""
            yield f"{wording.subject(board)}{where}: {' '.join(_across(family))}"
    causes = ([b.contradiction] if b.contradiction and not b.rows else [] for b in result.boards)
    yield from once_each(result.boards, causes)
    failed = sorted({absent.methodology for board in result.boards for absent in board.failed})
    if failed:
        yield f"The ranking is incomplete, as {some(failed)} failed."
    if any(_undecided(board) and not _too_few(board) for board in result.boards):
        yield "To see how many experiments would settle an open question, run splitbench power."


def families(boards: Sequence[Board]) -> list[list[Board]]:
    """Group the boards that ask one question of a corpus's metrics and segments."""
    grouped: dict[tuple[str, ...], list[Board]] = {}
    for board in boards:
        grouped.setdefault((board.corpus, board.performance, board.baseline), []).append(board)
    return list(grouped.values())


def board_finding(board: Board) -> str:
    noun, baseline = wording.NOUNS[board.kind], named(board.baseline)
    if board.contradiction and not board.rows:
        return "No figures can be trusted."
    if not board.rows:
        return f"No {noun} could be scored."
    if len(board.rows) == 1:
        return f"Only {baseline} was scored, so there is nothing to compare it with."
    if not wording.challengers(board):
        return f"Every {noun} scores exactly as {baseline} does."
    pick = next((row for row in board.rows if row.verdict == "better"), None)
    return " ".join(_no_gain(board) if pick is None else _gain(board, pick))


def _gain(board: Board, pick: Row) -> Iterator[str]:
    """``pick`` is the best placed of those that beat the baseline."""
    baseline, full = named(board.baseline), wording.full_sample(board, pick)
    if full and full.verdict != "better":
        yield f"{named(pick.methodology)} beats {baseline} on the split,"
        yield "but the full sample does not confirm it."
    elif pick.rank_high == 1:
        yield _winner(board, pick)
    else:
        yield f"{named(pick.methodology)} would have served better than {baseline}."
    yield _size(board, pick)
    if above := _against(board.inference, board, pick, "better"):
        yield f"{_beat(above)} it, though too erratically to be sure of beating {baseline}."
    if rivals := _against(board.inference, board, pick, "unclear"):
        yield f"There is no single winner: the corpus cannot tell it from {some(rivals, 3, 'or')}."
        if rivals[0] == board.rows[0].methodology and board.rows[0].rank < pick.rank:
            yield f"{named(rivals[0])} has the best estimate, but is too uncertain for a verdict."
    doubts, errors = list(_doubts(board, pick)), _undoing_errors(pick)
    yield from doubts
    if errors:
        yield f"The verdict does not hold if the true standard errors are {' or '.join(errors)}."
    if doubts:
        yield "Confirm the gain on more experiments before you switch."
    elif errors:
        yield "Switch if you trust them; A/A tests can check them."
    else:
        yield f"The evidence supports switching to {named(pick.methodology)}."


def _no_gain(board: Board) -> Iterator[str]:
    base, baseline = board[board.baseline], named(board.baseline)
    if base.rank_high == 1:
        yield _winner(board, base)
    elif _unbeatable(board):
        yield f"Nothing can beat {baseline}, whose {wording.quantity(board)} is exactly zero."
    elif _too_few(board):
        yield f"A verdict needs {FEWEST_FOR_A_VERDICT} experiments, and this board has"
        yield f"{board.experiments}."
    else:
        yield f"This corpus cannot tell whether any {wording.NOUNS[board.kind]} beats {baseline}."
    nearest = board[wording.challengers(board)[0]]
    if nearest.rank < base.rank:
        yield f"{named(nearest.methodology)} leads, but that may be chance."
    else:
        yield f"The closest is {named(nearest.methodology)}."
    yield _size(board, nearest)
    if nearest.verdict == "unclear" and _dominated(board, nearest):
        yield _DOMINATED
    worse = [row.methodology for row in board.rows if row.verdict == "worse"]
    if worse and base.rank_high > 1:
        yield f"{some(worse)} would have done worse."
    if later := _better_on_full_sample(board):
        yield f"The full-sample verdict differs: there, {_beat(later)} {baseline}."
        yield "Confirm that on more experiments before you switch."
        return
    if base.rank_high == 1 and base.full_sample and base.full_sample.rank_high > 1:
        yield "On the full sample there is no single winner."
    yield f"Nothing here is reason to replace {baseline}."


def _winner(board: Board, row: Row) -> str:
    twins = _against(board.inference, board, row, "same")
    level = numbers.level(board.confidence_level)
    who = named(row.methodology) + (f" (level with {some(twins)})" if twins else "")
    return f"{who} would have served best, beating all others here with {level} confidence."


def _size(board: Board, row: Row) -> str:
    """By how much, and with what interval, on each sample."""
    measure = wording.Measure.of(board)
    per = "" if measure.is_percent else f" per {wording.scored(board)}"
    than = "" if measure.field == "performance" else f" than with {named(board.baseline)}"
    first = _amount(measure, row, than, board.confidence_level)
    sentence = f"Its {wording.quantity(board)}{per} is {first}"
    if board.alpha != 1:
        sentence += f" on {100 * board.alpha:.4g}% of each {wording.scored(board)}'s data"
    if full := wording.full_sample(board, row):
        sentence += f", and {_amount(measure, full)} on the full sample"
    if measure.field == "performance":
        usual = numbers.point(board[board.baseline].performance)
        sentence += f"; that of {named(board.baseline)} is {usual}"
    return f"{sentence}."


def _amount(
    measure: wording.Measure, standing: Standing, then: str = "", level: float | None = None
) -> str:
    """``12% lower``, then the interval in brackets, which is labelled if ``level`` is given."""
    figure = getattr(standing, measure.field)
    said = numbers.point(figure, as_percent=measure.is_percent)
    if measure.field != "performance":
        said = f"{said.lstrip('+-')} {'higher' if figure.estimate > 0 else 'lower'}"
    label = f"{numbers.level(level)} interval " if level else ""
    ends = numbers.spread(figure, as_percent=measure.is_percent)
    return f"{said}{then} ({label}{ends})" if ends else said + then


def _doubts(board: Board, pick: Row) -> Iterator[str]:
    """What the corpus itself says against a verdict of better."""
    full = wording.full_sample(board, pick)
    if full and full.verdict != "better":
        said = {"worse": "it does worse", "same": "the two are the same"}
        outcome = said.get(full.verdict, "the gain is unclear")
        yield f"The full-sample verdict differs: there, {outcome}."
    elif full and (above := _against(board.full_sample_inference, board, pick, "better")):
        yield f"The full-sample ranking differs: there, {_beat(above)} it."
    if pick.survives is False:
        yield f"The verdict does not hold without one experiment, {pick.drivers[0].experiment}."


def _undoing_errors(pick: Row) -> list[str]:
    """The changes to the standard errors that undo a verdict of better."""
    undone = (varied for varied in pick.sensitivity if varied.comparison.verdict != "better")
    return [wording.error_change(varied.factor) for varied in undone]


def _across(family: Sequence[Board]) -> Iterator[str]:
    """One question on several metrics or segments: who beats the baseline where."""
    first = family[0]
    noun, baseline = wording.NOUNS[first.kind], named(first.baseline)

    def on(boards: Sequence[Board]) -> str:
        if len(boards) == len(family):
            return f"on all {len(family)} boards" if len(family) > 2 else "on both boards"
        if len(boards) > _NAMED_BOARDS:
            return f"on {len(boards)} of {len(family)} boards"
        return "on " + numbers.listing(wording.place(board, family) for board in boards)

    if not any(map(wording.challengers, family)):
        yield board_finding(max(family, key=lambda board: len(board.rows)))
        return
    entries = _most_often_better(family)
    wins = [(board, row) for board, row in entries if row.verdict == "better"]
    winning = [board for board, _ in wins]
    if wins:
        pick = named(wins[0][1].methodology)
        yield f"{pick} would have served better than {baseline} {on(winning)}{_range(wins)}."
        if losses := [board for board, row in entries if row.verdict == "worse"]:
            yield f"It does worse {on(losses)}."
        if clear := [board for board, row in wins if row.rank_high == 1]:
            yield f"It beats all others here {on(clear)}."
        elif not any(row.rank_high == 1 for board in family for row in board.rows):
            yield "No board has a single winner."
        if doubted := [b for b, row in wins if any(_doubts(b, row)) or _undoing_errors(row)]:
            yield f"Its verdict is fragile, or differs on the full sample, {on(doubted)}."
    won = [board for board in family if any(row.verdict == "better" for row in board.rows)]
    if others := [board for board in won if board not in winning]:
        yield f"Another {noun} beats {baseline} {on(others)}."
    risk = 1 - first.confidence_level
    if won and special.bdtrc(len(won) - 1, len(family), risk) > risk:
        yield f"With {len(family)} boards, a gain on only {len(won)} could be luck."
    if kept := [b for b in family if wording.challengers(b) and b[b.baseline].rank_high == 1]:
        yield f"{baseline} would have served best {on(kept)}."
    if perfect := [
        b for b in family if wording.challengers(b) and _unbeatable(b) and b not in kept
    ]:
        yield f"Nothing can beat {baseline} {on(perfect)}: its {wording.quantity(first)} is zero."
    if undecided := [board for board in family if _undecided(board)]:
        where = on(undecided) if len(undecided) < len(family) else "on any board"
        if all(map(_too_few, undecided)):
            has = "no board has" if len(undecided) == len(family) else "there are not"
            there = "" if len(undecided) == len(family) else f" {where}"
            yield f"A verdict needs {FEWEST_FOR_A_VERDICT} experiments, and {has} so many{there}."
        else:
            yield f"This corpus cannot tell whether any {noun} beats {baseline} {where}."
        if not won:
            yield from _leader(family)
    if later := [board for board in family if board not in won and _better_on_full_sample(board)]:
        names = list(dict.fromkeys(name for b in later for name in _better_on_full_sample(b)))
        yield f"The full-sample verdict differs {on(later)}, in favour of {some(names)}."
    elif not won:
        yield f"Nothing here is reason to replace {baseline}."


def _leader(family: Sequence[Board]) -> Iterator[str]:
    """Where nothing beats the baseline: who comes nearest, by how much, and how unsure that is."""
    first = family[0]
    rivals = {name for board in family for name in wording.challengers(board)}
    entries = _most_often_better(family, rivals)
    name = entries[0][1].methodology
    if _most_often_better(family, {name, first.baseline})[0][1].methodology == name:
        yield f"{named(name)} has the best average rank, but that may be chance."
    else:
        yield f"The closest by average rank is {named(name)}."
    entries = [(board, row) for board, row in entries if row.verdict != "same"]
    typical = ""
    if len(entries) > _QUOTED_BOARDS:
        ahead = sum(row.rank < board[board.baseline].rank for board, row in entries)
        yield f"It is ahead of {named(first.baseline)} on {ahead} of {len(family)} boards."
        entries.sort(key=lambda entry: _lead(entry[1]))
        entries, typical = [entries[len(entries) // 2]], ", the middle board"
    amounts: list[str] = []
    for board, row in entries:
        measure = wording.Measure.of(board)
        per = "" if measure.is_percent else f" per {wording.scored(board)}"
        where = f"{per} on {wording.place(board, family)}{typical}"
        amounts.append(_amount(measure, row, where, None if amounts else board.confidence_level))
    lead = "On" if first.better == "zero" else f"Compared with {named(first.baseline)} on"
    yield f"{lead} the {wording.sample(first.alpha).lower()}, its {wording.quantity(first)} is"
    yield f"{numbers.listing(amounts)}."
    if all(_dominated(board, row) for board, row in entries):
        yield _DOMINATED


def _lead(row: Row) -> float:
    """The difference in standard errors, which boards in different units can share."""
    error = row.difference.std_error
    return row.difference.estimate / error if error > 0 else 0.0


def _most_often_better(
    family: Sequence[Board], among: Container[str] | None = None
) -> list[tuple[Board, Row]]:
    """The rows of the methodology that beats the baseline most often, and then ranks best."""
    entries: dict[str, list[tuple[Board, Row]]] = {}
    for board in family:
        for row in board.rows:
            if among is None or row.methodology in among:
                entries.setdefault(row.methodology, []).append((board, row))

    def order(name: str) -> tuple[int, float, str]:
        rows = [row for _, row in entries[name]]
        wins = sum(row.verdict == "better" for row in rows)
        return -wins, sum(row.rank for row in rows) / len(rows), name

    return entries[min(entries, key=order)]


def _range(wins: Sequence[tuple[Board, Row]]) -> str:
    """The size of a gain over several boards, whose own units may not be comparable."""
    board, row = wins[0]
    if len(wins) == 1:
        return f". {_size(board, row).removesuffix('.')}"
    if not all(wording.is_bounded(row.relative) for _, row in wins):
        return ", by the amounts that they show"
    changes = sorted(abs(row.relative.estimate) for _, row in wins if row.relative)
    sizes = " to ".join(dict.fromkeys(map(numbers.percent, (changes[0], changes[-1]))))
    sample = wording.sample(board.alpha).lower()
    return f". Its {wording.quantity(board)} is {sizes} {board.better} on the {sample}"


def _undecided(board: Board) -> bool:
    verdicts = {row.verdict for row in board.rows}
    return "unclear" in verdicts and "better" not in verdicts and not _unbeatable(board)


def _too_few(board: Board) -> bool:
    return board.experiments < FEWEST_FOR_A_VERDICT


def _dominated(board: Board, row: Row) -> bool:
    return not _too_few(board) and row.effective_experiments < min(10, board.experiments / 10)


def _unbeatable(board: Board) -> bool:
    own = board[board.baseline].performance
    return board.better == "zero" and own.low == own.high == 0


def _better_on_full_sample(board: Board) -> list[str]:
    full = {row.methodology: wording.full_sample(board, row) for row in board.rows}
    return [name for name, standing in full.items() if standing and standing.verdict == "better"]


def _against(inference: Inference | None, board: Board, row: Row, verdict: str) -> list[str]:
    """The methodologies that have this verdict against ``row``."""
    names = (other.methodology for other in board.rows)
    return [n for n in names if inference and inference.verdict(n, row.methodology) == verdict]


def _beat(names: Sequence[str]) -> str:
    return f"{some(names)} {'beats' if len(names) == 1 else 'beat'}"
