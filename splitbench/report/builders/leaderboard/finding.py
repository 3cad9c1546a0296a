"""What to do, for a whole leaderboard. It claims nothing that its boards do not."""

from collections import Counter
from collections.abc import Iterator, Sequence

import attrs
from scipy import special

from splitbench.corpus.corpus import once_each
from splitbench.phrases import series
from splitbench.ranking.boards import Board, Leaderboard
from splitbench.report.builders.leaderboard import advice, wording
from splitbench.report.builders.leaderboard.wording import named, some
from splitbench.report.render import numbers

#: Past this many, boards are counted and not named.
_NAMED_BOARDS = 3


def findings(result: Leaderboard) -> Iterator[str]:
    """A paragraph for each family of boards, then whatever applies to all of them."""
    for family in families(result.boards):
        first, leads = family[0], leading(family)
        several = any(other.corpus != first.corpus for other in result.boards)
        title = wording.subject(first) + (f" ({wording.corpus(first)})" if several else "")
        if len(family) == 1:
            title = wording.title(first, result.boards)
        elif leads[0].added_because:
            # The sentences name the quantity.
            title = title.replace(f" by {wording.quantity(first)}", "") + ", in a typical test"
        said = advice.sentences(leads[0]) if len(leads) == 1 else _across(leads)
        yield f"{title}: {' '.join([*said, *_exceptions(leads, family)])}"
    causes = ([b.contradiction] if b.contradiction and not b.rows else [] for b in result.boards)
    yield from once_each(result.boards, causes)
    failed = sorted({absent.methodology for board in result.boards for absent in board.failed})
    if failed:
        yield f"The ranking is incomplete, as {some(failed)} failed."


def families(boards: Sequence[Board]) -> list[list[Board]]:
    """Group the boards that ask one question of a corpus's metrics and segments."""
    grouped: dict[tuple[str, ...], list[Board]] = {}
    for board in boards:
        grouped.setdefault((board.corpus, board.performance, board.baseline), []).append(board)
    return list(grouped.values())


def leading(family: Sequence[Board]) -> Sequence[Board]:
    """The boards that answer a family's question: those for a typical test, if it has any."""
    return [board for board in family if board.added_because and board.rows] or family


def _on(boards: Sequence[Board], family: Sequence[Board]) -> str:
    if len(boards) == len(family) > 1:
        return f"on all {len(family)} boards" if len(family) > 2 else "on both boards"
    if len(boards) > _NAMED_BOARDS:
        return f"on {len(boards)} of {len(family)} boards"
    if all(board.added_because for board in family):  # the paragraph opens with that
        boards = [attrs.evolve(board, added_because=None, pooled=()) for board in boards]
    places = (wording.place(board, family) or "the metric's own scale" for board in boards)
    return f"on {series(places)}"


def _verdicts(name: str, boards: Sequence[Board], verdict: str) -> list[Board]:
    return [b for b in boards if any((r.methodology, r.verdict) == (name, verdict) for r in b.rows)]


def _exceptions(leads: Sequence[Board], family: Sequence[Board]) -> Iterator[str]:
    """Where the boards that were asked for contradict the advice for a typical test."""
    if len(leads) != 1 or not leads[0].added_because or not leads[0].recommendation:
        return
    name = leads[0].recommendation.methodology
    plain = [board for board in family if not board.added_because and board.recommendation]

    def is_beaten(board: Board) -> bool:
        assert board.inference and board.recommendation
        ranked = any(row.methodology == name for row in board.rows)
        rivals = (board.baseline, board.recommendation.methodology)
        return ranked and any(board.inference.verdict(r, name) == "better" for r in rivals)

    if beaten := list(filter(is_beaten, plain)):
        yield f"But it is shown to be beaten {_on(beaten, family)}: follow the advice there."


def _across(family: Sequence[Board]) -> Iterator[str]:
    """One question on several metrics or segments: what to use, if it must be one for all."""
    advised = [board for board in family if board.recommendation and wording.challengers(board)]
    if not advised:
        yield from advice.sentences(max(family, key=lambda board: len(board.rows)))
        return
    baseline = advised[0].baseline
    picks = [board.recommendation.methodology for board in advised if board.recommendation]
    ranks: dict[str, list[int]] = {}
    for row in (row for board in advised for row in board.rows):
        ranks.setdefault(row.methodology, []).append(row.rank)
    votes = Counter(picks)
    name = min(votes, key=lambda name: (-votes[name], sum(ranks[name]) / len(ranks[name]), name))
    own = [board for board, pick in zip(advised, picks, strict=True) if pick == name]
    yield f"{'Keep' if name == baseline else 'Use'} {named(name)} {_on(own, family)}."
    if wins := _verdicts(name, advised, "better"):
        yield f"It is shown to be better than {named(baseline)} {_on(wins, family)}."
    elif name != baseline:
        yield f"That is a best bet: no board shows it to be better than {named(baseline)}."
    if losses := _verdicts(name, advised, "worse"):
        yield f"It does worse {_on(losses, family)}."
    if others := [board for board in advised if board not in own]:
        yield f"The advice differs {_on(others, family)}."
    won = [board for board in advised if any(row.verdict == "better" for row in board.rows)]
    risk = 1 - advised[0].confidence_level
    if won and special.bdtrc(len(won) - 1, len(family), risk) > risk:
        yield f"With {len(family)} boards, a gain on only {len(won)} could be luck."
    factors = [board.recommendation.understatement for board in own if board.recommendation]
    if finite := [factor for factor in factors if factor is not None and factor < float("inf")]:
        larger = numbers.percent(min(finite) - 1)
        yield f"A gain is gone if true standard errors are {larger} larger than reported."
