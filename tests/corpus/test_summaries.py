"""Tables of tests and of arms."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import splitbench as sb
from splitbench.corpus import choices, pairing
from splitbench.corpus.options import ReadOptions

ARMS = pd.DataFrame(
    {
        "experiment": ["a", "b", "a", "a", "b"],
        "arm": ["red", "Control", "control", "blue", "red"],
        "n": [100, 400, 200, 50, 300],
        "mean": [11.0, 20.0, 10.0, 13.0, 19.0],
        "sd": [2.0, 4.0, 1.0, 3.0, 6.0],
        "team": ["x", "y", "x", "x", "y"],
    }
)


def read(table, **options):
    [tests] = sb.read_corpus(table, **options).groups
    return tests


def refused(table, message, **options):
    with pytest.raises(sb.InputError, match=message):
        sb.read_corpus(table, **options)


def test_arms_agree_with_welchs_test():
    tests = read(ARMS, context="team")
    assert tests.experiment_id.tolist() == ["a", "a", "b"]
    assert tests.row.tolist() == [1, 4, 5]
    assert tests.context["team"].tolist() == ["x", "x", "y"]
    arms = ARMS[["mean", "sd", "n"]].to_numpy()
    welch = stats.ttest_ind_from_stats(*arms[[0, 3, 4]].T, *arms[[2, 2, 1]].T, equal_var=False)
    np.testing.assert_allclose(tests.estimate / np.sqrt(tests.variance), welch.statistic)
    np.testing.assert_allclose(tests.control_variance, [1 / 200, 1 / 200, 16 / 400])


def test_counts_agree_with_their_units_and_with_pairs():
    control, treatment = np.arange(40) < 7, np.arange(60) < 21
    long = read({"arm": [0, 1], "n": [40, 60], "successes": [7, 21]})
    wide = read({"n_c": [40], "n_t": [60], "control_successes": [7], "successes_treatment": [21]})
    welch = stats.ttest_ind(treatment * 1.0, control * 1.0, equal_var=False)
    for tests in (long, wide):
        np.testing.assert_allclose(tests.estimate / np.sqrt(tests.variance), welch.statistic)
        assert (tests.successes_control, tests.successes_treatment) == (7, 21)


def test_choosing_the_control():
    assert read(ARMS, control="red").estimate.tolist() == [-1, 2, 1]
    assert read(ARMS, control="first").control.tolist() == ["red", "red", "Control"]
    assert len(read(ARMS, control="each")) == 8
    flagged = ARMS.assign(is_control=[False, False, False, True, True])
    assert read(flagged).control.tolist() == ["blue", "blue", "red"]
    renamed = ARMS.assign(arm=["red", "old", "holdout", "blue", "red"])
    assert read(renamed, control=["old", "holdout"]).estimate.tolist() == [1, 3, -1]
    refused(renamed, "Its arms are: blue, holdout, old, red.*--control NAME")
    refused(ARMS.replace("blue", "CONTROL"), "one of two controls")


def test_unnamed_arms_take_turns():
    tests = read(ARMS.drop(columns="arm"))
    assert sorted(tests.estimate) == [-3, -2, -1, -1, 1, 1, 2, 3]
    np.testing.assert_allclose(np.add.reduceat(tests.weight, tests.starts), [2, 1])
    assert len(set(tests.key)) == 8
    assert read(ARMS.drop(columns="arm"), control="first").estimate.tolist() == [-1, 2, -1]


def test_what_is_left_out_is_counted():
    more = pd.DataFrame(
        [
            ("no control", "red", 10, 1, 1),
            ("no control", "blue", 10, 1, 1),
            ("alone", "control", 10, 1, 1),
            ("a", "tiny", 1, 1, 1),
            ("a", "no mean", 10, np.nan, 1),
            ("a", "no sd", 10, 1, np.inf),
            ("flat", "control", 10, 1, 0),
            ("flat", "red", 10, 2, 0),
        ],
        columns=ARMS.columns[:5],
    )
    corpus = sb.read_corpus(pd.concat([ARMS, more]))
    assert corpus.groups[0].estimate.tolist() == [1, 3, -1]
    assert [(left.tests, left.first) for left in corpus.left_out] == [
        (1, "row 8"),
        (2, "row 6"),
        (1, "row 9"),
        (1, "row 10"),
        (1, "row 11"),
        (1, "row 13"),
    ]
    assert corpus.groups[0].notes[-1] == "Left out 1 test (row 13): the standard error is zero."


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"estimate": [1, 2], "std_error": [1, -1]}, "row 2, column 'std_error': '-1' is negative"),
        ({"estimate": [1], "std_error": [0]}, "no usable test.*is zero"),
        ({"arm": [0, 1], "n": [5, 5], "successes": [6, 1]}, "more than the number of units"),
        ({"arm": [0, 1], "n": [5, 5], "successes": [0.2, 0.4]}, "is not a count"),
        ({"test": [1, 1], "n": [5, 5], "successes": [1, 2]}, "--column experiment=test"),
        (ARMS.assign(experiment=["a", None, "a", "a", "b"]), "row 2.*names no experiment"),
        (
            pd.concat([ARMS, ARMS[:1].assign(n=7)]),
            "row 6 repeats the table, row 1.*Columns not in use: team",
        ),
        ({"experiment": [1, 1], "estimate": [2, 2], "variance": [3, 3]}, "row 2 repeats"),
        (
            {"experiment": 1, "Date": ["2024-01-01", "2024-01-02"], "estimate": [1, 2], "se": 1},
            "--column snapshot=Date",
        ),
        ({"Lift": [1], "lift_se": [1]}, "--column estimate=Lift --column std_error=lift_se"),
    ],
)
def test_bad_tables(table, message):
    refused(table, message)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"wehre": "true"}, "Did you mean 'where'"),
        ({"columns": {"estimat": "mean"}}, "Did you mean 'estimate'"),
        ({"columns": {"estimate": "mean", "outcome": "n"}}, "No kind of table"),
        ({"scale": "log"}, "--scale must be"),
        ({"horizon": 7}, "needs snapshots"),
        ({"lower_is_better": "latency"}, "no named metrics"),
        ({"context": "mean"}, "would leak"),
        ({"by": "mean"}, "would leak"),
        ({"weight": "mean"}, "would leak"),
        ({"interval_level": 95}, "such as 0.95"),
        ({"correlation": 0.5}, "several metrics"),
    ],
)
def test_bad_options(options, message):
    refused(ARMS, message, **options)


def test_limits(monkeypatch):
    monkeypatch.setattr(pairing, "MAX_TURNS", 7)
    monkeypatch.setattr(choices, "MAX_GROUPS", 1)
    refused(ARMS, "makes 8 tests, and the limit is 7", control="each")
    refused(ARMS, "2 metrics × segments", by="team")


def test_likely_mistakes_become_notes():
    table = pd.DataFrame({"campaign": ["a", "b"], "estimate": [1, 2], "se": 1})
    notes = " ".join(sb.read_corpus(pd.concat([table] * 2), where="estimate > 0").notes)
    for doubt in ("experiment=campaign", "chosen by their results"):
        assert doubt in notes
    assert "two metrics" in sb.read_corpus(table.assign(metric=["Sales", "sales"])).notes[-1]
    assert not sb.read_corpus(ARMS).notes


def snapshots():
    ends = {("long", "control"): 4, ("long", "kept"): 4, ("long", "dropped"): 2}
    ends |= {("short", "control"): 1, ("short", "kept"): 1}
    return pd.DataFrame(
        {
            "experiment": experiment,
            "arm": arm,
            "snapshot": day,
            "n": 100 * day,
            "mean": day * (1 if arm == "control" else 2),
            "sd": 1,
        }
        for (experiment, arm), end in ends.items()
        for day in range(end, 0, -1)
    )


@pytest.mark.parametrize("as_dates", [False, True])
def test_snapshots_pair_arms_of_one_age(as_dates):
    table = snapshots()
    if as_dates:
        start = np.where(table["experiment"] == "long", 12, 20)
        table["snapshot"] = [f"{day}/03/2024" for day in start + table["snapshot"]]
    assert read(table).estimate.tolist() == [4, 2, 1]
    assert read(table, horizon=1).estimate.tolist() == [1, 1, 1]
    tests = read(table, horizon=2.5)
    assert tests.estimate.tolist() == [2]
    assert "Left out 2 tests" in tests.notes[0]
    assert "--horizon 1 would keep every test." in sb.read_corpus(table, horizon=2.5).notes
    assert sorted(read(table, control="each").estimate) == [-4, -2, -1, 0, 0, 1, 2, 4]


def test_boards_by_metric_and_segment():
    table = pd.concat([ARMS.assign(metric="10"), ARMS.assign(metric="2")])
    corpus = sb.read_corpus(table, by="team", lower_is_better=10, weight="n")
    assert [(t.metric, t.segment, t.estimate.tolist()) for t in corpus.groups] == [
        ("2", "x", [1, 3]),
        ("2", "y", [-1]),
        ("10", "x", [-1, -3]),
        ("10", "y", [1]),
    ]
    assert corpus.groups[0].weight.tolist() == [100, 50]
    assert corpus.groups[3].position.tolist() == [0]
    assert sb.read_corpus(corpus) is corpus
    assert sb.read_corpus(corpus, metric="2").metrics == ("2",)
    assert sb.read_corpus(table, metric=10).metrics == ("10",)
    refused(corpus, "already been read", where="n > 1")


def test_by_year_of_a_date():
    table = {"date": ["2024-12-31", "2023-01-01", ""], "estimate": [1, 2, 3], "se": 1}
    groups = sb.read_corpus(table, by="year").groups
    assert [(t.segment, *t.estimate) for t in groups] == [("2023", 2), ("2024", 1), ("(none)", 3)]


def test_relative_scale_and_precision():
    level = np.array([(1100 + 2000 + 650) / 350] * 2 + [(8000 + 5700) / 700])
    plain, relative = read(ARMS), read(ARMS, scale="relative")
    np.testing.assert_allclose(relative.estimate, plain.estimate / level)
    np.testing.assert_allclose(relative.control_variance, plain.control_variance / level**2)
    pooled = (400 * 16 + 300 * 36) / 700
    assert read(ARMS, weight="precision").weight[2] == pytest.approx(
        1 / pooled / (1 / 400 + 1 / 300)
    )
    refused({"estimate": [1], "se": [1]}, "mean_control", scale="relative")


def test_weights_and_scale_do_not_follow_the_noise():
    """With no effects the mean estimate is zero, which the obvious formulas miss."""
    rng, count = np.random.default_rng(0), 40_000
    table = {"n_control": 1000, "n_treatment": 9000}
    table["successes_control"] = rng.binomial(1000, 0.02, count)
    table["successes_treatment"] = rng.binomial(9000, 0.02, count)

    def t_of_mean(values):
        return abs(stats.ttest_1samp(values, 0).statistic)

    plain, weighted = read(table), read(table, weight="precision")
    assert t_of_mean(plain.estimate / plain.variance) > 20
    assert t_of_mean(plain.estimate / plain.successes_control) > 20
    assert t_of_mean(weighted.estimate * weighted.weight) < 3
    assert t_of_mean(read(table, scale="relative").estimate) < 3


def test_correlation_gives_the_covariance_of_simulated_noise():
    table = sb.simulate("metrics", experiments=20_000, effect_variance=1e-12, noise_correlation=0.6)
    proxy, reward = sb.read_corpus(
        table, correlation={"reward,proxy": 0.6}, lower_is_better="proxy"
    ).groups
    observed = np.mean(proxy.estimate * reward.estimate)
    assert observed < 0
    assert reward.covariance["proxy"].mean() == pytest.approx(observed, rel=0.05)
    np.testing.assert_allclose(reward.control_covariance["proxy"], proxy.covariance["reward"] / 2)


def test_covariance_needs_the_same_test_on_both_metrics():
    table = pd.concat([ARMS.assign(metric="x"), ARMS.assign(metric="y")[:-1]])
    x, _ = sb.read_corpus(table, correlation=0.5).groups
    np.testing.assert_allclose(x.covariance["y"], [*x.variance[:2] / 2, np.nan])

    unnamed = table.drop(columns="arm").query("experiment == 'a'")
    for sizes, known in (([100, 200, 50] * 2, True), (100, False)):
        x, _ = sb.read_corpus(unnamed.assign(n=sizes), correlation=0.5).groups
        assert np.isfinite(x.covariance["y"]).tolist() == [known] * 6

    three = pd.concat([table, ARMS.assign(metric="z")])
    refused(three, "positive semi-definite", correlation=-0.6)
    refused(three, "name two metrics", correlation={"x,w": 0.1})


def test_options_survive_json():
    options = ReadOptions(
        columns={"outcome": ["a", "b"], "date": "", "arm": "group"},
        control=0,
        lower_is_better=["a"],
        correlation=0.3,
        horizon=7,
    )
    assert ReadOptions.from_dict(json.loads(json.dumps(options.to_dict()))) == options
    assert ReadOptions().to_dict() == {}


TABLES = {
    "tests": sb.simulate(experiments=12),
    "arms": sb.simulate("metrics", experiments=6, arms=3),
    "unnamed arms": sb.simulate("shared-controls", experiments=6).drop(columns="arm"),
    "unnamed tests": sb.simulate(experiments=12).assign(experiment=np.arange(12) // 3),
    "snapshots": snapshots().assign(sd=lambda table: table["n"] ** 0.1),
}


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    name=st.sampled_from(list(TABLES)),
    seed=st.integers(0, 2**32),
    unit=st.sampled_from([1e-6, 1.0, 1e6]),
    weight=st.sampled_from(["equal", "precision"]),
)
def test_row_order_and_unit_change_nothing(name, seed, unit, weight):
    table = TABLES[name]
    changed = table.sample(frac=1, random_state=np.random.default_rng(seed))
    measured = changed.columns.intersection(["estimate", "std_error", "mean", "sd"])
    changed[measured] = changed[measured] * unit
    corpora = [sb.read_corpus(each, weight=weight).groups for each in (table, changed)]
    for one, other in zip(*corpora, strict=True):
        assert len(other.starts) == len(set(other.experiment))
        a, b = np.argsort(one.key), np.argsort(other.key)
        for field in ("key", "experiment_key", "experiment_id", "arm", "control"):
            if getattr(one, field) is not None:
                assert getattr(one, field)[a].tolist() == getattr(other, field)[b].tolist()
        np.testing.assert_allclose(one.estimate[a] * unit, other.estimate[b], rtol=1e-9)
        np.testing.assert_allclose(one.variance[a] * unit**2, other.variance[b])
        np.testing.assert_allclose(
            *(t.weight[i] / t.weight.sum() for t, i in ((one, a), (other, b)))
        )


def test_segments_that_part_an_experiments_arms_are_named_as_the_cause():
    with pytest.raises(sb.InputError, match=r"5 tests.*--by colour puts") as caught:
        sb.read_corpus(ARMS.assign(colour=list("vwxyz")), by="colour")
    assert str(caught.value).count("Left out") == 1

    lone = ARMS[2:3].assign(experiment="c", colour="x")
    corpus = sb.read_corpus(pd.concat([ARMS.assign(colour=list("xyxzy")), lone]), by="colour")
    reasons = {left.segment: left.reason for left in corpus.left_out}
    assert reasons["z"].startswith("--by colour")
    assert reasons["x"] == "the experiment has only one arm"


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([True, False, True, True, False], "b"),
        (["TRUE", None, None, "true", "False"], "b"),  # the controls' cells are never read
        ([1, 0, 1, 1, 0], "f"),
    ],
)
def test_true_and_false_reach_methodologies_as_booleans(cells, kind):
    flag = read(ARMS.assign(flag=cells), context="flag").context["flag"]
    assert (flag.dtype.kind, flag.tolist()) == (kind, [True, True, False])


def test_a_missing_flag_is_not_false():
    flag = read(ARMS.assign(flag=[True, True, True, None, False]), context="flag").context["flag"]
    assert np.isnan(flag).sum() == 1
