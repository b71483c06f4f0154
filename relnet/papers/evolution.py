"""Training by an evolution strategy (Salimans et al. 2017), with no backpropagation.

Each generation moves toward those mutations of its weights that had the lower loss.
"""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from relnet.network.devices import AXIS
from relnet.training.gradient import FoldConstants, GradientTrainer, TrainBatch, TrainState

MIRRORED_PAIRS = 16
MUTATION_SIZE = 0.1
MIN_WEIGHT_SCALE = 0.03
MAX_WEIGHT_SCALE = 0.5


@dataclass(frozen=True)
class EvolutionTrainer(GradientTrainer):
    """Estimates the gradient from the losses of mirrored pairs of mutations."""

    def updates(
        self, state: TrainState, constants: FoldConstants, batch: TrainBatch
    ) -> tuple[Array, Any]:
        # Every mutated weight adds noise to the verdict on all the others. So mutations and steps
        # are in proportion to a weight's size, and the paths that the penalty shrinks fall quiet.
        scale = jnp.minimum(jnp.abs(state.weights) + MIN_WEIGHT_SCALE, MAX_WEIGHT_SCALE)
        # All devices must draw the same mutations.
        key = jax.random.key(jax.lax.psum(batch.noise[0], AXIS), impl="rbg")
        signs = jax.random.rademacher(key, (MIRRORED_PAIRS, len(scale)), jnp.float32)
        population = state.weights[None] + MUTATION_SIZE * scale[None] * jnp.vstack([signs, -signs])
        losses = jax.vmap(self.loss, (0, None, None))(population, constants, batch)
        loss_differences = jax.lax.psum(losses[:MIRRORED_PAIRS] - losses[MIRRORED_PAIRS:], AXIS)
        grads = loss_differences @ signs / (2 * MUTATION_SIZE * MIRRORED_PAIRS)
        grads += scale * self.penalty_grads(state)
        updates, optimiser_state = self.optimiser.update(
            grads, state.optimiser_state, state.weights
        )
        return scale * updates, optimiser_state
