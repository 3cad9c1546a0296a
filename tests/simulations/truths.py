"""True performance by numerical integration, and a quick way to rank many simulated corpora.

The truths use nothing of splitbench's splitting or scoring.
"""

import functools

import attrs
import numpy as np
from scipy import stats

import splitbench as sb
from splitbench.ranking.groups import prepare
from splitbench.ranking.scored import score_boards
from splitbench.runs.jobs import jobs_for
from splitbench.scoring.engine import Condition

Z_95 = stats.norm.ppf(0.975)
BAYES = "bayes:prior_variance=1"
#: Methodologies that learn nothing, written out again as functions of (estimate, variance).
ESTIMATORS = {
    "unbiased": lambda x, v: x,
    "shrinkage": lambda x, v: x / 2,
    BAYES: lambda x, v: x / (1 + v),
    "significant-only": lambda x, v: x * (x * x > Z_95**2 * v),
}
RULES = {
    "significant": lambda x, v: x > Z_95 * np.sqrt(v),
    "significant:z=1": lambda x, v: x > np.sqrt(v),
    "positive": lambda x, v: x > 0,
}
FIGURES = ("performance", "difference", "relative")


@attrs.frozen(eq=False)
class Population:
    """Kinds of test, each with a share, normal effects and a sampling variance."""

    share: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    noise: np.ndarray

    @classmethod
    def of(cls, process="paper", noise_variance=2.0):
        """The population behind ``sb.simulate(process)``."""
        if process == "fat-tails":
            spreads = np.exp(np.arange(-4, 12, 0.6))
            shares = stats.invgamma.pdf(spreads, 1.5, scale=0.5) * spreads
        elif process == "mostly-null":
            spreads, shares = np.array([0.0, 10.0]), np.array([0.9, 0.1])
        else:
            spreads, shares = np.ones(1), np.ones(1)
        z, chance = (part[12:] for part in np.polynomial.hermite_e.hermegauss(24))
        share = np.outer(shares, chance).ravel()
        spread, noise = np.meshgrid(spreads, noise_variance + z**2, indexing="ij")
        return cls(share / share.sum(), 0 * share, spread.ravel(), noise.ravel())

    @functools.cache  # noqa: B019 (populations are few)
    def points(self, alpha, count):
        """Training estimates and variances, with their mass and the effect's posterior there."""
        offset = np.arange(len(self.share))[:, None] * 0.618 % 1
        z = (np.arange(count) + offset) * (16 / count) - 8
        mass = self.share[:, None] * stats.norm.pdf(z) * (16 / count)
        variance, mean, spread = (
            self.noise[:, None] / alpha,
            self.mean[:, None],
            self.spread[:, None],
        )
        gap, kept = z * np.sqrt(spread + variance), spread / (spread + variance)
        parts = mean + gap, variance, mass, mean + kept * gap, kept * variance
        return [part.ravel() for part in np.broadcast_arrays(*parts)]

    def performance(self, function, kind, alpha=1.0, count=40_000):
        """Squared error, or launch-only value, when the methodology sees a share ``alpha``."""
        estimate, variance, mass, effect, doubt = self.points(alpha, count)
        output = function(estimate, variance)
        return mass @ (output * effect if kind == "rule" else (output - effect) ** 2 + doubt)

    @functools.cache  # noqa: B019
    def truths(self, alpha=1.0):
        count = min(40_000, 1_000_000 // len(self.share))
        return {
            name: self.performance(function, kind, alpha, count)
            for kind, functions in (("estimator", ESTIMATORS), ("rule", RULES))
            for name, function in functions.items()
        }


def true_figures(truths, name, baseline):
    gap = truths[name] - truths[baseline]
    return dict(zip(FIGURES, (truths[name], gap, gap / abs(truths[baseline])), strict=True))


class Ranker:
    """``sb.leaderboard`` for many corpora, with plugins discovered only once."""

    def __init__(self, methodologies, **options):
        (self._job,) = jobs_for("demo", methodologies=list(methodologies), **options)

    def scored(self, corpus, alphas):
        job = attrs.evolve(self._job, source=corpus)
        boards = list(score_boards(prepare(job, alphas), [Condition(alpha) for alpha in alphas]))
        assert not any(board.measured.failed or board.measured.skipped for board in boards)
        return boards

    def __call__(self, corpus, alpha):
        """Return each board's baseline and standings."""
        boards = self.scored(corpus, [alpha])
        return [(b.baseline, b.inference(Condition(alpha)).standings()) for b in boards]


class Tally:
    """Each interval's estimates, ends and truths over many corpora."""

    def __init__(self):
        self._seen = {}

    def add(self, boards, truths):
        for baseline, standings in boards:
            for name, standing in standings.items():
                for figure, truth in true_figures(truths, name, baseline).items():
                    found = getattr(standing, figure)
                    if found is not None and (name != baseline or figure == "performance"):
                        row = (found.estimate - truth, found.low - truth, found.high - truth)
                        self._seen.setdefault((name, figure), []).append(row)

    def coverage(self):
        return {
            key: np.mean([low <= 0 <= high for _, low, high in rows])
            for key, rows in self._seen.items()
        }

    def width(self):
        """Each median half-width, over the fixed one that would have covered 95%."""
        arrays = {key: np.array(rows).T for key, rows in self._seen.items()}
        return {
            key: np.median(high - low) / 2 / np.quantile(np.abs(error), 0.95)
            for key, (error, low, high) in arrays.items()
        }

    def show(self, title, least=0.0, most=1.0, judged=FIGURES):
        """Print coverage, and mark each miss, as ``near`` if chance could explain it."""
        coverage, width = self.coverage(), self.width()
        count = max(map(len, self._seen.values()))
        target = f"target {least:.0%} to {most:.0%}" if least else "no target"
        print(f"\n{title}: {count:,} corpora [{target}]")
        print(f"  {'coverage (width)':<26}" + "".join(f"{figure:<20}" for figure in FIGURES))
        for name in sorted({name for name, _ in coverage}):
            cells = []
            for key in ((name, figure) for figure in FIGURES if (name, figure) in coverage):
                mark, nearest = "", np.clip(coverage[key], least, most)
                if key[1] in judged and nearest != coverage[key]:
                    test = stats.binomtest(round(coverage[key] * count), count, nearest)
                    mark = "MISSED" if test.pvalue < 0.05 else "near"
                if np.isinf(width[key]) and coverage[key] >= least:
                    cells.append(f"{coverage[key]:.1%} unbounded")
                else:
                    cells.append(f"{coverage[key]:.1%} ({width[key]:.2f}) {mark}")
            print(f"  {name:<26}" + "".join(f"{cell:<20}" for cell in cells), flush=True)


def corpora(count, process="paper", seed=0, **parameters):
    rng = np.random.default_rng(seed)
    return (sb.simulate(process, seed=rng, **parameters) for _ in range(count))


def outcome(met):
    return "met" if met else "MISSED"
