"""Head-to-head figures beside their targets, and the table and figure 3 of Boyko et al.

python -m tests.simulations.h2h [--picture docs/images/h2h-swaps.png]
"""

import argparse
import random

import numpy as np
import pandas as pd

import splitbench as sb
from splitbench.h2h.comparison.replays import Windows
from splitbench.loading.discovery import discover
from tests.conftest import SHARED_DATA

REPLAYS = 4000
WEEKLY, DAILY = "paired-swaps", "paired-swaps:period=1"
#: Section 4's words for the bias and the variance.
PAPER = {
    "fixed-split": ("huge", "small"),
    "random-split": ("none", "huge"),
    "weekly-swaps": ("none", "moderate"),
    "daily-swaps": ("none", "small"),
    "user split": ("none", "small"),
}


def report(name, value, target="", met=None):
    outcome = "" if met is None else f"  [target {target}: {'met' if met else 'MISSED'}]"
    print(f"  {name:<58} {value}{outcome}", flush=True)


def paper_table(replays=1000):
    """The paper's estimate of B's total less A's, as a share of A's, in eight weeks with a sale.

    B's uplift varies by state, which is what biases a fixed split.
    """
    market = sb.h2h.simulate_market(uplift_spread=0.2, sale=3.0)
    history = market.history(301)
    days = sb.h2h.Days(history.dates[-1] + np.arange(1, 57, dtype="timedelta64[D]"))
    total_a, truth = (
        (market.visitors @ market.rates(days.dates)).sum(),
        market.true_uplift(days.dates),
    )
    rng, protocols, table = np.random.default_rng(0), discover().protocols, {}

    def estimate(name):
        if name == "user split":
            return market.user_split(days.dates, rng)
        to_b = protocols[name].build().draw(market.geos, days, history, rng).to_b
        return 2 * np.sum(market.run(days.dates, to_b, rng).outcome * (2 * to_b - 1)) / total_a

    for name in PAPER:
        errors = np.array([estimate(name) for _ in range(replays)]) - truth
        spread = errors.std()
        table[name] = {"bias": errors.mean(), "bias_error": spread / replays**0.5, "spread": spread}
    return table


def picture(path):
    """Placebo uplifts without swaps and with weekly ones, from splits that were neutral before."""
    from matplotlib.figure import Figure

    market = sb.h2h.simulate_market(50, visitors=20_000, sale=1.0)
    figure = Figure(figsize=(7, 2.4), layout="constrained")
    titles = {"fixed-split": "No swaps", "weekly-swaps": "Weekly swaps"}
    history = market.history(28)
    days, rng = (
        sb.h2h.Days(history.dates[-1] + np.arange(1, 57, dtype="timedelta64[D]")),
        np.random.default_rng(0),
    )
    neutral = discover().protocols["weekly-swaps"].build()
    for axes, (name, title) in zip(
        figure.subplots(1, 2, sharex=True, sharey=True), titles.items(), strict=True
    ):
        uplifts = []
        for seed in range(1000):
            to_b = neutral.draw(market.geos, days, market.history(28, seed), rng).to_b
            to_b = to_b if name == "weekly-swaps" else to_b[:, :1]
            sales = market.run(days.dates, to_b, rng).outcome
            uplifts.append(100 * ((sales * to_b).sum() / (sales * ~to_b).sum() - 1))
        report(f"{title}: spread of the measured uplift", f"{np.std(uplifts):.2f}%")
        axes.hist(uplifts, np.linspace(-9, 9, 46), color="#3b6ea5")
        axes.set(title=title, xlabel="Measured uplift (%), where the truth is 0", yticks=[])
        axes.spines[["top", "right", "left"]].set_visible(False)
    if path:
        figure.savefig(path, dpi=100)


def switchback(frame):
    """cluster-experiments' simulation of a balanced daily switchback."""
    import cluster_experiments as peer

    cells = ["geo", "date"]
    return peer.PowerAnalysis(
        perturbator=peer.ConstantPerturbator(average_effect=0.0, target_col="outcome"),
        splitter=peer.BalancedSwitchbackSplitter("date", "1D", cells),
        analysis=peer.ClusteredOLSAnalysis(
            cells, "outcome", covariates=["size"] * ("size" in frame)
        ),
        target_col="outcome",
    )


