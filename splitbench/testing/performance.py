"""Checks of performance functions."""

from collections.abc import Iterator, Sequence
from typing import Any, cast

import attrs
import numpy as np

from splitbench.contract.arrays import Floats, read_only_floats
from splitbench.contract.errors import PluginError
from splitbench.contract.performance import PerformanceFunction
from splitbench.contract.views import Proxy
from splitbench.scoring.scorer import UNBIASING, BiasedScore, Scorer
from splitbench.testing.subject import SCALES, Configuration, Fault, Subject, agree

_TESTS = 200
#: A grid this fine shows a bias of 0.1% of the score's standard deviation.
_NODES = 16_001


@attrs.frozen(eq=False)
class Sample:
    output: Floats = attrs.field(converter=read_only_floats)
    effect: Floats = attrs.field(converter=read_only_floats)
    proxy: Proxy

    def take(self, index: slice) -> "Sample":
        proxy = Proxy(self.proxy.estimate[index], self.proxy.variance[index])
        return Sample(self.output[index], self.effect[index], proxy)


class PerformanceSubject(Subject[Sample]):
    contract = "Return from ideal and from score an array of finite numbers shaped like output"
    extreme_fix = (
        "Guard divisions and logarithms, and assume no unit for the metric: outputs and effects "
        "can be zero, tiny or huge"
    )

    def __init__(self, label: str, configurations: Sequence[Configuration]) -> None:
        super().__init__(label, "performance function", configurations)

    @property
    def function(self) -> PerformanceFunction:
        return cast(PerformanceFunction, self.plugin)

    @property
    def checks(self) -> tuple[str, ...]:
        direction = [] if self.function.better == "zero" else ["direction"]
        chances = ["probabilities"] if self.function.output.decides else []
        return (*super().checks, "element-wise", "unbiased", *direction, *chances)

    def ordinary(self) -> Sample:
        return self._sample()

    def extremes(self) -> Iterator[tuple[str, Sample]]:
        for scale in SCALES:
            yield f"effects near {scale:g}", self._sample(scale)
        sample = self._sample()
        yield "outputs that are exactly zero", attrs.evolve(sample, output=np.zeros(_TESTS))
        # Held-out units that all have one outcome, as where events are rare.
        still = Proxy(np.zeros(_TESTS), np.zeros(_TESTS))
        yield "a proxy whose estimate and variance are zero", attrs.evolve(sample, proxy=still)

    def answer(self, built: Any, inputs: Sample) -> Floats:
        scorer = Scorer("score", self.function, built)
        output = scorer.output.made_up(inputs.output, inputs.output, np.ones(len(inputs.output)))
        scores = scorer.finite(scorer.each(output, inputs.proxy))
        return np.stack([scores, _ideal(built, output, inputs.effect)])

    def check_element_wise(self) -> None:
        """A test's score depends on no other test."""
        sample = self.ordinary()
        together = self.run(sample)
        for part in (slice(1), slice(_TESTS // 3), slice(None, None, -1)):
            if not agree(together[:, part], self.run(sample.take(part))):
                raise Fault(
                    "is not element-wise: a score changes with the other values in the call",
                    "Take no mean, sum or rank over the arrays; splitbench does the averaging",
                )

    def check_unbiased(self) -> None:
        """Averaged over the proxy's normal noise, ``score`` equals ``ideal``."""
        scorer = Scorer(self.label, self.function, self.plugin.build())
        for unit in (1.0, 0.01):
            try:
                scorer.check_unbiased(unit, _NODES)
            except BiasedScore as bias:
                raise Fault(bias.finding, UNBIASING) from bias

    def check_direction(self) -> None:
        """Knowing every true effect does no worse than believing its opposite."""
        built, effect = self.plugin.build(), np.linspace(-3, 3, 60)
        made_up = self.function.output.made_up
        outputs = [made_up(belief, 1.0 * (belief > 0), np.ones(60)) for belief in (effect, -effect)]
        right, wrong = (_ideal(built, output, effect).mean() for output in outputs)
        gain = (right - wrong) * (1 if self.function.better == "higher" else -1)
        if gain < -1e-9 * (abs(right) + abs(wrong)):
            other = "lower" if self.function.better == "higher" else "higher"
            raise Fault(
                "ranks a methodology that is always right below one that is always wrong",
                f'Declare better="{other}", or turn the sign of ideal and score',
            )

    def check_probabilities(self) -> None:
        """Launching with a probability is worth that share of launching."""
        sample = self.ordinary()
        never, sometimes, always = (
            self.run(attrs.evolve(sample, output=np.full(_TESTS, p))) for p in (0.0, 0.3, 1.0)
        )
        if not agree(0.7 * never + 0.3 * always, sometimes):
            raise Fault(
                "misreads a rule that launches with probability 0.3",
                "output is a probability: return output * if_launched + (1 - output) * if_not",
            )

    def _sample(self, scale: float = 1.0) -> Sample:
        effect, noise, output = scale * self.rng().standard_normal((3, _TESTS))
        if self.function.output.decides:
            output = np.clip(output / scale, 0, 1)
        error = self.rng(1).uniform(0.5, 2, _TESTS)
        return Sample(output, effect, Proxy(effect + error * noise, (scale * error) ** 2))


def _ideal(built: Any, output: Any, effect: Floats) -> Floats:
    values = np.asarray(built.ideal(output, effect), dtype=np.float64)
    if values.shape != effect.shape:
        raise PluginError(f"ideal returned the shape {values.shape} for {effect.shape}")
    if not np.isfinite(values).all():
        raise PluginError("ideal returned a value that is not finite")
    return values
