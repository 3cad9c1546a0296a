import html
import re

import attrs
import numpy as np
import pytest

import splitbench as sb
from splitbench.ranking.boards import Absence
from splitbench.report import formats
from tests.report.samples import board, prose, result, scores

MEANS = {"base": 1.0, "good": 2.0, "poor": 0.5}


def line_of(name, text):
    return next(line for line in text.splitlines() if f"  {name} " in line)


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("corpus") / "tests.csv"
    rows = (f"{rng.normal(0, 1.5)},1,{2023 + i % 2}\n" for i in range(300))
    path.write_text("lift,std_error,year\n" + "".join(rows))
    return sb.leaderboard(
        path,
        ["shrinkage:weight=0.6", "positive"],
        columns={"estimate": "lift"},
        where="year = 2024",
        alpha=0.8,
        nodes=32,
        full_sample=True,
        sensitivity=True,
        curve=True,
    )


def test_the_full_sample_stands_beside_the_split_and_each_is_labelled():
    text = result(board(scores(MEANS), scores(MEANS | {"good": 1.6})), details=True).render()
    head, row = line_of("90% of the data", text), line_of("good", text)
    assert head.index("90% of the data (α = 0.9)") <= row.index("+100%") < head.index("All data")
    assert head.index("All data (α = 1)") <= row.index("+60%")


def test_the_short_table_has_theta_its_interval_and_the_full_sample():
    text = result(board(scores(MEANS), scores(MEANS | {"good": 1.6}))).render()
    assert re.search(r"better +\+100% +\+\d+% to \+\d+% +\+60%", line_of("good", text))
    assert "on 90% of the data" in text and "α" not in text


def test_a_board_at_alpha_one_has_one_set_of_figures():
    text = result(board(scores(MEANS), scores(MEANS), alpha=1.0)).render()
    assert line_of("good", text).count("+100%") == 1
    assert "90%" not in text


@pytest.mark.parametrize(
    ("baseline", "why"), [(0.0, "is zero"), (1.0, "is too uncertain to divide by")]
)
def test_differences_take_the_place_of_percentages_that_mean_nothing(baseline, why):
    values = scores({"base": 0.01, "good": 2.01})
    values = {"base": baseline * values["base"] * 1e-6, "good": values["good"] * 1e-6}
    assert "×1e-6" in result(board(values)).render()
    text = result(board(values), details=True).render()
    assert "in units of 1e-6" in prose(text)
    assert "+2.0" in line_of("good", text)
    assert "%" not in line_of("good", text)
    assert f"launch-only value of base {why}" in prose(text)


def test_a_board_that_is_best_at_zero_shows_values():
    text = result(board(scores({"base": -3, "good": 1}), better="zero")).render()
    assert "-3.0" in line_of("base", text)
    assert "+1.0" in line_of("good", text)


def test_long_names_on_eight_boards_fit_80_columns_and_lose_nothing():
    long = "cuped:covariate=pre_period_revenue+bayes:prior_variance=0.001+significant:z=1.645"
    values = scores({"base": 0.2, long: 30.0, "poor": -25.0})
    boards = [board(values, values, metric=f"revenue per visitor {i}") for i in range(8)]
    lines = result(*boards).render().splitlines()
    assert max(map(len, lines)) <= 80
    first = next(i for i, line in enumerate(lines) if line.startswith("──")) + 1
    start = lines[first].index("cuped")
    column = "".join(line[start : lines[first].index("better")].strip() for line in lines[first:])
    assert column.startswith(long)


def test_what_boards_share_is_said_once_and_the_rest_where_it_applies():
    skipped = (Absence("cuped", "needs unit data"), Absence("medians", "needs unit data"))
    boards = [
        board(
            scores(MEANS),
            kind=kind,
            performance=kind,
            metric=metric,
            skipped=skipped,
            notes=("Everywhere.", f"About {kind}s.", f"About {metric}.", f"Just {kind} {metric}."),
        )
        for kind in ("estimator", "rule")
        for metric in ("clicks", "orders")
    ]
    text = prose(result(*boards, details=True).render())
    for expected in (
        "- Everywhere.",
        "For launch rules: About rules.",
        "For metric clicks: About clicks.",
        "Notes on this board - Just rule orders.",
        "cuped and medians: needs unit data",
    ):
        assert text.count(expected) == 1
    assert text.count("About") == 4


