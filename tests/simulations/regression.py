"""How often ``check`` passes a change whose true loss equals the margin."""

import argparse

import numpy as np

import splitbench as sb
from splitbench.regression.comparison import Criteria, compare
from tests.conftest import SHARED_DATA
from tests.regression import world
from tests.regression.world import Edit, Population

TARGET = 0.06
SHRINK, THRESHOLD = "shrinkage:weight={}", "significant:z={}"
EDITS = [
    *(Edit("squared-error", SHRINK, *ends) for ends in [(0.9, 0), (1, 0.5), (0.5, 1), (1, 1.3)]),
    *(Edit("launch-only-value", THRESHOLD, *ends) for ends in [(0, 1.96), (1.96, 3), (3, 4)]),
    *(Edit("bias", SHRINK, *ends) for ends in [(1, 0.8), (0.5, 0.3)]),
]


def populations(rng):
    yield "the paper's, 100 tests", world.paper(rng), 100
    yield "the paper's, 1,000 tests", world.paper(rng), 1000
    yield "weak effects and rare launches, 300 tests", world.weak(rng), 300
    yield "like ASOS, with longer tails, 100 tests", world.asos_like(rng), 100
    if (SHARED_DATA / "asos.parquet").exists():
        tests = sb.read_corpus(SHARED_DATA / "asos.parquet").groups[0]
        yield (
            "ASOS's estimates as true effects, 99 tests",
            Population(tests.estimate, tests.variance),
            99,
        )


def known_losses(name, population, count, runs, rng):
    """Large edits against a margin of their own loss, and small ones that lose exactly 1%."""
    large = [edit for edit in EDITS if edit.loss(population)[0] > 0]
    sized = [edit for edit in large if edit.loss(population)[1] > 0]
    small = [found for edit in sized if (found := edit.losing(0.01, population))]
    cases = [
        *((edit, "1%", {"share": 0.01}) for edit in small),
        *((edit, "share", {"share": np.divide(*edit.loss(population))}) for edit in sized),
        *((edit, "amount", {"share": 0, "amount": edit.loss(population)[0]}) for edit in large),
    ]
    edits, kinds, margins = zip(*cases, strict=True)
    rates = world.pass_rates(population, edits, margins, count, runs, rng)
    print(name)
    for kind, what in (
        ("1%", "default margin"),
        ("share", "--margin"),
        ("amount", "--absolute-margin"),
    ):
        own = [(rate, edit) for rate, edit, k in zip(rates, edits, kinds, strict=True) if k == kind]
        worst, edit = max(own, key=lambda pair: pair[0])
        middle = np.median([rate for rate, _ in own])
        where = f"{edit.performance}, {edit.before:g} to {edit.after:.4g}"
        report(f"  {what}: median of {len(own)} edits {middle:.1%}, worst ({where})", worst)


def fitted_loss(count, runs, rng):
    """Fitted methodologies have no closed form, so the true loss is the mean over all corpora."""
    edits = [
        Edit("squared-error", "empirical-bayes+shrinkage:weight={}", 1, 0.7),
        Edit("launch-only-value", "empirical-bayes+significant:z={}", 0, 0.5),
    ]
    found = list(world.paired_scores(world.paper(rng), edits, count, runs, rng))
    for edit, pairs in zip(edits, zip(*found, strict=True), strict=True):
        then, now = np.mean([pair.values.mean(axis=1) for pair, _ in pairs], axis=0)
        share = abs(now / then - 1)
        passed = [compare("", pair, Criteria(better=way, share=share)).ok for pair, way in pairs]
        report(f"fitted, {count} tests: {edit.template.format(edit.after)}", np.mean(passed))


def power(runs, rng):
    """A check that passed nothing would meet the target too."""
    cases = {
        "an improvement, weight 1 to 0.5": Edit("squared-error", SHRINK, 1, 0.5),
        "an improvement, z 1.96 to 0.5": Edit("launch-only-value", THRESHOLD, 1.96, 0.5),
        "a loss of 0.2%, weight 0.5 to 0.501": Edit("squared-error", SHRINK, 0.5, 0.501),
    }
    margins = [{}] * len(cases)
    rates = world.pass_rates(world.paper(rng), [*cases.values()], margins, 1000, runs, rng)
    for name, rate in zip(cases, rates, strict=True):
        print(f"passes {name}, 1,000 tests: {rate:.1%}")


def report(what, rate):
    outcome = "met" if rate <= TARGET else "MISSED"
    print(f"{what}: {rate:.1%}  [target ≤ {TARGET:.0%}: {outcome}]", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=int, default=600)
    parser.add_argument("--only", default="", help="words in the name of a population")
    args = parser.parse_args()
    runs = args.corpora
    rng = np.random.default_rng(0)
    print(f"Share of {runs} corpora on which a loss equal to the margin passes")
    for name, population, count in populations(rng):
        if args.only in name:
            known_losses(name, population, count, runs, rng)
    if not args.only:
        fitted_loss(200, runs, rng)
        power(runs // 3, rng)


if __name__ == "__main__":
    main()
