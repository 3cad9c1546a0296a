"""Methodologies that read units, or their moments."""

import splitbench as sb
from splitbench_plugins.units.covariates import cuped, regression_adjusted
from splitbench_plugins.units.outliers import huber, trimmed, winsorized
from splitbench_plugins.units.predictions import cupac
from splitbench_plugins.units.strata import post_stratified


@sb.hookimpl
def splitbench_methodologies() -> list[object]:
    return [cuped, regression_adjusted, cupac, post_stratified, winsorized, trimmed, huber]
