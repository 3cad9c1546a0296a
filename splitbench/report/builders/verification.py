"""Which plugins keep their contract, and how to mend those that do not."""

from collections import defaultdict

from splitbench.report.render.document import (
    Cell,
    Column,
    Document,
    Facts,
    Notes,
    Section,
    Table,
)
from splitbench.testing.subject import Outcome
from splitbench.testing.verification import Verification


def document(result: Verification) -> Document:
    by_plugin = defaultdict(list)
    for outcome in result.checks:
        by_plugin[outcome.plugin, outcome.kind, outcome.distribution].append(outcome)
    columns = [Column("Plugin"), Column("Kind", drop=1), Column("From", drop=2), Column("Checks")]
    table = Table(columns, [(*key, _tally(outcomes)) for key, outcomes in by_plugin.items()])
    failures = [
        Section(
            f"{f.plugin} failed {f.check}", [Facts([("Problem", f"{f.problem}."), ("Fix", f.fix)])]
        )
        for f in result.failures
    ]
    ran = sum(outcome.status != "skipped" for outcome in result.checks)
    finding = (
        f"{len(failures)} of {ran} checks failed." if failures else f"All {ran} checks passed."
    )
    return Document(
        "Plugin checks",
        [table, *failures, Notes(result.notes, "Other problems")],
        finding=finding,
        tone="bad" if failures else "good",
    )


def _tally(outcomes: list[Outcome]) -> Cell:
    if failed := [outcome.check for outcome in outcomes if outcome.status == "failed"]:
        return Cell(f"failed {', '.join(failed)}", "bad")
    skipped = [outcome.problem for outcome in outcomes if outcome.status == "skipped"]
    return Cell("; ".join([f"{len(outcomes) - len(skipped)} passed", *dict.fromkeys(skipped)]))
