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
from relnet.network.layers import Scope, Signal, dense, selecting
from relnet.network.recurrent import recur
from relnet.plan.tree import Node

HEAD_GAIN = 0.2  # inputs start with little say, so that those that tell nothing add little noise


def outputs(scope: Scope, batch: Batch) -> Array:
    """[examples, outputs]"""
    design, hidden = scope.design, embedding(scope, batch)
    if design.network == "option1":
        inputs = Signal([batch.present[:, None] * 1.0], [hidden])
        return selecting(scope, "output", inputs, design.outputs)
    found = dense(scope, "output", hidden, design.outputs, gain=0.1 if design.is_recurrent else 1)
    if not design.has_shortcut:
        return found
    # From few examples, many weak signals are best simply added up, past the hidden layer.
    data = jnp.hstack(_own_data(scope, scope.plan.root, batch))
    shortcut = scope.weight(
        "shortcut", (data.shape[1], design.outputs), 0.0, selects=True, reads_data=True
    )
    return found + data @ shortcut


def embedding(scope: Scope, batch: Batch) -> Array:
    """[examples, width]: what the last layer reads."""
    root = scope.plan.root
    if scope.design.network != "option1":
        return _feedforward(scope, "head", row(scope, root, batch))
    parts = [_feedforward(scope, root.path, own_columns(scope, root, batch))]
    for child, rows in zip(root.children, batch.children, strict=True):
        linked = _linked(scope, child, rows)
        parts += linked.learned if child.is_set else [_feedforward(scope, child.path, linked)]
    return jnp.hstack(parts)


def row(scope: Scope, node: Node, batch: Batch) -> Signal:
    signal = own_columns(scope, node, batch)
    for child, rows in zip(node.children, batch.children, strict=True):
        signal = signal.joined(_linked(scope, child, rows))
    return signal


def _own_data(scope: Scope, node: Node, batch: Batch) -> list[Array]:
    """The fixed blocks of `row`."""
    blocks = own_columns(scope, node, batch).fixed
    for child, rows in zip(node.children, batch.children, strict=True):
        blocks += [] if child.is_set else _own_data(scope, child, rows)
    return blocks


def _linked(scope: Scope, node: Node, batch: Batch) -> Signal:
    signal = row(scope, node, batch)
    component = recur if scope.design.is_recurrent else aggregate
    return Signal([], [component(scope, node, batch, signal)]) if node.is_set else signal


def _feedforward(scope: Scope, name: str, inputs: Signal) -> Array:
    width = scope.design.head_width
    if not scope.design.is_recurrent:
        return jax.nn.silu(selecting(scope, name, inputs, width, HEAD_GAIN))
    hidden = jax.nn.silu(selecting(scope, name, inputs, width))
    return hidden + jax.nn.silu(dense(scope, f"{name}:second", hidden, width))
