"""The network as a recursion over the plan. It is Blockeel and Uwents's Option 2, with a choice
of component for sets:

    row(node)  = own columns, then row(child) for each to-one child, set(child) for each other
    set(node)  = component(row(node))
    output     = feedforward(row(target))
"""

import jax
import jax.numpy as jnp
from jax import Array

from relnet.batching.gather import Batch
from relnet.network.aggregate import aggregate
from relnet.network.columns import own_columns
from relnet.network.layers import Scope, Signal, dense, dropout, selecting
from relnet.network.recurrent import recur
from relnet.plan.tree import Node


def outputs(scope: Scope, batch: Batch) -> Array:
    """[examples, outputs]"""
    root, design = scope.plan.root, scope.design
    fixed, learned = _row(scope, root, batch)
    learned = [dropout(scope, jnp.concatenate(learned, axis=-1))] if learned else []
    hidden = jax.nn.silu(selecting(scope, "head", Signal(fixed, learned), design.head_width))
    hidden = dropout(scope, hidden)
    hidden = hidden + jax.nn.silu(dense(scope, "head 2", hidden, design.head_width))
    return dense(scope, "output", hidden, design.outputs, gain=0.1)


def _row(scope: Scope, node: Node, batch: Batch) -> Signal:
    signal = own_columns(scope, node, batch)
    component = recur if scope.design.is_recurrent else aggregate
    for child, rows in zip(node.children, batch.children, strict=True):
        linked = _row(scope, child, rows)
        if child.is_set:
            linked = Signal([], [component(scope, child, rows, linked)])
        signal = signal.joined(linked)
    return signal
