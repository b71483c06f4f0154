"""Training by gradient: one compiled program that takes a member through a run of steps."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from relnet.array_types import Floats
from relnet.batching.encoders import Scales
from relnet.batching.gather import Batch
from relnet.network.devices import AXIS
from relnet.network.layout import Layout
from relnet.network.network import Network
from relnet.training.config import TrainConfig

# For each further this many inputs of a layer, its group lasso grows by this many times its base.
CROWDED_FAN_IN = 700
CROWDED_PENALTY = 8


class TrainBatch(NamedTuple):
    """What one member learns from. In a run of steps, the steps are every array's first axis."""

    batch: Batch
    scaled_labels: Any  # [slots]
    sample_weight: Any  # [slots]. This is 0 for an empty slot, and for a held-out example.
    noise: Any  # [slots]. Each example has a random uint32.


class FoldConstants(NamedTuple):
    """What differs between folds. It is an argument, so that all folds share one program."""

    scales: dict[str, Scales]
    loss_constants: Any


class TrainState(NamedTuple):
    """One member in training."""

    weights: Any  # They lie in one flat vector.
    ema_weights: Any  # Their moving average is steadier, so it is what is validated and kept.
    optimiser_state: Any
    n_steps: Any


@dataclass(frozen=True)
class GradientTrainer:
    """Trains with AdamW, a group lasso and a ridge penalty."""

    network: Network
    layout: Layout
    config: TrainConfig
    example_losses: Callable[[Array, Array, Array], Array]

    @property
    def optimiser(self) -> optax.GradientTransformation:
        config = self.config
        return optax.adamw(config.learning_rate, b2=0.99, weight_decay=config.weight_decay)

    def initial_state(self, weights: Floats) -> TrainState:
        """Return the state of a member that starts from these weights."""
        # Adam starts from zeros. Making them in NumPy saves compiling a program for each.
        shapes = jax.eval_shape(self.optimiser.init, weights)
        zeros = jax.tree.map(lambda part: np.zeros(part.shape, part.dtype), shapes)
        return TrainState(weights, weights, zeros, np.float32(0))

    def loss(self, weights: Array, constants: FoldConstants, batch: TrainBatch) -> Array:
        """Return this device's share of the mean loss, without the penalties."""
        outputs = self.network.outputs(
            self.layout.unflatten(weights),
            constants.scales,
            batch.batch,
            batch.noise,
            self.config.dropout,
        )
        losses = self.example_losses(outputs, batch.scaled_labels, constants.loss_constants)
        return losses @ batch.sample_weight

    def updates(
        self, state: TrainState, constants: FoldConstants, batch: TrainBatch
    ) -> tuple[Array, Any]:
        """Return the change of the weights, and the optimiser's next state."""
        grads = jax.lax.psum(jax.grad(self.loss)(state.weights, constants, batch), AXIS)
        grads += self.penalty_grads(state)
        return self.optimiser.update(grads, state.optimiser_state, state.weights)

    def penalty_grads(self, state: TrainState) -> Array:
        """Return the gradient of the group lasso and of the ridge penalty."""
        config = self.config
        # At full strength too early, it would switch off an input that only helps with another.
        strength = jnp.minimum((state.n_steps + 1) / config.warm_up_steps, 1) ** 2
        lasso_grads = jax.grad(self.layout.group_lasso)(state.weights, config.lasso_knee)
        fan_in = self.layout.data_fan_in()
        # Among thousands of inputs, enough fit the labels by chance to drown the few that matter.
        strength += np.maximum(fan_in / CROWDED_FAN_IN - 1, 0) * CROWDED_PENALTY
        ridge_grads = config.ridge * fan_in * state.weights
        return strength * config.group_lasso * lasso_grads + jnp.minimum(strength, 1) * ridge_grads

    def step(self, state: TrainState, constants: FoldConstants, batch: TrainBatch) -> TrainState:
        """Learn from one batch."""
        updates, optimiser_state = self.updates(state, constants, batch)
        weights = optax.apply_updates(state.weights, updates)
        # Early on, a long average would be mostly the random start.
        ema_step = jnp.maximum(1 - self.config.ema_decay, 4 / (state.n_steps + 4))
        ema_weights = optax.incremental_update(weights, state.ema_weights, ema_step)
        return TrainState(weights, ema_weights, optimiser_state, state.n_steps + 1)

    def run_steps(
        self, state: TrainState, constants: FoldConstants, batches: TrainBatch
    ) -> TrainState:
        """Learn from a run of batches, one after another."""

        def scan_step(state: TrainState, batch: TrainBatch) -> tuple[TrainState, None]:
            return self.step(state, constants, batch), None

        final_state, _ = jax.lax.scan(scan_step, state, batches)
        return final_state
