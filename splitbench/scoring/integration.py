"""Integrate each test's score over its splits, by the cheapest means that is accurate enough.

An adaptive splitter is tried in three ways, and each methodology takes the first that suits it:
a table of scores, pairs of coarse quadratures that must agree, and all of the splitter's nodes.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats
from splitbench.corpus.tests import Tests
from splitbench.scoring.evaluation import Evaluation
from splitbench.scoring.pipeline import FittedPipeline
from splitbench.scoring.scorer import Scorer
from splitbench.scoring.scores import ROUNDING
from splitbench.scoring.table import Table
from splitbench.splitting.splitter import Splitter

Rows: TypeAlias = dict[tuple[FittedPipeline, Scorer], Floats]

#: A methodology is smooth if coarse quadratures differ by this share of its scores, in root mean
#: square, with each test in its own scale. A step differs by several hundredths.
_AGREEMENT = 1e-3
#: An estimator that bends too sharply for the first pair is tried with three times the nodes.
_LEVELS = 2


@attrs.frozen(eq=False)
class Integral:
    """The scores of some tests at one α. ``scales`` holds each scorer's natural size on them."""

    tests: Tests
    splitter: Splitter
    alpha: float
    evaluation: Evaluation
    scales: Mapping[Scorer, Floats]

    def blank(self, runners: Sequence[FittedPipeline]) -> Rows:
        wanted = (
            (f, scorer) for f in runners for scorer in self.scales if scorer.takes(f.pipeline)
        )
        return {key: np.zeros(len(self.tests)) for key in wanted}

    def fill(self, rows: Rows) -> None:
        """Write each methodology's scores into its rows, unless it fails."""
        self._by_nodes(_without(rows, self._by_table(rows)))

    def _by_table(self, rows: Rows) -> list[FittedPipeline]:
        """Fill in the rows that a table can serve, and return whose they are."""
        runners = [fitted for fitted in _runners(rows) if _follows_the_estimate(fitted)]
        table = Table.of(self.tests, self.splitter, self.alpha) if runners else None
        if table is None:
            return []
        # The table's tests are made up, so a failure on them only sends it to the real ones.
        aside, timeout = self.evaluation.aside(), self.evaluation.timeout
        scales = {scorer: scorer.scale(table.tests, timeout) for scorer in self.scales}
        made_up = Integral(table.tests, table.splitter, self.alpha, aside, scales)
        found = made_up.blank(runners)
        unsuited = made_up._coarsely(found)
        if made_up._values < self._values:
            made_up._finely(found, unsuited)
            unsuited = []
        unsuited += [
            fitted
            for (fitted, scorer), scores in found.items()
            if aside.is_out(fitted.pipeline, scorer) or not table.resolves(scores)
        ]
        if found := _without(found, unsuited):
            table.look_up([(scores, rows[key]) for key, scores in found.items()])
        if found and len(table.beyond):
            scales = {scorer: scale[table.beyond] for scorer, scale in self.scales.items()}
            rest = attrs.evolve(self, tests=self.tests.take(table.beyond), scales=scales)
            rest._by_nodes(exact := rest.blank(_runners(found)))
            for key, scores in exact.items():
                rows[key][table.beyond] = scores
        return _runners(found)

    @property
    def _values(self) -> int:
        return len(self.tests) * self.splitter.replicates

    def _by_nodes(self, rows: Rows) -> None:
        self._finely(rows, self._coarsely(rows))

    def _coarsely(self, rows: Rows) -> list[FittedPipeline]:
        """Fill in the rows of smooth methodologies, and return the others."""
        rough, levels = _runners(rows), self.evaluation.level
        for level in range(_LEVELS):
            # A step that all tests have shown may lie too far from a fold's few to show there.
            tried = [f for f in rough if levels.get(f.pipeline.label, 0) == level]
            tried = [f for f in tried if _may_be_smooth(f, level)]
            if tried and (pair := self.splitter.paired(self.alpha, level)):
                apart = self._disagreeing(rows, pair, tried)
                levels |= {f.pipeline.label: level + (f in apart) for f in tried}
                rough = [f for f in rough if f in apart or f not in tried]
        return rough

    def _disagreeing(
        self, rows: Rows, pair: Splitter, runners: Sequence[FittedPipeline]
    ) -> set[FittedPipeline]:
        """Fill in the mean of two quadratures, and return on whom they differ."""
        excess = dict.fromkeys(rows, 0.0)
        for block, where in self._blocks(pair):
            for key, (one, other) in self._block(block, where, pair, runners).items():
                rows[key][where] = (one + other) / 2
                scale = self.scales[key[1]][where]
                gap, size = np.array([one - other, one]) / np.where(scale, scale, 1)
                excess[key] += gap @ gap - _AGREEMENT**2 * (size @ size)
        return {fitted for (fitted, _), value in excess.items() if value > 0}

    def _finely(self, rows: Rows, runners: Sequence[FittedPipeline]) -> None:
        for block, where in self._blocks(self.splitter) if runners else ():
            for key, scores in self._block(block, where, self.splitter, runners).items():
                rows[key][where] = scores

    def _blocks(self, splitter: Splitter) -> Iterator[tuple[Tests, slice | Array]]:
        return ((self.tests.take(where), where) for where in splitter.blocks(self.tests))

    def _block(
        self,
        block: Tests,
        where: slice | Array,
        splitter: Splitter,
        runners: Sequence[FittedPipeline],
    ) -> Rows:
        found = self.evaluation.score_block(block, splitter, self.alpha, runners)
        rounding = {scorer: ROUNDING * scale[where] for scorer, scale in self.scales.items()}
        for (_, scorer), scores in found.items():
            scores[np.abs(scores) <= rounding[scorer]] = 0.0
        return found


def _follows_the_estimate(fitted: FittedPipeline) -> bool:
    """Whether its answers hold no error of their own, which only many tests would average out."""
    return not fitted.pipeline.output.sequential


def _may_be_smooth(fitted: FittedPipeline, level: int) -> bool:
    """A rule that fails the first pair has a step, which no further pair would follow."""
    return _follows_the_estimate(fitted) and not (level and fitted.pipeline.output.decides)


def _runners(rows: Rows) -> list[FittedPipeline]:
    return list(dict.fromkeys(fitted for fitted, _ in rows))


def _without(rows: Rows, runners: Sequence[FittedPipeline]) -> Rows:
    left_out = set(runners)
    return {key: row for key, row in rows.items() if key[0] not in left_out}
