"""Training by an evolution strategy (Salimans et al. 2017), with no backpropagation through the
network: each generation moves toward those mutations of its weights that had the lower loss."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from relnet.features.encoders import Scales
from relnet.network.devices import AXIS
from relnet.training.gradient import GradientTrainer, Lesson, State

MIRRORED_PAIRS = 16
MUTATION = 0.1
LEAST_REACH, MOST_REACH = 0.03, 0.5


@dataclass(frozen=True)
class EvolutionTrainer(GradientTrainer):
    def updates(
        self, state: State, scales: dict[str, Scales], constants: Array, lesson: Lesson
    ) -> tuple[Array, Any]:
        # Every mutated weight adds noise to the verdict on all the others. So mutations and steps
        # are in proportion to a weight's size, and the paths that the penalty shrinks fall quiet.
        reach = jnp.minimum(jnp.abs(state.weights) + LEAST_REACH, MOST_REACH)
        key = jax.random.key(jax.lax.psum(lesson.noise[0], AXIS), impl="rbg")
        signs = jax.random.rademacher(key, (MIRRORED_PAIRS, len(reach)), jnp.float32)
        population = state.weights[None] + MUTATION * reach[None] * jnp.vstack([signs, -signs])
        losses = jax.vmap(self.loss, (0, None, None, None))(population, scales, constants, lesson)
        rises = jax.lax.psum(losses[:MIRRORED_PAIRS] - losses[MIRRORED_PAIRS:], AXIS)
        slopes = rises @ signs / (2 * MUTATION * MIRRORED_PAIRS) + reach * self.penalty_slopes(
            state
        )
        updates, optimiser = self.optimiser.update(slopes, state.optimiser, state.weights)
        return reach * updates, optimiser
