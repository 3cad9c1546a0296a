"""What a row can be, what its columns can be called, and the exports that are known by sight."""

from collections.abc import Mapping

import attrs

SIDES = ("control", "treatment")


def _both(*measures: str) -> tuple[str, ...]:
    return tuple(f"{measure}_{side}" for measure in measures for side in SIDES)


#: What a row is, and roles that are enough to read it as that. The first that fits is taken.
FORMS: tuple[tuple[str, tuple[str, ...]], ...] = (
    ("tests", ("estimate", "std_error")),
    ("tests", ("estimate", "variance")),
    ("pairs", _both("n", "successes")),
    ("pairs", _both("n", "mean", "sd")),
    ("pairs", _both("n", "mean", "variance")),
    ("pairs", _both("n", "mean", "std_error")),
    ("buckets", ("arm", "bucket", "n")),
    ("arms", ("n", "successes")),
    ("arms", ("n", "mean", "sd")),
    ("arms", ("n", "mean", "variance")),
    ("arms", ("n", "mean", "std_error")),
    ("tests", ("estimate", "low", "high")),
    ("units", ("arm", "outcome")),
)

_ANY = ("experiment", "arm", "metric", "metric_type", "weight", "date", "snapshot")
_OF_UNITS = ("outcome", "unit", "denominator", "covariate", "stratum")

#: The roles that each kind of row may have besides.
OPTIONAL: Mapping[str, tuple[str, ...]] = {
    "tests": (*_ANY, "control", *_both("n"), "mean_control"),
    "pairs": (*_ANY, "control"),
    "arms": (*_ANY, "is_control"),
    "buckets": (*_ANY, *_OF_UNITS),
    "units": (*_ANY, *_OF_UNITS, "bucket"),
}

ROW_IS = {
    "tests": "a test",
    "pairs": "a test, with its control and treatment side by side",
    "arms": "an arm",
    "buckets": "the sums of a bucket of units",
    "units": "a unit",
}

REPEATABLE = ("outcome", "covariate")

#: Roles that hold a test's result, and so can never be its context, weight or segment.
RESULTS = ("estimate", "low", "high", "mean", "successes", "outcome", *_both("mean", "successes"))
#: Columns without a role whose names say as much.
RESULT_NAMES = ("decision", "launched", "shipped", "winner", "significant", "p_value", "z_score")

#: Other names that can mean only one thing, and are matched without being asked.
SYNONYMS: dict[str, tuple[str, ...]] = {
    "experiment": ("experiment_id", "experiment_key", "experiment_name", "exp_id", "test_id"),
    "arm": ("arm_id", "arm_name", "variant", "variant_id", "variant_name", "variation"),
    "metric": ("metric_name", "metric_id"),
    "std_error": ("standard_error", "std_err", "se"),
    "sd": ("std", "std_dev", "stdev", "standard_deviation"),
    "variance": ("var",),
    "low": ("ci_lower", "ci_low", "conf_low", "lower", "lower_bound"),
    "high": ("ci_upper", "ci_high", "conf_high", "upper", "upper_bound"),
    "unit": ("unit_id", "user_id"),
}

#: Names that often mean a role. They are suggested and never assumed: a lift may be relative.
HINTS: dict[str, tuple[str, ...]] = {
    "experiment": ("experiment", "exp", "test", "study", "trial", "campaign", "flag"),
    "arm": ("arm", "variant", "variation", "treatment", "group", "condition", "segment", "cell"),
    "metric": ("metric", "kpi", "measure"),
    "estimate": ("estimate", "lift", "uplift", "effect", "delta", "difference", "diff", "coef"),
    "std_error": ("se", "stderr", "error", "err"),
    "variance": ("variance", "var"),
    "low": ("low", "lower", "lo", "lcl", "lb"),
    "high": ("high", "upper", "hi", "ucl", "ub"),
    "n": ("n", "users", "visitors", "units", "impressions", "count", "size", "trials", "sessions"),
    "successes": ("successes", "conversions", "clicks", "converted", "events", "orders"),
    "mean": ("mean", "average", "avg"),
    "sd": ("sd", "std", "stddev", "stdev", "deviation"),
    "outcome": ("outcome", "y", "revenue", "spend", "profit", "value", "score", "conversion"),
}

_SIDE_NAMES = {"control": ("control", "ctrl", "c"), "treatment": ("treatment", "test", "t")}
for _measure in ("n", "successes", "mean", "sd", "variance", "std_error"):
    for _side, _spellings in _SIDE_NAMES.items():
        SYNONYMS[f"{_measure}_{_side}"] = tuple(
            name
            for measure in (_measure, *SYNONYMS.get(_measure, ()))
            for side in _spellings
            for name in (f"{measure}_{side}", f"{side}_{measure}")
        )

ROLES = tuple(dict.fromkeys(role for shape, roles in FORMS for role in (*roles, *OPTIONAL[shape])))


@attrs.frozen
class Layout:
    """A known export.

    Attributes
    ----------
    required
        The column of each of these roles. A table that has them all is taken for this export.
    optional
        Columns that are used where present.
    marks
        Other columns that the table must have.
    only
        A column, and the value that picks the rows about all units and not a slice of them.
    file_is_experiment
        Whether each file holds one experiment and does not name it.
    empty_is_zero
        Roles in which the export writes nothing for zero.
    results
        Columns without a role that depend on the outcome.
    ignored
        Roles that a column of this export would fill wrongly.
    """

    name: str
    required: Mapping[str, str]
    optional: Mapping[str, str] = attrs.field(factory=dict)
    marks: tuple[str, ...] = ()
    only: tuple[str, str] | None = None
    file_is_experiment: bool = False
    empty_is_zero: tuple[str, ...] = ()
    results: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()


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
        file_is_experiment=True,
        empty_is_zero=("sd",),
        results=("totalValue", "percentChange", "percentChangePValue", "chanceToBeatControl"),
    ),
    Layout(
        "Statsig",
        {"experiment": "name", "arm": "experiment_group", "n": "units", "std_error": "stderr"},
        {"date": "start_date", "snapshot": "end_date"},
        only=("metric_dimension", "!statsig_topline"),
    ),
    Layout(
        "Statsig feature gates",
        {"experiment": "name", "n_control": "ctrl_units", "n_treatment": "test_units"},
        {"arm": "rule", "control": "rule", "date": "start_date", "snapshot": "end_date"},
        only=("metric_dimension", "!statsig_topline"),
        results=("abs_delta", "rel_delta", "z_score"),
    ),
    Layout(
        "cluster-experiments",
        {"metric": "metric_alias", "estimate": "ate", "std_error": "std_error"},
        {
            "arm": "treatment_variant_name",
            "control": "control_variant_name",
            "mean_control": "control_variant_mean",
        },
        only=("dimension_name", "__total_dimension"),
        file_is_experiment=True,
        results=("p_value", "treatment_variant_mean", "ate_ci_lower", "ate_ci_upper"),
    ),
    Layout("metafor", {"estimate": "yi", "variance": "vi"}, {"experiment": "study"}),
    Layout("metafor", {"estimate": "yi", "std_error": "sei"}, {"experiment": "study"}),
    Layout(
        "tea-tasting",
        {"estimate": "effect_size", "low": "effect_size_ci_lower", "high": "effect_size_ci_upper"},
        {"mean_control": "control"},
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

PLAIN = Layout("plain", {})
