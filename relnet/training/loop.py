"""The training loop. One `Training` fits any number of folds with the same compiled programs."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from importlib import import_module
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
    start: State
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
        scored = np.unique(
            np.concatenate([h.examples for h in self._holdouts] + [f.test for f in folds])
        )
        self.scorer = Scorer(
            self.ensemble, replace(self._walker, allowance=design.allowance), scored
        )
        self._programs: _Programs | None = None

    def fit(self, number: int) -> Outcome:
        fold, holdout, recipe = self._folds[number], self._holdouts[number], self._recipe
        ramps = self.ensemble.design.ramps
        encoders = fit_encoders(self._walker, fold.training, self._packer.rows_per_example, ramps)
        gatherer = Gatherer(self._walker.arrays, encoders)
        scales = jax.device_put(scales_of(encoders))
        objective = objective_for(self._label, self._answers[fold.training])
        validation = [
            (jax.device_put(batch), count)
            for batch, count in self.scorer.batches(gatherer, holdout.examples)
        ]
        lessons = self._lessons(gatherer, fold, holdout, objective.targets(self._answers))
        lesson = next(lessons)
        if self._programs is None:
            self._programs = self._compile(objective, scales, lesson, validation[0])
        layout, state, advance = self._programs

        state, stopping = jax.device_put(state), Stopping(objective, holdout, self._answers)
        gathered, started = 0, time.perf_counter()
        with progress_bar("training", recipe.rounds, "round") as bar:
            for _ in range(recipe.rounds):
                for _ in range(recipe.calls_per_round):
                    state = advance(state, scales, objective.constants, lesson)
                    gathered += _count_rows(lesson.batch)
                    lesson = next(lessons)  # while the steps run
                weights = layout.unflatten(np.asarray(state.average))
                outputs = np.hstack(list(self.scorer.outputs(weights, scales, validation)))
                if stopping.record(outputs[holdout.members, np.arange(len(holdout.members))]):
                    best = Fitted(encoders, weights, stopping.objective)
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
    ) -> "_Programs":
        layout = self.ensemble.layout(scales, validation[0])
        trainer = GradientTrainer(self.ensemble, layout, self._recipe, objective.loss)
        rng = np.random.default_rng([self._seed, 3])
        state = trainer.start(layout.initial(self.ensemble.design.members, rng))
        lowered = jax.jit(trainer.advance).lower(state, scales, objective.constants, lesson)
        with ThreadPoolExecutor(1) as pool:
            # XLA compiles outside the interpreter lock, so the other slow starts are free.
            advance = pool.submit(lowered.compile)
            next(self.scorer.outputs(layout.unflatten(state.weights), scales, [validation]))
            import_module("relnet.training.metrics")
            return _Programs(layout, state, advance.result())

    def _lessons(
        self, gatherer: Gatherer, fold: Fold, holdout: Holdout, targets: Floats
    ) -> Iterator[Lesson]:
        recipe, design = self._recipe, self.ensemble.design
        runs = self._packer.shuffled(
            fold.training, self._capacities, recipe.steps_per_call, self._seed
        )
        for call, slots in enumerate(runs):
            rng = np.random.default_rng([self._seed, 4, call])
            batch = gatherer.gather(self._walker.walk(slots, self._capacities, rng))
            if design.is_recurrent:
                batch = with_lanes(self.ensemble.plan.root, batch, self._packer.longest, rng)
            filled = slots >= 0
            shares = (holdout.trains[slots] & filled[..., None]) / np.float32(recipe.batch_size)
            noise = rng.integers(2**32, size=(len(slots), design.members), dtype=np.uint32)
            yield Lesson(batch, np.where(filled, targets[slots], 0), shares.swapaxes(1, 2), noise)


def _count_rows(batch: Batch) -> int:
    return int(np.count_nonzero(batch.present)) + sum(map(_count_rows, batch.children))
