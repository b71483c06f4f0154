"""The networks of Blockeel and Uwents, "Using neural networks for relational learning".

A set is read by a two-layer network, one row after another:

    hidden = tanh(W row + flag + b + U fed_back)
    output = tanh(V hidden + c)

Elman's cell feeds back `hidden`, Jordan's `output`, and Williams and Zipser's both. The flag is
set on every real row. An empty set is one row of zeros with the flag cleared.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from relnet.batching.gather import Batch
from relnet.network.encoding import InputEncoding
from relnet.network.layers import Scope, Signal, dense, group_sparse_dense
from relnet.network.relational import RelationalLayers
from relnet.papers.lanes import with_lanes
from relnet.plan.tree import Node
from relnet.settings import CellName

# This starts tanh beyond its linear range, where it cannot tell one of each from two.
INPUT_GAIN = 2.0
# Each cell feeds back these columns of [hidden, output], in units of the layer's width.
FED_BACK = {"elman": (0, 1), "jordan": (1, 2), "williams-zipser": (0, 2)}


class Cell(NamedTuple):
    """The weights of a recurrence, other than those that read the row."""

    name: CellName
    feedback: Array  # U
    second_layer: Array  # V
    second_bias: Array  # c

    def step(self, state: Array, row_input: Array) -> Array:
        """Go from one [lanes, (hidden, output)] to the next. `row_input` is W row + flag + b."""
        start, stop = (units * row_input.shape[-1] for units in FED_BACK[self.name])
        hidden = jnp.tanh(row_input + state[:, start:stop] @ self.feedback)
        output = jnp.tanh(hidden @ self.second_layer + self.second_bias)
        return jnp.concatenate([hidden, output], axis=-1)


def recur(scope: Scope, cell_name: CellName, node: Node, batch: Batch, rows: Signal) -> Array:
    """Return the second layer's output after each set's last row, as [sets, width]."""
    width = scope.config.set_width
    start, stop = FED_BACK[cell_name]
    cell = Cell(
        cell_name,
        scope.weight(f"{node.path}:feedback", ((stop - start) * width, width), width**-0.5 / 2),
        scope.weight(f"{node.path}:second", (width, width), width**-0.5),
        scope.weight(f"{node.path}:second bias", (1, width), 0.0),
    )
    bias = scope.weight(f"{node.path}:bias", (1, width), 0.1)
    row_inputs = group_sparse_dense(scope, node.path, rows, width, fixed_gain=INPUT_GAIN) + bias

    def scan_step(state: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        row_input, starts_new_set = inputs
        state = cell.step(jnp.where(starts_new_set[:, None], 0, state), row_input)
        return state, state[:, width:]

    lanes = batch.lanes
    initial_state = jnp.zeros((lanes.rows.shape[1], 2 * width))
    _, outputs = jax.lax.scan(scan_step, initial_state, (row_inputs[lanes.rows], lanes.resets))
    empty_set_output = cell.step(initial_state[:1], bias)[:, width:]
    last_outputs = outputs.reshape(-1, width)[lanes.lasts]
    return jnp.where(batch.n_sampled[:, None] > 0, last_outputs, empty_set_output)


class _RecurrentLayers(RelationalLayers):
    def __init__(self, cell: CellName) -> None:
        self._cell = cell

    def arrange(
        self,
        root: Node,
        batches: Batch,
        longest_sets: dict[str, int],
        rng: np.random.Generator | None,
    ) -> Batch:
        return with_lanes(root, batches, longest_sets, rng)

    def encode_set(self, scope: Scope, node: Node, batch: Batch) -> Array:
        return recur(scope, self._cell, node, batch, self.encode_rows(scope, node, batch))


class Option1Layers(_RecurrentLayers):
    """One perceptron over a network for the target's own inputs and one for each of its links."""

    def outputs(self, scope: Scope, batch: Batch) -> Array:
        bias_input = batch.present[:, None].astype(jnp.float32)
        inputs = Signal(bias_input, [self.embedding(scope, batch)])
        return group_sparse_dense(scope, "output", inputs, scope.config.n_outputs)

    def embedding(self, scope: Scope, batch: Batch) -> Array:
        root = scope.plan.root
        parts = [_feedforward(scope, root.path, InputEncoding(scope, [(root, batch)]).encode())]
        for child, child_batch in zip(root.children, batch.children, strict=True):
            if child.is_set:
                parts.append(self.encode_set(scope, child, child_batch))
            else:
                rows = self.encode_rows(scope, child, child_batch)
                parts.append(_feedforward(scope, child.path, rows))
        return jnp.hstack(parts)


class Option2Layers(_RecurrentLayers):
    """One feedforward network over row(target)."""

    def outputs(self, scope: Scope, batch: Batch) -> Array:
        hidden = self.embedding(scope, batch)
        return dense(scope, "output", hidden, scope.config.n_outputs, gain=0.1)

    def embedding(self, scope: Scope, batch: Batch) -> Array:
        return _feedforward(scope, "head", self.encode_rows(scope, scope.plan.root, batch))


def _feedforward(scope: Scope, name: str, inputs: Signal) -> Array:
    width = scope.config.head_width
    hidden = jax.nn.silu(group_sparse_dense(scope, name, inputs, width))
    return hidden + jax.nn.silu(dense(scope, f"{name}:second", hidden, width))
