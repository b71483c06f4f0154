"""The order-free component for a set: one layer on each row, then sum, mean and maximum."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from relnet.batching.gather import Batch
from relnet.network.layers import Scope, Signal, selecting
from relnet.plan.tree import Node


def aggregate(scope: Scope, node: Node, batch: Batch, rows: Signal) -> Array:
    """[segment_ids, 3 * width]: log(1 + sum h), mean h and max h, for h = relu(W row + b).

    The sum is scaled up where only a sample of the set was fed. An empty set gives zeros.
    """
    hidden = jax.nn.relu(selecting(scope, node.path, rows, scope.design.set_width))
    total, peak = sum_and_max(hidden, batch.segment_ids, len(batch.n_sampled))
    mean = total / jnp.maximum(batch.n_sampled, 1)[:, None]
    return scope.design.set_gain * jnp.hstack([jnp.log1p(mean * batch.sizes[:, None]), mean, peak])


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def sum_and_max(values: Array, segment_ids: Array, count: int) -> tuple[Array, Array]:
    """Of non-negative rows, by sorted owner. Rows of owner `count` are padding.

    The hand-written gradient has one scatter; JAX's own for a maximum needs several.
    """
    by_owner = jnp.zeros((count, values.shape[1])).at[segment_ids]
    return (
        by_owner.add(values, indices_are_sorted=True, mode="drop"),
        by_owner.max(values, indices_are_sorted=True, mode="drop"),
    )


def _forward(
    values: Array, segment_ids: Array, count: int
) -> tuple[tuple[Array, Array], tuple[Array, ...]]:
    total, peak = sum_and_max(values, segment_ids, count)
    return (total, peak), (values, segment_ids, peak)


def _backward(
    count: int, saved: tuple[Array, ...], slopes: tuple[Array, Array]
) -> tuple[Array, None]:
    values, segment_ids, peak = saved
    is_peak = (values == peak.at[segment_ids].get(mode="clip")) * 1.0
    ties = jnp.zeros_like(peak).at[segment_ids].add(is_peak, indices_are_sorted=True, mode="drop")
    shares = slopes[0], slopes[1] / jnp.maximum(ties, 1)
    of_total, of_peak = (share.at[segment_ids].get(mode="clip") for share in shares)
    slope = of_total + is_peak * of_peak
    return jnp.where(segment_ids[:, None] < count, slope, 0), None


sum_and_max.defvjp(_forward, _backward)
