"""The exports that are known by sight. They arrive through the hook, like anyone's."""

from collections.abc import Sequence
from typing import Any

from splitbench.contract.layouts import Layout, table_layout
from splitbench.hookspecs import hookimpl

LAYOUTS = (
    Layout(
        "ASOS",
        {"experiment": "experiment_id", "n_control": "count_c", "n_treatment": "count_t"},
        {"arm": "variant_id", "metric": "metric_id", "snapshot": "time_since_start"},
    ),
    Layout(
        "Upworthy",
        {"experiment": "clickability_test_id", "n": "impressions", "successes": "clicks"},
        {"date": "test_week"},
        results=("winner", "first_place", "significance"),
    ),
    Layout(
        "GrowthBook",
        {"arm": "variation", "n": "users", "mean": "perUserValue", "sd": "perUserValueStdDev"},
        {
            "p_value": "percentChangePValue",
            "low": "percentChangeCILower",
            "high": "percentChangeCIUpper",
        },
        change="percentChange",
        dates_are_cohorts=True,
        file_is_experiment=True,
        empty_is_zero=("sd",),
        results=("totalValue", "percentChange", "percentChangePValue", "chanceToBeatControl"),
    ),
    Layout(
        "Statsig",
        {"experiment": "name", "arm": "experiment_group", "n": "units", "std_error": "stderr"},
        {"date": "start_date", "snapshot": "end_date"},
        only={"metric_dimension": "!statsig_topline"},
    ),
    Layout(
        "Statsig feature gates",
        {"experiment": "name", "n_control": "ctrl_units", "n_treatment": "test_units"},
        {"arm": "rule", "control": "rule", "date": "start_date", "snapshot": "end_date"},
        only={"metric_dimension": "!statsig_topline"},
        results=("abs_delta", "rel_delta", "z_score"),
    ),
    Layout(
        "Statsig daily results",
        {
            "experiment": "experimentName",
            "arm": "testGroupName",
            "control": "controlGroupName",
            "estimate": "absoluteDelta",
            "half_width": "absoluteDeltaCI",
        },
        {
            "snapshot": "ds",
            "n_control": "controlUnits",
            "n_treatment": "testUnits",
            "mean_control": "controlMean",
            "p_value": "absoluteDeltaPValue",
        },
        results=("relativeDelta", "testMean", "testTotal", "controlTotal", "toplineAbs"),
    ),
    Layout(
        "Statsig console API",
        {
            "n_control": "control_units",
            "n_treatment": "test_units",
            "std_error_control": "control_std",
            "std_error_treatment": "test_std",
        },
        {"higher_is_better": "directionality"},
        marks=("control_mean", "test_mean"),
        file_is_experiment=True,
        results=("value", "absoluteChange", "percentChange"),
    ),
    Layout(
        "GrowthBook API",
        {
            "experiment": "experimentId",
            "metric": "metricId",
            "arm": "variationId",
            "n": "users",
            "mean": "mean",
            "sd": "stddev",
        },
        {"low": "ciLow", "high": "ciHigh"},
        change="percentChange",
        results=("numerator", "percentChange", "ciLow", "ciHigh", "chanceToBeatControl", "risk"),
    ),
    Layout(
        "Jetstream",
        {
            "arm": "branch",
            "control": "comparison_to_branch",
            "estimate": "point",
            "low": "lower",
            "high": "upper",
        },
        {"metric_type": "statistic", "ci_level": "ci_width"},
        only={
            "comparison": "difference",
            "segment": "all",
            "analysis_basis": "enrollments",
            "parameter": "",
        },
        file_is_experiment=True,
        resampled=True,
    ),
    Layout(
        "LaunchDarkly",
        {"arm": "treatment_name", "n": "units", "mean": "data_mean", "sd": "data_std_dev"},
        file_is_experiment=True,
        results=("mean", "p_best", "event_values_sum"),
    ),
    Layout(
        "PostHog",
        {"arm": "key", "n": "number_of_samples", "sum": "sum", "sum_squares": "sum_squares"},
        file_is_experiment=True,
        results=("chance_to_win",),
    ),
    Layout(
        "cluster-experiments",
        {"metric": "metric_alias", "estimate": "ate", "std_error": "std_error"},
        {
            "arm": "treatment_variant_name",
            "control": "control_variant_name",
            "mean_control": "control_variant_mean",
            "mean_treatment": "treatment_variant_mean",
        },
        only={"dimension_name": "__total_dimension"},
        file_is_experiment=True,
        results=("p_value", "treatment_variant_mean", "ate_ci_lower", "ate_ci_upper"),
    ),
    Layout("metafor", {"estimate": "yi", "variance": "vi"}, {"experiment": "study"}),
    Layout("metafor", {"estimate": "yi", "std_error": "sei"}, {"experiment": "study"}),
    Layout(
        "tea-tasting",
        {"estimate": "effect_size", "low": "effect_size_ci_lower", "high": "effect_size_ci_upper"},
        {"mean_control": "control", "pair": "variants"},
        ignored=("control",),
        file_is_experiment=True,
        results=("pvalue", "statistic", "rel_effect_size", "treatment"),
    ),
    Layout(
        "Spotify's confidence",
        {"estimate": "difference", "low": "ci_lower", "high": "ci_upper"},
        {"arm": "level_2", "control": "level_1"},
        marks=("absolute_difference",),
        file_is_experiment=True,
        results=("p-value", "adjusted p-value", "is_significant"),
        ignored=("std_error", "variance"),
    ),
)


@table_layout
def known_exports(_columns: Sequence[str]) -> Sequence[Layout]:
    """The exports of experimentation platforms, libraries and public archives."""
    return LAYOUTS


@hookimpl
def splitbench_layouts() -> list[Any]:
    return [known_exports]
