"""Scores from partitions of units and from exact splits of counts, against true effects.

Each scenario scores one large pool of simulated experiments. Bias is the gap between its scores and
the same outputs judged by the true effects. Coverage is over corpora resampled from the pool. Its
target is the closed form for the squared errors of ``unbiased`` and ``shrinkage``, and else the
pool's mean score, which is less noisy than the mean of its ideals.

    python -m tests.simulations.units [--pool 8000] [--only NAME ...]
"""

import argparse
from typing import NamedTuple

import attrs
import numpy as np

import splitbench as sb
from splitbench.inference.standings import Inference
from splitbench.policy import IntervalPolicy
from splitbench.ranking.groups import prepare
from splitbench.runs.jobs import jobs_for
from splitbench.scoring.engine import Condition, score
from splitbench.simulation.units import simulate_units
from splitbench.splitting.counts import Counts, needs_exact_split
from splitbench.splitting.normal import Normal
from splitbench.splitting.splitter import Splitter

CORRELATION = 0.6
PLAYERS = ["cuped", "winsorized", "shrinkage", "positive", "cuped+significant"]
PLAYERS += ["winsorized+cuped", "winsorized+cuped+significant"]
FUNCTIONS = ["squared-error", "bias", "exaggeration", "launch-only-value", "decision-value"]
SCENARIOS = {
    "normal": {"outcome": "normal"},
    "sigma-1": {"outcome": "lognormal", "sigma": 1},
    "sigma-2": {"outcome": "lognormal", "sigma": 2},
}
OTHERS = {
    "sigma-1-small": {"outcome": "lognormal", "sigma": 1, "units": 100},
    "sigma-1.25": {"outcome": "lognormal", "sigma": 1.25},
    "sigma-1.5": {"outcome": "lognormal", "sigma": 1.5},
    "sigma-1.5-large": {"outcome": "lognormal", "sigma": 1.5, "units": 10_000},
    "sigma-2-large": {"outcome": "lognormal", "sigma": 2, "units": 10_000},
    "revenue": {"outcome": "revenue"},
    "ratio": {"outcome": "lognormal", "sessions": 3},
}


@attrs.frozen
class Oracle(Splitter):
    """Another splitter's training splits, with the true effects in place of its proxies."""

    inner: Splitter
    effect: np.ndarray
    replicates = property(lambda self: self.inner.replicates)
    ladder = property(lambda self: self.inner.ladder)

    def describe(self):
        return {}

    def split(self, tests, alpha):
        return (self._told(tests, piece) for piece in self.inner.split(tests, alpha))

    def split_full(self, tests):
        yield self._told(tests, self.whole(tests))

    def _told(self, tests, piece):
        count = len(piece.training.estimate) // len(tests)
        truth = np.tile(self.effect[tests.position], count)
        weights = piece.proxies[0][1] if piece.proxies else np.ones(1)
        return attrs.evolve(piece, proxies=[(sb.Proxy(truth, 0 * truth), weights)])


class Pool(NamedTuple):
    name: str
    alpha: float
    function: object
    baseline: str
    found: object
    ideals: np.ndarray
    heavy: bool

    @property
    def scores(self):
        return self.found.values


def scored(frame, alphas, candidates=PLAYERS, functions=FUNCTIONS, splitter=None):
    """Return each board's scores beside their ideals."""
    [job] = jobs_for(frame, methodologies=candidates, performance=functions, cache=False, jobs=1)
    pipelines = [candidate.pipeline for candidate in job.lineup.candidates.values()]
    [(tests, own)] = prepare(job, alphas).with_splitters()
    effects = frame.groupby("experiment").true_effect.last()
    oracle = Oracle(splitter or own, effects[tests.experiment_id.astype(int)].to_numpy())
    scorers, conditions = [scorer for scorer, _ in job.lineup.boards], [*map(Condition, alphas)]
    found, ideal = (score(tests, s, pipelines, scorers, conditions) for s in (oracle.inner, oracle))
    return [
        Pool(j.label, c.alpha, j.function, base, f.scores[c], i.scores[c].values, tests.heavy_tails)
        for (j, base), f, i in zip(job.lineup.boards, found, ideal, strict=True)
        for c in conditions
    ]


def joined(parts):
    """One board's pools, side by side."""
    first, count = parts[0], sum(part.scores.shape[1] for part in parts)
    found = attrs.evolve(
        first.found,
        values=np.hstack([part.scores for part in parts]),
        scale=np.concatenate([part.found.scale for part in parts]),
        starts=np.arange(count),
        weight=np.ones(count),
    )
    return first._replace(found=found, ideals=np.hstack([part.ideals for part in parts]))


def closed_forms(outcome, units, alpha, sigma=1):
    """The true squared errors of ``unbiased`` and ``shrinkage``, for effects of one error."""
    spread = sigma**2 if outcome == "normal" else np.exp(sigma**2) * np.expm1(sigma**2)
    lift = 0 if outcome == "normal" else np.expm1(sigma**2) * 2 / units
    variance, effects = spread * (2 + lift) / (alpha * units), spread * 2 / units
    return {"unbiased": variance, "shrinkage": (variance + effects) / 4}


