import pytest

import splitbench as sb


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: sb.h2h.compare("demo", uplifts=[n / 100 for n in range(21)]), "from 0 to 20"),
        (lambda: sb.h2h.compare("demo", timeout=-1), "--timeout"),
        (lambda: sb.h2h.replay("time-only", days=700, replays=10**6), "100,000"),
        (lambda: sb.h2h.compare("demo", days=700, replays=10**5), "2,000,000,000"),
        (lambda: sb.h2h.design("demo", cap=1e308), "--cap"),
        (lambda: sb.h2h.simulate_market(10**9), "20,000"),
        (lambda: sb.h2h.simulate_market(uplift=float("nan")), "uplift"),
        (lambda: sb.h2h.simulate_market().history(10**10), "days"),
        (lambda: sb.verify("shrinkage", metrics=list(map(str, range(21)))), "from 0 to 20"),
    ],
)
def test_input_past_a_limit_is_refused(call, words):
    with pytest.raises(sb.InputError, match=words):
        call()
