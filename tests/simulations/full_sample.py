"""Full-sample performance: its error, its coverage, a real held-out half, and power.

Run ``python -m tests.simulations.full_sample``, or name parts: ``accuracy``, ``coverage``,
``fitted``, ``million``, ``bias``, ``upworthy``, ``power``.
"""

import sys

import attrs
import numpy as np
import pandas as pd
from scipy import stats

import splitbench as sb
from splitbench.ranking.groups import prepare
from splitbench.ranking.scored import score_boards
from splitbench.runs.jobs import jobs_for
from splitbench.scoring.engine import Condition
from splitbench.splitting.bandwidth import ladder_for
from splitbench_plugins import fitted
from tests.conftest import SHARED_DATA
from tests.simulations import peers
from tests.simulations.truths import (
    BAYES,
    ESTIMATORS,
    FIGURES,
    RULES,
    Population,
    Ranker,
    Tally,
    corpora,
    outcome,
    true_figures,
)

ALPHAS = (0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.875, 0.9, 0.95)
PROCESSES = ("paper", "mostly-null", "fat-tails")
FULL = Condition(1.0)


def errors_on_benchmark(count, alphas=ALPHAS):
    """Root mean squared errors for the full-sample figures: a column for each way to estimate."""
    rank, truths = Ranker(peers.COMPARISONS), Population.of().truths()
    rng, lines = np.random.default_rng(1), []
    for corpus in corpora(count):
        z = rng.standard_normal((30, len(corpus)))
        found = {alpha: peers.means(peers.algorithm_1(corpus, alpha, z)) for alpha in alphas}
        found["assure"] = peers.means(peers.assure(corpus))
        scores = [board.measured.scores[FULL] for board in rank.scored(corpus, [1.0])]
        found["ours"] = {
            n: v.mean() for s in scores for n, v in zip(s.names, s.values, strict=True)
        }
        for way, estimates in found.items():
            for name in peers.COMPARISONS.keys() & estimates:
                both = [true_figures(t, name, peers.COMPARISONS[name]) for t in (estimates, truths)]
                lines += [(way, name, f, (both[0][f] - both[1][f]) ** 2) for f in FIGURES]
    table = pd.DataFrame(lines, columns=["way", "name", "figure", "square"])
    return table.groupby(["name", "figure", "way"], sort=False).square.mean().unstack() ** 0.5


def accuracy(count=1000):
    errors = errors_on_benchmark(count)
    print(f"\nRoot mean squared error on the paper's benchmark, {count:,} corpora")
    for key in [(BAYES, "relative"), *(("positive", figure) for figure in FIGURES)]:
        ours, by_alpha = errors.loc[key, "ours"], errors.loc[key][list(ALPHAS)]
        best, rival = by_alpha.min(), errors.loc[key, "assure"]
        print(f"  {', '.join(key)}: ours {ours:.4g}; Algorithm 1 {by_alpha[0.5]:.4g} at α = 0.5")
        line = f"    Algorithm 1 at its best α = {by_alpha.idxmin()}: {best:.4g}; "
        if key[0] == BAYES:
            gain = (best / ours) ** 2
            print(f"{line}our MSE is {gain:.2f}× lower [target ≥ 3.5×: {outcome(gain >= 3.5)}]")
            continue
        print(f"{line}ours {ours / best - 1:+.1%} [target ≤ +10%: {outcome(ours <= 1.1 * best)}]")
        met = outcome(ours <= 1.05 * rival)
        print(f"    ASSURE: {rival:.4g}; ours {ours / rival - 1:+.1%} [target ≤ +5%: {met}]")


def tally_fixed(count, process, experiments):
    rank, truths, tally = Ranker([*ESTIMATORS, *RULES], nodes=32), Population.of(process), Tally()
    for corpus in corpora(count, process, experiments=experiments):
        tally.add(rank(corpus, 1.0), truths.truths())
    return tally


