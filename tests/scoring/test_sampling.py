import numpy as np
import pandas as pd
import pytest

import splitbench as sb
from splitbench.scoring.sampling import Sample


@pytest.mark.parametrize("size", [100, 1000, 20_000])
def test_a_sample_holds_the_noisiest_test_and_estimates_totals(size):
    rng = np.random.default_rng(0)
    error = rng.lognormal(0, 1, size)
    frame = pd.DataFrame({"estimate": rng.normal(0, error), "std_error": error})
    (tests,) = sb.read_corpus(frame).groups
    pool = Sample.of(tests)
    sample = pool.thinned(160, pool.tests.z)
    assert len(sample.tests) == min(size, 160)
    assert tests.variance.argmax() in sample.index
    for power in (1, 2):
        total = sample.stands_for @ sample.tests.variance**power
        assert total == pytest.approx(np.sum(tests.variance**power), rel=0.1)
