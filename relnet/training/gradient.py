"""Training by gradient: one compiled program that takes every member through a run of steps."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from jax import Array

from relnet.batching.gather import Batch
from relnet.features.encoders import Scales
from relnet.features.labels import Floats
from relnet.network.ensemble import Ensemble, Layout
from relnet.training.defaults import Recipe

Loss = Callable[[Array, Array, Array], Array]


class Lesson(NamedTuple):
    """What a run of steps learns from. Every array has the steps as its first axis."""

    batch: Batch
    targets: Any  # [steps, slots]
    shares: Any  # [steps, members, slots]: each example's weight in each member's loss
    noise: Any  # [steps, members]


class State(NamedTuple):
    weights: Any  # [members, all weights]
    average: Any  # what is validated and kept: it is steadier than the last step's weights
    optimiser: Any
    steps: Any


class GradientTrainer:
    def __init__(self, ensemble: Ensemble, layout: Layout, recipe: Recipe, loss: Loss) -> None:
        self._ensemble, self._layout, self._recipe, self._loss = ensemble, layout, recipe, loss
        self._optimiser = optax.adamw(
            recipe.learning_rate, b2=0.99, weight_decay=recipe.weight_decay
        )

    def start(self, weights: Floats) -> State:
        # Adam starts from zeros. Making them in NumPy saves compiling a program for each.
        shapes = jax.eval_shape(self._optimiser.init, weights)
        zeros = jax.tree.map(lambda part: np.zeros(part.shape, part.dtype), shapes)
        return State(weights, weights, zeros, np.float32(0))

    def advance(
        self, state: State, scales: dict[str, Scales], constants: Array, lessons: Lesson
    ) -> State:
        def member_loss(
            flat: Array, batch: Batch, targets: Array, shares: Array, noise: Array
        ) -> Array:
            weights = self._layout.unflatten(flat)
            outputs = self._ensemble.outputs(weights, scales, batch, noise, self._recipe.dropout)
            penalty = self._recipe.group_lasso * self._layout.group_lasso(flat)
            return (self._loss(outputs, targets, constants) * shares).sum() + penalty

        def step(state: State, lesson: Lesson) -> tuple[State, None]:
            slopes = jax.vmap(jax.grad(member_loss), (0, None, None, 0, 0))(state.weights, *lesson)
            updates, optimiser = self._optimiser.update(slopes, state.optimiser, state.weights)
            weights = optax.apply_updates(state.weights, updates)
            # Early on, a long average would be mostly the random start.
            pull = jax.numpy.maximum(1 - self._recipe.averaging, 4 / (state.steps + 4))
            average = optax.incremental_update(weights, state.average, pull)
            return State(weights, average, optimiser, state.steps + 1), None

        return jax.lax.scan(step, state, lessons)[0]
