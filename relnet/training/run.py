"""Take an ensemble's members through rounds of steps, with programs that are compiled once."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from itertools import chain, islice, repeat
from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from relnet.array_types import Floats, Ints
from relnet.batching.gather import Batch, Gatherer
from relnet.batching.lanes import with_lanes
from relnet.batching.packing import Packer
from relnet.batching.sample import fit_encoders
from relnet.batching.walk import Walker
from relnet.network.ensemble import Weights
from relnet.training.bpmip import BpmipTrainer
from relnet.training.defaults import Recipe
from relnet.training.evolution import EvolutionTrainer
from relnet.training.gradient import GradientTrainer, Lesson, State
from relnet.training.objectives import Objective
from relnet.training.scoring import Scorer, ScoringBatch, scales_of

log = logging.getLogger("relnet")

TRAINERS = {"gradient": GradientTrainer, "evolution": EvolutionTrainer, "bpmip": BpmipTrainer}


class _Programs(NamedTuple):
    trainer: GradientTrainer
    advance: Callable[..., State]


class Course:
    """What all the runs of one job share: the shapes of the batches, and so the programs."""

    def __init__(self, walker: Walker, packer: Packer, scorer: Scorer, recipe: Recipe) -> None:
        self.walker, self.packer, self.scorer, self.recipe = walker, packer, scorer, recipe
        self.devices = scorer.ensemble.devices
        self.batch_size = max(recipe.batch_size // self.devices.count, 8)  # on each device
        self.capacities = packer.capacities(self.batch_size)
        self.programs: _Programs | None = None
        if self.devices.count > 1:
            log.info(
                "Training on %d devices, of which %d here.",
                self.devices.count,
                len(self.devices.own),
            )


class Run:
    """One fit in progress. Its batches are a function of the seed, the step and the process."""

    def __init__(
        self, course: Course, training: Ints, objective: Objective, labels: Floats, seed: int
    ) -> None:
        self._course, self._training, self._seed = course, training, seed
        self._design, self._targets = course.scorer.ensemble.design, objective.targets(labels)
        self.encoders = fit_encoders(course.walker, training, course.packer, self._design.ramps)
        self.gatherer = Gatherer(course.walker.arrays, self.encoders)
        self._shared = course.devices.shared((scales_of(self.encoders), objective.constants))
        self.skip_rounds(0)
        if course.programs is None:
            course.programs = self._compile(objective)
        self._trainer, self._advance = course.programs
        self.states = self._starts(self._trainer)
        self.gathered_rows = self.gathered_examples = 0

    def skip_rounds(self, rounds: int) -> None:
        self._batches = self._gather(rounds * self._course.recipe.calls_per_round)
        self._next = next(self._batches)

    def train_round(self, trains: NDArray[np.bool_]) -> None:
        """`trains` says, for each member in `states`, which examples it may learn from."""
        for _ in range(self._course.recipe.calls_per_round):
            stepped = self._course.devices.start_members(
                self._advance, self.states, *map(repeat, self._shared), self._lessons(trains)
            )
            self.gathered_rows += self._next.rows
            self.gathered_examples += int(np.count_nonzero(self._next.slots >= 0))
            self._next = next(self._batches)  # while the members work
            self.states = stepped()

    def members(self) -> list[Weights]:
        return [self._trainer.layout.unflatten(np.asarray(s.average)) for s in self.states]

    def scoring_batches(self, examples: Ints) -> list[ScoringBatch]:
        return list(chain(*self._course.scorer.batches(self.gatherer, examples)))

    def outputs(self, batches: list[list[ScoringBatch]]) -> list[Floats]:
        """Each member's outputs on its own batches."""
        devices, scales = self._course.devices, repeat(self._shared[0])
        members = devices.shared(self.members())
        return devices.start_members(self._course.scorer.outputs, members, scales, batches)()

    def _starts(self, trainer: GradientTrainer) -> list[State]:
        rng = np.random.default_rng([self._seed, 3])
        starts = trainer.layout.initial(self._course.recipe.starts, rng)
        return self._course.devices.shared([trainer.start(weights) for weights in starts])

    def _compile(self, objective: Objective) -> _Programs:
        course, (scored,) = self._course, self.scoring_batches(self._training[:1])
        layout = course.scorer.ensemble.layout(self._shared[0], scored.batch)
        trainer = TRAINERS[course.recipe.trainer](
            course.scorer.ensemble, layout, course.recipe, objective.loss
        )
        state = self._starts(trainer)[0]
        (lesson,) = self._lessons(np.ones((1, len(course.walker.examples)), bool))
        program = course.devices.program(trainer.advance, shared=3, axis=1)
        lowered = program.lower(state, *self._shared, lesson)
        with ThreadPoolExecutor(1) as pool:
            # XLA compiles outside the interpreter lock, so other slow starts can go on meanwhile.
            advance = pool.submit(lowered.compile)
            weights = course.devices.shared(layout.unflatten(np.asarray(state.weights)))
            course.scorer.outputs(weights, self._shared[0], [scored])
            import_module("relnet.training.metrics")
            return _Programs(trainer, advance.result())

    def _gather(self, first_call: int) -> Iterator["_Steps"]:
        course, devices = self._course, self._course.devices
        steps, walker = course.recipe.steps_per_call, course.walker
        runs = course.packer.shuffled(
            self._training, course.capacities, steps * devices.count, self._seed
        )
        for call, everyones in islice(enumerate(runs), first_call, None):
            slots = everyones.reshape(steps, devices.count, -1)[:, devices.own]
            rng = np.random.default_rng([self._seed, 4, call, devices.own[0]])
            walk = walker.walk(slots.reshape(-1, slots.shape[2]), course.capacities, rng)
            batch = self.gatherer.gather(walk)
            if self._design.is_recurrent:
                batch = with_lanes(walker.arrays.plan.root, batch, course.packer.longest, rng)
            rows = _count_rows(batch)
            batch = jax.tree.map(lambda a: a.reshape(steps, len(devices.own), *a.shape[1:]), batch)
            noises = rng.integers(2**32, size=(course.recipe.starts, *slots.shape), dtype=np.uint32)
            targets = np.where(slots >= 0, self._targets[slots], 0)
            yield _Steps(slots, devices.divided((batch, targets), axis=1), noises, rows)

    def _lessons(self, trains: NDArray[np.bool_]) -> list[Lesson]:
        course, (slots, shared, noises, _) = self._course, self._next
        examples = np.float32(course.batch_size * course.devices.count)
        by_member = list(zip((trains[:, slots] & (slots >= 0)) / examples, noises, strict=False))
        return [Lesson(*shared, *own) for own in course.devices.divided(by_member, 1, once=True)]


class _Steps(NamedTuple):
    """What the members share in one call of the compiled program."""

    slots: Ints  # [steps, this process's devices, slots]
    shared: tuple[Batch, Floats]  # with the targets
    noises: NDArray[np.uint32]
    rows: int


def _count_rows(batch: Batch) -> int:
    return int(np.count_nonzero(batch.present)) + sum(map(_count_rows, batch.children))