def coverage(pool, known, size, corpora, rng):
    """Return how often each kind of interval covers, by methodology, and the false verdicts."""
    names, count = pool.found.names, pool.scores.shape[1]
    means = dict(zip(names, pool.scores.mean(axis=1), strict=True))
    withheld = pool.heavy and pool.function.kind == "estimator"
    sign = 1 if pool.function.better == "higher" else -1
    hits, false = {}, 0
    for _ in range(corpora):
        drawn = rng.choice(count, size)
        scores = attrs.evolve(
            pool.found,
            values=pool.scores[:, drawn],
            scale=pool.found.scale[drawn],
            starts=np.arange(size),
            weight=np.ones(size),
        )
        settings = {"better": pool.function.better, "policy": IntervalPolicy(heavy_tails=withheld)}
        board = Inference(scores, baseline=pool.baseline, **settings).standings()
        wrong = False
        for name, row in board.items():
            truth = known if name in known else means
            gap = truth[name] - truth[pool.baseline]
            figures = {} if withheld else {"performance": truth[name]}
            if name != pool.baseline:
                figures |= {} if withheld else {"difference": gap}
                figures["relative"] = gap / abs(truth[pool.baseline])
            for kind, figure in figures.items():
                covered = getattr(row, kind).low <= figure <= getattr(row, kind).high
                hits.setdefault(kind, {}).setdefault(name, []).append(covered)
            wrong |= row.verdict == ("worse" if sign * gap > 0 else "better")
        false += wrong
    return {k: {n: np.mean(v) for n, v in own.items()} for k, own in hits.items()}, false / corpora


def report(name, parameters, args):
    parameters = {"units": 1000, **parameters}
    step = min(args.pool, 2_000_000 // parameters["units"])
    candidates = [p for p in PLAYERS if "winsorized" not in p or args.alpha != 1]
    frames = (
        simulate_units(seed, step, correlation=CORRELATION, **parameters)
        for seed in range(args.pool // step)
    )
    parts = [scored(frame, [args.alpha], candidates) for frame in frames]
    pools = [joined(boards) for boards in zip(*parts, strict=True)]
    print(f"\n{name} at α = {args.alpha:g}; heavy tails found: {pools[0].heavy}")
    closed = "sessions" not in parameters and parameters["outcome"] != "revenue"
    known = closed_forms(alpha=args.alpha, **parameters) if closed else {}
    for pool in pools:
        error = pool.scores - pool.ideals
        z = error.mean(axis=1) / (error.std(axis=1) / np.sqrt(error.shape[1]))
        print(f"  {pool.name}: largest bias {np.abs(z).max():.1f} standard errors [target < 3]")
        if pool.name == "squared-error" and not (pool.heavy or "sessions" in parameters):
            means = dict(zip(pool.found.names, pool.scores.mean(axis=1), strict=True))
            relative = means["cuped"] / means["unbiased"] - 1
            print(f"    cuped, relative: {relative:+.3f} [target −ρ² = {-(CORRELATION**2):+.3f}]")
        if pool.name in ("squared-error", "launch-only-value"):
            rng, target = np.random.default_rng(0), "≥ 93%" if pool.heavy else "93–97%"
            covered, false = coverage(pool, known, args.experiments, args.corpora, rng)
            for kind, own in covered.items():
                figures = ", ".join(f"{k} {v:.1%}" for k, v in sorted(own.items()))
                print(f"    {kind}: {figures} [target {target}]")
            print(f"    corpora with a false verdict: {false:.1%} [target ≤ 5%]", flush=True)


def counts_errors(events, control_share, experiments):
    """The error in the launch value of ``significant`` by each split, as a share of the truth."""
    rng, sizes = np.random.default_rng(0), np.array([4000 * control_share, 4000])
    lift = np.exp(rng.standard_normal(experiments) * min(0.5, events**-0.5))
    rate = events / 4000 * np.column_stack([np.ones(experiments), lift])
    frame = sb.simulate("counts", experiments=experiments).assign(
        n=np.tile(sizes, experiments),
        successes=rng.binomial(sizes, rate).ravel(),
        true_effect=(rate - rate[:, :1]).ravel(),
    )
    exact, normal = (
        scored(frame, [0.9], ["significant"], ["launch-only-value"], splitter)[0]
        for splitter in (Counts(draws=34), Normal(rungs=Counts().ladder))
    )
    truth = exact.ideals.mean()
    return {
        "exact": exact.scores.mean() / truth - 1,
        "normal": normal.scores.mean() / truth - 1,
        "default": "exact" if needs_exact_split(sb.read_corpus(frame).groups[0], 0.9) else "normal",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pool", type=int, default=8000)
    parser.add_argument("--experiments", type=int, default=500, help="in each corpus")
    parser.add_argument("--corpora", type=int, default=1000)
    parser.add_argument("--alpha", type=float, default=0.9)
    parser.add_argument("--only", nargs="+", choices=[*SCENARIOS, *OTHERS, "counts"])
    args = parser.parse_args()
    for name in args.only or [*SCENARIOS, "counts"]:
        if name != "counts":
            report(name, (SCENARIOS | OTHERS)[name], args)
            continue
        print("\ncounts: error in the launch value of significant [target: default within 10%]")
        for share, events in [(1, 2), (1, 5), (1, 10), (1, 20), (1, 40), (4, 40), (4, 700)]:
            found = counts_errors(events, share, 60_000)
            print(
                f"  {events} events, arms {share}:1: exact {found['exact']:+.1%}, "
                f"normal {found['normal']:+.1%}; the default is {found['default']}"
            )


if __name__ == "__main__":
    main()
