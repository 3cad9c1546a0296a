import contextlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import splitbench as sb
from tests.h2h import samples

HISTORY = samples.history()


def design(history=HISTORY, **options):
    return sb.h2h.design(history, **{"start": samples.START, "seed": 1} | options)


@pytest.fixture(scope="module")
def plan():
    return design(samples.history(days=200), protocol="paired-swaps:period=7", days=56)


def short(**options):
    """Too short to replay, and so quick to design on."""
    return samples.history(days=21, **options)


def test_the_schedule_gives_each_geos_day_one_competitor(plan):
    schedule = plan.schedule
    assert list(schedule) == ["date", "geo", "competitor"]
    assert len(schedule.drop_duplicates(["date", "geo"])) == len(schedule) == 560
    assert (pd.crosstab(schedule["geo"], schedule["competitor"])[["A", "B"]] == 28).all(axis=None)


def test_following_the_changes_gives_the_schedule(plan):
    for name in plan.competitors:
        changes, held = plan.changes(name), set()
        for date, rows in plan.schedule.groupby("date"):
            for action, geo in changes.loc[changes["Date"] == date, ["Action", "Location"]].values:
                assert (geo in held) == (action == "remove")
                held ^= {geo}
            assert held == set(rows.loc[rows["competitor"] == name, "geo"])


def test_the_detectable_uplift_wins_four_tests_in_five(plan):
    found = sb.h2h.replay(
        plan.protocol, samples.history(days=200), plan.detectable_uplift, replays=400, seed=5
    )
    assert np.mean(found.low > 0) == pytest.approx(0.8, abs=0.08)


def test_the_period_follows_the_lag():
    assert design(days=28).protocol == "paired-swaps"
    slow = design(samples.history(days=84), lag=8)
    assert slow.recommended_period > 8
    assert slow.protocol == f"paired-swaps:period={slow.recommended_period}"
    with pytest.raises(sb.InputError, match="leaves no day"):
        design(short(), protocol="daily-swaps", lag=1)


def test_a_sale_is_shared_in_every_geo():
    schedule = design(short(), sale_days=["2027-03-08..2027-03-13"]).schedule
    sale = schedule[schedule["date"].between("2027-03-08", "2027-03-13")]
    assert (pd.crosstab(sale["geo"], sale["competitor"]) == 3).all(axis=None)


def test_the_report_says_how_many_sale_days_will_not_count():
    plan = design(short(), sale_days=["2027-03-08..2027-03-09"], lag=2)
    assert "the washout takes 2 of them" in str(plan)


def test_geos_can_be_excluded_and_tied():
    plan = design(short(), exclude=["G00"], tie=[["g01", "g05"], ["g05", "g09"]])
    wide = plan.schedule.pivot(index="date", columns="geo", values="competitor")
    assert "g00" not in wide
    assert (wide[["g01", "g05", "g09"]].nunique(axis=1) == 1).all()
    uplift = sb.h2h.analyze(plan, samples.results(plan, noise=0)).uplift
    assert uplift.estimate == pytest.approx(0.1, abs=1e-6)


@pytest.mark.parametrize("protocol", ["paired-swaps", "weekly-swaps:splits=2", "fixed-split"])
def test_the_draw_ignores_row_order_and_unit(protocol):
    other = short().sample(frac=1, random_state=0).eval("outcome = outcome * 1e-7")
    plans = [design(frame, protocol=protocol) for frame in (short(), other)]
    assert plans[0].schedule.equals(plans[1].schedule)


def test_a_plan_survives_its_file(plan, tmp_path):
    plan.save(tmp_path / "plan.json")
    again = sb.h2h.read_plan(tmp_path)
    assert again.to_dict() == plan.to_dict()
    assert str(again) == str(plan)
    results = samples.results(plan)
    assert sb.h2h.analyze(again, results).uplift == sb.h2h.analyze(plan, results).uplift


def test_another_draw_does_not_replace_a_saved_plan(plan, tmp_path):
    plan.export(tmp_path)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(sb.InputError, match="--overwrite"):
        design(short(), seed=2).export(tmp_path)
    plan.export(tmp_path)
    assert before == {file: file.read_bytes() for file in tmp_path.iterdir()}


