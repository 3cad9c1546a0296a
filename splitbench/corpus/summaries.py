"""Read a table of tests or of arms into a corpus."""

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Integers, indices
from splitbench.contract.errors import InputError
from splitbench.corpus import exports, measures, pairing
from splitbench.corpus.assembly import assemble
from splitbench.corpus.candidates import NO_CONTROL, ONE_ARM, OWN_ROW, Candidates, parted_by
from splitbench.corpus.checks.precision import check_rounding
from splitbench.corpus.checks.reported import compare_with_reported
from splitbench.corpus.choices import chosen_metrics, combine, first_of_each
from splitbench.corpus.corpus import Corpus, SummaryCorpus
from splitbench.corpus.identity import Identity, least, metric_labels
from splitbench.corpus.measures import Measures
from splitbench.corpus.repairs import increments, repeats, sums, totals
from splitbench.corpus.repairs.names import A_COPY, A_ROUNDED_COPY, A_TOTAL
from splitbench.corpus.repairs.pools import pooled_rows
from splitbench.corpus.repairs.spellings import merge_spellings
from splitbench.corpus.roles import Roles
from splitbench.corpus.sheet import Converted, Sheet, spare_columns
from splitbench.corpus.snapshots import choose_snapshots
from splitbench.corpus.suggestions import likely_column
from splitbench.corpus.units_of_measure import currencies, require_percent_on_all, written_signs
from splitbench.phrases import listing
from splitbench.tables import FILENAME, Rows, Table


# Unusable numbers make NaN here, and the last stage counts them.
@np.errstate(all="ignore")
def read_summaries(source: Corpus) -> SummaryCorpus:
    sheet = _sheet_of(source)
    totals.drop_headers(sheet)
    exports.keep_whole_rows(sheet)
    roles, read = sheet.roles, len(sheet.rows)
    totals.drop_labelled_totals(sheet)
    merge_spellings(sheet)
    metric = metric_labels(sheet.rows, roles)
    metrics = [] if metric is None else metric.names.tolist()
    wanted = chosen_metrics(metrics, sheet.options)
    if metric is not None and sheet.options.metric:
        kept = np.isin(metric.names, wanted)[metric.codes]
        sheet.rows, metric = sheet.rows.filter(kept), metric.take(kept)
    options = exports.with_directions(sheet.options, sheet.rows, roles, metric)
    totals.drop_non_arms(sheet)
    sums.drop_sums(sheet)
    found = (_from_arms if roles.shape == "arms" else _from_tests)(sheet, *_one_row_each(sheet))
    _note_units(sheet, found)
    compare_with_reported(sheet, found)
    check_rounding(sheet, found)
    if roles.shape == "tests" and "mean_control" in roles and "mean_treatment" in roles:
        exports.mark_relative(found, sheet.numbers("mean_treatment")[found["origin"]])

    rows, origin, context = sheet.rows, found["origin"], sheet.extra.context
    usable = origin[np.isfinite(found["estimate"])] if sheet.extra.names else origin
    if (weight := sheet.extra.weights(rows, usable)) is not None:
        found.arrays["weight"] = found["weight"] * weight[origin]
    found.by_origin["context"] = {name: _context(rows, context[name], usable) for name in context}
    found.notes[:0] = sheet.notes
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
    if not roles.all("arm", "pair") and len(table.sources) == 1:
        guess = likely_column("experiment", table.columns) or "NAME"
        raise InputError(
            f"Each row of {table.name} is an arm, but no column says of which experiment. "
            f"Add --column experiment={guess}."
        )
    return attrs.evolve(roles, columns={"experiment": (FILENAME,), **roles.columns})


def _sheet_of(source: Corpus) -> Sheet:
    table, roles, options = source.table, source.roles, source.options
    by_file = (roles.layout.file_is_experiment and len(table.sources) > 1) or "pair" in roles
    if "experiment" not in roles and (by_file or roles.shape == "arms"):
        roles = _one_experiment_a_file(table, roles)
    if options.horizon is not None and "snapshot" not in roles:
        raise InputError("--horizon needs snapshots. Name their column: --column snapshot=NAME.")
    extra, spare = source.board_columns, spare_columns(table, source.unused_columns)
    own = filter(None, map(table.find, [*roles.layout.only, *filter(None, [roles.layout.change])]))
    others = [roles[role] for role in roles.columns if role not in roles.amounts]
    others += [*extra.names, *own, *spare]
    rows = table.read([*roles.all(), *others], set(roles.all()) - set(others))
    variances = roles.all("variance", "variance_control", "variance_treatment")
    in_percent = (table.column(name, "It was given to --percent.") for name in options.percent)
    divisors = {name: 100.0 ** (1 + (name in variances)) for name in in_percent}
    rows = Converted(rows.chunks, rows.date_order, rows.filtered, divisors)
    return Sheet(table=table, roles=roles, options=options, extra=extra, rows=rows, spare=spare)


