"""Read a table of tests or of arms into a corpus."""

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Integers
from splitbench.contract.errors import InputError
from splitbench.corpus import doubts, measures, pairing
from splitbench.corpus.choices import (
    BoardColumns,
    chosen_metrics,
    combine,
    first_of_each,
    natural_order,
)
from splitbench.corpus.corpus import Corpus, LeftOut
from splitbench.corpus.correlation import correlate
from splitbench.corpus.draft import Draft
from splitbench.corpus.identity import Identity, least, metric_labels
from splitbench.corpus.options import ReadOptions
from splitbench.corpus.roles import Roles, likely_column
from splitbench.corpus.tests import Tests
from splitbench.storage import keys
from splitbench.tables import FILENAME, Labels, Rows, Table
from splitbench.tables.names import counted

#: The arms' and the controls' labels, which a draft holds as codes.
Names = dict[str, Labels | None]


def read_summaries(table: Table, roles: Roles, options: ReadOptions) -> Corpus:
    by_file = roles.layout.file_is_experiment and len(table.sources) > 1
    if "experiment" not in roles and (by_file or roles.shape == "arms"):
        roles = _one_experiment_a_file(table, roles)
    if options.horizon is not None and "snapshot" not in roles:
        raise InputError("--horizon needs snapshots. Name their column: --column snapshot=NAME.")
    extra = BoardColumns.find(table, roles, options)
    rows, notes = _rows_of(table, roles, extra)
    read = len(rows)
    metric = metric_labels(rows, roles)
    metrics = [] if metric is None else metric.names.tolist()
    wanted = chosen_metrics(metrics, options)
    if metric is not None and options.metric:
        kept = np.isin(metric.names, wanted)[metric.codes]
        rows, metric = rows.filter(kept), metric.take(kept)
    who = Identity.read(rows, roles, metric, extra.segments(rows))

    # Unusable numbers make NaN here, and are counted below.
    with np.errstate(all="ignore"):
        start = _from_arms if roles.shape == "arms" else _from_tests
        draft, names = start(table, rows, roles, who, options)
        used = np.zeros(len(rows), dtype=bool)
        if extra.weight:
            used[draft["index"][np.isfinite(draft["estimate"])]] = True
        if (weight := extra.weights(rows, used)) is not None:
            draft.arrays["weight"] = draft["weight"] * weight[draft["index"]]
            draft.notes.append(f"Tests are weighted by the column {extra.weight!r}.")
        draft.leave_out_unusable()
        if who.experiment is None:
            draft.arrays["key"] = keys.result_keys(draft["estimate"], draft["variance"])
        if "successes_control" in draft:
            draft.arrays["per_success"] = np.ones(len(draft["index"]))
        if options.scale == "relative":
            draft.make_relative()
        if options.weight == "precision":
            draft.weigh_by_precision()
    if not len(draft["index"]):
        raise InputError(f"{table.name} has no usable test. {_causes(draft.left_out)}")
    if options.lower_is_better:
        signs = np.array([options.sign(metric) for metric, _ in who.group_names])
        draft.rescale(signs[draft["group"]])

    context = {
        name: _context(rows, column, draft["index"]) for name, column in extra.context.items()
    }
    groups = _groups(draft, who, names, context, options)
    present = {(tests.metric, tests.segment) for tests in groups}
    notes += [*draft.notes, *doubts.about_table(table, roles, options, extra.names)]
    notes += [*doubts.near_twins(metric=metric, experiment=who.experiment)]
    notes += doubts.doubled(draft["estimate"], draft["variance"]) if who.experiment is None else ()
    notes += [
        f"No board for {', '.join(filter(None, (left.metric, left.segment)))}. {left}"
        for left in draft.left_out
        if (left.metric, left.segment) not in present
    ]
    return Corpus(
        name=table.name,
        groups=correlate(groups, metrics, options) if options.correlation else groups,
        options=options,
        notes=tuple(notes),
        left_out=tuple(draft.left_out),
        roles=roles,
        table=table,
        rows=read,
        filtered=rows.filtered,
    )


