"""Take an ensemble's members through rounds of steps, with programs that are compiled once."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from itertools import chain, repeat
from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from relnet.batching.gather import Batch, Gatherer
from relnet.batching.lanes import with_lanes
from relnet.batching.packing import Packer
from relnet.batching.sample import fit_encoders
from relnet.batching.walk import Ints, Walker
from relnet.features.labels import Floats
from relnet.network.ensemble import Layout, Weights
from relnet.network.members import start_members
from relnet.training.bpmip import BpmipTrainer
from relnet.training.defaults import Recipe
from relnet.training.evolution import EvolutionTrainer
from relnet.training.gradient import GradientTrainer, Lesson, State
from relnet.training.objectives import Objective
from relnet.training.scoring import Scorer, ScoringBatch, scales_of

TRAINERS = {"gradient": GradientTrainer, "evolution": EvolutionTrainer, "bpmip": BpmipTrainer}


class _Programs(NamedTuple):
    layout: Layout
    starts: list[State]
    advance: Callable[..., State]


class Course:
    """What all the runs of one job share: the shapes of the batches, and so the programs."""

    def __init__(
        self, walker: Walker, packer: Packer, scorer: Scorer, recipe: Recipe, seed: int
    ) -> None:
        self.walker, self.packer, self.scorer = walker, packer, scorer
        self.recipe, self.seed = recipe, seed
        self.capacities = packer.capacities(recipe.batch_size)
        self.programs: _Programs | None = None


class Run:
    """One fit in progress."""

    def __init__(
        self, course: Course, training: Ints, objective: Objective, answers: Floats
    ) -> None:
        self._course, self._objective = course, objective
        self._design = course.scorer.ensemble.design
        rows = course.packer.rows_per_example
        self.encoders = fit_encoders(course.walker, training, rows, self._design.ramps)
        self._scales = jax.device_put(scales_of(self.encoders))
        self._batches = self._gather(training, objective.targets(answers))
        self._next = next(self._batches)
        if course.programs is None:
            course.programs = self._compile(self.scoring_batches(training[:1])[0])
        self._layout, self.states, self._advance = course.programs
        self.gathered_rows = self.gathered_examples = 0

    def train_round(self, trains: NDArray[np.bool_]) -> None:
        """`trains` says, for each member in `states`, which examples it may learn from."""
        for _ in range(self._course.recipe.calls_per_round):
            shared = repeat(self._scales), repeat(self._objective.constants)
            stepped = start_members(self._advance, self.states, *shared, self._lessons(trains))
            self.gathered_rows += self._next.rows
            self.gathered_examples += int(np.count_nonzero(self._next.slots >= 0))
            self._next = next(self._batches)  # while the members work
            self.states = stepped()

    def members(self) -> list[Weights]:
        return [self._layout.unflatten(np.asarray(state.average)) for state in self.states]

    def scoring_batches(self, examples: Ints) -> list[ScoringBatch]:
        return list(chain(*self._course.scorer.batches(self.encoders, examples)))

    def outputs(self, members: list[Weights], batches: list[list[ScoringBatch]]) -> list[Floats]:
        """Each member's outputs on its own batches."""
        return start_members(self._course.scorer.outputs, members, repeat(self._scales), batches)()

    def _compile(self, scored: ScoringBatch) -> _Programs:
        course, ensemble = self._course, self._course.scorer.ensemble
        layout = ensemble.layout(self._scales, scored.batch)
        trainer = TRAINERS[course.recipe.trainer](
            ensemble, layout, course.recipe, self._objective.loss
        )
        starts = layout.initial(course.recipe.starts, np.random.default_rng([course.seed, 3]))
        states = [trainer.start(weights) for weights in starts]
        (lesson,) = self._lessons(np.ones((1, len(course.walker.examples)), bool))
        lowered = jax.jit(trainer.advance).lower(
            states[0], self._scales, self._objective.constants, lesson
        )
        with ThreadPoolExecutor(1) as pool:
            # XLA compiles outside the interpreter lock, so other slow starts can go on meanwhile.
            advance = pool.submit(lowered.compile)
            course.scorer.outputs(layout.unflatten(starts[0]), self._scales, [scored])
            import_module("relnet.training.metrics")
            return _Programs(layout, states, advance.result())

    def _gather(self, training: Ints, targets: Floats) -> Iterator["_Steps"]:
        course = self._course
        gatherer = Gatherer(course.walker.arrays, self.encoders)
        runs = course.packer.shuffled(
            training, course.capacities, course.recipe.steps_per_call, course.seed
        )
        for call, slots in enumerate(runs):
            rng = np.random.default_rng([course.seed, 4, call])
            batch = gatherer.gather(course.walker.walk(slots, course.capacities, rng))
            if self._design.is_recurrent:
                batch = with_lanes(
                    course.walker.arrays.plan.root, batch, course.packer.longest, rng
                )
            noises = rng.integers(2**32, size=(course.recipe.starts, *slots.shape), dtype=np.uint32)
            answers = np.where(slots >= 0, targets[slots], 0)
            yield _Steps(slots, jax.device_put(batch), answers, noises, _count_rows(batch))

    def _lessons(self, trains: NDArray[np.bool_]) -> list[Lesson]:
        slots, batch, targets, noises, _ = self._next
        shares = (trains[:, slots] & (slots >= 0)) / np.float32(self._course.recipe.batch_size)
        return [Lesson(batch, targets, *own) for own in zip(shares, noises, strict=False)]


class _Steps(NamedTuple):
    """What the members share in one call of the compiled program."""

    slots: Ints
    batch: Batch
    targets: Floats
    noises: NDArray[np.uint32]
    rows: int


def _count_rows(batch: Batch) -> int:
    return int(np.count_nonzero(batch.present)) + sum(map(_count_rows, batch.children))
