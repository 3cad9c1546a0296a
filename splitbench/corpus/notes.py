"""Notes on a table that can be read, but perhaps not as its owner meant."""

import re
import shlex
from collections.abc import Iterator

import numpy as np

from splitbench.corpus.candidates import Candidates
from splitbench.corpus.corpus import Corpus
from splitbench.corpus.suggestions import likely_column, words
from splitbench.phrases import series
from splitbench.tables import FILENAME

#: Nobody types more names than this.
_TYPED = 20_000
_AN_ID = re.compile(r"(?i)(^|[_ ])id$|(user|visitor|customer|account|device|cluster)(id)?$")
_A_HARM = re.compile(
    r"(abandonment|bounce|cancel(lation)?|chargeback|churn|complaint|crashe?|error|failure|fraud"
    r"|refund|timeout|uninstall|unsubscribe)[sd]?|latency|load|lcp|ttfb|cac|cpa"
)


def about_table(corpus: Corpus) -> Iterator[str]:
    """Point out columns that look as if they had a role, and choices that mislead or do nothing."""
    table, roles, options, spare = corpus.table, corpus.roles, corpus.options, corpus.unused_columns
    yield from dict.fromkeys((*table.notes, *corpus.notes))
    unfilled = {"experiment", "unit"} - roles.columns.keys() - options.columns.keys()
    if roles.shape in ("units", "buckets") and "experiment" in unfilled:
        guess = likely_column("experiment", spare) or (FILENAME if table.sources[1:] else "NAME")
        yield (
            "All rows are taken for one experiment. If they are from several, add "
            f"--column experiment={guess}."
        )
    if roles.shape == "units" and "unit" in unfilled and (ids := [*filter(_AN_ID.search, spare)]):
        yield (
            "Each row is taken for a unit that was randomised on its own. If rows share one, "
            f"add --column unit={ids[0]}."
        )
    for name in sorted(roles.results(table) & set(table.condition_columns.values())):
        yield (
            f"--where reads {name!r}, which depends on the tests' results. Scores are biased on "
            "tests that were chosen by their results."
        )
    if options.control and roles.shape in ("tests", "pairs") and "pair" not in roles:
        yield "--control pairs no arms here, since each row is already a test."


def about_directions(corpus: Corpus, found: Candidates) -> Iterator[str]:
    """Point out metrics that are named like a harm, but are read as if higher were better."""
    if "higher_is_better" in corpus.roles:
        return
    measured = " ".join(corpus.roles.all("outcome", "estimate", "mean", "successes"))
    metrics = dict.fromkeys(metric for metric, _ in found.group_names)
    harms = [m for m in metrics if corpus.options.sign(m) > 0 and _is_harm(m or measured)]
    if harms:
        flags = (f"--lower-is-better {shlex.quote(m) if m else ''}".strip() for m in harms[:5])
        names = series([repr(metric or measured) for metric in harms], 5)
        yield (
            f"Higher is taken to be better on {names}, so "
            f"rules launch for a rise. If lower is better, add {' '.join(flags)}."
        )


def _is_harm(name: str) -> bool:
    named = words(name)
    return any(map(_A_HARM.fullmatch, named)) and not named & {"free", "no", "non", "without"}


def about_tests(found: Candidates) -> Iterator[str]:
    """Point out names that differ only in case."""
    metrics = [metric for metric, _ in found.group_names if metric]
    experiments = found.names.get("experiment", ())
    if 0 < len(experiments) <= _TYPED:
        experiments = found.names["experiment"][np.flatnonzero(np.bincount(found["experiment"]))]
    for role, names in (("metric", metrics), ("experiment", experiments)):
        if len(names) > _TYPED or len(set(map(str.casefold, names))) == len(names):
            continue
        seen: dict[str, str] = {}
        for name in names:
            if (twin := seen.setdefault(name.casefold(), name)) != name:
                yield f"{twin!r} and {name!r} are read as two {role}s. If they are one, respell it."
                break
