"""From experiments' summaries to the columns that the last stage takes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from splitbench.contract.arrays import Array
from splitbench.corpus.candidates import Candidates
from splitbench.corpus.corpus import GroupName, LeftOut
from splitbench.corpus.pairing import keys_of_tests
from splitbench.corpus.repairs.names import (
    A_TOTAL,
    IN_SEVERAL_ARMS,
    NO_EXPERIMENT,
    TOTAL,
    UNKNOWN,
    matching,
)
from splitbench.corpus.tests import Concern
from splitbench.corpus.units.records import Summary
from splitbench.corpus.units.schema import Schema
from splitbench.phrases import counted
from splitbench.storage import keys


def candidates_of(
    schema: Schema,
    summaries: Sequence[Summary],
    rows: int,
    unnamed: int,
    fewest_buckets: int,
    too_small: Callable[[Sequence[int]], str],
) -> Candidates:
    """Return the summaries' tests. A test's ``origin`` counts their records, one after another."""
    records = [record for summary in summaries for record in summary.records]
    ids = np.array([s.experiment for s in summaries for _ in s.records], dtype=object)
    groups = {name: k for k, name in enumerate(dict.fromkeys(record.group for record in records))}
    arrays = {name: np.array([r.numbers[name] for r in records]) for name in records[0].numbers}
    arrays |= {
        "origin": np.arange(len(records)),
        "group": np.array([groups[record.group] for record in records]),
        "estimate": np.array([record.estimate for record in records]),
        "variance": np.array([record.variance for record in records]),
        "splittable": np.array([record.buckets >= fewest_buckets for record in records]),
    }
    if any(any(record.currencies) for record in records):
        arrays["currency_control"], arrays["currency"] = np.array([r.currencies for r in records]).T
    if arrays["turns"].max() == 1:
        del arrays["turns"]
    names, hashes = {}, {}
    arms, controls = np.array([(record.arm, record.control) for record in records], object).T
    for role, labels in (("experiment", ids), ("arm", arms), ("control", controls)):
        arrays[role], names[role] = pd.factorize(labels, sort=True)
        hashes[role] = keys.text_keys(labels)
    arrays |= {"experiment_key": hashes["experiment"], "key": keys_of_tests(*hashes.values())}

    covariances = {
        other: np.array([record.covariance.get(other, [np.nan] * 2) for record in records]).T
        for other in sorted({other for record in records for other in record.covariance})
    }
    small = defaultdict(list)
    for record in records:
        if record.buckets < fewest_buckets:
            small[record.group].append(record.buckets)
    found = Candidates(
        lambda origin: f"experiment {ids[origin]}",
        list(groups),
        arrays,
        names,
        {
            "context": {
                k: context_values([r.context[k] for r in records]) for k in schema.extra.context
            },
            "checksums": {
                k: np.array([r.checksums[k] for r in records]) for k in records[0].checksums
            },
            "covariance": {other: both[0] for other, both in covariances.items()},
            "control_covariance": {other: both[1] for other, both in covariances.items()},
        },
        left_out=left_out_of(summaries),
        notes=list(row_notes(schema, summaries, unnamed)),
        group_notes={name: [too_small(sizes)] for name, sizes in small.items()},
    )
    crossed = sum(summary.tally.get(f"rows:{IN_SEVERAL_ARMS}", 0) for summary in summaries)
    if crossed > rows / 10:
        text = (
            "Over a tenth of the rows belong to units that are in several arms, and were left out. "
            "If the treatment made them switch, the rest are a biased sample: give each unit the "
            "arm that it was assigned."
        )
        found.concerns = dict.fromkeys(groups, Concern("left out", text))
    for pattern, why in ((TOTAL, A_TOTAL), (UNKNOWN, NO_EXPERIMENT)):
        found.leave_out(matching(names["experiment"], pattern)[found["experiment"]], why)
    return found


def left_out_of(summaries: Sequence[Summary]) -> list[LeftOut]:
    dropped: dict[tuple[GroupName, str], list[str]] = defaultdict(list)
    for summary in summaries:
        for metric, segment, reason in summary.left_out:
            dropped[(metric, segment), reason].append(summary.experiment)
    return [
        LeftOut(*name, reason, len(ids), f"experiment {min(ids)}")
        for (name, reason), ids in dropped.items()
    ]


def context_values(cells: Sequence[Sequence[Any]]) -> Array:
    """Return a context column as booleans, as numbers, as dates, or else as text."""
    if all(isinstance(value, bool) for _, value in cells):
        return np.array([value for _, value in cells], dtype=bool)
    kinds = {type(value) for text, value in cells if text is not None}
    if kinds and kinds <= {float, bool}:
        return np.array([value for _, value in cells], dtype=float)
    if kinds == {str}:
        return np.array([value for _, value in cells], dtype="datetime64[s]")
    return np.array([text for text, _ in cells], dtype=object)


def row_notes(schema: Schema, summaries: Sequence[Summary], unnamed: int) -> Iterator[str]:
    tally: Counter[str] = Counter({f"empty:{schema.roles.get('experiment')}": unnamed})
    for summary in summaries:
        tally.update(summary.tally)
    for cause, count in sorted((+tally).items()):
        if cause.startswith("empty:"):
            end = ". If empty means zero, fill them in" * (cause[6:] in schema.outcomes)
            end += " or a placeholder, such as N/A" * (cause[6:] == schema.roles.get("unit"))
            yield f"Left out {counted(count, 'row')} in which {cause[6:]!r} is empty{end}."
        elif cause.startswith("rows:"):
            yield f"Left out {counted(count, 'row')}: {cause[5:]}."
    if tally["summed"]:
        averaged = ", and their covariates averaged" if schema.has_roles["covariate"] else ""
        yield f"Rows that share a unit ({schema.roles['unit']!r}) were summed{averaged}."
    if count := tally["several arms"]:
        yield (
            f"{counted(count, 'unit id')}, nearly all of their arm's, are in another arm too. Such "
            "ids are taken to be numbered within each arm, and count as a unit of each."
        )
    for cause, count in sorted(tally.items()):
        if cause.startswith("uneven:"):
            yield (
                f"In {counted(count, 'experiment')}, {cause[7:]!r} differs between the arms "
                "beyond chance, as when it is missing more often in one. Adjusting for it would "
                "add bias, so there it is not used."
            )
    if tally["no covariate"]:
        yield "A missing covariate counts as 0, and an added covariate marks where it is missing."
