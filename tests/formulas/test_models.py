"""A model's file and its SQL, against the fitted object."""

import json
import sqlite3

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import splitbench as sb

CORPUS = sb.simulate("fat-tails", experiments=300)[["estimate", "std_error"]]
RNG = np.random.default_rng(0)


def new_tests(largest_z, factor, count=300):
    error = factor ** RNG.uniform(-1, 1, count)
    z = np.sinh(np.arcsinh(largest_z) * RNG.uniform(-1, 1, count))
    return pd.DataFrame({"estimate": z * error, "std_error": error})


def in_databases(expression, table):
    query = f"SELECT {expression} FROM tests AS t"
    with duckdb.connect() as duck:
        duck.register("tests", table)
        yield np.array(duck.sql(query).fetchall(), dtype=float)[:, 0]
    lite = sqlite3.connect(":memory:")
    table.to_sql("tests", lite)
    yield np.array(lite.execute(query).fetchall(), dtype=float)[:, 0]
    lite.close()


def largest_miss(model, table, path, is_rule=False):
    model.save(path)
    stored, expected = sb.read_model(path), 1.0 * model(**table)
    answers = [1.0 * stored(**table), *in_databases(stored.to_sql(), table)]
    return (np.abs(answers - expected) / (1 if is_rule else table.std_error.to_numpy())).max()


@sb.estimator
def masked(split):
    value = np.zeros_like(split.estimate)
    large = np.abs(split.estimate) > 1 + split.std_error
    value[large] = np.tanh(split.estimate[large]) + split.estimate[large]
    return value


@sb.estimator
def spike_and_slab(split):
    slab = stats.norm.logpdf(split.estimate, 0, np.sqrt(split.variance + 4))
    spike = stats.norm.logpdf(split.estimate, 0, split.std_error)
    return split.estimate * 4 / (4 + split.variance) * stats.logistic.cdf(slab - spike)


@sb.estimator
def soft_threshold(split):
    estimate = np.asarray(split.estimate)  # which no symbol survives
    return np.sign(estimate) * np.maximum(np.abs(estimate) - 0.5, 0)


@sb.decision_rule
def probably_worth_it(split):
    return stats.norm.cdf(split.estimate - 0.3, scale=split.std_error) > 0.9


@pytest.mark.parametrize("lower_is_better", [False, True])
@pytest.mark.parametrize(
    "methodology",
    [
        "significant-only",
        "empirical-bayes",
        "npmle",
        masked,
        "tuned-threshold",
        "empirical-bayes+positive",
    ],
)
def test_traced_formulas_agree_at_any_range(methodology, lower_is_better, tmp_path):
    model = sb.fit(CORPUS, methodology, lower_is_better=lower_is_better)
    assert largest_miss(model, new_tests(1e5, 1e6), tmp_path / "m.json") < 1e-5
    assert model.accuracy.method == "traced"


@pytest.mark.parametrize("methodology", ["student-t", "close"])
def test_fat_tailed_priors_make_small_files(methodology, tmp_path):
    model, table = sb.fit(CORPUS, methodology), new_tests(1e5, 1e6, 100)
    assert largest_miss(model, table, tmp_path / "m.json") < 1e-5
    assert (tmp_path / "m.json").stat().st_size < 10_000
    on_a_board = model.steps[0](sb.Split(table.estimate, table.std_error**2)).value
    assert np.abs((on_a_board - model(**table)) / table.std_error).max() < 0.02


@pytest.mark.parametrize("methodology", ["scaled-t", "close+above-cost", "npmle+positive"])
def test_a_rule_or_a_function_of_z_has_short_sql(methodology, tmp_path):
    model = sb.fit(CORPUS, methodology, lower_is_better=True)
    assert largest_miss(model, new_tests(1e5, 1e6), tmp_path / "m.json", "+" in methodology) < 0.01
    assert len(model.to_sql()) < 25_000


