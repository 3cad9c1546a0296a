"""Units in a database give the file's plain estimates, and never leave it."""

import ibis
import numpy as np
import pandas as pd
import pytest
import sqlglot
from pytest import approx

import splitbench as sb
from splitbench.corpus.units import clusters
from splitbench.corpus.warehouse import screening
from splitbench.corpus.warehouse.bands import Tails
from splitbench.corpus.warehouse.query import BucketQuery
from splitbench.tables.databases import Relation


class SparkOptions(ibis.config.Config):
    treat_nan_as_null: bool = False


def only(kind):
    return pytest.mark.parametrize("store", [kind], indirect=True)


def units(experiments=4, size=300, seed=0):
    rng = np.random.default_rng(seed)
    count = experiments * size
    before = rng.lognormal(size=count)
    return pd.DataFrame(
        {
            "experiment": np.repeat([f"e{k}" for k in range(experiments)], size),
            "arm": rng.choice(["control", "treated"], count),
            "unit": np.arange(count),
            "outcome": before * rng.lognormal(0, 0.5, count),
            "covariate": before,
        }
    )


def messy():
    """Sessions of units with text ids, and gaps in every column."""
    rng = np.random.default_rng(1)
    frame = units().assign(
        stratum=lambda f: f["unit"] % 3, unit=lambda f: "u" + f["unit"].astype(str)
    )
    frame = pd.concat([frame, frame.sample(500, random_state=1)], ignore_index=True)
    frame["outcome"] += rng.random(len(frame))
    frame["clicks"] = rng.poisson(3, len(frame)).astype(float)
    frame["views"] = 1.0 + rng.poisson(3, len(frame))
    frame["team"] = frame["experiment"].map({"e0": "a", "e1": "a", "e2": "b", "e3": "b"})
    frame["age"] = frame["experiment"].str[1].astype(int) + 1
    for name in ("experiment", "arm", "unit", "outcome", "covariate", "clicks", "views"):
        frame.loc[rng.random(len(frame)) < 0.03, name] = None
    frame.loc[rng.random(len(frame)) < 0.02, "unit"] = "NULL"
    return frame


BOTH = {"outcome": ["outcome", "clicks"]}
READINGS = {
    "plain": {},
    "rows as units": {"columns": {"unit": "", "stratum": ""}},
    "ratio": {"columns": {"denominator": "views"}},
    "two outcomes": {"columns": BOTH, "lower_is_better": "clicks"},
    "two ratios": {"columns": BOTH | {"denominator": "views"}},
    "boards": {"by": "team", "context": "age", "weight": "age", "scale": "relative"},
    "filter": {"where": "(age in (1, 2) or team like 'b%') and not outcome between 0.5 and 0.6"},
}


def assert_same_tests(ours, files):
    pd.testing.assert_frame_equal(ours.to_frame(), files.to_frame(), rtol=1e-10)


@pytest.mark.parametrize(
    ("store", "reading"),
    [("postgres", reading) for reading in READINGS]
    + [("duckdb", "two ratios"), ("sqlite", "rows as units"), ("sqlite", "filter")],
    indirect=["store"],
)
def test_the_files_plain_estimates_and_notes(store, reading):
    source, options = store("sessions", messy()), READINGS[reading]
    ours = sb.read_corpus(source, table="sessions", **options).summarise()
    files = sb.read_corpus(messy(), **options).summarise()
    assert_same_tests(ours, files)
    assert ours.rows == files.rows
    if "denominator" not in files.roles and len(files.metrics) < 2:
        assert {note for note in files.notes if "covariate" not in note} <= set(ours.notes)


@only("postgres")
def test_the_files_board_within_the_noise_of_partitioning(store):
    frame = units(20, 1000).assign(stratum=lambda f: (f["covariate"] > 1).astype(int))
    frame.loc[::20, "covariate"] = None
    names = ["cuped", "post-stratified", "winsorized", "winsorized+cuped", "trimmed"]
    [ours] = sb.leaderboard(store("big", frame), names, table="big").boards
    files = [sb.leaderboard(frame, names[:-1], seed=seed).boards[0] for seed in range(4)]
    for name in names[:-1]:
        seeds = [board[name].relative.estimate for board in files]
        noise = np.std(seeds, ddof=1) * np.sqrt(1 + 1 / len(seeds))
        # Student's t with 3 degrees of freedom passes 5.8 once in 100.
        assert ours[name].relative.estimate == approx(np.mean(seeds), abs=5.8 * noise), name
    assert "trimmed" not in [row.methodology for row in ours.rows]


