import pydoc

import numpy as np
import pytest

import splitbench as sb
from splitbench.contract.outputs import OUTPUTS


@pytest.mark.parametrize("kind", OUTPUTS)
@pytest.mark.parametrize("shape", [(), (3,)])
@pytest.mark.parametrize("returned", [None, "1", np.nan, np.inf, np.zeros(2), np.ma.masked])
def test_every_kind_refuses_what_is_no_answer(kind, shape, returned):
    with pytest.raises(sb.PluginError, match="returned"):
        OUTPUTS[kind].checked(returned, shape)


@pytest.mark.parametrize(
    ("decorator", "what"),
    [("estimator", "an estimator"), ("decision_rule", "a launch"), ("stopping_rule", "a stopping")],
)
def test_help_describes_each_decorator(decorator, what):
    text = pydoc.plain(pydoc.render_doc(getattr(sb, decorator)))
    assert f"function {decorator}" in text and f"Mark {what}" in text and "needs" in text
