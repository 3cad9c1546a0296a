import pytest

import splitbench as sb
from splitbench.h2h.panels.metrics import lower_is_better
from tests.h2h import samples


@pytest.mark.parametrize(
    ("outcome", "denominator", "lower"),
    [
        ("cost", "conversions", True),
        ("Amount spent (USD)", "Results", True),
        ("spend", "orders", True),
        ("Cost / conv.", None, True),
        ("avg_cpa", None, True),
        ("costPerLead", None, True),
        ("Conv. value / cost", None, False),
        ("revenue", "cost", False),
        ("Return on ad spend", None, False),
        ("costumes_sold", None, False),
        ("spend", None, None),
        ("cost savings", None, None),
        ("refunds", None, None),
        ("Y", "orders", None),
        ("adspend", "conversions", True),
        ("Ausgaben", "conversions", None),
        ("eingesetzt", "leads", None),
        ("budget_used", None, None),
        ("basket_value", "orders", False),
        ("signups", "visitors", False),
    ],
)
def test_which_way_is_better(outcome, denominator, lower):
    columns = {"outcome": outcome} | ({"denominator": denominator} if denominator else {})
    assert lower_is_better(columns) is lower


def test_design_asks_where_the_name_does_not_tell_and_the_answer_holds():
    history = samples.history(days=21).rename(columns={"outcome": "refunds"})
    with pytest.raises(sb.InputError, match="--lower-is-better or --higher-is-better"):
        sb.h2h.design(history)
    for lower, winner in ((True, "A"), (False, "B")):
        plan = sb.h2h.design(history, lower_is_better=lower, seed=1)
        assert sb.h2h.analyze(plan, samples.results(plan)).winner == winner