@only("duckdb")
def test_given_the_same_buckets_a_board_is_the_files(store):
    frame = units(12, 400).assign(part=lambda f: f["unit"] % 50)
    frame.loc[::20, "covariate"] = None
    options = {"columns": {"bucket": "part"}, "methodologies": ["cuped"]}
    ours = sb.leaderboard(store("parts", frame), table="parts", **options).boards[0]["cuped"]
    files = sb.leaderboard(frame, **options).boards[0]["cuped"]
    assert ours.relative.estimate == approx(files.relative.estimate, rel=1e-8)


@pytest.mark.parametrize(
    ("store", "name"),
    [("sqlite", "winsorized+cuped"), ("duckdb", "winsorized:lower=0.05:upper=0.9")],
    indirect=["store"],
)
def test_merging_the_bands_that_no_cap_reaches_changes_nothing(store, monkeypatch, name):
    frame = units(3, 6000)
    frame["outcome"] *= np.random.default_rng(0).choice([-1, 0, 1, 1], len(frame))
    frame.loc[(frame["experiment"] == "e0") & (frame["arm"] == "treated"), "outcome"] *= 5
    source, sizes, fetch = store("tails", frame), [], Relation.fetch
    monkeypatch.setattr(Relation, "fetch", lambda *a: sizes.append(len(x := fetch(*a))) or x)

    def score():
        return sb.leaderboard(source, [name], table="tails").boards[0][name].performance.estimate

    merged = score()
    monkeypatch.setattr(Tails, "of", lambda _: Tails(0.5, 0.5))
    assert merged == approx(score(), rel=1e-9)
    assert sizes[0] < sizes[1] * (0.4 if "cuped" in name else 0.9)


@pytest.mark.parametrize("with_ids", [True, False])
def test_only_sums_are_fetched_and_the_order_of_rows_changes_nothing(monkeypatch, with_ids):
    frame = units(2, 20_000).drop(columns=[] if with_ids else "unit").assign(note="x")
    fetched, fetch = [], Relation.fetch
    monkeypatch.delattr(Relation, "batches")
    monkeypatch.setattr(Relation, "fetch", lambda *a: fetched.append(fetch(*a)) or fetched[-1])
    scores = []
    for rows in (frame, frame[::-1]):
        result = sb.leaderboard(ibis.memtable(rows), ["cuped"])
        scores.append(result.boards[0]["cuped"].performance.estimate)
    assert max(map(len, fetched)) == 4 * 251
    assert scores[0] == approx(scores[1], rel=1e-9)


@pytest.mark.parametrize(
    ("store", "sorted_here"),
    [("duckdb", True), ("duckdb", False), ("postgres", False)],
    indirect=["store"],
)
def test_one_repeated_id_is_found_and_ids_may_recur_in_other_experiments(
    store, monkeypatch, sorted_here
):
    monkeypatch.setattr(screening, "SORTED_ROWS", range(10**6 * sorted_here))
    frame = units(2, 3000).assign(unit=lambda f: "u" + (f["unit"] % 3000).astype(str))
    frame.loc[:3, "unit"] = None
    asked, sums = [], BucketQuery.sums
    monkeypatch.setattr(BucketQuery, "sums", lambda *a: asked.append(a[0].by_unit) or sums(*a))
    for again in (frame[:0], frame[7:8]):
        both = pd.concat([frame, again.assign(outcome=1.5)])
        assert_same_tests(sb.read_corpus(store("large", both), table="large"), sb.read_corpus(both))
    assert asked == [False, True]


