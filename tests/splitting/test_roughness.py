import numpy as np
import pytest

import splitbench as sb
from splitbench.splitting.roughness import roughness_of
from tests.simulations.stopping import corpus


@pytest.mark.parametrize("roughness", [1.0, 1.5])
def test_it_is_recovered_whatever_a_metric_grows_by(roughness):
    table = corpus(np.random.default_rng(0), 1000, roughness)
    grown = table.assign(
        estimate=table.estimate * table.snapshot,
        variance=table.variance * table.snapshot**2,
        n_control=100 * table.snapshot,
        n_treatment=100 * table.snapshot,
    )
    for each in (table, grown):
        assert roughness_of(sb.read_corpus(each).groups[0]) == pytest.approx(roughness, rel=0.04)


def test_it_is_unknown_without_snapshots_of_several_experiments():
    rng = np.random.default_rng(0)
    for table in (corpus(rng, 100), corpus(rng, 4, 1.5)):
        assert roughness_of(sb.read_corpus(table).groups[0]) is None


def test_asos_is_rough(real_data):
    for tests in sb.read_corpus(real_data("asos.parquet")).groups:
        assert 1.3 < roughness_of(tests) < 2.2
