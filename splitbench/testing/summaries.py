"""Checks of methodologies that read summaries: single tests, or whole experiments."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from splitbench.contract.arrays import Floats
from splitbench.contract.errors import NotApplicable
from splitbench.contract.methodology import Methodology
from splitbench.contract.outputs import OUTPUTS
from splitbench.corpus.multi_arm import multi_arm_tests
from splitbench.corpus.tests import Tests
from splitbench.results import plain
from splitbench.scoring.fitting import PastTests, prepare
from splitbench.scoring.one_by_one import with_keys
from splitbench.scoring.pipeline import FittedPipeline, Pipeline
from splitbench.scoring.probes import Probe
from splitbench.splitting.joint import Joint
from splitbench.splitting.normal import Normal
from splitbench.splitting.paths import Looks
from splitbench.splitting.splitter import Piece
from splitbench.storage import keys
from splitbench.testing.subject import SCALES, Configuration, Fault, Subject, agree, blaming

_ALPHA = 0.9
_SPLITS, _LOOKS = 8, 5
_SCORED, _PAST = 24, 120
_NOISE_CORRELATION = 0.3
VARIANCE_FIX = (
    "Return Estimate(value, variance) with the variance of the estimate: its standard error "
    "squared, finite and never negative"
)


@attrs.frozen(kw_only=True)
class World:
    """How tests are made up. Effects are in standard errors, and these vary by ``spread``."""

    scale: float = 1.0
    mean: float = 0.0
    effects: float = 1.5
    noise: float = 1.0
    spread: float = 0.5
    units: float = 1e4
    arms: tuple[int, ...] = (1, 3)
    experiments: int = _PAST


@attrs.frozen(eq=False)
class Sample:
    """What ``fit`` learns from, and the training splits of other tests."""

    past: PastTests
    tests: Tests
    pieces: Sequence[Piece]


_USUAL = World()
#: A last step that shows the checks of an estimate the variance instead.
_ITS_VARIANCE = Methodology(
    name="variance", output=OUTPUTS["estimator"], target=lambda split: split.variance
)


class SummarySubject(Subject[Sample]):
    extreme_fix = (
        "Guard divisions, square roots and logarithms with np.where or np.maximum, use "
        "scipy.special.expit and logsumexp in place of np.exp, and assume no unit for the metric"
    )

    def __init__(self, label: str, configurations: Sequence[Configuration]) -> None:
        pipeline = Pipeline(label, configurations[0].steps)
        super().__init__(label, pipeline.kind, configurations)
        self._joint, output = pipeline.level == "experiment", pipeline.output
        each = f"an array shaped like split.estimate, of {output.contract}"
        self.contract = (
            f"Return {output.experiment_contract if self._joint else each}. "
            "Name in needs= each context column that it reads"
        )
        looks = Looks(looks=_LOOKS, points=1.0) if output.sequential else None
        self._splitter = (Joint if self._joint else Normal)(rungs=(), draws=_SPLITS, looks=looks)

    @property
    def pipeline(self) -> Pipeline:
        return Pipeline(self.label, self.configuration.steps)

    @property
    def checks(self) -> tuple[str, ...]:
        variance = [] if self.pipeline.output.decides else ["variance"]
        return (*super().checks, "element-wise", *variance, *["fit"] * self.pipeline.fits)

    def ordinary(self) -> Sample:
        return self._sample(_USUAL)

    def extremes(self) -> Iterator[tuple[str, Sample]]:
        for scale in SCALES:
            yield f"effects and standard errors near {scale:g}", self._sample(World(scale=scale))
        yield "estimates that are exactly zero", self._sample(World(effects=0, noise=0), _USUAL)
        worlds = {
            "estimates 1,000 standard errors from zero": World(effects=1000),
            "standard errors that differ a millionfold": World(spread=3.5),
            "arms of two units": World(units=2),
            "arms of a billion units": World(units=1e9),
        }
        if self._joint:
            worlds["experiments with twelve treatments"] = World(arms=(12,))
        for words, world in worlds.items():
            yield words, self._sample(world)
        if self.pipeline.fits:
            pasts = {
                "1,000 standard errors from zero, after an ordinary history": _USUAL,
                "after a history with no true effects": World(effects=0, noise=0.8),
                "after a history of three experiments": World(experiments=3),
            }
            for words, past in pasts.items():
                world = World(effects=1000) if past is _USUAL else _USUAL
                yield f"tests {words}", self._sample(world, past)

    def build(self, inputs: Sample) -> FittedPipeline:
        return prepare(self.pipeline, attrs.evolve(inputs.past))  # which shares no earlier fit

    def answer(self, built: FittedPipeline, inputs: Sample) -> Floats:
        return np.concatenate([built(piece).value for piece in inputs.pieces])

    def handed(self, inputs: Sample) -> Any:
        return [(piece.training, piece.experiments) for piece in inputs.pieces]

    def check_element_wise(self) -> None:
        """An answer depends on its own split of its own test, and on nothing else in the call."""
        sample = self.ordinary()
        self._require_apart(self.build(sample), sample)

    def check_variance(self) -> None:
        """A variance that it passes on is valid, and in the square of the estimate's unit."""
        factor, found = 4.0, []
        for world in (_USUAL, World(scale=factor)):
            sample = self._sample(world)
            ready = self.build(sample)
            if ready(sample.pieces[0]).variance is None:
                raise NotApplicable("returns no variance")
            with blaming(VARIANCE_FIX):
                found.append(ready.view_after(len(ready.functions), sample.pieces[0]))
        check_variance_unit(*((view.estimate, view.variance) for view in found), factor=factor)
        if self.outcome("element-wise").status == "passed":
            chain = Pipeline(self.label, (*self.configuration.steps, _ITS_VARIANCE))
            revealed = FittedPipeline(chain, (*ready.functions, _ITS_VARIANCE.build()))
            self._require_apart(revealed, sample, "in its variance")
        for words, sample in self.extremes() if self.outcome("finite").status == "passed" else ():
            with contextlib.suppress(NotApplicable), blaming(VARIANCE_FIX, f"on {words}"):
                self.build(sample).view_after(len(self.configuration.steps), sample.pieces[-1])

    def check_fit(self) -> None:
        """What one copy learns stays in that copy."""
        fix = "Set attributes of self in fit, and cache nothing in the class or the module"
        sample = self.ordinary()
        ready, probe = self.build(sample), Probe.of(sample.tests, self._splitter, _ALPHA)
        before = probe.fingerprint(ready)
        changed = False
        for past in (
            World(scale=7, mean=-6, effects=0.1, units=50, arms=(2,), experiments=_PAST // 2),
            World(scale=0.1, mean=3, effects=8),
        ):
            with blaming(self.extreme_fix, "on another history"):
                other = self.build(self._sample(_USUAL, past))
            with blaming(fix):
                probe.check_unchanged(ready, before)
            changed |= not agree(before, probe.fingerprint(other)) or _state(other) != _state(ready)
        if not agree(before, probe.fingerprint(self.build(sample))):
            raise Fault("learns from the histories that other copies were fitted before it", fix)
        if not changed:
            raise Fault(
                "is the same whatever history it is fitted on, as if it kept its first fit",
                f"{fix}. If it has nothing to learn, remove fit",
            )

    def _require_apart(self, ready: FittedPipeline, sample: Sample, when: str = "") -> None:
        fix = "Take no mean, maximum, rank or length over the tests or the splits of one call"
        with blaming(fix, when):
            Probe.of(sample.tests, self._splitter, _ALPHA).check_elementwise(ready)

    def _sample(self, world: World, past: World | None = None) -> Sample:
        tests = self._tests(attrs.evolve(world, experiments=_SCORED), self.rng(0))
        history = self._tests(past or world, self.rng(1)) if self.pipeline.fits else tests
        # Splitting adds noise, so only the tests as they are hold exact zeros.
        unsplit = [piece for _, piece in PastTests(tests, self._splitter).blocks]
        pieces = self._pieces(tests, self._splitter) if world.noise else unsplit
        return Sample(PastTests(history, self._splitter), tests, pieces)

    def _pieces(self, tests: Tests, splitter: Normal) -> list[Piece]:
        blocks = map(tests.take, splitter.blocks(tests, 2**24))
        return [next(splitter.pieces(block, _ALPHA)) for block in blocks]

    def _tests(self, world: World, rng: np.random.Generator) -> Tests:
        count, setup = world.experiments, self.configuration.setup
        experiment = np.repeat(np.arange(count), np.resize(world.arms, count))
        size = len(experiment)
        error = world.scale * rng.lognormal(0, world.spread, count)[experiment]
        units = np.ceil(world.units * rng.uniform(1, 2, count))[experiment]
        context = {name: rng.choice(as_column(v), size) for name, v in setup.context.items()}
        metrics = setup.metrics if self._joint else setup.metrics[:1]
        each = []
        for metric in metrics:
            effect, noise = rng.standard_normal((2, size))
            tests = Tests(
                estimate=error * (world.mean + world.effects * effect + world.noise * noise),
                variance=error**2,
                weight=np.ones(size),
                experiment=experiment,
                experiment_key=keys.mix(experiment.astype(np.uint64)),
                key=keys.mix(np.arange(size, dtype=np.uint64), 1),
                control_variance=error**2 / 2,
                n_control=units,
                n_treatment=units,
                context=context,
                covariance=dict.fromkeys(metrics, _NOISE_CORRELATION * error**2),
                metric=metric,
            )
            each.append(with_keys(tests, self.configuration.steps))
        return multi_arm_tests(each[0], each[1:]) if self._joint else each[0]


def as_column(values: Sequence[Any]) -> Any:
    """Return values in the types in which a corpus hands them over."""
    column = np.asarray(values)
    return column.astype({"U": object, "i": float}.get(column.dtype.kind, column.dtype))


def check_variance_unit(
    usual: tuple[Floats, Floats], scaled: tuple[Floats, Floats], *, factor: float
) -> None:
    """Catch a standard error in a variance's place, by answers on data scaled by ``factor``."""
    if usual[1].any() and all(agree(a * factor, b) for a, b in zip(usual, scaled, strict=True)):
        raise Fault("passes on a standard error where a variance belongs", VARIANCE_FIX)


def _state(ready: FittedPipeline) -> Any:
    return [plain(getattr(function, "__dict__", None)) for function in ready.functions]