def coverage():
    for process in PROCESSES:
        for experiments, count in ((500, 1000), (5000, 600), (50_000, 600), (1_000_000, 100)):
            if process == "fat-tails" and experiments > 5000:
                count //= 4  # these are costly, and have no target
            least = 0 if process == "fat-tails" else 0.92
            tally_fixed(count, process, experiments).show(
                f"{process}, {experiments:,} tests", least
            )


def tally_fitted(count, process, experiments, only=slice(None)):
    """The truth is the mean performance of the five rules that each corpus's folds fitted."""
    population, tally, fits = Population.of(process), Tally(), {}

    def watched(kind, marker):
        class Watched(kind):
            def fit(self, history):
                super().fit(history)
                if len(history.estimate) < experiments:
                    fits.setdefault(kind, []).append(self)

        return marker(Watched, name=kind.__name__)

    estimators = (fitted.EmpiricalBayes, fitted.StudentT, fitted.Npmle)
    lineup = [watched(kind, sb.estimator) for kind in estimators]
    rank = Ranker([*lineup, watched(fitted.TunedThreshold, sb.decision_rule)][only], nodes=32)
    points = 100_000 // len(population.share) if experiments > 10_000 else 300

    def performance(model):
        if isinstance(model, fitted.TunedThreshold):
            return population.performance(lambda *v: model(sb.Split(*v)), "rule", count=4 * points)
        return population.performance(lambda *v: model(sb.Split(*v)).value, "estimator", 1, points)

    for corpus in corpora(count, process, experiments=experiments):
        fits.clear()
        boards = rank(corpus, 1.0)
        truths = {k.__name__: np.mean(list(map(performance, five))) for k, five in fits.items()}
        tally.add(boards, population.truths() | truths)
    return tally


def fitted_coverage():
    for process in PROCESSES:
        sizes = ((500, 300), (5000, 200), (50_000, 25), (1_000_000, 6))
        for experiments, count in sizes[: 2 if process == "fat-tails" else None]:
            title = f"Fitted, {process}, {experiments:,} tests"
            tally_fitted(count, process, experiments).show(title, 0.92 * (process != "fat-tails"))


def fitted_million():
    """The cheapest of the fitted methodologies can be repeated often enough at this size."""
    tally = tally_fitted(100, "mostly-null", 1_000_000, only=slice(1))
    tally.show("empirical-bayes, mostly-null, 1,000,000 tests", 0.92)