def test_a_full_disk_leaves_the_old_plan_whole(plan, tmp_path, monkeypatch):
    plan.export(tmp_path)
    before, write = {file: file.read_bytes() for file in tmp_path.iterdir()}, Path.write_bytes

    def fill_up(path, data):
        write(path, data)
        if data.startswith(b"{"):
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(sb.InputError, match="No space"):
        design(short(), seed=2).export(tmp_path, overwrite=True)
    assert before == {file: file.read_bytes() for file in tmp_path.iterdir()}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:500], "not a whole plan"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "Upgrade"),
        (lambda text: text.replace("AAAAAAAB", "AAAAAABB", 1), "was edited"),
        (lambda text: text.replace('"days": 56', '"days": 70'), "damaged"),
        (lambda text: text.replace('"geos"', '"places"'), "damaged"),
        (lambda text: text.replace('"excluded": []', '"excluded": null'), "excluded must be a li"),
        (lambda text: text.replace('"lag": null', '"lag": "2"'), "lag must be a whole number"),
        (lambda text: text.replace('_better": false', '_better": "no"'), "must be true or false"),
        (lambda text: text.replace('volume": false', 'volume": []'), "geos.low_volume must be"),
        (lambda text: text.replace('"2027-03-01"', '"March"'), "damaged"),
    ],
)
def test_a_damaged_plan_is_refused(plan, tmp_path, damage, message):
    (tmp_path / "plan.json").write_text(damage(json.dumps(plan.to_dict())))
    with pytest.raises(sb.InputError, match=message):
        sb.h2h.read_plan(tmp_path)


@pytest.mark.parametrize("wrong", [None, 1.5, "x", [], [None], {}, True])
def test_a_value_of_any_other_type_is_refused_or_harmless(plan, wrong):
    stored = plan.to_dict()
    for key in stored:
        with contextlib.suppress(sb.InputError):
            assert plan.fingerprint in str(sb.h2h.read_plan(stored | {key: wrong}))


TARGETS = """\
Criteria ID,Name,Canonical Name,Parent ID,Country Code,Target Type,Status
1,Paris,"Paris,Texas,United States",9,US,City,Active
2,Paris,"Paris,Ile-de-France,France",9,FR,City,Active
3,Orleans,"Orleans,Centre-Val de Loire,France",9,FR,City,Active
4,Orleans,"Orleans,Centre,France",9,FR,City,Removal Planned
5,Valence,"Valence,Auvergne-Rhone-Alpes,France",9,FR,City,Active
6,Valence,"Valence,Occitanie,France",9,FR,City,Active
7,Lyon,"Lyon,Auvergne-Rhone-Alpes,France",9,FR,City,Active
"""


def test_location_ids_are_found_and_never_guessed(tmp_path):
    (tmp_path / "targets.csv").write_text(TARGETS)
    names = ["paris", "Orléans", "Valence", "Atlantis", "Lyon, Auvergne-Rhone-Alpes, France"]
    plan = design(short(names=names), geo_targets=tmp_path / "targets.csv")
    ids = {geo.name: geo.target and geo.target.criteria_id for geo in plan.geos}
    assert ids == dict(zip(names, ["2", "3", None, None, "7"], strict=True))
    assert all(word in " ".join(plan.notes) for word in ("Occitanie", "Atlantis", "Ile-de-France"))
    assert "2" in set(plan.changes("A")["Location ID"])
    results = samples.results(plan).replace({"geo": {"paris": "2"}})
    assert sb.h2h.analyze(plan, results).missing == 0


@pytest.mark.parametrize(
    ("history", "options", "message"),
    [
        (pd.concat([HISTORY, HISTORY[:1]]), {}, "row 421: g00 on 2027-01-18 is also in"),
        (HISTORY[HISTORY["date"].dt.day % 10 == 0], {}, "each day or each week"),
        (HISTORY.assign(outcome=np.where(HISTORY.index < 42, "£5", "$5")), {}, "several curr"),
        (HISTORY.rename(columns={"geo": "shop"}), {}, "--column geo="),
        (HISTORY, {"cap": 0.99}, "multiple of a geo's median"),
        (HISTORY, {"share": 20}, "0.2 for 20%"),
        (HISTORY, {"share": 0.2, "protocol": "time-only"}, "no unequal shares"),
        (HISTORY, {"campaigns": ["a", "b"]}, "--geo-targets"),
        (HISTORY.rename(columns={"outcome": "sales"}).assign(orders=1), {}, "--column outcome="),
        (HISTORY.assign(outcome=0), {}, "more than 0"),
        (HISTORY.assign(outcome=np.inf), {}, "finite"),
        (HISTORY, {"exclude": ["g1"]}, "Did you mean"),
        (HISTORY, {"start": "03/01/2027"}, "like 2027-03-01"),
        (HISTORY, {"start": "2020-01-01"}, "after the test's start"),
        (HISTORY, {"days": 10}, "at least 14"),
        (HISTORY, {"days": 5000}, "731"),
        (HISTORY, {"competitors": ["a", "A"]}, "two different"),
        (HISTORY, {"sale_days": ["2026-03-08"]}, "no day of the test"),
        (HISTORY, {"protocol": "paired-swaps:period=0"}, "from 1 to"),
        (pd.DataFrame({"geo": range(5000), "date": "2027-01-01", "y": 1}), {"days": 700}, "limit"),
        (pd.DataFrame({"geo": range(20_001), "date": "2027-01-01", "y": 1}), {}, "limits"),
    ],
)
def test_bad_input_is_named(history, options, message):
    with pytest.raises(sb.InputError, match=message):
        design(history, **options)
