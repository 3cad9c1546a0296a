"""How often the checks that rest on random data accuse a sound plugin, or miss a faulty one.

Run as ``python -m tests.simulations.authoring``.
"""

from collections import Counter

import splitbench as sb
from splitbench.contract.plugin import contract_of
from splitbench.testing.selection import select
from tests.testing.faulty import FAULTY

SEEDS = 40


def main():
    results = [sb.verify("splitbench", seed=seed) for seed in range(1, SEEDS + 1)]
    alarms = Counter((f.plugin, f.check) for result in results for f in result.failures)
    runs = sum(len({o.plugin for o in result.checks}) for result in results)
    print(f"False alarms: {alarms.total()} in {runs:,} runs of a first-party plugin [target 0]")
    for (plugin, check), count in alarms.items():
        print(f"  {plugin}, {check}: {count}")
    for plugin, check, _ in FAULTY:
        if check in ("variance", "placebo", "uplift", "coverage"):
            subjects = (select([plugin], seed=seed).subjects[0] for seed in range(1, SEEDS + 1))
            caught = sum(subject.outcome(check).status == "failed" for subject in subjects)
            print(f"{check} caught {contract_of(plugin).name} for {caught} of {SEEDS} seeds")


if __name__ == "__main__":
    main()
