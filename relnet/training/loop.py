"""The training loop of one fit: rounds of steps, each followed by validation."""

import math
import time
from functools import partial
from itertools import chain, repeat
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from relnet.array_types import Floats, Ints, Mask
from relnet.batching.encoders import fit_encoders, scales_of
from relnet.batching.gather import Gatherer
from relnet.inference.scorer import Scorer, ScoringBatch
from relnet.network.cluster import broadcast_flag
from relnet.progress import progress_bar
from relnet.tasks.task import Task
from relnet.training.batches import BatchStream, TrainingSetup
from relnet.training.checkpoint import Checkpoint
from relnet.training.compiled import CompiledTrainer
from relnet.training.folds import Holdout
from relnet.training.gradient import FoldConstants, TrainState
from relnet.training.stopping import EarlyStopping

States = list[TrainState]  # There is one for each member.


class FoldData:
    """One fold's training examples, with the encoders and the task that were fitted to them."""

    def __init__(
        self, setup: TrainingSetup, scorer: Scorer, training: Ints, task: Task, seed: int
    ) -> None:
        assert setup.walker.examples.labels is not None
        self.task = task
        self.labels = setup.walker.examples.labels
        self.encoders = fit_encoders(
            setup.walker, training, setup.packer, setup.network.config.n_bins
        )
        self.constants: FoldConstants = setup.network.devices.shared(
            FoldConstants(scales_of(self.encoders), task.loss_constants)
        )
        self._scorer = scorer
        self._gatherer = Gatherer(setup.walker.arrays, self.encoders)
        scaled_labels = task.scale_labels(self.labels)
        self.stream = BatchStream(setup, self._gatherer, training, scaled_labels, seed)

    def scoring_batches(self, examples: Ints) -> list[ScoringBatch]:
        """Gather some examples for validation."""
        return list(chain.from_iterable(self._scorer.batches(self._gatherer, examples)))


class TrainLoop:
    """Trains the members of one fit. Its methods take the members' states and return new ones."""

    def __init__(
        self,
        setup: TrainingSetup,
        trainer: CompiledTrainer,
        scorer: Scorer,
        data: FoldData,
        seed: int,
    ) -> None:
        self.data = data
        self.trainer = trainer
        self.initial_states = trainer.initial_states(seed)
        self.n_rows_seen = 0
        self.n_examples_seen = 0
        self._config = setup.config
        self._devices = setup.network.devices
        self._scorer = scorer

    def train_round(self, states: States, train_mask: Mask) -> States:
        """Train for one round. `train_mask` says which examples each member may learn from."""
        stream = self.data.stream
        for _ in range(self._config.calls_per_round):
            wait_for_states = self._devices.start_members(
                self.trainer.run_steps,
                states,
                repeat(self.data.constants),
                stream.for_members(train_mask),
            )
            self.n_rows_seen += stream.current.n_rows
            self.n_examples_seen += int(np.count_nonzero(stream.current.example_slots >= 0))
            stream.advance()  # The next steps are gathered while the members work.
            states = wait_for_states()
        return states

    def outputs(self, states: States, batches: list[list[ScoringBatch]]) -> list[Floats]:
        """Return each member's outputs on its own batches."""
        members = self._devices.shared(list(map(self.trainer.weights_of, states)))
        scales = repeat(self.data.constants.scales)
        return self._devices.start_members(self._scorer.outputs, members, scales, batches)()

    def train_with_early_stopping(
        self, holdout: Holdout, deadline: float, checkpoint: Checkpoint | None = None
    ) -> tuple[States, EarlyStopping]:
        """Train until the held-out examples no longer gain, and return the best round's states."""
        config = self._config
        stopping = EarlyStopping(self.data.task, holdout, self.data.labels)
        validation = [self.data.scoring_batches(examples) for examples in holdout.by_member]
        states = self.initial_states
        best_states = states
        saved = checkpoint.load() if checkpoint else None
        if saved:
            states, best_states = self._restore(saved, stopping)

        with progress_bar("training", config.max_rounds, "round") as bar:
            while len(stopping.curve) < config.max_rounds:
                states = self.train_round(states, holdout.train_mask)
                stopping.record(np.vstack(self.outputs(states, validation)))
                if stopping.best_round == len(stopping.curve):
                    best_states = states
                bar.update(len(stopping.curve) - bar.n)
                if stopping.should_stop(config.patience, config.solved_rounds) or is_past(deadline):
                    break
                if checkpoint:
                    checkpoint.save_if_due(partial(_progress, states, best_states, stopping))
        return best_states, stopping

    def refit(self, states: States, holdout: Holdout, best_round: int, deadline: float) -> States:
        """Train on, now also on the held-out examples, which have done their work."""
        is_usable = holdout.train_mask.max(axis=0)
        is_usable[holdout.examples] = True
        train_mask = np.tile(is_usable, (len(states), 1))
        for _ in range(math.ceil(best_round * self._config.refit_share)):
            if is_past(deadline):
                break
            states = self.train_round(states, train_mask)
        return states

    def _restore(self, saved: list[NDArray[Any]], stopping: EarlyStopping) -> tuple[States, States]:
        """Undo `_progress`, and go on to the batches that come next."""
        leaves, structure = jax.tree.flatten((self.initial_states, self.initial_states))
        stopping.restore(*saved[len(leaves) :])
        self.data.stream.seek(len(stopping.curve) * self._config.calls_per_round)
        return self._devices.shared(jax.tree.unflatten(structure, saved[: len(leaves)]))


def is_past(deadline: float) -> bool:
    """Say whether a `time.monotonic()` has passed. Every process must stop in the same round."""
    if math.isinf(deadline):
        return False
    return broadcast_flag(time.monotonic() > deadline)


def _progress(states: States, best_states: States, stopping: EarlyStopping) -> list[NDArray[Any]]:
    leaves = jax.tree.leaves((states, best_states))
    return [*map(np.asarray, leaves), *stopping.as_arrays()]