@pytest.mark.parametrize("methodology", [spike_and_slab, soft_threshold, probably_worth_it])
def test_what_cannot_be_traced_is_approximated(methodology, tmp_path):
    model = sb.fit(CORPUS, methodology)
    miss = largest_miss(
        model, new_tests(1000, 1e3), tmp_path / "m.json", methodology is probably_worth_it
    )
    assert miss < 0.01
    assert model.accuracy.method == "spline"
    assert model.accuracy.largest_error < 0.01


def test_an_error_that_cannot_be_avoided_is_reported():
    @sb.estimator
    def erratic(split):
        return split.estimate + split.std_error * (np.asarray(split.estimate) * 1e6 % 1)

    assert sb.fit(CORPUS, erratic).accuracy.largest_error > 0.4


def test_sql_takes_any_column_and_is_null_without_an_answer():
    table = pd.DataFrame({"order": [3, 3, None, 3], 'se"; --': [2, 0, 1, None]}, dtype="Int64")
    model = sb.fit(CORPUS, "bayes:prior_variance=4")
    for found in in_databases(model.to_sql(estimate="t.order", std_error='se"; --'), table):
        assert found == pytest.approx([1.5, np.nan, np.nan, np.nan], nan_ok=True)


def test_a_model_of_one_metric_applies_to_a_table_that_names_none(tmp_path):
    both = pd.concat([CORPUS.assign(metric="cost"), (2 * CORPUS).assign(metric="gain")])
    model = sb.fit(both, "student-t+positive", metric="cost", lower_is_better="cost")
    model.save(tmp_path / "m.json")
    new = pd.DataFrame({"estimate": [-5.0, 5.0], "std_error": 1.0})
    for each in (model, sb.read_model(tmp_path / "m.json")):
        assert list(each.apply(new).output) == [True, False]
        assert list(each.apply(new.assign(metric="cost")).output) == [True, False]
        with pytest.raises(sb.InputError, match="Unknown metric"):
            each.apply(new.assign(metric="gain"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "has format 2"),
        ({"type": "plan"}, "did not write it"),
        ({"formula": [["system", "estimate"]]}, "not an operation"),
        ({"formula": [["add", "#1", 1]]}, "no input or earlier step"),
        ({"formula": [["add", "estimate", [1, 2]]]}, "one number"),
        ({"kind": 3}, "kind"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, change, cause):
    path = tmp_path / "m.json"
    sb.fit(CORPUS, "shrinkage").save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(sb.InputError, match=cause):
        sb.read_model(path)


def test_the_command_writes_both_and_replaces_only_models(folder, run):
    words = ["fit", "tests.csv", "-m", "empirical-bayes", "--sql", "m.sql", "-o"]
    assert run(*words, "m.json")[0] == run(*words, "m.json")[0] == 0
    assert (folder / "m.sql").read_text().strip() == sb.read_model("m.json").to_sql()
    (folder / "notes.json").write_text("[1]")
    assert run(*words, "notes.json")[0] == run(*words, "tests.csv")[0] == 2
    assert (folder / "notes.json").read_text() == "[1]"


def test_a_standardized_model_takes_and_gives_the_metrics_own_unit(tmp_path):
    named = CORPUS.assign(experiment=range(300))
    both = pd.concat(
        [named.assign(metric="a"), named[::-1].assign(experiment=range(300), metric="b")]
    )
    model = sb.fit(both, "bayes:prior_variance=3", scale="standardized", pool_metrics=True)
    assert model(estimate=80, std_error=50) == pytest.approx(60)
    assert largest_miss(model, new_tests(1e5, 1e6), tmp_path / "m.json") < 1e-5
    for each in (model, sb.read_model(tmp_path / "m.json")):
        found = each.apply(both)
        assert list(found.metric) == list(both.metric)
        assert list(found.output) == pytest.approx(list(0.75 * both.estimate))
