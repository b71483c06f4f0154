"""Compile the training program once, for every fold, member and round of a job."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import numpy as np

from relnet.inference.scorer import Scorer, ScoringBatch
from relnet.network.network import Weights
from relnet.training.batches import TrainingSetup
from relnet.training.gradient import FoldConstants, GradientTrainer, TrainBatch, TrainState


class CompiledTrainer:
    """A trainer whose `run_steps` is compiled for the shapes of some sample arguments."""

    def __init__(
        self,
        setup: TrainingSetup,
        trainer: GradientTrainer,
        scorer: Scorer,
        constants: FoldConstants,
        train_batch: TrainBatch,
        scoring_batch: ScoringBatch,
    ) -> None:
        self._trainer = trainer
        self._n_members = setup.config.n_members
        self._devices = setup.network.devices
        state = self.initial_states(seed=0)[0]
        program = self._devices.program(trainer.run_steps, shared=2, axis=1)
        lowered = program.lower(state, constants, train_batch)
        with ThreadPoolExecutor(1) as pool:
            # XLA compiles outside the interpreter lock, so other slow starts can go on meanwhile.
            compiling = pool.submit(lowered.compile)
            weights = self._devices.shared(self.weights_of(state))
            scorer.outputs(weights, constants.scales, [scoring_batch])
            import_module("sklearn.metrics")
            self.run_steps: Callable[..., TrainState] = compiling.result()

    def initial_states(self, seed: int) -> list[TrainState]:
        """Return a random start for each member."""
        rng = np.random.default_rng([seed, 3])
        starts = self._trainer.layout.initial_weights(self._n_members, rng)
        return self._devices.shared([self._trainer.initial_state(weights) for weights in starts])

    def weights_of(self, state: TrainState) -> Weights:
        """Return the named weights that a member in this state predicts with."""
        return self._trainer.layout.unflatten(np.asarray(state.ema_weights))
