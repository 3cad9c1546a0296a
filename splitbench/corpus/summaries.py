"""Read a table of tests or of arms into a corpus."""

import attrs
import numpy as np
import pandas as pd

from splitbench.contract.arrays import Array, Integers
from splitbench.contract.errors import InputError
from splitbench.corpus import measures, pairing
from splitbench.corpus.assembly import assemble
from splitbench.corpus.candidates import NO_CONTROL, ONE_ARM, Candidates
from splitbench.corpus.choices import BoardColumns, chosen_metrics, combine, first_of_each
from splitbench.corpus.corpus import Corpus, SummaryCorpus
from splitbench.corpus.identity import Identity, least, metric_labels
from splitbench.corpus.options import ReadOptions
from splitbench.corpus.roles import Roles, likely_column
from splitbench.corpus.snapshots import choose_snapshots
from splitbench.tables import FILENAME, Labels, Rows, Table
from splitbench.tables.names import counted


def read_summaries(source: Corpus) -> SummaryCorpus:
    table, roles, options = source.table, source.roles, source.options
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
    options = _with_directions(options, rows, roles, metric)
    who = Identity.read(rows, roles, metric, extra.segments(rows))

    # Unusable numbers make NaN here, and the last stage counts them.
    with np.errstate(all="ignore"):
        start = _from_arms if roles.shape == "arms" else _from_tests
        found = start(table, rows, roles, who, options)
    origin = found["origin"]
    usable = origin[np.isfinite(found["estimate"])]
    if (weight := extra.weights(rows, usable)) is not None:
        found.arrays["weight"] = found["weight"] * weight[origin]
    found.arrays["row"] = rows.row[origin]
    found.by_origin["context"] = {k: _context(rows, c, usable) for k, c in extra.context.items()}
    found.notes[:0] = notes
    source = attrs.evolve(source, roles=roles, options=options)
    return assemble(source, found, metrics, read, rows.filtered)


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
    only = {table.find(name) or "": value for name, value in roles.layout.only.items()}
    only.pop("", None)
    rows = table.read([*roles.all(), *extra.names, *only])
    notes = []
    for column, value in only.items():
        whole = rows.labels(column).without_na().text("") == value
        if whole.any() and not whole.all() and column not in extra.names:
            slices = counted(int((~whole).sum()), "row")
            notes.append(f"Skipped {slices} in which {column} is not {value or 'empty'}.")
            rows = rows.filter(whole)
    if "control" in roles.layout.required and "control" in roles:
        rows.refuse(rows.labels(roles["control"]).codes < 0, roles["control"], "names no control")
    if roles.layout.resampled:
        notes.append(
            "The intervals are percentiles of a resampling. A lopsided one gives no standard error."
        )
    return rows, notes


def _with_directions(
    options: ReadOptions, rows: Rows, roles: Roles, metric: Labels | None
) -> ReadOptions:
    """Add the metrics for which the table itself says that lower is better."""
    if "higher_is_better" not in roles or options.lower_is_better is True:
        return options
    column = roles["higher_is_better"]
    words = pd.Series(rows.labels(column).text("")).str.lower()
    lower = words.isin(("false", "f", "0", "no", "decrease")).to_numpy()
    higher = words.isin(("true", "t", "1", "yes", "increase")).to_numpy()
    rows.refuse(~(lower | higher) & (words != "").to_numpy(), column, "is neither true nor false")
    codes = np.zeros(len(rows), dtype=int) if metric is None else metric.codes
    problem = "differs from other rows of its metric. Add --column higher_is_better= to ignore it"
    rows.refuse(higher & np.isin(codes, codes[lower]), column, problem)
    if metric is None:
        return attrs.evolve(options, lower_is_better=bool(lower.any()))
    names = (*(options.lower_is_better or ()), *metric.names[np.unique(codes[lower])])
    return attrs.evolve(options, lower_is_better=tuple(dict.fromkeys(names)) or False)


