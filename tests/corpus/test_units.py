"""Tables of units and of bucket sums, in the shapes that users have."""

import errno
import re
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import splitbench as sb
from splitbench.corpus.units import batches, survey
from splitbench.corpus.units.assignment import value_order
from splitbench.corpus.units.ids import NO_ID, _id_keys
from splitbench.corpus.units.labels import _dictionary
from splitbench_plugins.units import cuped, post_stratified, winsorized
from tests.reduction.helpers import arrays, assert_same, corpus, reduce, rows


@sb.estimator(level="units")
def first_few(units):
    """Depends on the order in which units arrive."""
    return units.treatment.outcome[:9].mean() - units.control.covariate[:9].mean()


def summary(frame, **reading):
    return sb.read_corpus(frame, **reading).summarise()


@pytest.mark.parametrize("ids", [True, False])
@pytest.mark.parametrize("units", [40, 1500])
def test_row_order_and_the_metrics_unit_do_not_matter(ids, units):
    frame = corpus(3, units, outcome="revenue", zeros=0.5, strata=3, arms=3)
    frame = frame if ids else frame.drop(columns="unit")
    reducers = (cuped, post_stratified, first_few)
    expected = reduce(frame, *reducers)
    assert_same(reduce(frame.sample(frac=1, random_state=1), *reducers), expected)
    for factor in (1e-6, 1e6):
        scaled = frame.assign(outcome=frame.outcome * factor, covariate=frame.covariate * factor)
        [(_, ours)], [(_, plain)] = reduce(scaled, *reducers).groups, expected.groups
        for name, output in ours.reduced.items():
            np.testing.assert_allclose(output[0] / factor, plain.reduced[name][0], atol=1e-9)


def test_long_interleaved_arms_have_the_sums_of_their_own_units():
    frame = corpus(1, 40_000, arms=3, sessions=2).astype({"arm": str})
    assert_same(reduce(frame.sample(frac=1, random_state=0), cuped), reduce(frame, cuped))


def test_plain_estimates_do_not_depend_on_who_else_runs():
    frame = corpus(2, 1500, outcome="revenue", strata=3).drop(columns="unit")
    [(_, alone)], [(_, beside)] = reduce(frame).groups, reduce(frame, cuped, winsorized).groups
    np.testing.assert_allclose(alone.plain, beside.plain, atol=1e-12)
    [(_, laddered)] = reduce(frame, alphas=[0.9, 1]).groups
    np.testing.assert_allclose(laddered.plain[:, laddered.plan.rows(0.9)], alone.plain, atol=1e-12)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=8), st.integers(0, 9))
def test_value_order_is_lexicographic_even_where_values_nearly_tie(pool, seed):
    rng = np.random.default_rng(seed)
    columns = rng.choice(pool, (2, 3000)) * (1 + rng.integers(0, 4, (2, 3000)) * 2e-16)
    np.testing.assert_array_equal(value_order(*columns), np.lexsort(columns[::-1]))
    np.testing.assert_array_equal(value_order(columns[0]), columns[0].argsort(kind="stable"))


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
@pytest.mark.parametrize(
    "names", [["control", "variant-1"], ["a_test", "b_test", "ü"], [f"v{k:x}" for k in range(16)]]
)
def test_names_that_are_guessed_from_one_byte_are_exact(kind, names):
    cells = np.random.default_rng(0).choice(names, 70_003).tolist()
    last = names[0]
    for odd in (last, last[:-1] + "!", last + "x" * 256, last + "x", "", None):
        for row in (5000, 70_002):
            column = pa.array([*cells[:row], odd, *cells[row + 1 :]], kind)[2:]
            assert _dictionary(column).dictionary_decode().equals(column)


def test_a_metric_far_from_zero_keeps_its_digits():
    frame = corpus(2)
    shifted = frame.assign(outcome=frame.outcome + 1e7, covariate=frame.covariate + 1e7)
    np.testing.assert_allclose(
        arrays(reduce(shifted, cuped)), arrays(reduce(frame, cuped)), 0, 1e-7
    )


