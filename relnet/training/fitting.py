"""Fit an ensemble to each fold of a job, all with the same compiled programs."""

import logging
import math
import time
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from relnet.array_types import Floats, Ints
from relnet.batching.encoders import sample_walk
from relnet.batching.packing import Packer
from relnet.batching.walk import Walker
from relnet.features.arrays import Arrays
from relnet.features.examples import Examples
from relnet.inference.predictor import Ensemble, Predictor
from relnet.inference.scorer import Scorer
from relnet.network.network import Weights
from relnet.tasks.task import Task
from relnet.training.architecture import Architecture
from relnet.training.batches import TrainingSetup
from relnet.training.checkpoint import Checkpoint
from relnet.training.compiled import CompiledTrainer
from relnet.training.defaults import choose_max_latest_rows
from relnet.training.folds import Fold, Holdout, hold_out
from relnet.training.loop import FoldData, States, TrainLoop, is_past

# The sizes of the sets are judged on this many examples.
SIZING_EXAMPLES = 500
# Where only the best member is kept, the members are compared on this many training examples.
COMPARED_EXAMPLES = 5000
MAX_MEMBERS = 100

log = logging.getLogger("relnet")


class OutOfFold(NamedTuple):
    """A member as it was validated, the examples that it held out, and its outputs on them."""

    weights: Weights
    examples: Ints
    outputs: Floats


@dataclass(frozen=True)
class FitResult:
    """A fitted ensemble, and the evidence of how good it is."""

    ensemble: Ensemble
    scored_examples: Ints
    predictions: Floats  # Each scored example is predicted by the one member that never saw it.
    holdout: Holdout
    curve: list[float]  # This is the held-out error after each round.
    out_of_fold: list[OutOfFold]
    n_rows_seen: int  # This counts the rows of all steps, without padding, once for all members.
    seconds: float  # They run from the end of compiling to the end of the first members' training.