def _causes(left_out: list[LeftOut]) -> str:
    """Give each reason once, however many metrics and segments it applies to."""
    merged: dict[str, LeftOut] = {}
    for left in left_out:
        if (first := merged.setdefault(left.reason, left)) is not left:
            merged[left.reason] = attrs.evolve(first, tests=first.tests + left.tests)
    return " ".join(map(str, merged.values()))


def _context(rows: Rows, column: str, used: Integers) -> Array:
    """Return a context column, as booleans if each ``used`` row says true or false."""
    values = rows.values(column)
    if values.dtype.kind == "f" and np.isin(values[used], (0, 1)).all():
        labels = rows.labels(column)
        words = labels.names[np.unique(labels.codes[used])]
        if all(word.lower() in ("true", "false") for word in words):
            return values.astype(bool)
    return values


def _one_experiment_a_file(table: Table, roles: Roles) -> Roles:
    if "arm" not in roles and len(table.sources) == 1:
        guess = likely_column("experiment", table.columns) or "NAME"
        raise InputError(
            f"Each row of {table.name} is an arm, but no column says of which experiment. "
            f"Add --column experiment={guess}."
        )
    return attrs.evolve(roles, columns={"experiment": (FILENAME,), **roles.columns})


def _rows_of(table: Table, roles: Roles, extra: BoardColumns) -> tuple[Rows, list[str]]:
    """Read the rows, without those that a known export has for slices of the units."""
    only = roles.layout.only
    column = table.find(only[0]) if only else None
    rows = table.read([*roles.all(), *extra.names, *filter(None, [column])])
    notes = list(table.notes)
    if only and column and column not in extra.names:
        whole = rows.labels(column).text() == only[1]
        if whole.any() and not whole.all():
            slices = counted(int((~whole).sum()), "row")
            notes.append(f"Skipped {slices} in which {column} is not {only[1]}.")
            rows = rows.filter(whole)
    return rows, notes


def _from_tests(
    table: Table, rows: Rows, roles: Roles, who: Identity, options: ReadOptions
) -> tuple[Draft, Names]:
    found = measures.row_measures(table, rows, roles, options.interval_level)
    index = np.arange(len(rows))
    arrays = {**found, "index": index, "group": who.group, "weight": np.ones(len(rows))}
    draft = Draft(rows, who.group_names, arrays | {"experiment": index})
    arm = who.arm
    if who.experiment is not None:
        arm, arm_key = pairing.arms_of_tests(table, rows, roles, who, found)
        control_key = None if who.control is None else who.control.keys()
        experiment_key = who.experiment.keys()
        draft.arrays |= {
            "experiment": who.experiment.codes,
            "experiment_key": experiment_key,
            "key": pairing.keys_of_tests(experiment_key, arm_key, control_key),
        }
        if arm is not who.arm:
            draft.notes.append("Rows that share an experiment are read as its different arms.")
    names = {"arm": arm, "control": who.control}
    draft.arrays |= {role: labels.codes for role, labels in names.items() if labels is not None}
    if who.age is not None:
        draft.choose_snapshots(who.cells(who.arm, who.control), who.age, options.horizon)
    if who.arm is not None and who.control is None:
        controls = {name.casefold() for name in options.control or ("control",)}
        is_control = np.array([name.casefold() in controls for name in who.arm.names])
        draft.leave_out(is_control[draft["arm"]], "the row is the control's own")
    return draft, names


