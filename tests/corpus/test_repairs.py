"""Each kind of dirty table gives the clean table's tests, or a message with a flag that does."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import splitbench as sb

RNG = np.random.default_rng(5)
ERRORS = RNG.lognormal(0, 0.4, 40)
TESTS = pd.DataFrame(
    {
        "experiment": [f"test {k}" for k in range(40)],
        "team": np.repeat(["growth", "search", "ads", "pay"], 10),
        "estimate": ERRORS * RNG.normal(0, 1.4, 40),
        "std_error": ERRORS,
    }
)
SIZES = RNG.integers(2000, 9000, 12).repeat(3) + RNG.integers(0, 60, 36)
ARMS = pd.DataFrame(
    {
        "experiment": np.repeat([f"e{k}" for k in range(12)], 3),
        "arm": ["control", "a", "b"] * 12,
        "n": SIZES,
        "successes": RNG.binomial(SIZES, 0.1),
    }
)
UNITS = pd.DataFrame(
    {
        "experiment": np.repeat([*"xyz"], 306),
        "unit": [f"u{k}" for k in range(918)],
        "arm": ["control", "a", "b"] * 306,
        "outcome": RNG.lognormal(2, 1, 918).round(2),
    }
)


def frame(table, **options):
    found = sb.read_corpus(table, **options).to_frame()
    return found.sort_values("std_error")[["estimate", "std_error"]].to_numpy()


def assert_reads_as(dirty, clean, said, **options):
    np.testing.assert_allclose(frame(dirty, **options), frame(clean))
    assert said in " ".join(sb.inspect(dirty, **options).notes)


def shuffled(*parts):
    return pd.concat(parts).sample(frac=1, random_state=0)


def sums(table, by, **labels):
    return table.groupby(by, as_index=False).sum(numeric_only=True).assign(**labels)


def pooled(table):
    weight = table.std_error**-2
    estimate = np.average(table.estimate, weights=weight)
    return pd.DataFrame({"estimate": [estimate], "std_error": weight.sum() ** -0.5})


WHOLE = sums(TESTS.assign(team="-"), "team")
TEAMS = sums(TESTS, "team", experiment=lambda t: "roll-up of " + t.team)
BLOCKS = [
    part
    for k, (_, own) in enumerate(TESTS.groupby("team", sort=False))
    for part in (own, sums(own, "team", experiment=f"block {k}"))
]


@pytest.mark.parametrize(
    "dirty",
    [
        shuffled(TESTS, WHOLE.assign(experiment="Insgesamt")),
        shuffled(TESTS, WHOLE),
        shuffled(TESTS, WHOLE).drop(columns=["experiment", "team"]),
        shuffled(TESTS, TEAMS, WHOLE.assign(experiment="everything")),
        shuffled(TESTS, TEAMS.assign(team=None)),
        pd.concat(BLOCKS).drop(columns="team"),
        shuffled(TESTS, pooled(TESTS).assign(experiment="meta", team="-")),
        shuffled(TESTS, TESTS[:1].assign(experiment="Q1 total", std_error=25)),
        shuffled(TESTS, TESTS[:1].assign(experiment="Average", estimate=0.1)),
        shuffled(TESTS, TESTS[:1].assign(experiment=None, team="ads Total", estimate=0.1)),
    ],
)
def test_totals_of_tests_wherever_they_stand_and_whatever_they_are_called(dirty):
    assert_reads_as(dirty, TESTS, "Left out")
    assert len(frame(dirty.round(3))) == len(TESTS)


@pytest.mark.parametrize(
    "totals",
    [
        sums(ARMS, "experiment", arm="Ensemble"),
        sums(ARMS, "experiment"),
        sums(ARMS[:3], "experiment", arm="x"),
        sums(ARMS, "arm", experiment="portfolio"),
        sums(ARMS[ARMS.arm != "control"], "experiment", arm="a + b combined"),
        sums(ARMS, "experiment", arm="TOTAL").assign(n=lambda t: t.n + 100),
        pd.concat([sums(ARMS, "experiment"), sums(ARMS.assign(all=1), "all").drop(columns="all")]),
        sums(ARMS, "experiment", arm="y").assign(successes=lambda t: t.successes // 3),
        ARMS[:3].assign(experiment="(not set)"),
        ARMS[::3].assign(arm="$multiple"),
        ARMS[::3].assign(arm="Mixed", n=90, successes=30),
        ARMS[::3].assign(arm="a, control"),
        ARMS[::3].assign(arm="(not set)"),
        ARMS[:7],
        ARMS,
    ],
)
def test_rows_of_arms_that_are_no_arm(totals):
    assert_reads_as(shuffled(ARMS, totals), ARMS, "Left out")


def test_totals_of_means_and_of_unnamed_arms():
    def arms(units):
        return units.groupby(["experiment", "arm"]).outcome.agg(n="size", mean="mean", sd="std")

    dirty = arms(pd.concat([UNITS, UNITS.assign(arm="z")])).round(3)
    assert_reads_as(dirty, arms(UNITS).round(3), "sum of other rows")
    unnamed = ARMS.drop(columns="arm")
    for extra in (sums(unnamed, "experiment"), unnamed[:6]):
        assert len(frame(shuffled(unnamed, extra))) == 72


def test_real_tests_and_arms_with_a_totals_words_are_kept():
    names = ["Cart total", "Total price first", "All-new banner", "Mean girls promo", "summary"]
    table = TESTS.assign(experiment=[*names, *TESTS.experiment[5:]], statistic=["mean", "sum"] * 20)
    assert len(frame(table)) == len(frame(table.drop(columns="experiment"))) == 40
    for name in ("total", "mixed", "multiple", "both", "a+control+c"):
        assert len(frame(ARMS.replace({"b": name}))) == 24


@pytest.mark.parametrize("columns", [["experiment", "team"], ["team"], []])
@pytest.mark.parametrize("copied", [40, 15])
def test_copied_tests(columns, copied):
    table = TESTS[[*columns, "estimate", "std_error"]]
    assert_reads_as(shuffled(table, table[:copied]), table, f"{copied} rows")


def test_a_file_joined_to_itself(tmp_path):
    (tmp_path / "joined.csv").write_text(ARMS.to_csv(index=False) * 2)
    assert_reads_as(tmp_path / "joined.csv", ARMS, "repeats the column names")


def test_a_long_table_given_twice():
    table = sb.simulate(experiments=30_000)[["estimate", "std_error"]].round(2)
    assert len(frame(table)) == 30_000
    assert len(frame(pd.concat([table, table]))) == 30_000


def test_copied_files_and_experiments(tmp_path):
    for name, own in ARMS.groupby("experiment"):
        own.drop(columns="experiment").to_csv(tmp_path / f"{name}.csv", index=False)
    (tmp_path / "final.csv").write_bytes((tmp_path / "e3.csv").read_bytes())
    assert len(frame(tmp_path)) == 24
    assert len(frame(pd.concat([UNITS, UNITS[:306].assign(experiment="x (1)")]))) == 6
    renamed = pd.concat([TESTS, TESTS.assign(experiment=TESTS.experiment + "b")])
    assert "--repeats drop" in sb.inspect(renamed).concerns[0]
    assert len(frame(renamed, repeats="drop")) == 40


def test_a_tie_that_nothing_explains_is_settled_by_a_flag():
    table = {"study": [1, 1, 1, 2], "yi": [0.25, 0.25, 0.31, 0.1], "vi": [0.01, 0.01, 0.02, 0.01]}
    with pytest.raises(sb.InputError, match="--repeats drop"):
        frame(table)
    assert (len(frame(table, repeats="keep")), len(frame(table, repeats="drop"))) == (4, 3)


@pytest.mark.parametrize(
    ("extra", "said"),
    [
        (UNITS, "exact copy"),
        (UNITS[:30], "exact copy"),
        (UNITS[:90].assign(unit="Anonymous"), "90 rows"),
        (UNITS[:90].assign(unit="0"), "90 rows"),
        (UNITS[:90:3].assign(unit="test-account"), "30 rows"),
        (UNITS[:30].assign(arm="__multiple__", unit=np.arange(30)), "several arms"),
        (UNITS[:30].assign(unit=np.arange(30) // 3), "several arms"),
        (UNITS.assign(arm="everybody"), "total"),
        (UNITS.assign(experiment="Total"), ""),
        (sums(UNITS, ["experiment", "arm"], unit=lambda t: "sum " + t.arm), "total"),
    ],
)
def test_rows_of_units_that_are_no_unit(extra, said):
    assert_reads_as(shuffled(UNITS, extra).astype({"unit": str}), UNITS, said)


def test_units_given_twice_without_ids_as_events_or_with_other_columns():
    nameless = UNITS.drop(columns="unit")
    assert_reads_as(shuffled(nameless, nameless), nameless, "exact copy")
    binary = UNITS.assign(outcome=(UNITS.outcome > 9) * UNITS.index % 2, country="fr")
    assert_reads_as(shuffled(binary, binary), binary, "exact copy")
    halves = UNITS.assign(outcome=UNITS.outcome / 2)
    assert_reads_as(shuffled(halves.assign(visit=1), halves.assign(visit=2)), UNITS, "summed")
    fanned = UNITS.loc[UNITS.index.repeat(1 + UNITS.index % 4)]
    with pytest.raises(sb.InputError, match="--repeats drop"):
        frame(fanned)
    assert_reads_as(fanned, UNITS, "exact copy", repeats="drop")


def test_ids_that_count_from_one_in_each_arm_are_kept():
    assert_reads_as(UNITS.assign(unit=UNITS.index // 3), UNITS, "numbered within each arm")


def test_many_units_in_several_arms_are_a_concern():
    crossed = UNITS.assign(unit=UNITS.unit.mask(UNITS.index % 10 == 1, UNITS.unit.shift()))
    assert "biased sample" in sb.inspect(crossed).concerns[0]


def test_too_many_boards_of_units_are_refused_before_any_outcome_is_read(monkeypatch):
    monkeypatch.setattr("splitbench.corpus.choices.MAX_GROUPS", 5)
    table = UNITS.assign(metric=UNITS.index % 2, part=UNITS.experiment, outcome="unread")
    with pytest.raises(sb.InputError, match="6 metrics × segments"):
        sb.leaderboard(table, by="part")


def test_days_of_arms_sum_to_the_figures_of_their_units():
    days = UNITS.assign(day=RNG.integers(1, 8, len(UNITS))).groupby(["experiment", "arm", "day"])
    arms = days.outcome.agg(n="size", mean="mean", sd="std").reset_index()
    wide = arms[arms.arm == "a"].merge(
        arms[arms.arm == "control"], on=["experiment", "day"], suffixes=("_t", "_c")
    )
    for table, clean in ((arms, UNITS), (wide, UNITS[UNITS.arm != "b"])):
        for options in ({}, {"columns": {"snapshot": "day"}}):
            with pytest.raises(sb.InputError, match="--repeats sum"):
                frame(table, **options)
            assert_reads_as(table, clean, "summed", repeats="sum", **options)
    early = frame(arms, repeats="sum", columns={"snapshot": "day"}, horizon=3)
    np.testing.assert_allclose(early, frame(days.obj[days.obj.day <= 3]))


@pytest.mark.parametrize("name", ["Total", "x"])
@pytest.mark.parametrize("over", ["arm", "day"])
def test_days_with_totals_over_arms_or_over_days(name, over):
    third = ARMS.assign(n=ARMS.n // 3, successes=ARMS.successes // 3, day="1")
    days = pd.concat(
        [
            third,
            ARMS.assign(n=ARMS.n - third.n, successes=ARMS.successes - third.successes, day="2"),
        ]
    )
    totals = sums(days, ["experiment", *{"arm", "day"} - {over}], **{over: name})
    assert_reads_as(shuffled(days, totals), ARMS, "Left out", repeats="sum")


def test_days_of_tests_are_told_from_running_totals_by_their_errors():
    noise, looks = RNG.normal(size=(30, 6)), np.arange(1, 7)
    ids = {"experiment": np.arange(30).repeat(6), "snapshot": np.tile(looks, 30)}
    running = {"estimate": (noise.cumsum(1) / looks).ravel(), "se": ids["snapshot"] ** -0.5}
    daily = pd.DataFrame(ids | {"estimate": noise.ravel(), "se": 1})
    with pytest.raises(sb.InputError, match="do not shrink"):
        frame(daily)
    summed = frame(daily, repeats="sum")
    np.testing.assert_allclose(np.sort(summed, axis=0), np.sort(frame(ids | running), axis=0))


def written(table, form, *columns):
    return table.assign(**{name: table[name].map(form.format) for name in columns})


def test_a_percent_sign_on_one_column():
    with pytest.raises(sb.InputError, match="--percent estimate"):
        frame(written(TESTS, "{}%", "std_error"))
    titled = TESTS.assign(std_error=ERRORS / 100).rename(columns={"estimate": "Lift (%)"})
    with pytest.raises(sb.InputError, match="--percent 'Lift"):
        frame(titled, columns={"estimate": "Lift (%)"})
    as_written = written(TESTS.assign(std_error=TESTS.std_error / 100), "{}%", "estimate")
    np.testing.assert_allclose(frame(as_written), frame(TESTS) / 100)
    [board] = sb.leaderboard(TESTS.assign(estimate=TESTS.estimate / 100), ["shrinkage"]).boards
    assert not board.rows and "--percent" in board.concerns[0]


def test_two_currencies():
    arms = UNITS.groupby(["experiment", "arm"], as_index=False).outcome.agg(
        n="size", mean="mean", sd="std"
    )
    for table, amounts in ((UNITS, ["outcome"]), (arms, ["mean", "sd"])):
        is_x = table.experiment == "x"
        dollars, euros = (written(table, form, *amounts) for form in ("${}", "{} €"))
        stated = table.assign(currency=np.where(is_x, "USD", "EUR"))
        for mixed in (dollars.where(is_x, euros), stated):
            with pytest.raises(sb.InputError, match="several currencies"):
                frame(mixed)
            assert frame(mixed, scale="relative") == approx(frame(table, scale="relative"))
        with pytest.raises(sb.InputError, match="two currencies"):
            frame(dollars.where(table.arm == "a", euros), scale="relative")
        for alike in (frame(dollars), frame(stated, by="currency")):
            assert alike == approx(frame(table))


@pytest.mark.parametrize("name", ["Study", "StudyID", "paper", "trial_no", "Test Name", "studlab"])
def test_a_study_id_under_another_spelling(name):
    table = TESTS.drop(columns="experiment").rename(columns={"team": name})
    assert sb.inspect(table).groups[0].experiments == 4
    assert sb.inspect(table, columns={"experiment": ""}).groups[0].experiments == 40


def test_a_study_id_of_units_and_a_metric_under_another_name():
    assert len(frame(UNITS.rename(columns={"experiment": "study_id"}))) == 6
    assert len(sb.inspect(TESTS.rename(columns={"team": "KPI"})).groups) == 4


@pytest.mark.parametrize(
    ("table", "flags"),
    [
        (
            {"Wirkung": [-0.5, 0.1], "Fehler": [0.2, 0.3]},
            "estimate=Wirkung --column std_error=Fehler",
        ),
        (
            {
                "effect_type": ["a", "b"],
                "effect_in_points": [-1.5, 2],
                "err": [-1, 1],
                "se_x": [1.5, 2],
            },
            "estimate=effect_in_points --column std_error=se_x",
        ),
    ],
)
def test_suggested_flags_fit_the_values(table, flags):
    with pytest.raises(sb.InputError, match=f"add: --column {flags}\n"):
        frame(table)


Z = TESTS.estimate / TESTS.std_error
REPORTS = [
    {"p_value": 2 * stats.norm.sf(abs(Z))},
    {"P": stats.norm.sf(Z)},
    {"pval": [f"{p:.3f}" if p > 0.05 else "<.05" for p in 2 * stats.t.sf(abs(Z), 40)]},
    {"t_stat": Z},
    {"ci_lower": TESTS.estimate - 1.96 * ERRORS, "ci_upper": TESTS.estimate + 1.96 * ERRORS},
    {
        "lower": np.exp(TESTS.estimate - 1.645 * ERRORS),
        "upper": np.exp(TESTS.estimate + 1.645 * ERRORS),
    },
]


@pytest.mark.parametrize("report", REPORTS)
def test_a_tables_own_tests_are_compared_with_ours(report):
    table = TESTS.assign(**report)
    assert not sb.inspect(table.round(2)).concerns
    [tests] = sb.read_corpus(table.assign(std_error=ERRORS / 2.2)).groups
    assert "contradict" in tests.contradiction
    slip = table.assign(std_error=ERRORS / np.where(table.index == 3, 100, 1))
    assert [left.first for left in sb.read_corpus(slip).left_out] == ["row 4"]


def test_p_values_of_small_z_scores_are_no_contradiction():
    z = np.array([0.1, -0.2, 0.3, 0.05, -0.4, 1.9])
    table = {"estimate": z, "std_error": 1, "p_value": 2 * stats.norm.sf(abs(z))}
    assert not sb.read_corpus(table).groups[0].contradiction


def test_a_more_powerful_test_of_sound_counts_costs_no_board():
    table = ARMS.assign(p_value=np.nan)
    z = sb.read_corpus(ARMS).groups[0].z
    table.loc[table.arm != "control", "p_value"] = 2 * stats.norm.sf(1.5 * abs(z))
    [tests] = sb.read_corpus(table).groups
    assert not tests.contradiction and "another analysis" in tests.concerns[0].text


def test_mismatches_reach_the_board_with_the_verdicts_that_rest_on_them():
    broken = np.arange(80) < 20
    noise = np.random.default_rng(0).normal(size=80)
    table = {"n_control": 10_000, "n_treatment": np.where(broken, 9000, 10_000), "std_error": 1}

    def concerns(effect):
        result = sb.leaderboard(
            table | {"estimate": noise + effect}, ["always-launch"], baseline="never-launch"
        )
        return " ".join(result.boards[0].concerns)

    assert "20 of 80 experiments" in concerns(4 * broken)
    assert "the verdict on always-launch does not hold" in concerns(4 * broken)
    assert "every verdict holds" in concerns(2)


@pytest.mark.parametrize("table", [ARMS, UNITS, TESTS])
def test_a_filter_on_verdicts_gives_no_figures_in_any_shape(table):
    marked = table.assign(winner=table.experiment < table.experiment.iloc[-1])
    marked["winner"] &= table.experiment > table.experiment.iloc[0]
    [board] = sb.leaderboard(marked, ["shrinkage"], where="winner").boards
    assert not board.rows and "'winner'" in board.concerns[0]
    assert sb.leaderboard(marked, ["shrinkage"], where="winner is not null").boards[0].rows


@pytest.mark.parametrize(
    "totals",
    [
        sums(ARMS, "experiment", arm="Exposed").assign(n=lambda t: t.n.round(-2)),
        sums(ARMS, "experiment", arm="Exposed").assign(n=lambda t: t.n - 2 * t.index - 1),
        sums(ARMS[:6], "experiment", arm="Everyone").assign(n=lambda t: t.n.round(-2)),
        sums(ARMS[ARMS.arm != "control"], "experiment", arm="any treatment"),
        ARMS[::3].assign(arm="not bucketed"),
        ARMS[::3].assign(arm="(none)"),
    ],
)
def test_totals_that_are_rounded_or_count_each_unit_once(totals):
    assert_reads_as(shuffled(ARMS, totals), ARMS, "Left out")


def test_a_real_arm_as_large_as_the_others_together_is_kept():
    n = ARMS.n * np.tile([1, 1, 2], 12)
    assert len(frame(ARMS.assign(n=n, successes=np.random.default_rng(0).binomial(n, 0.1)))) == 24


def test_an_average_under_any_name():
    mean = TESTS[["estimate", "std_error"]].mean().to_frame().T.assign(experiment="Typical")
    assert_reads_as(pd.concat([TESTS, mean]).round(3), TESTS.round(3), "Left out")


def test_copies_under_another_case_or_from_another_export():
    shouted = TESTS[:3].assign(experiment=TESTS.experiment.str.upper())
    np.testing.assert_allclose(frame(shuffled(TESTS, shouted)), frame(TESTS))
    assert "two experiments" not in " ".join(sb.inspect(shuffled(TESTS, shouted)).notes)
    twice = shuffled(TESTS.assign(exported_by="ann"), TESTS[:5].assign(exported_by="bo"))
    assert_reads_as(twice, TESTS, "exact copy")


def test_a_few_copies_without_ids_are_settled_by_a_flag():
    table = TESTS[["estimate", "std_error"]]
    with pytest.raises(sb.InputError, match="--repeats drop"):
        frame(shuffled(table, table[:9]))
    assert_reads_as(shuffled(table, table[:9]), table, "exact copy", repeats="drop")


BINARY = UNITS.drop(columns="unit").assign(outcome=(UNITS.outcome > 20) * 1)


@pytest.mark.parametrize(
    "dirty",
    [
        pd.concat([BINARY, BINARY]),
        pd.concat([BINARY, BINARY[:306], BINARY[:306]]),
        BINARY.loc[BINARY.index.repeat(2)],
        pd.concat([BINARY, sums(BINARY, ["experiment", "arm"])]),
    ],
)
def test_copies_and_totals_of_binary_units_without_ids(dirty):
    assert_reads_as(dirty, BINARY, "Left out")


@pytest.mark.parametrize("pattern", [[0, 1], [0, 0, 0, 1, 0, 1, 1], [1] * 20 + [0] * 80])
def test_units_typed_in_a_pattern_are_kept(pattern):
    table = {"arm": ["control", "b"] * 700, "outcome": np.resize(np.repeat(pattern, 2), 1400)}
    assert sb.read_corpus(table).to_frame().n_control.tolist() == [700]


def test_several_placeholder_ids_with_few_rows():
    nobody = UNITS[:30:3].assign(unit=["0", "-1"] * 5)
    assert_reads_as(shuffled(UNITS, nobody), UNITS, "placeholder")


def test_a_wide_percent_sign_and_a_currency_column_under_another_name():
    with pytest.raises(sb.InputError, match="--percent std_error"):
        frame(TESTS.assign(estimate=TESTS.estimate.map("{:.3f}％".format)))
    with pytest.raises(sb.InputError, match="several currencies"):
        frame(TESTS.assign(ccy=["USD", "JPY"] * 20))


@pytest.mark.parametrize(("name", "compared"), [("Pr(>|t|)", 1), ("P>|z|", 1), ("p_t", 0)])
def test_p_values_as_regressions_name_them(name, compared):
    p_value = 2 * stats.norm.sf(np.abs(TESTS.estimate / TESTS.std_error) / 3)
    concerns = sb.inspect(TESTS.assign(**{name: p_value})).concerns
    assert sum("contradict" in concern for concern in concerns) == compared


@pytest.mark.parametrize(("factor", "verdicts"), [(3.5, {"baseline", "unclear"}), (10, set())])
def test_conservative_errors_keep_their_figures_but_give_no_verdict(factor, verdicts):
    table = sb.simulate(experiments=400)[["std_error"]]
    table["estimate"] = np.random.default_rng(0).normal(0, table.std_error / factor)
    (board,) = sb.leaderboard(table, ["positive", "significant"]).boards
    assert {row.verdict for row in board.rows} == verdicts


def test_a_a_tests_and_copies_are_no_loss_and_alone_still_measure_the_errors():
    assert "Over a tenth" not in str(sb.inspect(TESTS, aa_tests="team = 'ads'").concerns)
    spread = np.sqrt(np.mean((TESTS.estimate / TESTS.std_error) ** 2))
    with pytest.raises(sb.InputError, match=f"at {spread:.2f} times"):
        frame(TESTS, aa_tests="team <> 'x'")


def test_the_column_that_holds_a_control_is_suggested_for_arms():
    with pytest.raises(sb.InputError, match="arm=Version"):
        frame(ARMS.set_axis(["Test", "Version", "Visitors", "Sign-ups"], axis=1))


def test_one_heavy_user_who_equals_the_rest_by_chance_is_kept():
    table = {"arm": ["control"] * 30 + ["b"] * 30, "outcome": [8, *[1] * 8, *[0] * 21, *range(30)]}
    assert sb.read_corpus(table).to_frame().n_control.tolist() == [30]


def test_totals_with_fewer_digits_than_their_parts():
    whole = WHOLE.assign(experiment="Programme").round(1)
    assert_reads_as(shuffled(TESTS.round(3), whole), TESTS.round(3), "sum of other rows")
    by_arm = sums(ARMS, "arm", experiment="Programme").assign(n=lambda t: t.n.round(-2))
    assert_reads_as(shuffled(ARMS, by_arm), ARMS, "sum of other rows")
    nameless = UNITS.drop(columns="unit")
    assert_reads_as(
        shuffled(nameless, sums(nameless, ["experiment", "arm"]).round()), UNITS, "total"
    )


def test_a_total_of_tests_that_is_weighted_by_their_sizes():
    table = TESTS.assign(n_control=SIZES[0] + 37 * TESTS.index, n_treatment=lambda t: t.n_control)
    whole = sums(table.assign(team="-"), "team", experiment="Programme").assign(
        estimate=np.average(table.estimate, weights=table.n_control), std_error=0.2
    )
    assert_reads_as(shuffled(table, whole), table, "sum of other rows")


def rising_days(rng, growth, running, experiments=40):
    """Five days of two arms, on a level that climbs. Running totals are rougher than they state."""
    n = 200 * growth ** np.arange(5) * np.ones((2 * experiments, 1))
    sums = n * np.arange(5) + rng.normal(0, np.sqrt(n)) * (1.5 if running else 1)
    n, sums = (n.cumsum(1), sums.cumsum(1)) if running else (n, sums)
    ids = {"experiment": np.arange(experiments).repeat(10), "snapshot": [*range(5)] * len(n)}
    ids["arm"] = np.resize(np.repeat(["control", "b"], 5), n.size)
    return pd.DataFrame(ids | {"n": n.round().ravel(), "mean": (sums / n).ravel(), "sd": 1.0})


@pytest.mark.parametrize("growth", [1.4, 2, 3])
def test_days_that_grow_steeply_are_told_from_running_totals(growth):
    rng = np.random.default_rng(0)
    with pytest.raises(sb.InputError, match=r"jump and come back.*--repeats sum"):
        frame(rising_days(rng, growth, running=False))
    assert len(frame(rising_days(rng, growth, running=True))) == 40


@pytest.mark.parametrize("columns", [list(TESTS), ["estimate", "std_error"]])
def test_copies_with_fewer_digits(columns):
    table = TESTS[columns]
    assert_reads_as(shuffled(table, table.round(2)), table, "fewer digits")
    assert_reads_as(shuffled(table, table[:4].round(3)), table, "fewer digits")


def test_one_rounded_copy_that_chance_might_explain_is_settled_by_a_flag():
    one = shuffled(TESTS, TESTS[:1].round(2))
    with pytest.raises(sb.InputError, match="the same but for rounding"):
        frame(one)
    assert (len(frame(one, repeats="drop")), len(frame(one, repeats="keep"))) == (40, 41)


def test_named_arms_with_fewer_digits():
    arms = ARMS.drop(columns="successes").assign(
        mean=RNG.normal(9, 0.1, 36), sd=RNG.gamma(9, size=36)
    )
    assert_reads_as(shuffled(arms, arms[:1].round(1)), arms, "fewer digits")


@pytest.mark.parametrize(("place", "digits"), [(0, 2), (40, 2), (17, 4)])
@pytest.mark.parametrize("error", [np.linalg.norm(ERRORS) / 40, TESTS.estimate.sem()])
def test_an_unlabelled_mean_with_its_own_standard_error(place, digits, error):
    table = TESTS[["estimate", "std_error"]]
    mean = pd.DataFrame({"estimate": [table.estimate.mean()], "std_error": error})
    dirty = pd.concat([table[:place], mean, table[place:]]).round(digits)
    assert_reads_as(dirty, table.round(digits), "an average")
    dirty.iloc[place, 0] += 0.05
    assert len(frame(dirty)) == 41


@pytest.mark.parametrize("role", ["experiment", "arm", "metric"])
@pytest.mark.parametrize("typed", [str.upper, "{}.".format])
def test_one_name_typed_in_two_ways(role, typed):
    days = [ARMS.assign(snapshot=k, n=k * ARMS.n, successes=k * ARMS.successes) for k in (1, 2)]
    clean = pd.concat(days, ignore_index=True).assign(metric="orders")
    clean = clean[clean.snapshot == 2] if role == "experiment" else clean
    dirty = clean.copy()
    dirty.loc[37, role] = typed(dirty.loc[37, role])
    pd.testing.assert_frame_equal(*(sb.read_corpus(x).to_frame() for x in (dirty, clean)))
    assert "is read as" in " ".join(sb.read_corpus(dirty).notes)


def test_names_that_differ_by_case_and_stand_side_by_side_are_kept_apart():
    assert len(frame(ARMS.replace({"arm": {"b": "A"}, "experiment": {"e1": "E0"}}))) == 24


def test_files_joined_with_their_columns_in_another_order(tmp_path):
    first, path = ARMS[:18].to_csv(index=False), tmp_path / "t.csv"
    path.write_text(first + ARMS[18:].rename(columns=str.upper).to_csv(index=False))
    assert_reads_as(path, ARMS, "column names")
    path.write_text(first + ARMS[18:].iloc[:, [1, 0, 2, 3]].to_csv(index=False))
    with pytest.raises(sb.InputError, match=r"row 20.*in another order"):
        frame(path)


@pytest.mark.parametrize(("yes", "no"), [("Yes", "No"), ("t", "f"), (True, None), (1.0, 0.0)])
def test_controls_flagged_in_words(yes, no):
    flagged = ARMS.assign(arm=[*"xyz"] * 12, is_control=[yes, no, no] * 12)
    np.testing.assert_allclose(frame(flagged), frame(ARMS))