@pytest.mark.parametrize("ids", ["{}", "user-{}", "ü-0000-0000-{}"])
def test_every_kind_of_file_gives_the_frames_numbers(tmp_path, monkeypatch, ids):
    frame = corpus(7)
    frame = frame if ids == "{}" else frame.assign(unit=frame.unit.map(ids.format))
    expected = reduce(frame, cuped, first_few)
    monkeypatch.setattr(batches, "BATCH_ROWS", 500)
    monkeypatch.setattr("splitbench.tables.delimited.SMALL", 1 << 16)
    shuffled = frame.sample(frac=1, random_state=0)
    shuffled.to_csv(tmp_path / "streamed.csv", index=False)
    frame.to_parquet(tmp_path / "sorted.parquet", row_group_size=700)
    shuffled.to_parquet(tmp_path / "shuffled.parquet", row_group_size=700)
    frame.to_parquet(tmp_path / "hive", partition_cols=["experiment", "arm"])
    for name in ("streamed.csv", "sorted.parquet", "shuffled.parquet", "hive"):
        assert_same(reduce(tmp_path / name, cuped, first_few), expected)
    for source in (frame, shuffled):
        assert_same(reduce(source, cuped, first_few), expected)
    some = reduce(tmp_path / "shuffled.parquet", reading={"where": "experiment > 3"})
    assert_same(some, reduce(frame[frame.experiment > 3]))


def test_a_full_disk_while_sorting_rows_out_is_explained_and_leaves_nothing(tmp_path, monkeypatch):
    def full(*_args):
        raise OSError(errno.ENOSPC, "No space left on device")

    corpus(7).sample(frac=1, random_state=0).to_parquet(tmp_path / "u.parquet", row_group_size=300)
    monkeypatch.setattr(batches, "BATCH_ROWS", 500)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("pickle.dump", full)
    with pytest.raises(sb.InputError, match=r"No space left on device\. Set TMPDIR"):
        reduce(tmp_path / "u.parquet")
    assert [path.name for path in tmp_path.iterdir()] == ["u.parquet"]


def test_rows_that_share_a_unit_are_summed_and_stay_together():
    frame = corpus(3, sessions=3)
    sessions = frame.loc[frame.index.repeat(frame.denominator)]
    sessions = sessions.assign(outcome=sessions.outcome / sessions.denominator, denominator=1)
    found = reduce(sessions.sample(frac=1, random_state=0), cuped, winsorized)
    assert_same(found, reduce(frame, cuped, winsorized))
    assert "were summed" in " ".join(found.notes)


def test_a_unit_is_one_whether_a_file_writes_17_or_17_point_0(tmp_path):
    frame = corpus(2)
    later = frame.assign(outcome=frame.outcome[::-1].to_numpy())
    frame.to_csv(tmp_path / "monday.csv", index=False)
    later.astype({"unit": float}).to_csv(tmp_path / "tuesday.csv", index=False)
    assert_same(reduce(tmp_path, cuped), reduce(pd.concat([frame, later]), cuped))


def test_bad_rows_and_tests_are_left_out_and_counted():
    frame = corpus(6).astype({"arm": object})
    frame.loc[:4, "outcome"], frame.loc[10:11, "arm"] = np.nan, None
    frame.loc[(frame.experiment == 2) & (frame.arm == "control"), "arm"] = "other"
    frame.loc[frame.experiment == 3, "outcome"] = 0.0
    frame = frame[(frame.experiment != 4) | (frame.unit % 25 == 0)]
    found = reduce(frame)
    [(tests, _)] = found.groups
    assert list(tests.experiment_id) == ["1", "5", "6"]
    assert list(tests.n_control) == [293, 300, 300]
    said = " ".join([*found.notes, *tests.notes])
    for part in (
        "5 rows in which 'outcome' is empty",
        "2 rows in which 'arm' is empty",
        "2 tests (first at experiment 2): the experiment has no control",
        "1 test (experiment 3): the standard error is zero",
        "1 test with an arm of fewer than 20 units, too small to split at α = 0.9. --alpha 0.8 ",
    ):
        assert part in said
    assert "4" in reduce(frame, alphas=[0.8, 1]).groups[0][0].experiment_id


