"""The training loop: rounds of steps, validation, early stopping, and the choice among starts."""

import time
from dataclasses import dataclass, replace

import numpy as np

from relnet.batching.packing import Packer
from relnet.batching.sample import sample_walk
from relnet.batching.walk import Walker
from relnet.features.arrays import Arrays
from relnet.features.examples import Examples
from relnet.features.labels import Floats, Label
from relnet.network.ensemble import Ensemble
from relnet.progress import progress_bar
from relnet.settings import Settings
from relnet.training.defaults import choose_design, choose_latest, choose_recipe, training_allowance
from relnet.training.folds import Fold, Positions, hold_out
from relnet.training.objectives import Objective, objective_for
from relnet.training.run import Course, Run
from relnet.training.scoring import Fitted, Scorer
from relnet.training.stopping import Stopping

JUDGED_EXAMPLES = 5000


@dataclass(frozen=True)
class Outcome:
    fitted: Fitted
    held_out: Positions
    predictions: Floats  # of the held-out examples, each by the one member that never saw it
    is_latest: bool  # whether those are the latest examples, and their member saw no later one
    curve: list[float]  # held-out error after each round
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
        assert examples.answers is not None
        self._answers, self._label, self._folds = examples.answers, label, folds
        self._network = settings.network
        walker = Walker(arrays, examples, training_allowance(settings))
        learned = np.unique(np.concatenate([fold.training for fold in folds]))
        walker = replace(walker, latest=choose_latest(sample_walk(walker, learned, 500)))
        packer = Packer(walker, learned)
        count = max(len(fold.training) for fold in folds)
        recipe = choose_recipe(arrays.plan, settings, count, packer.rows_per_example)
        design = choose_design(
            arrays.plan, settings, self._objective(folds[0]).outputs, recipe, walker.latest
        )
        self.ensemble = Ensemble(arrays.plan, design)
        horizon = arrays.plan.forecast.horizon if arrays.plan.forecast else 0
        self._holdouts = [
            hold_out(examples, f, label, recipe.starts, settings.seed, horizon) for f in folds
        ]
        scored = [part for holdout in self._holdouts for part in holdout.by_member]
        scored += [fold.test for fold in folds]
        judged = [_judged(fold) for fold in folds if design.members < recipe.starts]
        self.scorer = Scorer(
            self.ensemble,
            replace(walker, allowance=design.allowance),
            np.unique(np.concatenate(scored + judged)),
            at_once=max(map(len, scored)),
        )
        self._course = Course(walker, packer, self.scorer, recipe, settings.seed)

    def begin(self, number: int) -> Run:
        fold = self._folds[number]
        return Run(self._course, fold.training, self._objective(fold), self._answers)

    def fit(self, number: int) -> Outcome:
        fold, holdout, recipe = self._folds[number], self._holdouts[number], self._course.recipe
        run, stopping = self.begin(number), Stopping(self._objective(fold), holdout, self._answers)
        validation = [run.scoring_batches(own) for own in holdout.by_member]
        started = time.perf_counter()
        with progress_bar("training", recipe.rounds, "round") as bar:
            for _ in range(recipe.rounds):
                run.train_round(holdout.trains)
                if stopping.record(np.vstack(run.outputs(run.members(), validation))):
                    best = run.states
                bar.update()
                if stopping.should_stop(recipe.patience, recipe.sure_rounds):
                    break
        run.states = best
        if self.ensemble.design.members < recipe.starts:
            self._keep_best_start(run, _judged(fold), stopping)
            # Its held-out rows have done their work, and need not be wasted.
            chosen = run.states
            for _ in range(-(-stopping.best_round // 4)):
                run.train_round(holdout.trains.max(axis=0, keepdims=True))
            run.states = [*run.states, *chosen]
            self._keep_best_start(run, _judged(fold), stopping)
        scored = slice(len(holdout.by_member[0]) if holdout.is_by_time else None)
        return Outcome(
            Fitted(run.encoders, run.members(), stopping.objective),
            holdout.examples[scored],
            stopping.held_out_predictions()[scored],
            holdout.is_by_time,
            stopping.curve,
            run.gathered_rows,
            time.perf_counter() - started,
        )

    def _keep_best_start(self, run: Run, judged: Positions, stopping: Stopping) -> None:
        by_start = run.outputs(run.members(), [run.scoring_batches(judged)] * len(run.states))
        errors = [stopping.objective.errors(own, self._answers[judged]).mean() for own in by_start]
        run.states = [run.states[np.argmin(errors)]]

    def _objective(self, fold: Fold) -> Objective:
        return objective_for(self._label, self._answers[fold.training], self._network)


def _judged(fold: Fold) -> Positions:
    """The training examples on which starts are compared."""
    return fold.training[:: 1 + len(fold.training) // JUDGED_EXAMPLES]
