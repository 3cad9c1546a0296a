import numpy as np
import pytest
from scipy import special

from splitbench.splitting.cubature import _laguerre


@pytest.mark.parametrize("count", [1, 2, 6, 12])
@pytest.mark.parametrize("power", [-0.5, 0, 1.5, 40])
def test_the_radii_are_scipys_gauss_laguerre_nodes(count, power):
    nodes, weights = special.roots_genlaguerre(count, power)
    np.testing.assert_allclose(_laguerre(count, power), [nodes, weights / weights.sum()], 1e-9)