def _from_arms(
    table: Table, rows: Rows, roles: Roles, who: Identity, options: ReadOptions
) -> tuple[Draft, Names]:
    if who.experiment is None:
        raise InputError(f"The column {roles['experiment']!r} of {table.name} names no experiment.")
    arms = measures.arm_measures(rows, roles)
    pairs = pairing.pair_arms(table, rows, roles, who, arms, options)
    index = pairs.treatment
    arrays: dict[str, Array] = {"index": index, "pair": pairs.control, "group": who.group[index]}
    draft = Draft(rows, who.group_names, arrays)
    if who.age is not None:
        series = who.cells(who.arm)[index]
        # A test's last snapshot is the last that its control has too.
        unpaired = (pairs.control < 0).astype(float)
        kept = unpaired == least(series, unpaired)
        draft.take(kept)
        if pairs.turns is not None and who.arm is not None:
            series = combine(series, who.arm.codes[pairs.control])
        draft.choose_snapshots(series[kept], who.age[index][kept], options.horizon)
    if options.by and (lone := draft["pair"] < 0).any():
        draft.leave_out(
            lone & _parted(who)[draft["index"]],
            f"--by {', '.join(options.by)} puts the experiment's arms in different segments. "
            "Give its arms one value, or use --context for a column that describes an arm",
        )
    draft.leave_out(draft["pair"] == pairing.NO_TREATMENT, "the experiment has only one arm")
    draft.leave_out(
        draft["pair"] == pairing.NO_CONTROL,
        "the experiment has no control. --control can be given once for each name in use",
    )
    index, control = draft["index"], draft.arrays.pop("pair")
    experiment_key = who.experiment.keys()[index]
    draft.arrays |= measures.difference(
        *({name: values[side] for name, values in arms.items()} for side in (control, index))
    )
    draft.arrays |= {
        "weight": np.ones(len(index)) if pairs.turns is None else 1 / pairs.turns[index],
        "experiment": who.experiment.codes[index],
        "experiment_key": experiment_key,
        "key": pairing.keys_of_tests(experiment_key, pairs.arm_key[index], pairs.arm_key[control]),
        "arm": pairs.arm.codes[index],
        "control": pairs.arm.codes[control],
    }
    if pairs.turns is not None:
        draft.arrays["turns"] = pairs.turns[index]
        draft.notes.append(
            "No control is named, so each arm takes a turn as control, and each pair counts in "
            "both directions. --control first takes each experiment's first row instead."
        )
    return draft, {"arm": pairs.arm, "control": pairs.arm}


def _parted(who: Identity) -> Array:
    """Return which rows lack, in their segment, an arm that their experiment has in another."""
    assert who.experiment is not None
    arm = np.arange(len(who.group)) if who.arm is None else who.arm.codes
    metrics = np.unique([metric or "" for metric, _ in who.group_names], return_inverse=True)[1]

    def arms_in(cell: Integers) -> Array:
        counts: Array = np.bincount(cell[first_of_each(combine(cell, arm))])[cell]
        return counts

    return arms_in(who.cells()) < arms_in(combine(who.experiment.codes, metrics[who.group]))


def _groups(
    draft: Draft, who: Identity, names: Names, context: dict[str, Array], options: ReadOptions
) -> tuple[Tests, ...]:
    """Cut the draft into a group for each metric and segment, with experiments kept together."""
    if who.experiment is not None or len(who.group_names) > 1:
        place = draft["group"].astype(np.int64) * len(draft.rows) + draft["experiment"]
        if (place[1:] < place[:-1]).any():
            draft.take(np.argsort(place, kind="stable"))
    index = draft["index"]
    copied = draft.arrays.keys() & attrs.fields_dict(Tests).keys()
    fields = {name: draft[name] for name in copied}
    for role, labels in names.items():
        if labels is not None:
            fields[role] = labels.names[draft[role]]
    every = Tests(
        **{"experiment_key": draft["key"], **fields},  # type: ignore[arg-type]
        experiment_id=None if who.experiment is None else who.experiment.names[draft["experiment"]],
        row=draft.rows.row[index],
        control_variance=draft.arrays.get("variance_control"),
        context={name: values[index] for name, values in context.items()},
    )
    codes = np.arange(len(who.group_names) + 1, dtype=draft["group"].dtype)
    bounds = np.searchsorted(draft["group"], codes)
    notes: dict[tuple[str | None, str | None], list[str]] = {}
    for left in draft.left_out:
        notes.setdefault((left.metric, left.segment), []).append(str(left))
    groups = []
    for (metric, segment), start, stop in zip(who.group_names, bounds, bounds[1:], strict=False):
        said = notes.get((metric, segment), [])
        if options.sign(metric) < 0:
            said.append("Lower is better for this metric, so its signs are turned.")
        if stop > start:
            groups.append(
                attrs.evolve(
                    every.take(slice(start, stop)),
                    position=every.position[: stop - start],
                    metric=metric,
                    segment=segment,
                    notes=tuple(said),
                )
            )
    groups.sort(key=lambda tests: (natural_order(tests.metric), natural_order(tests.segment)))
    return tuple(groups)
