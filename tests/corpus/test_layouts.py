"""Known exports, and intervals in place of standard errors."""

import numpy as np
import pandas as pd
import pytest
import tea_tasting

import splitbench as sb


def test_asos(real_data):
    corpora = [sb.read_corpus(real_data(f"asos.{suffix}")) for suffix in ("csv", "parquet")]
    assert [len(tests) for tests in corpora[0].groups] == [99, 94, 94, 94]
    assert "058875" in corpora[0].groups[0].experiment_id
    pd.testing.assert_frame_equal(*(corpus.to_frame() for corpus in corpora))

    table = pd.read_parquet(real_data("asos.parquet")).query("metric_id == 1")
    last = table.sort_values("time_since_start").groupby(["experiment_id", "variant_id"]).tail(1)
    assert sorted(corpora[1].groups[0].estimate) == sorted(last["mean_t"] - last["mean_c"])


def test_upworthy(real_data):
    path, sound = real_data("upworthy.csv"), "test_week not between 201325 and 201401"
    corpus = sb.read_corpus(path, where=sound, control="first")
    assert len(corpus.groups[0]) + sum(left.tests for left in corpus.left_out) == 14_543
    with pytest.raises(sb.InputError, match="would leak"):
        sb.read_corpus(path, context="winner")


def test_growthbook_files_are_experiments(tmp_path):
    header = '"metric","variation","users","totalValue","perUserValue","perUserValueStdDev",'
    for name in ("banner", "search"):
        (tmp_path / f"{name}.csv").write_text(
            f'{header}"percentChange"\n"Orders","Control",100,0,0,,\n'
            '"Orders","Variation 1",100,4,0.04,0.2,0.01\n'
        )
    frame = sb.read_corpus(tmp_path).to_frame()
    assert frame["experiment"].tolist() == ["banner", "search"]
    np.testing.assert_allclose(frame[["estimate", "std_error"]], [[0.04, 0.02]] * 2)


def test_statsig_reads_the_topline_and_tells_metric_types_apart():
    table = pd.DataFrame(
        {
            "name": "banner",
            "experiment_group": group,
            "metric_type": kind,
            "metric_name": "buy",
            "metric_dimension": dimension,
            "end_date": "2024-03-01",
            "units": 1000,
            "mean": mean + (group == "Test") * (1 if dimension == "ios" else 0.5),
            "stderr": error,
        }
        for group, mean, error in (("Control", 2, 0.3), ("Test", 2, 0.4))
        for kind in ("event_count", "event_dau")
        for dimension in ("!statsig_topline", "ios")
    )
    frame = sb.read_corpus(table).to_frame()
    assert frame["metric"].tolist() == ["buy (event_count)", "buy (event_dau)"]
    np.testing.assert_allclose(frame[["estimate", "std_error"]], [[0.5, 0.5]] * 2)


@pytest.mark.parametrize(
    "table",
    [
        {"yi": [2], "vi": [9]},
        {"yi": [2], "sei": [3]},
        {
            "metric_alias": "orders",
            "ate": [2, 5],
            "std_error": [3, 1],
            "dimension_name": ["__total_dimension", "city"],
        },
        {
            "name": ["gate"],
            "rule": "everyone",
            "metric_name": "orders",
            "ctrl_units": 9,
            "ctrl_mean": 1,
            "ctrl_stderr": 1.8,
            "test_units": 9,
            "test_mean": 3,
            "test_stderr": 2.4,
        },
        {
            "absolute_difference": [True],
            "difference": 2,
            "std_err": 50,
            "ci_lower": 2 - 3 * 1.959964,
            "ci_upper": 2 + 3 * 1.959964,
        },
        {"estimate": [2], "low": [2 - 3 * 1.644854], "high": [np.inf]},
    ],
)
def test_exports_of_tests(table):
    frame = sb.read_corpus(table, interval_level=0.95).to_frame()
    np.testing.assert_allclose(frame[["estimate", "std_error"]], [[2, 3]], rtol=1e-6)


def test_tea_tasting_needs_the_level_and_absolute_bounds():
    experiment = tea_tasting.Experiment(orders=tea_tasting.Mean("orders", use_t=False))
    table = experiment.analyze(tea_tasting.make_users_data(rng=1, n_users=500)).to_pandas()
    with pytest.raises(sb.InputError, match="--interval-level"):
        sb.read_corpus(table)
    [tests] = sb.read_corpus(table, interval_level=0.95).groups
    np.testing.assert_allclose(tests.estimate / np.sqrt(tests.variance), table["statistic"])

    ends = {"estimate": "", "low": "_ci_lower", "high": "_ci_upper"}
    columns = {role: f"rel_effect_size{end}" for role, end in ends.items()}
    with pytest.raises(sb.InputError, match="log scale"):
        sb.read_corpus(table, interval_level=0.95, columns=columns)


def test_rounded_bounds_pass_and_bayesian_ones_do_not():
    table = {"estimate": [0.02], "low": [0.01], "high": [0.04]}
    assert len(sb.read_corpus(table, interval_level=0.9).groups[0]) == 1
    with pytest.raises(sb.InputError, match="Bayesian"):
        sb.read_corpus(table | {"Chance to beat control": [0.99]}, interval_level=0.9)