@only("duckdb")
@pytest.mark.parametrize("in_file", [True, False])
def test_sessions_are_noticed_where_the_first_rows_are_all_of_one_arm(store, monkeypatch, in_file):
    monkeypatch.setattr(clusters, "ROWS", 600)
    frame = units(1, 6000).rename(columns={"unit": "visitor"})

    def read(rows):
        rows = rows.sort_values("arm", kind="stable")
        return (
            sb.read_corpus(rows)
            if in_file
            else sb.read_corpus(store("visits", rows), table="visits")
        )

    with pytest.raises(sb.InputError, match="--column unit=visitor"):
        read(frame.loc[frame.index.repeat(2)])
    # The few treated units span far more minutes than as many of the others.
    arm = np.where(np.arange(60_000) % 100, "control", "treated")
    timed = units(1, 60_000).assign(arm=arm, minute=lambda f: f["unit"] // 50 % 10**6)
    timed = pd.concat([timed, timed[timed.arm == "treated"].assign(outcome=1.0)]).sort_values(
        "minute"
    )
    assert "minute" in read(timed.drop(columns="unit")).unused_columns


@only("duckdb")
def test_units_in_several_arms_are_left_out_unless_most_are(store):
    frame = units()
    other = frame.assign(arm=frame["arm"].map({"control": "treated", "treated": "control"}))
    heavy = frame.iloc[[5, 9] * 6]  # two placeholders
    for crossed in (other[::15], other[::15].assign(unit=-1), other[::3], other, heavy):
        both = pd.concat([frame, crossed.assign(outcome=np.arange(len(crossed)) / 7)])
        ours = sb.read_corpus(store("crossed", both), table="crossed")
        assert_same_tests(ours, sb.read_corpus(both))


@only("postgres")
def test_rows_that_were_given_twice(store):
    twice = pd.concat([units(), units()[:300]])
    source = store("twice", twice)
    with pytest.raises(sb.InputError, match="--repeats drop"):
        sb.read_corpus(source, table="twice").summarise()
    assert_same_tests(
        sb.read_corpus(source, table="twice", repeats="drop"), sb.read_corpus(units())
    )
    with pytest.raises(sb.InputError, match="has a copy"):
        sb.read_corpus(store("twice", twice.drop(columns="unit")), table="twice").summarise()


@only("postgres")
def test_rows_that_were_randomised_together_are_noticed(store):
    frame = units().rename(columns={"unit": "visitor"})
    assert_same_tests(sb.read_corpus(store("visits", frame), table="visits"), sb.read_corpus(frame))
    frame = pd.concat([frame, frame.assign(outcome=1.0)])
    with pytest.raises(sb.InputError, match="--column unit=visitor"):
        sb.read_corpus(store("visits", frame), table="visits")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"outcome": ["1,5"] + ["2"] * 1199}, {}, "'outcome' has text that is not a plain number"),
        ({"outcome": [np.inf] + [2.0] * 1199}, {}, "'outcome' is infinite"),
        ({"denominator": -1.0}, {}, "'denominator' is negative"),
        ({"weight": np.arange(1200)}, {}, "'weight' differs within an arm"),
        ({"unit": 1, "stratum": np.arange(1200) % 2}, {}, "'stratum' differs between the rows"),
        ({}, {"control": "first"}, "no order"),
        ({}, {"where": "unit < 0"}, "No row of .* passes"),
        ({}, {"where": "md5(arm) = 'a'"}, "--query"),
    ],
)
@only("duckdb")
def test_faults_are_named(store, change, options, message):
    with pytest.raises(sb.InputError, match=message):
        sb.leaderboard(store("bad", units().assign(**change)), ["cuped"], table="bad", **options)


def test_numbers_as_text_and_as_booleans(store):
    frame = units().assign(bought=lambda f: f["outcome"] > 1)
    frame["typed"] = frame["outcome"].map(repr).mask(frame["unit"] % 9 == 0, "N/A")
    options = {"columns": {"outcome": ["typed", "bought"]}}
    ours = sb.read_corpus(store("typed", frame), table="typed", **options)
    assert_same_tests(ours, sb.read_corpus(frame, **options))


def test_names_and_values_stay_data(store):
    name, value = 'y"); DROP TABLE odd; -- %s \\', "it's \\'; DROP TABLE odd; -- %s"
    frame = units().rename(columns={"outcome": name}).replace({"experiment": {"e0": value}})
    quoted = value.replace("'", "''")
    options = {"columns": {"outcome": name}, "where": f"experiment <> '{quoted}'"}
    ours = sb.read_corpus(store("odd", frame), table="odd", **options)
    assert_same_tests(ours, sb.read_corpus(frame, **options))
    assert len(ours.to_frame()) == 3


@pytest.mark.parametrize("dialect", ["bigquery", "snowflake", "pyspark"])
@pytest.mark.parametrize("reading", ["two ratios", "rows as units"])
def test_the_query_compiles_for_warehouses_that_cannot_be_run_here(monkeypatch, dialect, reading):
    # Ibis sets Spark's options only where Spark is installed.
    monkeypatch.setattr(ibis.options, "pyspark", SparkOptions())
    schema = sb.read_corpus(messy(), **READINGS[reading]).schema
    table = ibis.table(ibis.memtable(messy()).schema(), name="sessions")
    has_ids = "unit" in schema.roles
    query = BucketQuery(
        schema=schema, outcomes=["outcome"], by_unit=has_ids, tails=Tails(0.01, 0.01)
    )
    queries = [query.sums(table)[0], query.shared_values(table, "team", 10, "control")]
    for expression in queries + ([query.repeats(table)] if has_ids else []):
        sql = ibis.to_sql(expression, dialect=dialect)
        assert sqlglot.parse_one(sql, dialect.removeprefix("py")).find(sqlglot.exp.Group)
