"""What a row can be, and what its columns can be called."""

from collections.abc import Mapping

SIDES = ("control", "treatment")
Form = tuple[str, tuple[str, ...]]


def _both(*measures: str) -> tuple[str, ...]:
    return tuple(f"{measure}_{side}" for measure in measures for side in SIDES)


def is_count(role: str) -> bool:
    return role.partition("_")[0] in ("n", "successes")


#: What a row is, and roles that are enough to read it as that. The first that fits is taken.
FORMS: tuple[Form, ...] = (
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
    ("arms", ("n", "sum", "sum_squares")),
    ("tests", ("estimate", "low", "high")),
    ("tests", ("estimate", "half_width")),
    ("units", ("arm", "outcome")),
)

_ANY = ("experiment", "arm", "metric", "metric_type", "weight", "date", "snapshot", "currency")
#: What a table of summaries may say of its own tests.
_REPORTED = ("p_value", "z_score", "higher_is_better")
#: What makes an arm's ``sum`` the numerator of a ratio.
RATIO_SUMS = ("denominator_sum", "denominator_sum_squares", "numerator_denominator_sum_product")
_OF_UNITS = ("outcome", "unit", "denominator", "covariate", "stratum")

#: The roles that each kind of row may have besides.
OPTIONAL: Mapping[str, tuple[str, ...]] = {
    "tests": (*_ANY, *_REPORTED, "control", "pair", *_both("n", "mean"), "ci_level"),
    "pairs": (*_ANY, *_REPORTED, "control"),
    "arms": (*_ANY, *_REPORTED, "is_control", *RATIO_SUMS),
    "buckets": (*_ANY, *_OF_UNITS, "ceiling"),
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
RESULTS += ("sum", "sum_squares", "p_value", "z_score")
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
    "sum_squares": ("sum_of_squares", "sum_sq"),
    "low": ("ci_lower", "ci_low", "conf_low", "lower", "lower_bound"),
    "high": ("ci_upper", "ci_high", "conf_high", "upper", "upper_bound"),
    "p_value": (
        *("p_val", "p", "two_sided_p", "p_two_sided"),
        *("Pr(>|z|)", "Pr(>|t|)", "P>|z|", "P>|t|"),
    ),
    "z_score": (
        *("z_value", "z_val", "z_stat", "z_statistic"),
        *("t_value", "t_stat", "t_statistic", "z"),
    ),
    "date": ("entry_date",),
    "currency": ("currency_code", "currency_iso", "reporting_currency", "ccy", "währung", "moneda"),
    "unit": ("unit_id", "user_id"),
}

#: Names that often mean a role. They are suggested and never assumed: a lift may be relative.
HINTS: dict[str, tuple[str, ...]] = {
    "experiment": ("experiment", "exp", "test", "study", "trial", "campaign", "flag", "author"),
    "arm": (
        *("arm", "variant", "variation", "treatment", "group", "condition", "segment", "cell"),
        "treated",
    ),
    "metric": ("metric", "kpi", "measure"),
    "date": ("start", "started", "date", "launched", "created", "week"),
    "estimate": ("estimate", "lift", "uplift", "effect", "delta", "difference", "diff", "coef"),
    "std_error": ("se", "stderr", "error", "err"),
    "variance": ("variance", "var"),
    "low": ("low", "lower", "lo", "lcl", "lb"),
    "high": ("high", "upper", "hi", "ucl", "ub"),
    "n": (
        *("n", "users", "visitors", "units", "impressions", "count", "size", "trials"),
        *("sessions", "sent"),
    ),
    "successes": ("successes", "conversions", "clicks", "converted", "events", "orders", "opens"),
    "rate": ("rate", "cvr", "cr", "ctr"),
    "mean": ("mean", "average", "avg"),
    "sd": ("sd", "std", "stddev", "stdev", "deviation", "spread"),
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
