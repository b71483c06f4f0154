"""BP-MIP's training as published: plain backpropagation, with an update after each bag.

An instance's error is 0 on the side of 0.5 that its bag's label asks for, and (o - 0.5)^2 / 2 on
the other. A positive bag's error is the least of its instances' errors, and a negative bag's the
greatest. Either way that is the error of the instance with the highest output.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array

from relnet.features.encoders import Scales
from relnet.network.layers import Scope, Signal
from relnet.network.multi_instance import instance_inputs, instance_logits
from relnet.training.gradient import GradientTrainer, Lesson, State

WINDOW = 16  # instances scored at once, so that a bag costs its own size and not the largest's

Named = dict[str, Array]


def bag_error(highest_logit: Array, is_positive: Array) -> Array:
    gap = jax.nn.sigmoid(highest_logit) - 0.5
    return jnp.where((gap >= 0) == is_positive, 0, gap**2 / 2)


@dataclass(frozen=True)
class BpmipTrainer(GradientTrainer):
    def step(
        self, state: State, scales: dict[str, Scales], constants: Array, lesson: Lesson
    ) -> State:
        """One update for each bag of the batch, in turn."""
        bags = lesson.batch.children[0]
        weights = self.layout.unflatten(state.weights)
        fixed = instance_inputs(self._scope(scales, weights), lesson.batch).fixed
        fixed = jnp.pad(fixed, ((0, WINDOW), (0, 0)))

        def logits(weights: Named, start: Array, count: int) -> Array:
            rows = jax.lax.dynamic_slice_in_dim(fixed, start, count)
            return instance_logits(self._scope(scales, weights), Signal(rows, []))

        def update(weights: Named, bag: tuple[Array, ...]) -> tuple[Named, None]:
            first, size, target, counts = bag

            def look(window: Array, best: tuple[Array, Array]) -> tuple[Array, Array]:
                start = window * WINDOW
                found = logits(weights, first + start, WINDOW)
                found = jnp.where(start + jnp.arange(WINDOW) < size, found, -jnp.inf)
                place = jnp.where(found.max() > best[0], start + found.argmax(), best[1])
                return jnp.maximum(found.max(), best[0]), place

            windows = jnp.where(counts, -(-size // WINDOW), 0)
            highest, place = jax.lax.fori_loop(0, windows, look, (-jnp.inf, 0))

            def error(weights: Named) -> Array:
                return bag_error(logits(weights, first + place, 1)[0], target > 0)

            def descend(_: Array, weights: Named) -> Named:
                rate = self.recipe.learning_rate
                return jax.tree.map(
                    lambda w, slope: w - rate * slope, weights, jax.grad(error)(weights)
                )

            is_wrong = (windows > 0) & (bag_error(highest, target > 0) > 0)
            # A loop of no or one turn: unlike `cond`, it does not copy the weights.
            return jax.lax.fori_loop(0, is_wrong.astype(int), descend, weights), None

        each_bag = (
            jnp.cumsum(bags.n_sampled) - bags.n_sampled,
            bags.n_sampled,
            lesson.targets,
            lesson.shares > 0,
        )
        weights, _ = jax.lax.scan(update, weights, each_bag)
        flat = jnp.concatenate([weights[name].ravel() for name in self.layout.specs])
        return state._replace(weights=flat, average=flat)

    def _scope(self, scales: dict[str, Scales], weights: Named) -> Scope:
        return Scope(self.ensemble.plan, self.ensemble.design, scales, weights)