class Training:
    """Sizes a network for a job, and then fits it to any of the job's folds."""

    def __init__(
        self,
        arrays: Arrays,
        examples: Examples,
        task: Task,
        architecture: Architecture,
        folds: list[Fold],
        seed: int,
    ) -> None:
        assert examples.labels is not None
        self._labels = examples.labels
        self._task = task
        self._architecture = architecture
        self._folds = folds
        self._seed = seed
        self._setup = self._set_up(arrays, examples)
        self.network = self._setup.network

        forecast = arrays.plan.forecast
        horizon = forecast.horizon if forecast else 0
        n_members = self._setup.config.n_members
        self._holdouts = [
            hold_out(examples, fold, task, n_members, seed, horizon) for fold in folds
        ]
        self.scorer = self._make_scorer()
        self._trainer: CompiledTrainer | None = None

    def start(self, fold_number: int, generation: int = 0) -> TrainLoop:
        """Begin a fit. Each further `generation` has other random starts and batches."""
        training = self._folds[fold_number].training
        seed = self._seed + (generation << 32)
        task = self._architecture.fit_task(self._task, self._labels[training])
        data = FoldData(self._setup, self.scorer, training, task, seed)
        if self._trainer is None:
            self._trainer = self._compile(data, training)
        return TrainLoop(self._setup, self._trainer, self.scorer, data, seed)

    def fit(
        self, fold_number: int, deadline: float = math.inf, checkpoint: Checkpoint | None = None
    ) -> FitResult:
        """Fit one fold by `deadline`, a `time.monotonic()`. Time to spare buys more members."""
        holdout = self._holdouts[fold_number]
        loop = self.start(fold_number)
        started = time.monotonic()
        states, stopping = loop.train_with_early_stopping(holdout, deadline, checkpoint)
        out_of_fold = _out_of_fold(loop, states, holdout, stopping.best_outputs)

        keeps_best_member = self._setup.config.keeps_best_member
        if keeps_best_member:
            compared = _compared_examples(self._folds[fold_number])
            best = _best_member(loop, states, stopping.task, compared)
            out_of_fold = [out_of_fold[best if best < len(out_of_fold) else 0]]
            # The refitted member is kept only if it is also the better one.
            refitted = loop.refit([states[best]], holdout, stopping.best_round, deadline)
            candidates = [*refitted, states[best]]
            states = [candidates[_best_member(loop, candidates, stopping.task, compared)]]
        else:
            states = loop.refit(states, holdout, stopping.best_round, deadline)
        members = list(map(loop.trainer.weights_of, states))
        seconds = time.monotonic() - started
        if math.isfinite(deadline) and not keeps_best_member:
            members = self._add_members(members, fold_number, deadline, seconds)

        n_scored = sum(map(len, holdout.scored_by_member))
        return FitResult(
            ensemble=Ensemble(loop.data.encoders, members, stopping.task),
            scored_examples=holdout.examples[:n_scored],
            predictions=stopping.held_out_predictions()[:n_scored],
            holdout=holdout,
            curve=stopping.curve,
            out_of_fold=out_of_fold,
            n_rows_seen=loop.n_rows_seen,
            seconds=seconds,
        )

    def predict(self, ensemble: Ensemble, examples: Ints) -> Floats:
        """Predict some test examples of the folds."""
        return self.predictor(ensemble).predict(self.scorer, examples)

    def predictor(self, ensemble: Ensemble) -> Predictor:
        """Put an ensemble on the devices. `scorer` can run it on test and held-out examples."""
        return Predictor(self.network, ensemble, self._setup.walker.arrays)

    def _set_up(self, arrays: Arrays, examples: Examples) -> TrainingSetup:
        architecture = self._architecture
        learned = _union(len(examples), [fold.training for fold in self._folds])
        walker = Walker(arrays, examples, architecture.max_training_rows)
        max_latest_rows = choose_max_latest_rows(sample_walk(walker, learned, SIZING_EXAMPLES))
        walker = replace(walker, max_latest_rows=max_latest_rows)
        packer = Packer(walker, learned)

        n_examples = max(len(fold.training) for fold in self._folds)
        train_config = architecture.train_config(arrays.plan, n_examples, packer.rows_per_example)
        network_config = architecture.network_config(
            arrays.plan, n_examples, self._task.n_outputs, max_latest_rows
        )
        network = architecture.build_network(arrays.plan, network_config)
        devices = network.devices
        if devices.count > 1:
            log.info("Training on %d devices, of which %d here.", devices.count, len(devices.local))
        return TrainingSetup(network, train_config, walker, packer)

    def _make_scorer(self) -> Scorer:
        """Make one scorer whose batches fit every example that any fold will score."""
        parts = [examples for holdout in self._holdouts for examples in holdout.by_member]
        parts += [fold.test for fold in self._folds]
        max_at_once = max(map(len, parts))
        parts += [fold.training[:1] for fold in self._folds]
        if self._setup.config.keeps_best_member:
            parts += map(_compared_examples, self._folds)
        walker = replace(self._setup.walker, max_rows=self.network.config.max_rows)
        return Scorer(self.network, walker, _union(len(self._labels), parts), max_at_once)

    def _compile(self, data: FoldData, training: Ints) -> CompiledTrainer:
        (scoring_batch,) = data.scoring_batches(training[:1])
        (train_batch,) = data.stream.for_members(np.ones((1, len(self._labels)), bool))
        layout = self.network.layout(data.constants.scales, scoring_batch.batch)
        trainer_class = self._architecture.trainer_class()
        trainer = trainer_class(self.network, layout, self._setup.config, self._task.loss)
        return CompiledTrainer(
            self._setup, trainer, self.scorer, data.constants, train_batch, scoring_batch
        )

    def _add_members(
        self, members: list[Weights], fold_number: int, deadline: float, seconds_each: float
    ) -> list[Weights]:
        """Train further generations of members for as long as another one has time to finish."""
        holdout = self._holdouts[fold_number]
        generation_size = self._setup.config.n_members
        while len(members) + generation_size <= MAX_MEMBERS:
            if is_past(deadline - seconds_each):
                break
            loop = self.start(fold_number, generation=len(members))
            states, stopping = loop.train_with_early_stopping(holdout, deadline)
            states = loop.refit(states, holdout, stopping.best_round, deadline)
            members = [*members, *map(loop.trainer.weights_of, states)]
        return members


def _out_of_fold(
    loop: TrainLoop, states: States, holdout: Holdout, outputs: Floats
) -> list[OutOfFold]:
    """Pair the members that held any examples out with those examples."""
    ends = np.cumsum([len(examples) for examples in holdout.by_member])
    return [
        OutOfFold(loop.trainer.weights_of(state), examples, outputs[end - len(examples) : end])
        for state, examples, end in zip(states, holdout.by_member, ends, strict=False)
    ]


def _best_member(loop: TrainLoop, states: States, task: Task, examples: Ints) -> int:
    batches = loop.data.scoring_batches(examples)
    outputs_by_member = loop.outputs(states, [batches] * len(states))
    labels = loop.data.labels[examples]
    return int(np.argmin([task.errors(outputs, labels).mean() for outputs in outputs_by_member]))


def _compared_examples(fold: Fold) -> Ints:
    return fold.training[:: 1 + len(fold.training) // COMPARED_EXAMPLES]


def _union(n_examples: int, parts: list[Ints]) -> Ints:
    is_included = np.zeros(n_examples, bool)
    is_included[np.concatenate(parts)] = True
    return np.flatnonzero(is_included).astype(np.int32)
