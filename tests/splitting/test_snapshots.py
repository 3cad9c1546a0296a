import numpy as np
import pytest

import splitbench as sb
from splitbench.splitting.snapshots import Observed
from tests.simulations.stopping import FRACTIONS, corpus


def observed(table):
    return Observed.of(sb.read_corpus(table).groups[0])


@pytest.fixture(scope="module")
def stretched():
    return corpus(np.random.default_rng(0), 2000, "stretched")


def test_paths_are_the_same_whatever_a_metric_grows_by(stretched):
    grown = stretched.assign(
        estimate=stretched.estimate * stretched.snapshot,
        variance=stretched.variance * stretched.snapshot**2,
        n_control=100 * stretched.snapshot,
        n_treatment=100 * stretched.snapshot,
    )
    plain, other = observed(stretched), observed(grown)
    assert plain.roughness == pytest.approx(1.5, rel=0.04)
    assert other.at(FRACTIONS)[0] == pytest.approx(plain.at(FRACTIONS)[0], abs=1e-6)


def test_gaps_between_snapshots_are_filled_with_the_right_law(stretched):
    deviations, slopes = observed(stretched[stretched.snapshot.isin([5, 9, 14])]).at(FRACTIONS)
    assert deviations[4] == pytest.approx(observed(stretched).at(FRACTIONS)[0][4], abs=1e-6)
    times = 1 / np.array(FRACTIONS) - 1
    steps = np.diff(deviations, axis=0, append=0) / np.sqrt(-np.diff(times))[:, None]
    assert np.cov(steps / 1.5) == pytest.approx(np.eye(len(steps)), abs=0.15)
    assert (slopes == 1).all()


def test_early_noise_that_fades_is_seen():
    slopes = observed(corpus(np.random.default_rng(0), 8000, "forgetful")).at(FRACTIONS)[1]
    assert slopes[6] == pytest.approx(0.5**1.4, abs=0.1)


def test_snapshots_of_several_experiments_are_needed(stretched):
    assert observed(stretched[stretched.experiment < 4]) is None
    assert observed(stretched[stretched.snapshot == 14]) is None


def test_on_asos_peeking_stops_as_often_as_on_the_snapshots_themselves(real_data):
    asos = sb.read_corpus(real_data("asos.parquet"))
    boards = sb.leaderboard(asos, ["naive-peeking"], alpha=1, performance="sample-used").boards
    gaps = []
    for tests, board in zip(asos.groups, boards, strict=False):
        looks, scores = tests.snapshots(), board.inference.scores
        for test, found in enumerate(scores.values[scores.names.index("naive-peeking")]):
            own = looks.test == test
            t, z = looks.units[own] / looks.units[own][-1], (looks.estimate / looks.std_error)[own]
            apart = np.abs(t[:, None] - FRACTIONS)
            if apart.min(axis=0).max() < 0.03:  # a snapshot near every look
                crossed = np.abs(z[apart.argmin(axis=0)]) > 1.96
                gaps.append(found - (FRACTIONS[crossed.argmax()] if crossed.any() else 1))
    assert abs(np.mean(gaps)) < 3 * np.std(gaps) / np.sqrt(len(gaps)) < 0.1
