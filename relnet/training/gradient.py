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
from relnet.batching.gather import Batch
from relnet.features.encoders import Scales
from relnet.network.devices import AXIS
from relnet.network.ensemble import Ensemble, Layout
from relnet.training.defaults import CROWDED_INPUTS, CROWDED_PENALTY, Recipe


class Lesson(NamedTuple):
    """What one member learns from in a run of steps. The steps are every array's first axis."""

    batch: Batch
    targets: Any  # [steps, slots]
    shares: Any  # [steps, slots]: each example's weight in the loss; 0 if it is held out
    noise: Any  # [steps, slots]


class State(NamedTuple):
    weights: Any  # flat
    average: Any  # what is validated and kept: it is steadier than the last step's weights
    optimiser: Any
    steps: Any


@dataclass(frozen=True)
class GradientTrainer:
    ensemble: Ensemble
    layout: Layout
    recipe: Recipe
    example_losses: Callable[[Array, Array, Array], Array]

    @property
    def optimiser(self) -> optax.GradientTransformation:
        recipe = self.recipe
        return optax.adamw(recipe.learning_rate, b2=0.99, weight_decay=recipe.weight_decay)

    def start(self, weights: Floats) -> State:
        # Adam starts from zeros. Making them in NumPy saves compiling a program for each.
        shapes = jax.eval_shape(self.optimiser.init, weights)
        zeros = jax.tree.map(lambda part: np.zeros(part.shape, part.dtype), shapes)
        return State(weights, weights, zeros, np.float32(0))

    def loss(
        self, flat: Array, scales: dict[str, Scales], constants: Array, lesson: Lesson
    ) -> Array:
        weights, dropout = self.layout.unflatten(flat), self.recipe.dropout
        outputs = self.ensemble.outputs(weights, scales, lesson.batch, lesson.noise, dropout)
        return self.example_losses(outputs, lesson.targets, constants) @ lesson.shares

    def updates(
        self, state: State, scales: dict[str, Scales], constants: Array, lesson: Lesson
    ) -> tuple[Array, Any]:
        """The change of the weights, and the optimiser's next state."""
        slopes = jax.lax.psum(jax.grad(self.loss)(state.weights, scales, constants, lesson), AXIS)
        return self.optimiser.update(
            slopes + self.penalty_slopes(state), state.optimiser, state.weights
        )

    def penalty_slopes(self, state: State) -> Array:
        # Too early, it would switch off an input that only helps together with another.
        recipe = self.recipe
        strength = jnp.minimum((state.steps + 1) / recipe.warm_up, 1) ** 2
        lasso = jax.grad(self.layout.group_lasso)(state.weights, recipe.lasso_reach)
        crowding = self.layout.crowding()
        # Among thousands of inputs, enough fit the labels by chance to drown the few that matter.
        strength += np.maximum(crowding / CROWDED_INPUTS - 1, 0) * CROWDED_PENALTY
        ridge = recipe.ridge * crowding * state.weights
        return strength * recipe.group_lasso * lasso + jnp.minimum(strength, 1) * ridge

    def step(
        self, state: State, scales: dict[str, Scales], constants: Array, lesson: Lesson
    ) -> State:
        updates, optimiser = self.updates(state, scales, constants, lesson)
        weights = optax.apply_updates(state.weights, updates)
        # Early on, a long average would be mostly the random start.
        pull = jnp.maximum(1 - self.recipe.averaging, 4 / (state.steps + 4))
        average = optax.incremental_update(weights, state.average, pull)
        return State(weights, average, optimiser, state.steps + 1)

    def advance(
        self, state: State, scales: dict[str, Scales], constants: Array, lessons: Lesson
    ) -> State:
        return jax.lax.scan(
            lambda s, lesson: (self.step(s, scales, constants, lesson), None), state, lessons
        )[0]
