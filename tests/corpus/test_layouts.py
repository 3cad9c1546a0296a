"""Known exports, and intervals in place of standard errors."""

import re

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


def test_growthbooks_baseline_has_any_name_and_its_dates_are_cohorts():
    table = pd.DataFrame(
        {
            "date": np.repeat(["2024-01-01", "2024-01-02"], 2),
            "variation": ["Old", "Control"] * 2,
            "users": [300, 300, 100, 100],
            "perUserValue": [1.0, 2.0, 1.0, 6.0],
            "perUserValueStdDev": 20.0,
            "percentChange": [None, 1, None, 5],
        }
    )
    for rows in (table, table[::-1]):
        [test] = sb.read_corpus(rows).to_frame().itertuples()
        assert (test.control, test.n_control, test.estimate) == ("Old", 400, 2)


def test_growthbooks_shrunk_intervals_are_no_contradiction():
    lift = np.random.default_rng(0).normal(0, 0.03, 50)
    share, std_error = np.linspace(0.3, 0.9, 50), 0.02
    reach = 1.96 * std_error * np.sqrt(share)
    common = {"experiment": range(50), "users": 5000, "perUserValueStdDev": 1.0}
    treated = {"variation": "B", "perUserValue": 1 + lift, "percentChange": share * lift}
    treated |= {"percentChangeCILower": share * lift - reach, "chanceToBeatControl": 0.5}
    treated["percentChangeCIUpper"] = share * lift + reach
    arms = ({"variation": "A", "perUserValue": 1.0}, treated)
    table = pd.concat(pd.DataFrame(common | arm) for arm in arms)
    assert not sb.inspect(table).concerns
    assert sb.read_corpus(table.assign(perUserValueStdDev=0.4)).groups[0].contradiction


def test_tea_tastings_pairs_are_read_against_the_control():
    users = tea_tasting.make_users_data(rng=1, n_users=600, return_type="pandas")
    users["variant"] = np.tile(["blue", "control", "red"], 200)
    experiment = tea_tasting.Experiment(orders=tea_tasting.Mean("orders"))
    table = experiment.analyze(users, all_variants=True).to_pandas()
    frame = sb.read_corpus(table, interval_level=0.95).to_frame().set_index("arm")
    means = users.groupby("variant").orders.mean()
    assert frame.estimate.to_dict() == pytest.approx((means - means["control"])[::2].to_dict())
    assert frame.experiment.nunique() == 1
    with pytest.raises(sb.InputError, match="--control NAME"):
        sb.read_corpus(table.replace("control", "old", regex=True), interval_level=0.95)


def test_relative_effects_are_not_divided_again():
    table = {"metric_alias": "orders", "control_variant_mean": [50, 200], "std_error": [0.02, 0.01]}
    table |= {"treatment_variant_mean": [51, 198], "ate": [0.02, -0.01]}
    assert sb.read_corpus(table, scale="relative").to_frame().estimate.tolist() == [0.02, -0.01]
    mixed = table | {"ate": [0.02, -2], "std_error": [0.02, 2]}
    assert sb.read_corpus(mixed).to_frame().std_error.tolist() == [1, 2]


def test_upworthys_weeks_have_years(real_data):
    years = pd.read_csv(real_data("upworthy.csv")).test_week // 100
    corpus = sb.read_corpus(real_data("upworthy.csv"), by="year")
    assert [tests.segment for tests in corpus.groups] == sorted(set(years.astype(str)))


@pytest.mark.parametrize(
    "dates", [[202402, 202451], ["2024-01", "2024-12"], ["2024-W02", "2024-W51"]]
)
def test_weeks_and_months_have_months(dates):
    groups = sb.read_corpus({"date": dates, "estimate": 1, "se": 1}, by="month").groups
    assert [tests.segment for tests in groups] == ["2024-01", "2024-12"]


def test_the_horizon_advised_for_asos_keeps_as_many_tests_as_it_says(real_data):
    [advice] = [n for n in sb.read_corpus(real_data("asos.csv"), horizon=14).notes if "most" in n]
    age, kept = re.search(r"--horizon (\S+) keeps the most: (\d+)", advice).groups()
    corpus = sb.read_corpus(real_data("asos.csv"), horizon=age)
    assert sum("horizon" in x.reason and x.tests for x in corpus.left_out) == 396 - int(kept)
    assert len(corpus.groups[0]) > 62


def test_a_plugin_file_offers_a_layout(tmp_path):
    (tmp_path / "acme.py").write_text(
        "import splitbench as sb\n\n@sb.table_layout\ndef acme(columns):\n"
        "    return [sb.Layout('Acme', {'estimate': 'gain', 'std_error': 'wobble'})]\n"
    )
    table = {"gain": [1, -2], "wobble": [1, 2]}
    assert sb.leaderboard(table, ["shrinkage"], plugins=tmp_path / "acme.py").boards[0].tests == 2
