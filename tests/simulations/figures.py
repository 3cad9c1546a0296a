"""Redraw figures 1 to 5 of Kessler, McQueen and Rokkanen, with splitbench beside Algorithm 1.

Run ``python -m tests.simulations.figures``. The files go to ``docs/images``.
"""

import io
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from splitbench.scoring.engine import Condition
from tests.simulations import peers
from tests.simulations.truths import BAYES, Z_95, Population, Ranker, corpora, true_figures

FOLDER = Path(__file__).resolve().parents[2] / "docs" / "images"
#: (τ², σ²), the paper's benchmark first.
SETTINGS = ((2, 1), (1, 1), (1, 2), (2, 2))
ALPHAS = (0.3, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95)
SIZES = (1000, 2500, 5000, 10_000)
DRAWS = (1, 2, 5, 10, 30, 100)
TITLES = {BAYES: "Bayes against unbiased", "positive": "Bayes rule against significance"}
PAPER, FAINT, OURS = "#4c5a68", "#aab4be", "#d1561b"


def ratio(scores, name):
    """The paper's relative figure, with the half-width of its delta-method interval."""
    ours, base = scores[name], scores[peers.COMPARISONS[name]]
    share = ours.mean() / base.mean()
    return share - 1, Z_95 * (ours - share * base).std() / np.sqrt(len(base)) / abs(base.mean())


def in_units_of_sigma(count, noise, effect, **options):
    """Corpora whose effects have variance 1, so that one Bayes estimator is right for them all."""
    found = corpora(count, effect_variance=effect, noise_variance=noise, **options)
    return (corpus / np.sqrt(effect) for corpus in found)


def along_alpha(count, noise, effect):
    """Each corpus's errors and coverage at I = 5,000, for Algorithm 1 with S = 30 and for us."""
    population, rank = Population.of(noise_variance=noise), Ranker(peers.COMPARISONS, nodes=64)
    population = attrs.evolve(population, noise=population.noise / effect)
    rng, lines = np.random.default_rng(1), []

    def add(name, alpha, estimate, low, high):
        for target, at in (("full", 1.0), ("split", alpha)):
            truth = true_figures(population.truths(at), name, peers.COMPARISONS[name])["relative"]
            lines.append((name, alpha, target, estimate - truth, low <= truth <= high))

    for corpus in in_units_of_sigma(count, noise, effect):
        z = rng.standard_normal((30, len(corpus)))
        for alpha in ALPHAS:
            scores = {k: v.mean(axis=0) for k, v in peers.algorithm_1(corpus, alpha, z).items()}
            for name in TITLES:
                estimate, half = ratio(scores, name)
                add(name, alpha, estimate, estimate - half, estimate + half)
        for name, (_, standings) in zip(TITLES, rank(corpus, 1.0), strict=True):
            found = standings[name].relative
            add(name, 1.0, found.estimate, found.low, found.high)
    table = pd.DataFrame(lines, columns=["name", "alpha", "target", "error", "covered"])
    return table.groupby(["name", "target", "alpha"]).agg(
        bias=("error", "mean"), variance=("error", "var"), coverage=("covered", "mean")
    )


def along_size(noise, effect, tests=100_000):
    """I × the variance at α = 0.5, for each S and for our nodes, by the paper's proposition 3."""
    corpus = next(in_units_of_sigma(1, noise, effect, experiments=tests))
    z = np.random.default_rng(1).standard_normal((max(DRAWS), tests))
    sums, found = {}, {}
    for count, draw in enumerate(z, 1):
        sums = {k: sums.get(k, 0) + v for k, v in peers.algorithm_1(corpus, 0.5, draw).items()}
        if count in DRAWS:
            found[count] = sums
    boards = Ranker(peers.COMPARISONS, nodes=128).scored(corpus, [0.5])
    scores = [board.measured.scores[Condition(0.5)] for board in boards]
    found["nodes"] = {n: v for s in scores for n, v in zip(s.names, s.values, strict=True)}
    return {
        (name, way): tests * (ratio(each, name)[1] / Z_95) ** 2
        for way, each in found.items()
        for name in TITLES
    }


def setting(noise, effect):
    return f"τ² = {noise}, σ² = {effect}"


