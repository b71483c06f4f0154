"""Networks for bags that are positive when at least one of their instances is.

One network scores each instance with a logit z, so that its output is o = sigmoid(z).

    BP-MIP (Zhou and Zhang, "Neural networks for multi-instance learning"):  bag = max z
    MINN (Ramon and De Raedt), a smooth maximum:              bag = s log(mean exp(z / s))
"""

from abc import ABC, abstractmethod

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from relnet.batching.gather import Batch
from relnet.network.aggregate import segment_sum_and_max
from relnet.network.layers import Scope, Signal, dense, group_sparse_dense
from relnet.network.relational import RelationalLayers

HIDDEN_GAIN = 0.4
# With fewer inputs than this, each is harder to do without, and dropout is lower.
FULL_DROPOUT_INPUTS = 160


class MultiInstanceLayers(RelationalLayers, ABC):
    """Scores each instance with one hidden layer, and pools the scores of each bag."""

    output_gain: float

    def __init__(self, empty_bag_logit: float) -> None:
        self._empty_bag_logit = empty_bag_logit

    def outputs(self, scope: Scope, batch: Batch) -> Array:
        instances = batch.children[0]
        inputs = self.encode_instances(scope, batch)
        if scope.noise is not None and scope.dropout:
            rate = scope.dropout * min(1, inputs.fixed.shape[1] / FULL_DROPOUT_INPUTS)
            noise = scope.noise[instances.segment_ids]
            inputs = Signal(_dropout(inputs.fixed, noise, rate), inputs.learned)
        bag_logits = self._pool(self.instance_logits(scope, inputs), instances)
        return jnp.where(instances.n_sampled > 0, bag_logits, self._empty_bag_logit)[:, None]

    def embedding(self, scope: Scope, batch: Batch) -> Array:
        """Return each hidden unit's greatest output over the instances, as [bags, width]."""
        instances = batch.children[0]
        hidden = self._hidden(scope, self.encode_instances(scope, batch))
        _, maxima = segment_sum_and_max(hidden, instances.segment_ids, len(instances.n_sampled))
        return maxima

    def encode_instances(self, scope: Scope, batch: Batch) -> Signal:
        """Return the inputs of the rows of the target's one set."""
        return self.encode_rows(scope, scope.plan.root.children[0], batch.children[0])

    def instance_logits(self, scope: Scope, inputs: Signal) -> Array:
        """Return z for each instance."""
        return dense(scope, "output", self._hidden(scope, inputs), 1, self.output_gain)[:, 0]

    def _hidden(self, scope: Scope, inputs: Signal) -> Array:
        width = scope.config.set_width
        return self._activation(group_sparse_dense(scope, "instance", inputs, width, HIDDEN_GAIN))

    @abstractmethod
    def _activation(self, values: Array) -> Array: ...

    @abstractmethod
    def _pool(self, logits: Array, instances: Batch) -> Array:
        """Return each bag's logit. That of an empty bag is not used."""


class BpmipLayers(MultiInstanceLayers):
    """Sigmoid units, and a hard maximum."""

    # At BP-MIP's fixed rate, small output weights would leave the first layer almost unmoved.
    output_gain = 3.0

    def _activation(self, values: Array) -> Array:
        return jax.nn.sigmoid(values)

    def _pool(self, logits: Array, instances: Batch) -> Array:
        return _bag_maxima(logits, instances)[:-1]


class MinnLayers(MultiInstanceLayers):
    """Rectified units, and a smooth maximum."""

    output_gain = 0.1

    def __init__(self, empty_bag_logit: float, smoothing: float) -> None:
        super().__init__(empty_bag_logit)
        self._smoothing = smoothing

    def _activation(self, values: Array) -> Array:
        return jax.nn.relu(values)

    def _pool(self, logits: Array, instances: Batch) -> Array:
        # The maxima only keep exp from overflowing.
        maxima = jax.lax.stop_gradient(_bag_maxima(logits, instances))
        terms = jnp.exp((logits - maxima[instances.segment_ids]) / self._smoothing)
        sums = jax.ops.segment_sum(terms, instances.segment_ids, len(maxima))[:-1]
        # A bag's sum is at least 1. That of an empty bag is 0, whose logarithm has no gradient.
        means = jnp.maximum(sums, 0.5) / jnp.maximum(instances.n_sampled, 1)
        return maxima[:-1] + self._smoothing * jnp.log(means)


def _bag_maxima(logits: Array, instances: Batch) -> Array:
    """Return the greatest logit of each bag, and last that of the padding."""
    return jax.ops.segment_max(logits, instances.segment_ids, len(instances.n_sampled) + 1)


def _dropout(values: Array, noise: Array, rate: float) -> Array:
    """Drop some of [rows, width], given a random uint32 for each row.

    One multiplication hashes a row's noise for each column, which compiles and runs far faster
    than `jax.random`.
    """
    multipliers = np.random.default_rng(0).integers(2**32, size=values.shape[1], dtype=np.uint32)
    odd_multipliers = multipliers | 1
    is_kept = noise[:, None] * odd_multipliers[None] >= np.uint32(rate * 2**32)
    return jnp.where(is_kept, values * np.float32(1 / (1 - rate)), 0)
