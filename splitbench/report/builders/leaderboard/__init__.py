"""The leaderboard's report."""

from collections.abc import Iterator

import attrs

from splitbench.phrases import counted, series
from splitbench.ranking.boards import Leaderboard
from splitbench.report.builders import learned
from splitbench.report.builders.leaderboard import (
    brief,
    details,
    finding,
    rerun,
    trade_offs,
    wording,
)
from splitbench.report.render.document import Block, Document, HtmlOnly, Section


def document(whole: Leaderboard) -> Document:
    # The sample that a rule uses is no merit on its own, so it is shown beside the value.
    pairs = list(trade_offs.trade_offs(whole.boards))
    costs = [pair.sample for pair in pairs]
    result = attrs.evolve(whole, boards=tuple(b for b in whole.boards if b not in costs))
    boards = result.boards
    leading = [pair for pair in pairs if pair.value.added_because] or pairs

    def page() -> Iterator[Block]:
        yield brief.cover(result)
        for pair in dict.fromkeys([*leading, *pairs]):
            yield attrs.evolve(trade_offs.section(pair, boards), folded=pair not in leading)
        yield from details.sections(result)
        yield Section("How to run it again", rerun.instructions(whole))

    def text() -> Iterator[Block]:
        for pair in pairs if result.details else leading:
            yield trade_offs.section(pair, boards)
        yield from details.sections(result) if result.details else brief.text(result)

    def notebook() -> Iterator[Block]:
        for board in () if result.details else boards:
            own = attrs.evolve(learned.section(board), subtitle=wording.title(board, boards))
            yield attrs.evolve(own, folded=len(boards) > 2)

    experiments = max((board.experiments for board in boards), default=0)
    whole_corpus = len({(board.corpus, board.segment) for board in boards}) == 1
    size = f", {counted(experiments, 'experiment')}" if whole_corpus else ""
    return Document(
        f"Leaderboard: {series(dict.fromkeys(map(wording.corpus, boards)), 3)}{size}",
        [HtmlOnly(page, text)],
        finding=[*finding.findings(result), *(trade_offs.sentence(p, boards) for p in leading)],
        notebook=notebook,
    )
