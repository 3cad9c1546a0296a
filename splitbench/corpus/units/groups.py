"""From experiments' summaries to the tests of each board, turned, scaled and weighted."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.errors import InputError
from splitbench.corpus import choices
from splitbench.corpus.corpus import LeftOut
from splitbench.corpus.correlation import correlate
from splitbench.corpus.pairing import keys_of_tests
from splitbench.corpus.tests import Tests
from splitbench.corpus.units.records import Record, Summary
from splitbench.corpus.units.schema import Schema
from splitbench.policy import has_heavy_tails
from splitbench.storage import keys
from splitbench.tables.names import counted

Board = tuple[str | None, str | None]


@attrs.frozen(eq=False)
class Group:
    """A board's tests, where each came from, and the factor that its estimate was multiplied by.

    Attributes
    ----------
    origins
        The index of each test's summary, and of its record there.
    """

    tests: Tests
    origins: Sequence[tuple[int, int]]
    factor: Floats


@attrs.frozen(eq=False)
class Grouping:
    groups: tuple[Group, ...]
    left_out: tuple[LeftOut, ...]
    notes: tuple[str, ...]


def group_tests(
    name: str,
    schema: Schema,
    summaries: Sequence[Summary],
    unnamed: int = 0,
    fewest_buckets: int = 0,
    too_small: Callable[[Sequence[int]], str] = str,
) -> Grouping:
    """Group the tests whose arms have ``fewest_buckets``. ``too_small`` describes the rest."""
    options = schema.options
    metrics = sorted({metric for summary in summaries for metric in summary.metrics})
    if "metric" in schema.roles:
        choices.chosen_metrics(metrics, options)
    members: dict[Board, list[tuple[int, int]]] = defaultdict(list)
    small: dict[Board, list[int]] = defaultdict(list)
    dropped: dict[tuple[str | None, str | None, str], list[str]] = defaultdict(list)
    for place in sorted(range(len(summaries)), key=lambda place: summaries[place].experiment):
        summary = summaries[place]
        for metric, segment, reason in summary.left_out:
            dropped[metric, segment, reason].append(summary.experiment)
        for index, record in enumerate(summary.records):
            board = (record.metric, record.segment)
            if record.buckets < fewest_buckets:
                small[board].append(record.buckets)
            elif options.scale == "relative" and record.level**2 < 4 * record.pooled_variance:
                reason = "the metric's mean is too near zero, for its noise, to divide by"
                dropped[*board, reason].append(summary.experiment)
            else:
                members[board].append((place, index))

    left_out = [
        LeftOut(metric=m, segment=s, reason=why, tests=len(ids), first=f"experiment {ids[0]}")
        for (m, s, why), ids in dropped.items()
    ]
    said: dict[Board, list[str]] = defaultdict(list)
    for board, sizes in small.items():
        said[board].append(too_small(sizes))
    for left in left_out:
        said[left.metric, left.segment].append(str(left))
    if not members:
        raise _nothing_usable(name, schema, summaries, [n for own in said.values() for n in own])
    if len(members) > choices.MAX_GROUPS:
        raise InputError(
            f"{name} has {len(members):,} metrics × segments, and the limit is "
            f"{choices.MAX_GROUPS:,}. Choose fewer with --metric, --by or --where."
        )

    boards = sorted(members, key=lambda board: tuple(map(choices.natural_order, board)))
    factors = {
        (summaries[place].experiment, record.metric, record.segment): _factor(record, schema)
        for board in boards
        for place, index in members[board]
        for record in [summaries[place].records[index]]
    }
    groups = [_group(schema, summaries, members[board], factors, said[board]) for board in boards]
    if options.correlation:
        stated = correlate([group.tests for group in groups], metrics or schema.outcomes, options)
        groups = [attrs.evolve(g, tests=tests) for g, tests in zip(groups, stated, strict=True)]
    notes = list(_notes(schema, summaries, unnamed))
    notes += [
        f"No board for {', '.join(filter(None, board))}. {' '.join(own)}"
        for board, own in said.items()
        if board not in members
    ]
    return Grouping(tuple(groups), tuple(left_out), tuple(notes))


def _nothing_usable(
    name: str, schema: Schema, summaries: Sequence[Summary], causes: Sequence[str]
) -> InputError:
    arms = sorted({arm for summary in summaries for arm in summary.arms})
    named = choices.control_mode(arms, schema.options) == "named"
    if arms and named and np.isinf(choices.control_ranks(arms, schema.options)).all():
        return choices.no_control(name, arms, schema.options)
    causes = [*causes, *_notes(schema, summaries, 0)]
    return InputError(f"{name} has no usable test. {' '.join(causes[:4])}")


def _factor(record: Record, schema: Schema) -> float:
    size = abs(record.level) if schema.options.scale == "relative" else 1.0
    return schema.options.sign(record.metric) / size


def _group(
    schema: Schema,
    summaries: Sequence[Summary],
    origins: Sequence[tuple[int, int]],
    factors: dict[tuple[str, str | None, str | None], float],
    notes: Sequence[str],
) -> Group:
    records = [summaries[place].records[index] for place, index in origins]
    ids = np.array([summaries[place].experiment for place, _ in origins], dtype=object)
    metric, segment = records[0].metric, records[0].segment

    def column(field: str, kind: type = float) -> Array:
        return np.array([getattr(record, field) for record in records], dtype=kind)

    def factor_of(metric: str | None) -> Floats:
        return np.array([factors.get((name, metric, segment), np.nan) for name in ids])

    factor, weight, turns = factor_of(metric), column("weight"), column("turns")
    if schema.options.weight == "precision":
        weight = weight / (column("pooled_variance") * factor**2)
    covariances = {
        other: np.array([r.covariance.get(other, [np.nan] * 2) for r in records]).T
        * (factor * factor_of(other))
        for other in sorted({other for record in records for other in record.covariance})
    }
    arm, control, experiment_key = (
        column("arm", object),
        column("control", object),
        keys.text_keys(ids),
    )
    turned = ["Lower is better for this metric, so its signs are turned."]
    tests = Tests(
        estimate=column("estimate") * factor,
        variance=column("variance") * factor**2,
        control_variance=column("control_variance") * factor**2,
        weight=weight,
        turns=turns if turns.max() > 1 else None,
        experiment=np.cumsum(np.append(False, ids[1:] != ids[:-1])),
        experiment_key=experiment_key,
        key=keys_of_tests(experiment_key, keys.text_keys(arm), keys.text_keys(control)),
        experiment_id=ids,
        arm=arm,
        control=control,
        n_control=column("n_control"),
        n_treatment=column("n_treatment"),
        context={
            name: context_values([r.context[name] for r in records]) for name in records[0].context
        },
        covariance={other: both[0] for other, both in covariances.items()},
        control_covariance={other: both[1] for other, both in covariances.items()},
        metric=metric,
        segment=segment,
        heavy_tails=has_heavy_tails(
            *(np.median(column(k)) for k in ("concentration", "kurtosis", "denominator_noise"))
        ),
        checksums={k: np.array([r.checksums[k] for r in records]) for k in records[0].checksums},
        notes=(*notes, *(turned if schema.options.sign(metric) < 0 else ())),
    )
    return Group(tests, origins, factor)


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


def _notes(schema: Schema, summaries: Sequence[Summary], unnamed: int) -> Iterator[str]:
    tally: Counter[str] = Counter({f"empty:{schema.roles.get('experiment')}": unnamed})
    for summary in summaries:
        tally.update(summary.tally)
    for cause, count in sorted((+tally).items()):
        if cause.startswith("empty:"):
            yield f"Left out {counted(count, 'row')} in which {cause[6:]!r} is empty."
    if tally["summed"]:
        averaged = ", and their covariates averaged" if schema.has_roles["covariate"] else ""
        yield f"Rows that share a unit ({schema.roles['unit']!r}) were summed{averaged}."
    if count := tally["several arms"]:
        yield (
            f"{counted(count, 'unit id')} of one arm also appear in another arm of the experiment, "
            "and count as a unit of each."
        )
    if tally["no covariate"]:
        yield "A missing covariate counts as 0, and an added covariate marks where it is missing."
    if schema.options.scale == "relative":
        yield "Effects are relative to each experiment's mean over all its arms."
    if schema.options.weight == "precision":
        yield "Tests are weighted by their precision."
    elif schema.extra.weight:
        yield f"Tests are weighted by the column {schema.extra.weight!r}."