def test_a_board_without_rows_shows_its_failures_in_every_format():
    empty = attrs.evolve(
        board(scores(MEANS)),
        rows=(),
        recommendation=None,
        inference=None,
        failed=(Absence("base", "raised KeyError"),),
    )
    for name in ("table", "json", "markdown", "html"):
        assert "raised KeyError" in result(empty).render(name)
    with pytest.raises(sb.InputError, match="nothing to plot"):
        result(empty).plot()


def test_the_table_ends_with_the_finding(everything):
    assert prose(everything.render()).endswith(prose(formats.document(everything).finding[-1]))


def test_the_return_stands_beside_the_naive_sum(everything):
    earned = everything.boards[1]["positive"].returns
    lines = attrs.evolve(everything, details=True).render().splitlines()
    cells = next(line for line in lines if re.match(r"positive +\d.* to ", line)).split()
    expected = [earned.launches, earned.total.estimate, earned.naive]
    assert [float(cells[i]) for i in (1, 2, -1)] == pytest.approx(expected, rel=0.005)


def test_what_was_asked_for_shows_in_a_terminal_too(everything):
    text, row = everything.render(), everything.boards[0]["shrinkage:weight=0.6"]
    for expected in ("α = 0.667", "Errors 10% larger", row.drivers[0].experiment):
        assert expected in prose(text)
    assert max(map(len, text.splitlines())) <= 80


def test_a_page_has_every_part_that_was_measured_and_no_other(everything):
    optional = ("How it moves with α", "If standard errors are misreported", "All data")
    always = ("Rank intervals", "Every pair", "Which experiments drive it")
    full, bare = everything.render("html"), result(board(scores(MEANS))).render("html")
    assert all(part in full for part in optional + always)
    assert [part for part in optional + always if part in bare] == list(always)


def test_the_code_on_a_page_gives_the_same_result(everything):
    code = re.search(r"<pre[^>]*>(import splitbench.*?)</pre>", everything.render("html"), re.S)
    namespace = {}
    exec(html.unescape(code[1]), namespace)
    assert namespace["result"].to_dict() == everything.to_dict()


def test_a_plot_has_each_board_with_its_estimates(everything):
    panels = everything.plot().axes
    assert len(panels) == len(everything.boards)
    dots = [line.get_xdata()[0] for line in panels[0].lines if line.get_marker() == "o"]
    rows = everything.boards[0].rows
    assert dots == [s.relative.estimate for row in rows for s in (row, row.full_sample)]


def test_a_notebook_shows_the_table(everything):
    assert re.search(r"<td[^>]*>shrinkage:weight=0.6</td>", everything._repr_html_())


@pytest.mark.long
def test_asos_reads_at_80_columns(real_data):
    text = sb.leaderboard(real_data("asos.parquet"), full_sample=True).render()
    assert text.count("Methodology") == 8
    assert max(map(len, text.splitlines())) <= 80


def test_the_code_on_a_registrys_page_keeps_its_entries(tmp_path):
    registry = tmp_path / "registry.toml"
    registry.write_text(
        'format = 1\n[[corpora]]\npath = "demo"\n[[entries]]\nmethodology = "shrinkage"\n'
        'grid = { weight = [0.3, 0.6] }\nowner = "Search"\nreference = "Memo"\n'
    )
    ran, namespace = sb.leaderboard(registry=registry), {}
    code = re.search(r"<pre[^>]*>(import splitbench.*?)</pre>", ran.render("html"), re.S)
    exec(html.unescape(code[1]), namespace)
    assert namespace["result"].to_dict()["boards"] == ran.to_dict()["boards"]
