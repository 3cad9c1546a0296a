import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from splitbench.report.render import charts, numbers
from splitbench.report.render.charts import Mark
from splitbench.report.render.scales import Scale, forest_scale, markers, plane_scales


@given(st.floats(min_value=1e-30, max_value=1e30), st.sampled_from([-1, 1]))
def test_a_number_reads_back_to_three_digits_at_any_scale(size, sign):
    written = numbers.number(sign * size, signed=True)
    assert float(written.replace(",", "")) == pytest.approx(sign * size, rel=0.0051, abs=0)
    assert len(written) <= 11


@pytest.mark.parametrize(
    ("mark", "as_percent", "written"),
    [
        (Mark(-0.667, -0.69, -0.64), True, "-67% (-69% to -64%)"),
        (Mark(-0.667, -0.669, -0.665), True, "-66.7% (-66.9% to -66.5%)"),
        (Mark(-1, -1.0001, -0.99991), True, "-100%"),
        (Mark(2.6, -math.inf, math.inf), True, "+260% (unbounded)"),
        (Mark(0.5, 0.1, math.inf), True, "+50% (above +10%)"),
        (Mark(1.5e-4, -7.1e-4, 1.01e-3), False, "+0.00015 (-0.00071 to +0.0010)"),
        (Mark(1.5e-7, -7.1e-7, 1e-6), False, "+1.5e-7 (-7.1e-7 to +1.0e-6)"),
        (Mark(1.234), False, "+1.23"),
        (None, False, "n/a"),
    ],
)
def test_intervals(mark, as_percent, written):
    assert numbers.interval(mark, as_percent=as_percent) == written


def test_nearly_all_is_not_rounded_to_all():
    assert numbers.percent(0.997) == "99.7%"


@given(st.lists(st.floats(1e-12, 1e12), min_size=1, max_size=5), st.booleans())
def test_a_scale_holds_its_values_and_has_ticks_inside_it(values, log):
    scale = Scale.over(values, charts.Axis(log=log))
    assert all(scale.low <= value <= scale.high for value in values)
    assert 2 <= len(scale.ticks) <= 10
    assert len({scale.label(tick) for tick in scale.ticks}) == len(scale.ticks)


def test_one_far_row_does_not_squash_a_forest_plot():
    marks = [Mark(x, x - 0.1, x + 0.1) for x in (0.5, 0.4, 0.1, -300)]
    scale = forest_scale(charts.Forest(entries=[charts.Entry("", [mark]) for mark in marks]))
    assert [any(scale.overflow(mark)) for mark in marks] == [False, False, False, True]


def test_points_that_would_hide_each_other_share_a_marker():
    points = [charts.Point("", Mark(x), Mark(y)) for x, y in [(0, 0), (1, 1), (0.99, 0.99), (1, 0)]]
    chart = charts.Curve(lines=[], points=points)
    assert markers(chart, *plane_scales(chart)) == [("1", 0, 0), ("2, 3", 1, 1), ("4", 1, 0)]