def _read(sheet: Sheet) -> tuple[Identity, Measures]:
    rows, roles = sheet.rows, sheet.roles
    who = Identity.read(rows, roles, metric_labels(rows, roles), sheet.extra.segments(rows))
    if roles.shape != "arms":
        numbers = measures.row_measures(sheet.table, rows, roles, sheet.options.interval_level)
    elif who.experiment is None:
        name = sheet.table.name
        raise InputError(f"The column {roles['experiment']!r} of {name} names no experiment.")
    else:
        numbers = measures.arm_measures(rows, roles)
    if "pair" in roles:
        who, sign, without = exports.with_pairs(sheet, who)
        numbers["estimate"] = sign * numbers["estimate"]
        if without.any() and not without.all():
            sheet.drop(without, "neither arm of its pair is the control")
            return _read(sheet)
    return who, numbers


def _one_row_each(sheet: Sheet) -> tuple[Identity, Measures]:
    """Read the rows, with one for each test or arm at each age: sum days, and drop copies."""
    who, numbers = _read(sheet)

    def without(rows: Array | None, why: str) -> tuple[Identity, Measures]:
        if rows is None or not rows.any():
            return who, numbers
        sheet.drop(rows, why)
        return _read(sheet)

    who, numbers = without(pooled_rows(sheet, who, numbers), A_TOTAL)
    time = sheet.roles.get("date") or sheet.roles.get("snapshot")
    if sheet.options.repeats == "sum" or (
        sheet.roles.layout.dates_are_cohorts
        and time
        and increments.contradiction_by(sheet, time, who, numbers)
    ):
        numbers = increments.add_up(sheet, who, numbers)
        return _read(sheet)[0], numbers
    who, numbers = without(repeats.rounded_rows(sheet, who, numbers), A_ROUNDED_COPY)
    who, numbers = without(repeats.copied_rows(sheet, who, numbers), A_COPY)
    if who.age is not None and sheet.options.repeats != "keep":
        increments.require_running_totals(sheet, who, numbers)
    return who, numbers


def _note_units(sheet: Sheet, found: Candidates) -> None:
    """Check that a test's columns are in one unit, and hand on each test's currency."""
    roles, rows = sheet.roles, sheet.rows
    amounts = tuple(roles[role] for role in roles.amounts)
    signs = written_signs(rows, amounts)
    marked = [name for name, own in signs.items() if (own == "%").any()]
    marked += map(sheet.table.column, sheet.options.percent)
    require_percent_on_all(found, amounts, marked)
    if amounts and (own := currencies(rows, signs, sheet.labels("currency"))) is not None:
        found.arrays["currency"] = own[found["origin"]]
        if "pair" in found:
            found.arrays["currency_control"] = own[found["pair"]]


def _from_tests(sheet: Sheet, who: Identity, arrays: Measures) -> Candidates:
    rows, options = sheet.rows, sheet.options
    index = indices(len(rows))
    found = Candidates(rows.short_place, who.group_names, dict(arrays))
    found.arrays |= {"origin": index, "row": rows.row, "experiment": index, "group": who.group}
    found.arrays["weight"] = np.ones(len(rows))
    arm = who.arm
    if who.experiment is not None:
        arm, arm_key = pairing.arms_of_tests(who, arrays)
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
        found.leave_out(is_control[found["arm"]], OWN_ROW)
    return found


def _from_arms(sheet: Sheet, who: Identity, arms: Measures) -> Candidates:
    assert who.experiment is not None
    rows, options = sheet.rows, sheet.options
    pairs = pairing.pair_arms(sheet, who, arms, exports.baseline_ranks(sheet, who))
    index, control = pairs.treatment, np.maximum(pairs.control, 0)
    experiment_key = who.experiment.keys()[index]
    arrays: dict[str, Array] = {
        **measures.difference(
            *({name: values[side] for name, values in arms.items()} for side in (control, index))
        ),
        "origin": index,
        "row": rows.row[index],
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
        found.leave_out(lone & _parted(who)[found["origin"]], parted_by(options.by))
    found.leave_out(found["pair"] == pairing.NO_TREATMENT, ONE_ARM)
    if (lacking := found["pair"] == pairing.NO_CONTROL).any():
        counts = np.bincount(found["arm"][lacking])
        common = pairs.arm.names[np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]]
        found.notes.append(f"Experiments with no control have the arms {listing(common, 8)}.")
        found.leave_out(lacking, NO_CONTROL)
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