def long_form(panel):
    index = pd.MultiIndex.from_product(
        [panel.geos, pd.to_datetime(panel.dates)], names=["geo", "date"]
    )
    return pd.DataFrame({"outcome": panel.outcome.ravel()}, index).dropna().reset_index()


def against_switchback(history, replays=500):
    """The peer gets each geo's earlier size as a covariate, without which it is far worse."""
    random.seed(0)
    panel, errors = history.panel, []
    for start in Windows.anywhere(len(panel.dates), 56, replays, 0).starts:
        frame = long_form(panel.between(start, start + 56))
        frame["size"] = frame["geo"].map(
            dict(zip(panel.geos, panel.between(0, start).size, strict=True))
        )
        (effect,) = switchback(frame).simulate_point_estimate(frame, n_simulations=1)
        errors.append(effect / frame["outcome"].mean())
    theirs = np.sqrt(np.mean(np.square(errors)))
    ours = sb.h2h.replay(DAILY, history, replays=replays).root_mean_squared_error
    value = f"{ours / theirs:.2f} ({ours:.2%} against {theirs:.2%})"
    report("daily error over cluster-experiments' switchback", value, "≤ 0.5", ours <= theirs / 2)


def placebo(protocol, history, target=True):
    found = sb.h2h.replay(protocol, history, replays=REPLAYS)
    error, covered = found.root_mean_squared_error, found.covered.mean()
    if target:
        report(f"{protocol}: coverage", f"{covered:.1%}", "94–98%", 0.94 <= covered <= 0.98)
    return error


def ratio(name, ours, theirs, most):
    value = f"{ours / theirs:.2f} ({ours:.2%} against {theirs:.2%})"
    report(name, value, f"≤ {most}", ours <= most * theirs)


def favorita(absent):
    print(f"Favorita, {REPLAYS:,} replays of 56 days, --absent {absent}")
    history = sb.h2h.read_history(SHARED_DATA / "favorita.csv", absent=absent)
    weekly, daily = placebo(WEEKLY, history), placebo(DAILY, history)
    ratio(
        "weekly error over the neutral split's",
        weekly,
        placebo("weekly-swaps", history, False),
        1.15,
    )
    ratio(
        "daily error over the neutral split's", daily, placebo("daily-swaps", history, False), 1.15
    )
    ratio(
        "daily error over no swap, adjusted",
        daily,
        placebo("fixed-split:adjust=true", history, False),
        0.2,
    )
    if absent == "zero":
        return
    against_switchback(history)
    for shape in ("constant", "varying", "largest"):
        found = sb.h2h.replay(WEEKLY, history, sb.h2h.Scenario(0.1, shape), replays=REPLAYS)
        bias, noise = found.error.mean(), found.error.std() / np.sqrt(REPLAYS)
        name = f"{shape} uplift of {found.truth.mean():.1%}"
        report(f"{name}: bias", f"{bias:+.3%} ± {2 * noise:.3%}", "none", abs(bias) < 3 * noise)
        report(
            f"{name}: coverage",
            f"{found.covered.mean():.1%}",
            "≥ 94%",
            found.covered.mean() >= 0.94,
        )


def online_retail():
    print(f"Online retail, {REPLAYS:,} replays of 56 days")
    history = sb.h2h.read_history(SHARED_DATA / "online-retail.csv")

    @sb.protocol
    class Plain(discover().protocols[WEEKLY].target):
        def estimate(self, schedule, outcomes):
            return (
                outcomes.outcome[schedule.to_b].sum() / outcomes.outcome[~schedule.to_b].sum() - 1
            )

    for period in (7, 1):
        ours = placebo(f"{WEEKLY}:period={period}", history)
        plain = placebo(sb.configure(Plain, period=period), history, False)
        ratio(f"period {period}: error over the plain estimate's", ours, plain, 1.1)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--picture", metavar="FILE", help="where to save figure 3")
    args = parser.parse_args()
    print("Section 4's table, on the binomial model (the paper's words in brackets)")
    for name, row in paper_table().items():
        bias = f"bias {row['bias']:+.2%} ± {2 * row['bias_error']:.2%} ({PAPER[name][0]})"
        report(name, f"{bias}, spread {row['spread']:.2%} ({PAPER[name][1]})")
    print("Figure 3")
    picture(args.picture)
    if not (SHARED_DATA / "favorita.csv").exists():
        print("The public data is not in ../shared/data, so its figures are left out.")
        return
    favorita("auto")
    favorita("zero")
    online_retail()


if __name__ == "__main__":
    main()