def exact_bias(process, experiments, points=600_000):
    """Each mean's bias in standard errors, by scoring a grid that stands for the population.

    This has no Monte Carlo noise, so it can vouch for sizes that are too costly to repeat.
    """
    population = Population.of(process)
    estimate, variance, mass, *_ = population.points(1.0, points // len(population.share))
    (job,) = jobs_for(
        pd.DataFrame({"estimate": estimate, "variance": variance}),
        methodologies=[*ESTIMATORS, *RULES],
    )
    splitting = {"method": "nodes", "nodes": 32, "ladder": ladder_for(experiments)}
    truths, found = population.truths(), {}
    prepared = attrs.evolve(prepare(job, [1.0]), splittings={(None, None): splitting})
    for board in score_boards(prepared, [FULL]):
        assert np.array_equal(board.tests.estimate, estimate)
        scores = dict(zip(board.names, board.measured.scores[FULL].values, strict=True))
        for name, values in scores.items():
            errors = values - truths[name]
            paired = errors - (scores[board.baseline] - truths[board.baseline])
            for figure, error in (("performance", errors), ("difference", paired)):
                if error.any():
                    found[name, figure] = mass @ error / np.sqrt(mass @ error**2 / experiments)
    return found


def bias():
    print("\nThe largest exact bias of any figure, and the coverage that it leaves")
    for process in PROCESSES[:2]:
        for experiments in (500, 5000, 50_000, 1_000_000):
            key, worst = max(exact_bias(process, experiments).items(), key=lambda kv: abs(kv[1]))
            left = stats.norm.cdf(1.96 - worst) - stats.norm.cdf(-1.96 - worst)
            print(
                f"  {process}, {experiments:,} tests: {worst:+.2f} standard errors "
                f"({', '.join(key)}), so {left:.1%} [target ≥ 92%: {outcome(left >= 0.92)}]"
            )


def held_out_half(path, seed, names=("shrinkage", "significant-only", "positive")):
    """Rank on half of each arm's visitors, and score directly against the other half."""
    arms = pd.read_csv(path).query("not 201325 <= test_week <= 201401")
    n, clicks = arms.impressions.to_numpy(), arms.clicks.to_numpy()
    drawn = np.random.default_rng(seed).hypergeometric(clicks, n - clicks, n // 2)
    ids = {"experiment": arms.clickability_test_id.to_numpy()}
    half = pd.DataFrame({**ids, "n": n // 2, "successes": drawn})
    other = pd.DataFrame({**ids, "n": n - n // 2, "successes": clicks - drawn})

    def against_first(table):
        rate = table.successes / table.n
        parts = pd.DataFrame({"rate": rate, "noise": rate * (1 - rate) / (table.n - 1)})
        first = parts.groupby(table.experiment).transform("first")
        treated = table.experiment.duplicated()
        return (parts.rate - first.rate)[treated], (parts.noise + first.noise)[treated]

    (estimate, variance), (proxy, noise) = against_first(half), against_first(other)
    direct = {name: (rule(estimate, variance) * proxy).mean() for name, rule in RULES.items()}
    for name, estimator in ESTIMATORS.items():
        direct[name] = ((estimator(estimate, variance) - proxy) ** 2 - noise).mean()
    lines = {}
    for board in sb.leaderboard(half, names, control="first", alpha=0.5, full_sample=True).boards:
        for row in (row for row in board.rows if row.methodology != board.baseline):
            truth = true_figures(direct, row.methodology, board.baseline)["relative"]
            full = attrs.asdict(row.full_sample.relative)
            lines[row.methodology] = {"held out": truth, **full, "α = 0.5": row.relative.estimate}
    return pd.DataFrame(lines).T


def upworthy(splits=20):
    if not (path := SHARED_DATA / "upworthy.csv").exists():
        print(f"\nSkipped Upworthy: there is no {path}.")
        return
    runs = pd.concat(held_out_half(path, seed) for seed in range(splits))
    table = runs.groupby(level=0).mean()
    print(f"\nUpworthy: relative figures on one half, and on the other; means of {splits} splits")
    print(table.map("{:+.1%}".format).to_string())
    agree = table["held out"].between(table.low, table.high).all()
    print(f"[target: each held-out figure inside the full-sample interval: {outcome(agree)}]")


def achieved_power(count, name, baseline, process="paper", pilot=20_000):
    """Plan for the true difference on one pilot, and count detections in corpora of that size."""
    truths = Population.of(process).truths(0.9)
    gap, options = truths[name] - truths[baseline], {"baseline": baseline, "nodes": 32}
    tests = sb.simulate(process, experiments=pilot, seed=1)
    needed = sb.power(tests, [name], difference=gap, **options).boards[0].rows[0].needed.estimate
    rank, right = Ranker([name], **options), ("better", "worse")
    boards = (rank(corpus, 0.9)[0][1] for corpus in corpora(count, process, experiments=needed))
    return needed, np.mean([board[name].verdict in right for board in boards])


def power(count=500):
    print(f"\nPower at the size planned for 80%, {count} corpora each")
    for case in (
        (BAYES, "shrinkage"),
        ("significant-only", "unbiased"),
        (BAYES, "shrinkage", "mostly-null"),
        ("positive", "significant"),
        ("positive", "significant:z=1"),
        ("positive", "significant", "mostly-null"),
    ):
        needed, found = achieved_power(count, *case)
        met = outcome(0.75 <= found <= 0.87)
        print(f"  {', '.join(case)}: {needed:,} give {found:.1%} [target 75% to 87%: {met}]")


PARTS = {
    "accuracy": accuracy,
    "coverage": coverage,
    "fitted": fitted_coverage,
    "million": fitted_million,
    "bias": bias,
    "upworthy": upworthy,
    "power": power,
}


def main():
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()


if __name__ == "__main__":
    main()
