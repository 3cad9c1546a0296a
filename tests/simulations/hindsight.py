"""How often hindsight's intervals cover what would have served on the corpus's own effects."""

import argparse
from collections import defaultdict

import numpy as np
import pandas as pd
from scipy import stats

import splitbench as sb
from tests.simulations.truths import ESTIMATORS, RULES, outcome

TARGET = 0.93
_Z = np.linspace(-6, 6, 601)[:, None]


def asos_shaped(rng, size):
    """Standard errors that span a factor of 100, and effects that scale with them."""
    error = rng.lognormal(0, 1.2, size)
    return error * np.clip(0.1 + 0.8 * rng.standard_t(1.3, size), -25, 25), error


def with_the_papers_errors(effects):
    return lambda rng, size: (effects(rng, size), np.sqrt(2 + rng.chisquare(1, size)))


KINDS = {
    "ASOS-shaped": asos_shaped,
    "normal": with_the_papers_errors(lambda rng, n: rng.standard_normal(n)),
    "mostly null": with_the_papers_errors(
        lambda rng, n: (rng.random(n) < 0.05) * rng.normal(0, 8, n)
    ),
    "fat-tailed": with_the_papers_errors(lambda rng, n: rng.standard_t(2, n)),
}


def truths(effect, error, alpha):
    """Each methodology's expected performance on these effects, by integration over the noise."""
    mass = stats.norm.pdf(_Z[:, 0]) * (_Z[1] - _Z[0])
    variance = error**2 / alpha
    seen = effect + np.sqrt(variance) * _Z
    found = {k: mass @ (f(seen, variance) - effect) ** 2 for k, f in ESTIMATORS.items()}
    found |= {k: mass @ (f(seen, variance) * effect) for k, f in RULES.items()}
    return {name: values.mean() for name, values in found.items()}


def rows(corpus, methodologies, **options):
    for board in sb.leaderboard(corpus, methodologies, hindsight=True, **options).boards:
        yield from ((board, row) for row in board.rows if row.verdict != "baseline")


def covers(interval, truth):
    return interval.low <= truth <= interval.high


def plain(draw, size, alpha, corpora, rng):
    """Each methodology's coverage, with fresh effects for each corpus."""
    hits = defaultdict(list)
    for _ in range(corpora):
        effect, error = draw(rng, size)
        truth = truths(effect, error, alpha)
        corpus = pd.DataFrame({"estimate": rng.normal(effect, error), "std_error": error})
        for board, row in rows(corpus, [*truth], alpha=alpha, nodes=32):
            gap = truth[row.methodology] - truth[board.baseline]
            hits[row.methodology].append(covers(row.hindsight.difference, gap))
    return {name: np.mean(found) for name, found in hits.items()}


def repeated(make, methodologies, corpora, rng, **options):
    """Coverage over reruns of the same experiments. Scores are unbiased, so their mean is true."""
    found = defaultdict(list)
    for _ in range(corpora):
        for _, row in rows(make(rng), methodologies, **options):
            found[row.methodology].append(row.hindsight.difference)
    truth = {name: np.mean([each.estimate for each in own]) for name, own in found.items()}
    return {k: np.mean([covers(each, truth[k]) for each in own]) for k, own in found.items()}


def summaries(effect, error):
    frame = pd.DataFrame({"experiment": np.arange(len(effect)), "std_error": error})
    return lambda rng: frame.assign(estimate=rng.normal(effect, error))


def arms(means):
    experiment, arm = np.divmod(np.arange(means.size), means.shape[1])
    frame = pd.DataFrame({"experiment": experiment, "arm": arm, "n": 10_000, "variance": 5000.0})
    return lambda rng: frame.assign(mean=rng.normal(means.ravel(), 0.5**0.5))


def units(effect, size=400):
    experiment, arm = np.divmod(np.arange(2 * len(effect)).repeat(size), 2)
    lift = arm * effect[experiment] * (2 / size) ** 0.5

    def make(rng):
        before, noise = rng.standard_normal((2, len(arm)))
        values = {"outcome": lift + 0.6 * before + 0.8 * noise, "covariate": before}
        return pd.DataFrame({"experiment": experiment, "arm": arm, **values})

    return make


def show(title, coverage, judged=True):
    name = min(coverage, key=coverage.get)
    verdict = outcome(coverage[name] >= TARGET) if judged else "no target"
    span = f"{coverage[name]:.1%} ({name}) to {max(coverage.values()):.1%}"
    print(f"  {title}: {span}  [{verdict}]", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=int, default=400)
    parser.add_argument("--only", choices=["plain", "large", "levels", "worst"])
    args, rng = parser.parse_args(), np.random.default_rng(0)
    count = args.corpora
    print(f"Coverage of hindsight's difference, {count} corpora each [target {TARGET:.0%}]")
    for kind, draw in KINDS.items() if args.only in (None, "plain") else ():
        for size, alpha in ((10, 0.9), (30, 1), (100, 0.9), (400, 0.9)):
            show(f"{kind}, {size} experiments, α = {alpha}", plain(draw, size, alpha, count, rng))
    for kind, draw in KINDS.items() if args.only in (None, "large") else ():
        make = summaries(*draw(rng, 4000))
        show(
            f"{kind}, 4,000 experiments",
            repeated(make, [*ESTIMATORS, *RULES], count, rng, nodes=32),
        )
    if args.only in (None, "levels"):
        fitted = ["empirical-bayes", "npmle", "tuned-threshold"]
        for kind, draw in KINDS.items():
            make = summaries(*draw(rng, 30))
            show(f"fitted, {kind}, 30 experiments", repeated(make, fitted, count, rng, nodes=32))
        make, rules = summaries(*KINDS["normal"](rng, 30)), ["mixture-sprt", "naive-peeking"]
        stopping = {"looks": 4, "performance": "launch-only-value", "nodes": 32}
        show("stopping rules", repeated(make, rules, count, rng, **stopping))
        make = arms(rng.standard_normal((30, 4)))
        show("four arms", repeated(make, ["shrinkage", "positive"], count, rng, nodes=64))
        whole = ["best-arm", "best-significant-arm"]
        show("whole experiments", repeated(make, whole, count, rng, per_experiment=True))
        make, names = units(rng.standard_normal(20)), ["cuped", "winsorized", "cuped+significant"]
        show("units", repeated(make, names, count, rng, cache=False, jobs=1))
    for z in (0, 1, 2, 3) if args.only in (None, "worst") else ():
        found = plain(lambda _, n, z=z: (np.full(n, z), np.ones(n)), 30, 0.9, count, rng)
        show(f"30 effects, all at {z} standard errors", found, judged=False)


if __name__ == "__main__":
    main()
