"""The order-free component for a set: one layer on each row, then sum, mean and maximum."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from relnet.batching.gather import Batch
from relnet.network.layers import Scope, Signal, group_sparse_dense
from relnet.plan.tree import Node


def aggregate(scope: Scope, node: Node, batch: Batch, rows: Signal) -> Array:
    """Return [sets, 3 * width]: log(1 + sum h), mean h and max h, for h = relu(W row + b).

    The sum is scaled up where the batch holds only a sample of the set. An empty set gives zeros.
    """
    hidden = jax.nn.relu(group_sparse_dense(scope, node.path, rows, scope.config.set_width))
    sums, maxima = segment_sum_and_max(hidden, batch.segment_ids, len(batch.n_sampled))
    means = sums / jnp.maximum(batch.n_sampled, 1)[:, None]
    log_sums = jnp.log1p(means * batch.sizes[:, None])
    return scope.config.set_gain * jnp.hstack([log_sums, means, maxima])


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def segment_sum_and_max(values: Array, segment_ids: Array, n_segments: int) -> tuple[Array, Array]:
    """Pool non-negative rows by their sorted segment ids. The id `n_segments` marks padding.

    The hand-written gradient has one scatter, where JAX's own for a maximum needs several.
    """
    by_segment = jnp.zeros((n_segments, values.shape[1])).at[segment_ids]
    sums = by_segment.add(values, indices_are_sorted=True, mode="drop")
    maxima = by_segment.max(values, indices_are_sorted=True, mode="drop")
    return sums, maxima


def _forward(
    values: Array, segment_ids: Array, n_segments: int
) -> tuple[tuple[Array, Array], tuple[Array, ...]]:
    sums, maxima = segment_sum_and_max(values, segment_ids, n_segments)
    return (sums, maxima), (values, segment_ids, maxima)


def _backward(
    n_segments: int, residuals: tuple[Array, ...], grads: tuple[Array, Array]
) -> tuple[Array, None]:
    values, segment_ids, maxima = residuals
    sum_grads, max_grads = grads

    def for_each_row(by_segment: Array) -> Array:
        return by_segment.at[segment_ids].get(mode="clip")

    # Rows that tie for a maximum share its gradient.
    max_mask = (values == for_each_row(maxima)).astype(jnp.float32)
    by_segment = jnp.zeros_like(maxima).at[segment_ids]
    n_ties = by_segment.add(max_mask, indices_are_sorted=True, mode="drop")
    shared_max_grads = max_grads / jnp.maximum(n_ties, 1)
    value_grads = for_each_row(sum_grads) + max_mask * for_each_row(shared_max_grads)
    is_padding = segment_ids[:, None] >= n_segments
    return jnp.where(is_padding, 0, value_grads), None


segment_sum_and_max.defvjp(_forward, _backward)
