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
from relnet.network.columns import Columns
from relnet.network.layers import Scope, Signal, dense, selecting
from relnet.network.recurrent import recur
from relnet.plan.tree import Node

HEAD_GAIN = 0.2  # inputs start with little say, so that those that tell nothing add little noise


def outputs(scope: Scope, batch: Batch) -> Array:
    """[examples, outputs]"""
    design = scope.design
    if design.network == "option1":
        inputs = Signal(batch.present[:, None] * 1.0, [embedding(scope, batch)])
        return selecting(scope, "output", inputs, design.outputs)
    inputs = row(scope, scope.plan.root, batch)
    hidden = _feedforward(scope, "head", inputs)
    found = dense(scope, "output", hidden, design.outputs, gain=0.1 if design.is_recurrent else 1)
    if not design.has_shortcut:
        return found
    # From few examples, many weak signals are best simply added up, past the hidden layer.
    return found + selecting(scope, "shortcut", Signal(inputs.fixed, []), design.outputs, gain=0)


def embedding(scope: Scope, batch: Batch) -> Array:
    """[examples, width]: what the last layer reads."""
    root = scope.plan.root
    if scope.design.network != "option1":
        return _feedforward(scope, "head", row(scope, root, batch))
    parts = [_feedforward(scope, root.path, Columns(scope, [(root, batch)]).encode())]
    for child, rows in zip(root.children, batch.children, strict=True):
        parts.append(
            _set(scope, child, rows)
            if child.is_set
            else _feedforward(scope, child.path, row(scope, child, rows))
        )
    return jnp.hstack(parts)


def row(scope: Scope, node: Node, batch: Batch) -> Signal:
    joined = [(node, batch)]
    sets: list[tuple[Node, Batch]] = []
    for above, its_rows in joined:  # which grows meanwhile
        for child, rows in zip(above.children, its_rows.children, strict=True):
            (sets if child.is_set else joined).append((child, rows))
    fixed, learned = Columns(scope, joined).encode()
    return Signal(fixed, learned + [_set(scope, child, rows) for child, rows in sets])


def _set(scope: Scope, node: Node, batch: Batch) -> Array:
    component = recur if scope.design.is_recurrent else aggregate
    return component(scope, node, batch, row(scope, node, batch))


def _feedforward(scope: Scope, name: str, inputs: Signal) -> Array:
    width = scope.design.head_width
    if not scope.design.is_recurrent:
        return jax.nn.silu(selecting(scope, name, inputs, width, HEAD_GAIN))
    hidden = jax.nn.silu(selecting(scope, name, inputs, width))
    return hidden + jax.nn.silu(dense(scope, f"{name}:second", hidden, width))
