"""The training loop: rounds of steps, validation, early stopping, and the choice among starts."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from relnet.array_types import Floats
from relnet.batching.packing import Packer
from relnet.batching.sample import sample_walk
from relnet.batching.walk import Walker
from relnet.features.arrays import Arrays
from relnet.features.examples import Examples
from relnet.features.labels import Label
from relnet.network.devices import broadcast_from_first_process
from relnet.network.ensemble import Ensemble, Weights
from relnet.progress import progress_bar
from relnet.settings import Settings
from relnet.training.checkpoint import Checkpoint
from relnet.training.defaults import choose_design, choose_latest, choose_recipe, training_allowance
from relnet.training.folds import Fold, Holdout, Positions, hold_out
from relnet.training.objectives import Objective, objective_for
from relnet.training.run import Course, Run
from relnet.training.scoring import Fitted, Predictor, Scorer
from relnet.training.stopping import Stopping

JUDGED_EXAMPLES = 5000
MOST_MEMBERS = 100


class Unseen(NamedTuple):
    """A network, some examples that it never learned from, and its outputs on them."""

    weights: Weights
    examples: Positions
    outputs: Floats


@dataclass(frozen=True)
class Outcome:
    fitted: Fitted
    held_out: Positions
    predictions: Floats  # of the held-out examples, each by the one member that never saw it
    is_latest: bool  # whether those are the latest examples, and their member saw no later one
    curve: list[float]  # held-out error after each round
    unseen: list[Unseen]
    gathered_rows: int  # over all steps, without padding, and once for all members
    seconds: float  # from the end of compiling to the last validation


class Training:
    """Fits any of its folds, all with the same compiled programs."""

    def __init__(
        self,
        arrays: Arrays,
        examples: Examples,
        label: Label,
        settings: Settings,
        folds: list[Fold],
    ) -> None:
        assert examples.labels is not None
        self._labels, self._label, self._folds = examples.labels, label, folds
        self._settings = settings
        walker = Walker(arrays, examples, training_allowance(settings))
        learned = _among(len(examples), [fold.training for fold in folds])
        walker = replace(walker, max_latest_rows=choose_latest(sample_walk(walker, learned, 500)))
        packer = Packer(walker, learned)
        count = max(len(fold.training) for fold in folds)
        recipe = choose_recipe(arrays.plan, settings, count, packer.rows_per_example)
        outputs = self._objective(folds[0]).outputs
        design = choose_design(arrays.plan, settings, count, outputs, walker.max_latest_rows)
        self.ensemble = Ensemble(arrays.plan, design)
        horizon = arrays.plan.forecast.horizon if arrays.plan.forecast else 0
        self._holdouts = [
            hold_out(examples, f, label, recipe.starts, settings.seed, horizon) for f in folds
        ]
        scored = [part for holdout in self._holdouts for part in holdout.by_member]
        scored += [fold.test for fold in folds]
        judged = [_judged(fold) for fold in folds if recipe.keeps_best_start]
        self.scorer = Scorer(
            self.ensemble,
            replace(walker, max_rows=design.max_rows),
            _among(len(examples), scored + judged + [fold.training[:1] for fold in folds]),
            at_once=max(map(len, scored)),
        )
        self._course = Course(walker, packer, self.scorer, recipe)

    def begin(self, number: int, generation: int = 0) -> Run:
        fold, seed = self._folds[number], self._settings.seed + (generation << 32)
        return Run(self._course, fold.training, self._objective(fold), self._labels, seed)

    def fit(
        self, number: int, deadline: float = math.inf, checkpoint: Checkpoint | None = None
    ) -> Outcome:
        """Training ends by `deadline`, a `time.monotonic()`. Time to spare buys more members."""
        fold, holdout, recipe = self._folds[number], self._holdouts[number], self._course.recipe
        run, started = self.begin(number), time.monotonic()
        stopping = self._train(run, fold, holdout, deadline, checkpoint)
        outputs = np.split(stopping.best_outputs, np.cumsum(list(map(len, holdout.by_member))))
        members = run.members()
        unseen = list(map(Unseen, members, holdout.by_member, outputs))
        if recipe.keeps_best_start:
            best = self._keep_best_start(run, _judged(fold), stopping)
            chosen, unseen = run.states, unseen[best : best + 1] or unseen[:1]
            self._finish(run, holdout, stopping, deadline)
            run.states = [*run.states, *chosen]
            self._keep_best_start(run, _judged(fold), stopping)
            members = run.members()
        elif recipe.finishing:
            members = self._finish(run, holdout, stopping, deadline)
        seconds = time.monotonic() - started
        has_time = math.isfinite(deadline) and not recipe.keeps_best_start
        most = MOST_MEMBERS - recipe.starts
        while has_time and len(members) <= most and not _is_past(deadline - seconds):
            further = self.begin(number, generation=len(members))
            its_stopping = self._train(further, fold, holdout, deadline, None)
            members += self._finish(further, holdout, its_stopping, deadline)
        scored = slice(len(holdout.by_member[0]) if holdout.is_by_time else None)
        return Outcome(
            Fitted(run.encoders, members, stopping.objective),
            holdout.examples[scored],
            stopping.held_out_predictions()[scored],
            holdout.is_by_time,
            stopping.curve,
            unseen,
            run.gathered_rows,
            seconds,
        )

    def predict(self, fitted: Fitted, examples: Positions) -> Floats:
        predictor = Predictor(self.ensemble, fitted, self._course.walker.arrays)
        return predictor.predict(self.scorer, examples)

    def _train(
        self, run: Run, fold: Fold, holdout: Holdout, deadline: float, checkpoint: Checkpoint | None
    ) -> Stopping:
        """Leaves `run` at its best round."""
        recipe, best = self._course.recipe, run.states
        stopping = Stopping(self._objective(fold), holdout, self._labels)
        validation = [run.scoring_batches(own) for own in holdout.by_member]

        def progress() -> list[NDArray[Any]]:
            return [*map(np.asarray, jax.tree.leaves((run.states, best))), *stopping.saved()]

        if checkpoint and (saved := checkpoint.load()):
            leaves, shape = jax.tree.flatten((run.states, best))
            states = jax.tree.unflatten(shape, saved[: len(leaves)])
            run.states, best = self._course.devices.shared(states)
            stopping.restore(*saved[len(leaves) :])
            run.skip_rounds(len(stopping.curve))
        with progress_bar("training", recipe.rounds, "round") as bar:
            for _ in range(len(stopping.curve), recipe.rounds):
                run.train_round(holdout.train_mask)
                if stopping.record(np.vstack(run.outputs(validation))):
                    best = run.states
                bar.update(len(stopping.curve) - bar.n)
                if stopping.should_stop(recipe.patience, recipe.sure_rounds) or _is_past(deadline):
                    break
                if checkpoint:
                    checkpoint.save_if_due(progress)
        run.states = best
        return stopping

    def _finish(
        self, run: Run, holdout: Holdout, stopping: Stopping, deadline: float
    ) -> list[Weights]:
        """The held-out examples have done their work, and need not be wasted."""
        everyone = holdout.train_mask.max(axis=0)
        everyone[holdout.examples] = True
        for _ in range(math.ceil(stopping.best_round * self._course.recipe.finishing)):
            if not _is_past(deadline):
                run.train_round(np.tile(everyone, (len(run.states), 1)))
        return run.members()

    def _keep_best_start(self, run: Run, judged: Positions, stopping: Stopping) -> int:
        by_start = run.outputs([run.scoring_batches(judged)] * len(run.states))
        errors = [stopping.objective.errors(own, self._labels[judged]).mean() for own in by_start]
        run.states = [run.states[best := int(np.argmin(errors))]]
        return best

    def _objective(self, fold: Fold) -> Objective:
        return objective_for(self._label, self._labels[fold.training], self._settings.network)


def _among(count: int, parts: list[Positions]) -> Positions:
    is_among = np.zeros(count, bool)
    is_among[np.concatenate(parts)] = True
    return np.flatnonzero(is_among).astype(np.int32)


def _judged(fold: Fold) -> Positions:
    """The training examples on which starts are compared."""
    return fold.training[:: 1 + len(fold.training) // JUDGED_EXAMPLES]


def _is_past(deadline: float) -> bool:
    return math.isfinite(deadline) and bool(
        broadcast_from_first_process(b"late" * (time.monotonic() > deadline))
    )
