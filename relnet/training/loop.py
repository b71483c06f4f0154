"""The training loop. One `Training` fits any number of folds with the same compiled programs."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from importlib import import_module
from itertools import chain, repeat
from typing import NamedTuple

import jax
import numpy as np

from relnet.batching.gather import Batch, Gatherer
from relnet.batching.lanes import with_lanes
from relnet.batching.packing import Packer
from relnet.batching.sample import fit_encoders
from relnet.batching.walk import Walker
from relnet.features.arrays import Arrays
from relnet.features.encoders import Scales
from relnet.features.examples import Examples
from relnet.features.labels import Floats, Label
from relnet.network.ensemble import Ensemble, Layout
from relnet.network.members import start_members
from relnet.progress import progress_bar
from relnet.settings import Settings
from relnet.training.defaults import TRAINING_ALLOWANCE, choose_design, choose_recipe
from relnet.training.folds import Fold, Holdout, Positions, hold_out
from relnet.training.gradient import GradientTrainer, Lesson, State
from relnet.training.objectives import Objective, objective_for
from relnet.training.scoring import Fitted, Scorer, scales_of
from relnet.training.stopping import Stopping


@dataclass(frozen=True)
class Outcome:
    fitted: Fitted
    held_out: Positions
    predictions: Floats  # of the held-out examples, each by the one member that never saw it
    curve: list[float]  # held-out error after each round
    gathered_rows: int  # over all steps, without padding, and once for all members
    seconds: float  # from the end of compiling to the last validation


class _Programs(NamedTuple):
    layout: Layout
    starts: list[State]
    advance: Callable[..., State]


class Training:
    def __init__(
        self,
        arrays: Arrays,
        examples: Examples,
        label: Label,
        settings: Settings,
        folds: list[Fold],
    ) -> None:
        assert examples.answers is not None
        self._examples, self._answers = examples, examples.answers
        self._label, self._seed = label, settings.seed
        self._walker = Walker(arrays, examples.rows, TRAINING_ALLOWANCE)
        self._packer = Packer(self._walker, np.unique(np.concatenate([f.training for f in folds])))
        count = max(len(fold.training) for fold in folds)
        outputs = objective_for(label, self._answers[folds[0].training]).outputs
        design = choose_design(
            arrays.plan, settings, outputs, count * self._packer.rows_per_example
        )
        self.ensemble = Ensemble(arrays.plan, design)
        self._recipe = choose_recipe(count)
        self._capacities = self._packer.capacities(self._recipe.batch_size)
        self._folds = folds
        self._holdouts = [
            hold_out(examples, fold, label, design.members, self._seed) for fold in folds
        ]
        scored = [part for holdout in self._holdouts for part in holdout.by_member]
        scored += [fold.test for fold in folds]
        walker = replace(self._walker, allowance=design.allowance)
        self.scorer = Scorer(
            self.ensemble, walker, np.unique(np.concatenate(scored)), max(map(len, scored))
        )
        self._programs: _Programs | None = None

    def fit(self, number: int) -> Outcome:
        fold, holdout, recipe = self._folds[number], self._holdouts[number], self._recipe
        ramps = self.ensemble.design.ramps
        encoders = fit_encoders(self._walker, fold.training, self._packer.rows_per_example, ramps)
        gatherer = Gatherer(self._walker.arrays, encoders)
        scales = jax.device_put(scales_of(encoders))
        objective = objective_for(self._label, self._answers[fold.training])
        validation = [list(chain(*self.scorer.batches(gatherer, own))) for own in holdout.by_member]
        runs = self._lessons(gatherer, fold, holdout, objective.targets(self._answers))
        lessons, rows = next(runs)
        if self._programs is None:
            self._programs = self._compile(objective, scales, lessons[0], validation[0][0])
        layout, states, advance = self._programs
        constants, stopping = objective.constants, Stopping(objective, holdout, self._answers)

        gathered, started = 0, time.perf_counter()
        with progress_bar("training", recipe.rounds, "round") as bar:
            for _ in range(recipe.rounds):
                for _ in range(recipe.calls_per_round):
                    stepped = start_members(
                        advance, states, repeat(scales), repeat(constants), lessons
                    )
                    gathered += rows
                    lessons, rows = next(runs)  # while the members work
                    states = stepped()
                members = [layout.unflatten(np.asarray(state.average)) for state in states]
                outputs = start_members(self.scorer.outputs, members, repeat(scales), validation)()
                if stopping.record(np.vstack(outputs)):
                    best = Fitted(encoders, members, stopping.objective)
                bar.update()
                if stopping.should_stop(recipe.patience):
                    break
        seconds = time.perf_counter() - started
        predictions = stopping.held_out_predictions()
        return Outcome(best, holdout.examples, predictions, stopping.curve, gathered, seconds)

    def _compile(
        self,
        objective: Objective,
        scales: dict[str, Scales],
        lesson: Lesson,
        validation: tuple[Batch, int],
    ) -> _Programs:
        layout = self.ensemble.layout(scales, validation[0])
        trainer = GradientTrainer(self.ensemble, layout, self._recipe, objective.loss)
        starts = layout.initial(
            self.ensemble.design.members, np.random.default_rng([self._seed, 3])
        )
        states = [trainer.start(weights) for weights in starts]
        lowered = jax.jit(trainer.advance).lower(states[0], scales, objective.constants, lesson)
        with ThreadPoolExecutor(1) as pool:
            # XLA compiles outside the interpreter lock, so other slow starts can go on meanwhile.
            advance = pool.submit(lowered.compile)
            self.scorer.outputs(layout.unflatten(starts[0]), scales, [validation])
            import_module("relnet.training.metrics")
            return _Programs(layout, states, advance.result())

    def _lessons(
        self, gatherer: Gatherer, fold: Fold, holdout: Holdout, targets: Floats
    ) -> Iterator[tuple[list[Lesson], int]]:
        """For each run of steps: every member's lesson, and the rows that they share."""
        recipe, design = self._recipe, self.ensemble.design
        runs = self._packer.shuffled(
            fold.training, self._capacities, recipe.steps_per_call, self._seed
        )
        for call, slots in enumerate(runs):
            rng = np.random.default_rng([self._seed, 4, call])
            batch = gatherer.gather(self._walker.walk(slots, self._capacities, rng))
            if design.is_recurrent:
                batch = with_lanes(self.ensemble.plan.root, batch, self._packer.longest, rng)
            shared = jax.device_put((batch, np.where(slots >= 0, targets[slots], 0)))
            shares = (holdout.trains[:, slots] & (slots >= 0)) / np.float32(recipe.batch_size)
            noises = rng.integers(2**32, size=shares.shape, dtype=np.uint32)
            yield (
                [Lesson(shared[0], shared[1], *own) for own in zip(shares, noises, strict=True)],
                _count_rows(batch),
            )


def _count_rows(batch: Batch) -> int:
    return int(np.count_nonzero(batch.present)) + sum(map(_count_rows, batch.children))
