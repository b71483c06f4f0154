"""A gated recurrence over the latest rows of an ordered set (minGRU, Feng et al. 2024).

    state = state + gate(row) * (candidate(row) - state)

A row that opens a gate overwrites what earlier rows left there, which tells what came last.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from relnet.batching.gather import Batch
from relnet.network.layers import Scope, dense
from relnet.plan.tree import Node


def gated_recurrence(scope: Scope, node: Node, batch: Batch, hidden: Array) -> Array:
    """[owners, width / 2], from each row's hidden layer."""
    width = hidden.shape[1] // 2
    before_end = np.arange(scope.design.gated_rows, 0, -1)[:, None]
    places = jnp.cumsum(batch.fed)[None] - before_end
    latest = hidden.at[places].get(mode="clip", wrap_negative_indices=False)
    drives = dense(scope, f"{node.path}:gated", latest.reshape(-1, hidden.shape[1]), 2 * width)
    drives = drives.reshape(*places.shape, -1)
    # The gates start from mostly open to mostly shut, for short and long memories.
    gates = jax.nn.sigmoid(
        drives[..., :width] + np.linspace(1, -3, width, dtype=np.float32)[None, None]
    )
    gates *= (before_end <= batch.fed[None])[..., None]

    def step(state: Array, row: tuple[Array, Array]) -> tuple[Array, None]:
        gate, candidate = row
        return state + gate * (candidate - state), None

    return jax.lax.scan(step, jnp.zeros(gates.shape[1:]), (gates, drives[..., width:]))[0]
