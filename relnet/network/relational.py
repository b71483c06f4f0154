"""The network as a recursion over the plan (Blockeel and Uwents), with a choice of set component.

    row(node) = own columns, then row(child) for each to-one child, set(child) for each other
    set(node) = component(row(node))

Option 2, and the default, are feedforward(row(target)). Option 1 is one perceptron over a network
for each table: feedforward for the target's own columns and each to-one child, set for the rest.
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
    if design.network == "option1":
        parts = [_feedforward(scope, root.path, own_columns(scope, root, batch))]
        for child, rows in zip(root.children, batch.children, strict=True):
            linked = _linked(scope, child, rows)
            parts += linked.learned if child.is_set else [_feedforward(scope, child.path, linked)]
        return selecting(
            scope, "output", Signal([batch.present[:, None] * 1.0], parts), design.outputs
        )
    hidden = _feedforward(scope, "head", row(scope, root, batch))
    return dense(scope, "output", hidden, design.outputs, gain=0.1)


def row(scope: Scope, node: Node, batch: Batch) -> Signal:
    signal = own_columns(scope, node, batch)
    for child, rows in zip(node.children, batch.children, strict=True):
        signal = signal.joined(_linked(scope, child, rows))
    return signal


def _linked(scope: Scope, node: Node, batch: Batch) -> Signal:
    signal = row(scope, node, batch)
    component = recur if scope.design.is_recurrent else aggregate
    return Signal([], [component(scope, node, batch, signal)]) if node.is_set else signal


def _feedforward(scope: Scope, name: str, inputs: Signal) -> Array:
    width = scope.design.head_width
    learned = [dropout(scope, jnp.hstack(inputs.learned))] if inputs.learned else []
    hidden = dropout(
        scope, jax.nn.silu(selecting(scope, name, Signal(inputs.fixed, learned), width))
    )
    return hidden + jax.nn.silu(dense(scope, f"{name}:second", hidden, width))
