"""Each platform's export gives the estimates and errors of the units behind it."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import splitbench as sb

RNG = np.random.default_rng(4)
#: The units of three experiments' two arms, and a denominator for each.
UNITS = [[RNG.gamma(2 + k + arm / 10, size=400 + 50 * arm) for arm in (0, 1)] for k in range(3)]
SIZES = [[1 + RNG.poisson(y) for y in arms] for arms in UNITS]
ESTIMATE = np.array([b.mean() - a.mean() for a, b in UNITS])
ERROR = np.array([np.hypot(stats.sem(a), stats.sem(b)) for a, b in UNITS])


def read(source, **options):
    return sb.read_corpus(source, **options).to_frame().sort_values("experiment")


def assert_true(found, sign=1):
    assert found["experiment"].tolist() == ["e0", "e1", "e2"]
    assert found["estimate"].tolist() == approx(sign * ESTIMATE)
    assert found["std_error"].tolist() == approx(ERROR)


def saved(folder, answer):
    for k in range(3):
        (folder / f"e{k}.json").write_text(json.dumps(answer(k), default=int))
    return folder


def statsig_daily(critical=(1.959964, 1.959964, 1.959964)):
    last = pd.DataFrame(
        {
            "ds": "2024-03-02 06:00:00",
            "experimentName": ["e0", "e1", "e2"],
            "controlGroupName": "Old",
            "testGroupName": "New",
            "metricName": "latency",
            "higherIsBetter": False,
            "absoluteDelta": ESTIMATE,
            "absoluteDeltaCI": ERROR * critical,
            "absoluteDeltaPValue": 2 * stats.norm.sf(np.abs(ESTIMATE / ERROR)),
            "controlUnits": 400,
            "testUnits": 450,
        }
    )
    earlier = last.assign(ds="2024-03-01 06:00:00", controlUnits=100, testUnits=110)
    earlier[["absoluteDelta", "absoluteDeltaCI"]] *= 2
    return pd.concat([last, earlier])


def test_statsig_daily_results_are_read_at_their_last_load_and_in_their_direction():
    assert_true(read(statsig_daily()), -1)
    assert_true(read(statsig_daily(), lower_is_better="latency"), -1)
    assert_true(read(statsig_daily((1.2816, 2.2414, 1.2816))), -1)
    bare = statsig_daily().drop(columns="absoluteDeltaPValue")
    assert_true(read(bare.assign(higherIsBetter="true"), interval_level=0.95))
    with pytest.raises(sb.InputError, match="--interval-level"):
        read(bare)
    with pytest.raises(sb.InputError, match="differs from other rows of its metric"):
        read(statsig_daily().assign(higherIsBetter=[True] + [False] * 5))


def test_one_sided_p_values_are_not_taken_for_two_sided():
    frame = statsig_daily()
    frame["absoluteDeltaPValue"] = np.tile(stats.norm.cdf(np.abs(ESTIMATE / ERROR)), 2)
    with pytest.raises(sb.InputError, match="not the two-sided p-value"):
        read(frame)


@pytest.mark.parametrize("spell", ["{}_{}".format, lambda side, what: side + what.title()])
def test_statsig_api_gives_standard_errors(tmp_path, spell):
    def answer(k):
        figures = {
            spell(side, what): value
            for side, y in zip(("control", "test"), UNITS[k], strict=True)
            for what, value in (("mean", y.mean()), ("std", stats.sem(y)), ("units", len(y)))
        }
        metrics = {
            "primaryMetrics": [{"metricID": "a", **figures}],
            "secondaryMetrics": [{"metricID": "b", "directionality": "decrease", **figures}],
        }
        return {"message": "Loaded", "data": {"ds": "2024-03-02", **metrics}}

    assert_true(read(saved(tmp_path, answer), metric="a"))
    assert_true(read(tmp_path, metric="b"), -1)


def test_growthbook_api(tmp_path):
    def answer(k):
        variations = [
            {
                "variationId": name,
                "users": len(y),
                "analyses": [{"mean": y.mean(), "stddev": y.std(ddof=1), "percentChange": 9}],
            }
            for name, y in zip((f"var_z{k}", f"var_a{k}"), UNITS[k], strict=True)
        ]
        result = {
            "experimentId": f"e{k}",
            "dimension": {"type": "none"},
            "settings": {"experimentId": "key", "goals": [{"metricId": "m"}]},
            "results": [
                {"dimension": "", "metrics": [{"metricId": "m", "variations": variations}]}
            ],
        }
        return {"result": result}

    assert_true(read(saved(tmp_path, answer)))


def test_launchdarkly_is_read_without_its_priors(tmp_path):
    def answer(k):
        treatments = [
            {
                "treatmentName": name,
                "mean": 1.0,
                "dataMean": y.mean(),
                "dataStdDev": y.std(ddof=1),
                "units": len(y),
                "traffic": 999,
                "credibleInterval": {"lower": 0.5, "upper": 1.5},
            }
            for name, y in zip(("Control", "Blue"), UNITS[k], strict=True)
        ]
        return {"results": [{"treatmentResults": treatments}], "treatmentResults": treatments}

    assert_true(read(saved(tmp_path, answer)))


@pytest.mark.parametrize("is_ratio", [False, True])
def test_posthog(tmp_path, is_ratio):
    def arm(key, y, d):
        sums = {"number_of_samples": len(y), "sum": y.sum(), "sum_squares": y @ y}
        ratio = {
            "denominator_sum": d.sum(),
            "denominator_sum_squares": d @ d,
            "numerator_denominator_sum_product": y @ d,
        }
        return {"key": key, **sums, **(ratio if is_ratio else dict.fromkeys(ratio))}

    def answer(k):
        control, test = map(arm, ("control", "test"), UNITS[k], SIZES[k])
        return {"baseline": control, "variant_results": [test]}

    found = read(saved(tmp_path, answer))
    if not is_ratio:
        assert_true(found)
        return
    ratios = np.array([[y.sum() / d.sum() for y, d in zip(*x)] for x in zip(UNITS, SIZES)])  # noqa: B905
    assert found["estimate"].tolist() == approx(ratios[:, 1] - ratios[:, 0])
    left_out = [(y.sum() - y) / (d.sum() - d) for y, d in zip(UNITS[0], SIZES[0], strict=True)]
    jackknife = sum((len(each) - 1) * each.var() for each in left_out)
    assert found["std_error"].iloc[0] ** 2 == approx(jackknife, rel=0.01)


def test_jetstream_is_read_from_its_differences_over_all_enrolled(tmp_path):
    half = 1.644854 * ERROR
    wanted = pd.DataFrame(
        {
            "experiment": ["e0", "e1", "e2"],
            "metric": "active_hours",
            "statistic": "mean",
            "parameter": None,
            "branch": "treatment-a",
            "comparison": "difference",
            "comparison_to_branch": "reference",
            "ci_width": 0.9,
            "point": ESTIMATE,
            "lower": ESTIMATE - 1.04 * half,
            "upper": ESTIMATE + 0.96 * half,
            "segment": "all",
            "analysis_basis": "enrollments",
        }
    )
    each_arm = wanted.assign(comparison=None, comparison_to_branch=None)
    others = [
        each_arm,
        wanted.assign(comparison="relative_uplift"),
        wanted.assign(segment="new_users"),
        wanted.assign(analysis_basis="exposures"),
        wanted.assign(statistic="deciles", parameter="0.1"),
        wanted[:1].assign(experiment="lopsided", upper=ESTIMATE[0] + 2 * half[0]),
    ]
    pd.concat([*others, wanted]).to_csv(tmp_path / "t.csv", index=False)
    assert_true(read(tmp_path / "t.csv"))
    with pytest.raises(sb.InputError, match="names no control"):
        read(each_arm)