def _from_tests(
    table: Table, rows: Rows, roles: Roles, who: Identity, options: ReadOptions
) -> Candidates:
    arrays = measures.row_measures(table, rows, roles, options.interval_level)
    index = np.arange(len(rows))
    found = Candidates(rows.short_place, who.group_names, dict(arrays))
    found.arrays |= {"origin": index, "experiment": index, "group": who.group}
    found.arrays["weight"] = np.ones(len(rows))
    arm = who.arm
    if who.experiment is not None:
        arm, arm_key = pairing.arms_of_tests(table, rows, roles, who, arrays)
        control_key = None if who.control is None else who.control.keys()
        found.arrays["experiment_key"] = who.experiment.keys()
        found.arrays["key"] = pairing.keys_of_tests(found["experiment_key"], arm_key, control_key)
        if arm is not who.arm:
            found.notes.append("Rows that share an experiment are read as its different arms.")
    for role, labels in (("experiment", who.experiment), ("arm", arm), ("control", who.control)):
        if labels is not None:
            found.arrays[role], found.names[role] = labels.codes, labels.names
    if who.age is not None:
        choose_snapshots(found, who.cells(who.arm, who.control), who.age, options.horizon)
    if who.arm is not None and who.control is None:
        controls = {name.casefold() for name in options.control or ("control",)}
        is_control = np.array([name.casefold() in controls for name in who.arm.names])
        found.leave_out(is_control[found["arm"]], "the row is the control's own")
    return found


def _from_arms(
    table: Table, rows: Rows, roles: Roles, who: Identity, options: ReadOptions
) -> Candidates:
    if who.experiment is None:
        raise InputError(f"The column {roles['experiment']!r} of {table.name} names no experiment.")
    arms = measures.arm_measures(rows, roles)
    pairs = pairing.pair_arms(table, rows, roles, who, arms, options)
    index, control = pairs.treatment, np.maximum(pairs.control, 0)
    experiment_key = who.experiment.keys()[index]
    arrays: dict[str, Array] = {
        **measures.difference(
            *({name: values[side] for name, values in arms.items()} for side in (control, index))
        ),
        "origin": index,
        "pair": pairs.control,
        "group": who.group[index],
        "weight": np.ones(len(index)) if pairs.turns is None else 1 / pairs.turns[index],
        "experiment": who.experiment.codes[index],
        "experiment_key": experiment_key,
        "key": pairing.keys_of_tests(experiment_key, pairs.arm_key[index], pairs.arm_key[control]),
        "arm": pairs.arm.codes[index],
        "control": pairs.arm.codes[control],
    }
    names = {"experiment": who.experiment.names, "arm": pairs.arm.names, "control": pairs.arm.names}
    found = Candidates(rows.short_place, who.group_names, arrays, names)
    if pairs.turns is not None:
        found.arrays["turns"] = pairs.turns[index]
        found.notes.append(
            "No control is named, so each arm takes a turn as control, and each pair counts in "
            "both directions. --control first takes each experiment's first row instead."
        )
    if who.age is not None:
        series = who.cells(who.arm)[index]
        # A test's last snapshot is the last that its control has too.
        unpaired = (pairs.control < 0).astype(float)
        kept = unpaired == least(series, unpaired)
        if pairs.turns is not None and who.arm is not None:
            series = combine(series, found["control"])
        found.take(kept)
        choose_snapshots(found, series[kept], who.age[index][kept], options.horizon)
    if options.by and (lone := found["pair"] < 0).any():
        found.leave_out(
            lone & _parted(who)[found["origin"]],
            f"--by {', '.join(options.by)} puts the experiment's arms in different segments. "
            "Give its arms one value, or use --context for a column that describes an arm",
        )
    found.leave_out(found["pair"] == pairing.NO_TREATMENT, ONE_ARM)
    found.leave_out(found["pair"] == pairing.NO_CONTROL, NO_CONTROL)
    return found


def _parted(who: Identity) -> Array:
    """Return which rows lack, in their segment, an arm that their experiment has in another."""
    assert who.experiment is not None
    arm = np.arange(len(who.group)) if who.arm is None else who.arm.codes
    metrics = np.unique([metric or "" for metric, _ in who.group_names], return_inverse=True)[1]

    def arms_in(cell: Integers) -> Array:
        counts: Array = np.bincount(cell[first_of_each(combine(cell, arm))])[cell]
        return counts

    return arms_in(who.cells()) < arms_in(combine(who.experiment.codes, metrics[who.group]))
