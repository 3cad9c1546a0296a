"""Distributions of true effects, each with mean zero and a chosen variance."""

import math

import attrs
import numpy as np

from splitbench.contract.arrays import Floats
from splitbench.contract.errors import unknown_name
from splitbench.options.ranges import require

SHAPES = ("normal", "fat-tails", "mostly-null")


@attrs.frozen
class Effects:
    """Normal, Student's t with ``df`` degrees of freedom, or zero with chance ``null_share``."""

    effects: str = "normal"
    effect_variance: float = 1.0
    df: float = 3.0
    null_share: float = 0.9

    def __attrs_post_init__(self) -> None:
        if self.effects not in SHAPES:
            raise unknown_name("distribution of effects", str(self.effects), SHAPES)
        require("effect_variance", self.effect_variance, 0, 1e100)
        require("df", self.df, 2.01)
        require("null_share", self.null_share, 0, 0.9999)

    def draw(self, rng: np.random.Generator, shape: int | tuple[int, ...]) -> Floats:
        if self.effects == "fat-tails":
            standard = rng.standard_t(self.df, shape) * math.sqrt(1 - 2 / self.df)
        elif self.effects == "mostly-null":
            real = rng.random(shape) >= self.null_share
            standard = real * rng.standard_normal(shape) / math.sqrt(1 - self.null_share)
        else:
            standard = rng.standard_normal(shape)
        return standard * math.sqrt(self.effect_variance) + 0.0  # adding zero turns −0 into 0
