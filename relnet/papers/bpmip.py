"""BP-MIP's training as published: plain backpropagation, with an update after each bag.

An instance's error is 0 on the side of 0.5 that its bag's label asks for, and (o - 0.5)^2 / 2 on
the other. A positive bag's error is the least of its instances' errors, and a negative bag's the
greatest. Either way that is the error of the instance with the highest output.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from relnet.network.layers import Scope, Signal
from relnet.papers.multi_instance import MultiInstanceLayers
from relnet.training.gradient import FoldConstants, GradientTrainer, TrainBatch, TrainState

# This many instances are scored at once, so that a bag costs its own size and not the largest's.
WINDOW = 16

NamedWeights = dict[str, Array]
# It takes the weights, the position of the first instance in the batch, and how many to score.
InstanceScorer = Callable[[NamedWeights, Array, int], Array]


class _Bag(NamedTuple):
    start: Array
    size: Array
    is_positive: Array
    is_learned: Array


def bag_error(highest_logit: Array, is_positive: Array) -> Array:
    """Return the published error of a bag, given the logit of its highest instance."""
    gap = jax.nn.sigmoid(highest_logit) - 0.5
    is_right = (gap >= 0) == is_positive
    return jnp.where(is_right, 0, gap**2 / 2)


@dataclass(frozen=True)
class BpmipTrainer(GradientTrainer):
    """Trains by gradient descent at a fixed rate, with no penalty and no averaging."""

    def step(self, state: TrainState, constants: FoldConstants, batch: TrainBatch) -> TrainState:
        """Update the weights for each bag of the batch, in turn."""
        layers = self.network.layers
        assert isinstance(layers, MultiInstanceLayers)
        make_scope = partial(Scope, self.network.plan, self.network.config, constants.scales)
        weights = self.layout.unflatten(state.weights)
        inputs = layers.encode_instances(make_scope(weights), batch.batch).fixed
        inputs = jnp.pad(inputs, ((0, WINDOW), (0, 0)))

        def score_instances(weights: NamedWeights, start: Array, count: int) -> Array:
            rows = jax.lax.dynamic_slice_in_dim(inputs, start, count)
            return layers.instance_logits(make_scope(weights), Signal(rows, []))

        def scan_step(weights: NamedWeights, bag: _Bag) -> tuple[NamedWeights, None]:
            return self._learn_bag(score_instances, weights, bag), None

        sizes = batch.batch.children[0].n_sampled
        bags = _Bag(
            start=jnp.cumsum(sizes) - sizes,
            size=sizes,
            is_positive=batch.scaled_labels > 0,
            is_learned=(batch.sample_weight > 0) & (sizes > 0),
        )
        weights, _ = jax.lax.scan(scan_step, weights, bags)
        flat = jnp.concatenate([weights[name].ravel() for name in self.layout.specs])
        return state._replace(weights=flat, ema_weights=flat)

    def _learn_bag(self, score: InstanceScorer, weights: NamedWeights, bag: _Bag) -> NamedWeights:
        highest_logit, highest_position = _highest_instance(score, weights, bag)

        def error(weights: NamedWeights) -> Array:
            (logit,) = score(weights, bag.start + highest_position, 1)
            return bag_error(logit, bag.is_positive)

        def descend(_: Array, weights: NamedWeights) -> NamedWeights:
            rate = self.config.learning_rate
            grads = jax.grad(error)(weights)
            return jax.tree.map(lambda weight, grad: weight - rate * grad, weights, grads)

        is_wrong = bag.is_learned & (bag_error(highest_logit, bag.is_positive) > 0)
        # This loop runs once or not at all. Unlike `cond`, it does not copy the weights.
        n_updates = jnp.where(is_wrong, 1, 0)
        return jax.lax.fori_loop(0, n_updates, descend, weights)


def _highest_instance(
    score: InstanceScorer, weights: NamedWeights, bag: _Bag
) -> tuple[Array, Array]:
    """Return the highest logit in a bag, and the position of its instance within the bag."""

    def search_window(window: Array, best: tuple[Array, Array]) -> tuple[Array, Array]:
        best_logit, best_position = best
        offset = window * WINDOW
        logits = score(weights, bag.start + offset, WINDOW)
        logits = jnp.where(offset + jnp.arange(WINDOW) < bag.size, logits, -jnp.inf)
        position = jnp.where(logits.max() > best_logit, offset + logits.argmax(), best_position)
        return jnp.maximum(logits.max(), best_logit), position

    n_windows = jnp.where(bag.is_learned, -(-bag.size // WINDOW), 0)
    return jax.lax.fori_loop(0, n_windows, search_window, (-jnp.inf, 0))
