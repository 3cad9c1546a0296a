"""The splitter of a unit corpus, which replays what the reduction stored."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from splitbench.contract.arrays import Floats
from splitbench.contract.views import Columns, Proxy, Split
from splitbench.corpus.tests import Tests
from splitbench.splitting.layout import repeated
from splitbench.splitting.partitions import LADDER, PartitionScheme
from splitbench.splitting.splitter import Piece, Splitter

#: A training split with no spread at all is told this share of the test's variance, and not zero.
LEAST_VARIANCE = 1e-8
#: The step by which a score's slope in the proxy's variance is found.
_STEP = 1 / 16


@attrs.frozen(eq=False)
class Folds(Splitter):
    """Partitions of units.

    Attributes
    ----------
    plain
        The fields of ``Plain`` × partitions × the group's tests.
    reduced
        For each reducer, (value, variance) × partitions × tests.
    interim
        The same for the plain estimate at each look but the last, in the real order of arrival.
    """

    plan: PartitionScheme
    plain: Floats
    reduced: Mapping[str, Floats]
    interim: Sequence[Floats] = ()

    @property
    def replicates(self) -> int:
        return self.plan.draws

    @property
    def ladder(self) -> tuple[float, ...]:
        return LADDER

    def describe(self) -> dict[str, Any]:
        return {
            "method": "folds",
            "draws": self.plan.draws,
            "seed": self.plan.seed,
            "ladder": LADDER,
            **super().describe(),
            **({"order": "arrival"} if self.interim else {}),
        }

    def split(self, tests: Tests, alpha: float) -> Iterator[Piece]:
        rows = self.plan.rows(alpha)
        plain = _corrected(self.plain[:, rows, tests.position], tests, [0, 4], [1, 5, 6])
        estimate, variance, n_control, n_treatment, proxy, noise, excess = plain
        count = len(estimate)
        least = LEAST_VARIANCE * tests.variance

        def view(estimate: Floats, variance: Floats, fraction: float = 1.0) -> Split:
            arms = {"n_control": n_control, "n_treatment": n_treatment}
            return Split(
                estimate.ravel(),
                np.where(variance == 0, least, variance).ravel(),
                context=repeated(tests.context, count),
                sizes=Columns(arms, lambda size: size.ravel() * fraction),
                share=alpha * fraction,
            )

        def stored(fields: Floats, fraction: float = 1.0) -> Split:
            value, noise = _corrected(fields[:, rows, tests.position], tests, [0], [1])
            return view(value, noise, fraction)

        weights = np.full(count, 1 / count)
        proxies = [(Proxy(proxy.ravel(), noise.ravel()), weights)]
        if (control := self._control_variate(alpha, excess)) is not None:
            for sign in (1, -1):
                varied = noise + _STEP * np.maximum(sign * control, 0)
                proxies.append((Proxy(proxy.ravel(), varied.ravel()), sign * weights / _STEP))
        reduced = {label: stored(own) for label, own in self.reduced.items()}
        looks = len(self.interim) + 1
        interim = [stored(own, look / looks) for look, own in enumerate(self.interim, 1)]
        yield Piece(view(estimate, variance), proxies, reduced, interim=interim)

    def moved(
        self, tests: Tests, alpha: float, shift: Floats, error_factor: float = 1.0
    ) -> tuple[Tests, "Folds"]:
        """Return a copy of the tests for each row of ``shift``, and the splitter of those.

        Every estimate moves by the shift, and strays ``error_factor`` times as far in partitions.
        """
        return self._copies(tests, alpha, lambda _: shift, error_factor)

    def redrawn(self, tests: Tests, alpha: float, most: int, share: float) -> tuple[Tests, "Folds"]:
        """Return copies of the tests with fresh noise, ``most`` at most, and the splitter of those.

        Estimates vary together over partitions as they would over samples, but for a factor. So
        each partition's deviations, scaled to a ``share`` of the standard error, are one redraw.
        """
        rows = self.plan.rows(LADDER[0] if alpha == 1 else alpha)

        def deviations(values: Floats) -> Floats:
            chosen = values[rows, tests.position][:most]
            centred: Floats = chosen - chosen.mean(axis=0)
            return centred

        spread = np.maximum(deviations(self.plain[0]).var(axis=0), LEAST_VARIANCE * tests.variance)
        stretch = share * np.sqrt(tests.variance / spread)
        return self._copies(tests, alpha, lambda values: deviations(values) * stretch, 1.0)

    def _copies(
        self, tests: Tests, alpha: float, shift_of: Callable[[Floats], Floats], error_factor: float
    ) -> tuple[Tests, "Folds"]:
        """Copies take the rounds of partitions in turn, and so differ by the luck of those too."""
        shift, plan = shift_of(self.plain[0]), PartitionScheme.of([alpha], draws=1)
        copy = np.arange(len(shift))
        rows = []
        for share in plan.alphas:
            rounds, folds = self.plan.shape(share)
            first = self.plan.rows(share).start + copy % rounds * folds
            rows.append(first + np.arange(folds)[:, None])

        def copied(fields: Floats, estimates: list[int]) -> Floats:
            parts = [fields[:, index[..., None], tests.position] for index in rows]
            for part in parts:
                _stretch(part, estimates, error_factor)
                part[estimates] += shift_of(fields[0])
            return np.concatenate(parts, axis=1).reshape(len(fields), -1, shift.size)

        plain = copied(self.plain, [0, 4])
        plain[5] *= error_factor**2
        reduced = {label: copied(own, [0]) for label, own in self.reduced.items()}
        copies = tests.copies((tests.estimate + shift).reshape(-1, 1))
        whole = {}
        for label, own in tests.reduced.items():
            value = own.value + shift_of(self.reduced[label][0])
            whole[label] = attrs.evolve(copies.reduced[label], value=value.ravel())
        copies = attrs.evolve(copies, position=np.arange(shift.size), reduced=whole)
        interim = [copied(own, [0]) for own in self.interim]
        return copies, attrs.evolve(self, plan=plan, plain=plain, reduced=reduced, interim=interim)

    def _control_variate(self, alpha: float, excess: Floats) -> Floats | None:
        """A control variate: the other rounds' excess squared distance from proxy to estimate.

        Given the data this is zero on average, and says nothing of this round's partitions, so a
        multiple of it can be added to any score without bias. Adding it times the score's slope in
        the proxy's variance removes most of the partitions' Monte Carlo error from squared errors.
        """
        rounds, folds = self.plan.shape(alpha)
        if rounds == 1:
            return None
        by_round = excess.reshape(rounds, folds, -1).mean(axis=1)
        others: Floats = (by_round.sum(axis=0) - by_round) / (rounds - 1)
        return others.repeat(folds, axis=0)


def _stretch(fields: Floats, estimates: list[int], factor: Floats | float) -> None:
    """Make these fields stray ``factor`` times as far over the partitions, the second axis."""
    values = fields[estimates]
    fields[estimates] += (factor - 1) * (values - values.mean(axis=1, keepdims=True))


def _corrected(fields: Floats, tests: Tests, estimates: list[int], variances: list[int]) -> Floats:
    """Partitions of units cannot show the further noise that A/A tests found, so add it."""
    if tests.error_factor is not None:
        _stretch(fields, estimates, tests.error_factor)
        fields[variances] *= tests.error_factor**2
    return fields