def panels(rows, columns, height=3.0):
    figure = Figure(figsize=(9, height * rows + 0.4), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, grid


def bias_and_coverage(tables):
    figure, grid = panels(2, 2, 2.6)
    ways = (
        ("α = 0.5, for the full-sample figure", "full", 0.5, PAPER),
        ("α = 0.5, for the split figure", "split", 0.5, FAINT),
        ("splitbench, for the full-sample figure", "full", 1.0, OURS),
    )
    for column, name in enumerate(TITLES):
        for axes, measure in zip(grid[:, column], ("bias", "coverage"), strict=True):
            for place, (label, target, alpha, colour) in enumerate(ways):
                values = [table.loc[(name, target, alpha), measure] for table in tables.values()]
                x = np.arange(len(tables)) + 0.29 * (place - 1)
                bars = axes.bar(x, values, 0.27, color=colour, label=label)
                axes.bar_label(bars, fmt=lambda v: f"{round(v, 2) + 0.0:.2f}", fontsize=6.5)
            axes.set_xticks(range(len(tables)), [f"({n}, {e})" for n, e in tables])
            axes.set_ylabel(measure.capitalize())
            axes.margins(y=0.1)
        grid[0, column].set_title(TITLES[name], fontsize=10)
        grid[1, column].set_xlabel("(τ², σ²)")
    return figure


def trade_off(axes, table, name):
    rows = table.loc[name, "full"]
    theirs, ours = rows.loc[list(ALPHAS)], rows.loc[1.0]
    axes.plot(theirs.bias**2 + theirs.variance, "o-", color=PAPER, ms=3, label="Algorithm 1: MSE")
    axes.plot(theirs.bias**2, "--", color=FAINT, label="its squared bias")
    axes.plot(theirs.variance, ":", color=PAPER, label="its variance")
    error = ours.bias**2 + ours.variance
    axes.axhline(error, color=OURS, lw=0.8)
    axes.plot(1, error, "o", color=OURS, label="splitbench at α = 1: MSE")
    axes.set(yscale="log", xlabel="α")
    axes.set_ylim(bottom=error / 20)


def variances(axes, scaled, name):
    for size, shade in zip(SIZES, np.linspace(0.35, 1, len(SIZES)), strict=True):
        values = [scaled[name, draws] / size for draws in DRAWS]
        axes.plot(DRAWS, values, "o-", color=PAPER, alpha=shade, ms=3, label=f"I = {size:,}")
    nodes = scaled[name, "nodes"] / np.array(SIZES)
    axes.hlines(nodes, DRAWS[0], DRAWS[-1], color=OURS, lw=0.8, label="splitbench's fixed nodes")
    axes.set(xscale="log", yscale="log", xlabel="Partitions S")
    axes.set_xticks(DRAWS, map(str, DRAWS))


def by_setting(draw, results, settings, label):
    """One setting's two comparisons side by side, or several settings with a row for each."""
    alone = len(settings) == 1
    figure, grid = panels(1, 2) if alone else panels(2, len(settings), 2.6)
    for row, name in zip(grid.T if alone else grid, TITLES, strict=True):
        for axes, key in zip(row, settings, strict=True):
            draw(axes, results[key], name)
            axes.set_title(f"{TITLES[name]}\n{setting(*key)}", fontsize=9)
        row[0].set_ylabel(label)
    return figure


def save(figure, path):
    handles = figure.axes[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=5, frameon=False, fontsize=9)
    drawn = io.BytesIO()
    figure.savefig(drawn, dpi=110)
    Image.open(drawn).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(path)
    print(f"Wrote {path} ({path.stat().st_size / 1000:.0f} kB)")


def main(count=500, folder=FOLDER, tests=100_000):
    tables = {key: along_alpha(count, *key) for key in SETTINGS}
    scaled = {key: along_size(*key, tests) for key in SETTINGS}
    figures = (
        bias_and_coverage(tables),
        by_setting(trade_off, tables, SETTINGS[:1], "Mean squared error"),
        by_setting(variances, scaled, SETTINGS[:1], "Variance"),
        by_setting(trade_off, tables, SETTINGS[1:], "Mean squared error"),
        by_setting(variances, scaled, SETTINGS[1:], "Variance"),
    )
    for number, figure in enumerate(figures, 1):
        save(figure, folder / f"sample-splitting-{number}.png")


if __name__ == "__main__":
    main()