@pytest.mark.parametrize(
    ("change", "reading", "message"),
    [
        ({"arm": lambda f: f.arm.cat.rename_categories(["A", "B"])}, {}, "Its arms are: A, B"),
        ({"outcome": lambda f: f.outcome.mask(f.unit == 700, np.inf)}, {}, "row 700.*infinite"),
        ({"outcome": lambda f: f.unit.astype(str).replace("9", "x")}, {}, "row 9.*not a number"),
        ({"denominator": -1}, {}, "row 1, column 'denominator'.*negative"),
        ({"stratum": lambda f: f.unit, "unit": lambda f: f.unit // 2}, {}, "only one"),
        ({"age": lambda f: f.unit}, {"context": "age"}, "one value for each test"),
        ({}, {"context": "outcome"}, "leak"),
        ({"kind": lambda f: f.arm}, {"by": "kind"}, "--by kind puts the experiment's arms in"),
        ({"arm": lambda f: f.arm.astype(str).mask(f.unit // 50 == 9, "Variant-1")}, {}, "spelling"),
        ({"unit": lambda f: (f.unit + 10**7).map(lambda x: f"{x * 1e6:.5E}")}, {}, "rounded"),
        ({"snapshot": 1}, {}, "cannot be snapshots"),
        ({"arm": lambda f: f.unit}, {}, "600 arms, and the limit"),
        (
            {"experiment": lambda f: f.unit % 30 + 30 * f.experiment},
            {},
            "--alpha 0.8 would keep them",
        ),
        ({"experiment": 1, "stratum": lambda f: f.unit}, {}, "1,200 strata"),
    ],
)
def test_bad_input_is_refused_with_its_cause(change, reading, message):
    frame = corpus(2).assign(**change)
    with pytest.raises(sb.InputError, match=message):
        reduce(frame, cuped, reading=reading)


def test_an_experiment_past_the_limit_is_refused_before_its_units_are_read(monkeypatch):
    monkeypatch.setattr(survey, "MAX_ROWS", 500)
    with pytest.raises(sb.InputError, match=r"limit of 500 rows\. Sum them by bucket"):
        reduce(corpus(2).assign(outcome="never converted"))


def test_reading_options_mean_what_they_do_for_summaries():
    frame = corpus(4, arms=3)
    frame = frame.assign(team=frame.experiment % 2, size=frame.experiment * 1.5, old=frame.unit % 2)
    keys = ["experiment", "arm", "team", "size", "old"]
    by_arm = frame.groupby(keys, observed=True).outcome.agg(n="size", mean="mean", sd="std")
    for more in (
        {"scale": "relative", "lower_is_better": True, "weight": "size"},
        {"weight": "precision", "control": "variant-2"},
        {"control": "each"},
    ):
        reading = {"by": "old", "context": "team", **more}
        ours, theirs = (
            found.to_frame().sort_values(["segment", "experiment", "arm", "control"])
            for found in (summary(frame, **reading), sb.read_corpus(by_arm, **reading))
        )
        pd.testing.assert_frame_equal(ours.reset_index(drop=True), theirs.reset_index(drop=True))


def test_covariances_between_metrics_come_from_units_and_from_buckets():
    frame = corpus(1, 900).rename(columns={"outcome": "a", "covariate": "b"})
    parts = [arm.a.cov(arm.b) / 900 for _, arm in frame.groupby("arm", observed=True)]
    long = frame.melt(["arm", "unit"], ["a", "b"], "metric", "outcome").sample(
        frac=1, random_state=0
    )
    products = {f"sum_{x}_{y}": frame[x] * frame[y] for x, y in ("aa", "ab", "bb")}
    sums = pd.DataFrame({"n": 1, "sum_a": frame.a, "sum_b": frame.b, **products})
    sums = sums.groupby([frame.arm, (frame.unit % 50).rename("bucket")], observed=True).sum()
    for table, columns in ((frame, {"outcome": ["a", "b"]}), (long, {}), (sums, {})):
        a, b = summary(table, columns=columns, lower_is_better="b").groups
        assert [*a.covariance["b"], *b.covariance["a"]] == approx([-sum(parts)] * 2)
        assert a.control_covariance["b"] == approx(-parts[0])
    assert not summary(long.drop(columns="unit")).groups[0].covariance


def documented_sums(units):
    page = (Path(__file__).parents[2] / "docs" / "units.md").read_text(encoding="utf-8")
    [sql] = re.findall(r'query = """(.*?)"""', page, re.DOTALL)
    database = duckdb.connect()
    database.register("exposures", units)
    return database.sql(sql).df(), database


def test_the_documented_sql_gives_the_board_of_the_units():
    frame = corpus(12, 600)
    sums, database = documented_sums(frame)
    bucketed = database.sql("SELECT *, hash(experiment, unit) % 256 AS bucket FROM exposures").df()
    methodologies = ["cuped", "regression-adjusted", "shrinkage", "cuped+significant"]
    ours = sb.leaderboard(sums, methodologies, full_sample=True).to_frame()
    theirs = sb.leaderboard(bucketed, methodologies, full_sample=True, columns={"bucket": "bucket"})
    pd.testing.assert_frame_equal(ours, theirs.to_frame(), atol=1e-10)
    # With other buckets it is another random deal of the same units.
    dealt = rows(sb.leaderboard(frame, ["cuped"]))["cuped"]["relative"]
    assert (
        dealt["low"]
        < rows(sb.leaderboard(sums, ["cuped"]))["cuped"]["relative"]["estimate"]
        < dealt["high"]
    )
    assert "only the sums of buckets" in reduce(sums, winsorized).skipped["winsorized"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda s: pd.concat([s, s.iloc[:1]]), "a bucket that this arm already has"),
        (lambda s: s.drop(columns="sum_outcome_covariate"), "needs the column sum_outcome_cov"),
        (lambda s: s.assign(sum_outcome_outcome=0.0), "too small to be the sum of squares"),
        (lambda s: s.assign(sum_outcome=np.nan), "is not a sum"),
        (lambda s: s[s.bucket < 12], "fewer than 20 buckets"),
    ],
)
def test_sums_that_cannot_be_right_are_refused(spoil, message):
    with pytest.raises(sb.InputError, match=message):
        reduce(spoil(documented_sums(corpus(1))[0]), cuped)


def sessions():
    frame = corpus(4, 100).rename(columns={"unit": "who"})
    frame = frame.loc[frame.index.repeat(3)]
    return frame.assign(day=np.arange(len(frame)) % 30, design=frame.arm)


@pytest.mark.parametrize("order", [slice(None), np.random.default_rng(0).permutation(2400)])
def test_rows_that_were_randomised_together_are_not_split_apart_unasked(order, tmp_path):
    sessions().iloc[order].to_parquet(tmp_path / "sessions.parquet")
    for source in (sessions().iloc[order], tmp_path / "sessions.parquet"):
        with pytest.raises(sb.InputError, match="--column unit=who"):
            sb.read_corpus(source)
        for unit, n in (("who", 100), ("", 300)):
            [tests] = sb.read_corpus(source, columns={"unit": unit}).summarise().groups
            assert set(tests.n_control) == {n}


def test_columns_that_describe_an_arm_a_day_or_a_long_tables_units_are_no_clusters():
    frame = sessions()
    assert sb.read_corpus(frame.drop(columns="who")).summarise().groups
    long = frame.assign(metric=np.arange(len(frame)) % 3)
    assert len(sb.read_corpus(long).summarise().groups) == 3


def test_rounding_in_bucket_sums_far_from_zero_fails_no_methodology():
    frame = corpus(5, 2000, outcome="normal")
    y, x = frame.outcome + 1e5, frame.covariate + 1e5
    terms = {"outcome": y, "covariate": x, "outcome_outcome": y * y}
    terms |= {"covariate_covariate": x * x, "outcome_covariate": y * x}
    summed = {f"sum_{name}": values for name, values in terms.items()}
    frame = frame[["experiment", "arm"]].assign(bucket=frame.unit % 20, n=1, **summed)
    sums = frame.groupby(["experiment", "arm", "bucket"], observed=True).sum().reset_index()
    assert not reduce(sums, cuped).failed


def test_only_ids_that_are_written_as_integers_are_keyed_as_integers():
    same = ["0", "7", "-7", " 12 ", "9223372036854775807"]
    other = ["-0", "07", "--7", "7-", "-x", "7.5", "1" * 20, "u7"]
    keys = _id_keys(pa.array([*same, *other, None, "", "NA"]))
    assert keys[:5].tolist() == _id_keys(pa.array(map(int, same))).tolist()
    assert keys[:5].tolist() == _id_keys(pa.array(same)).tolist()
    assert len(set(keys[:-2])) == len(keys) - 2 and set(keys[-3:]) == {NO_ID}


def test_unbroken_and_interleaved_experiments_named_in_text_read_alike(monkeypatch, tmp_path):
    frame = corpus(8, 60).astype({"experiment": str, "arm": str})
    reading = {"where": "experiment <> '3' and unit <> 600", "context": ["experiment"]}
    expected = reduce(frame, cuped, reading=reading)
    monkeypatch.setattr(batches, "BATCH_ROWS", 100)
    monkeypatch.setattr(batches, "READ_ROWS", 70)
    monkeypatch.setattr(survey, "READ_ROWS", 70)
    shuffled = frame.sample(frac=1, random_state=0)
    shuffled.to_parquet(tmp_path / "shuffled.parquet")
    for source in (frame, shuffled, tmp_path / "shuffled.parquet"):
        assert_same(reduce(source, cuped, reading=reading), expected)
