"""The recurrent component for a set (Blockeel and Uwents, "Using neural networks for relational
learning"): a two-layer network that reads the rows one by one.

    hidden = tanh(W row + flag + b + U fed_back)
    output = tanh(V hidden + c)

Elman's cell feeds back `hidden`, Jordan's `output`, and Williams and Zipser's both. The flag is
set on every real row; an empty set is one row of zeros with the flag cleared.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from relnet.batching.gather import Batch
from relnet.network.layers import Scope, Signal, selecting
from relnet.plan.tree import Node

INPUT_GAIN = 2.0  # starts tanh beyond its linear range, where it cannot tell one of each from two
# Which columns of [hidden, output] a cell feeds back, in units of the layer width.
FED_BACK = {"elman": (0, 1), "jordan": (1, 2), "williams-zipser": (0, 2)}


class Cell(NamedTuple):
    name: str
    feedback: Array  # U
    second: Array  # V
    second_bias: Array  # c

    def step(self, state: Array, drive: Array) -> Array:
        """From one [lanes, (hidden, output)] to the next. `drive` is W row + flag + b."""
        start, stop = (units * drive.shape[-1] for units in FED_BACK[self.name])
        hidden = jnp.tanh(drive + state[:, start:stop] @ self.feedback)
        return jnp.concatenate([hidden, jnp.tanh(hidden @ self.second + self.second_bias)], axis=-1)


def recur(scope: Scope, node: Node, batch: Batch, rows: Signal) -> Array:
    """[segment_ids, width]: the second layer's output after each set's last row."""
    name, width = scope.design.cell, scope.design.set_width
    assert name is not None
    start, stop = FED_BACK[name]
    cell = Cell(
        name,
        scope.weight(f"{node.path}:feedback", ((stop - start) * width, width), width**-0.5 / 2),
        scope.weight(f"{node.path}:second", (width, width), width**-0.5),
        scope.weight(f"{node.path}:second bias", (1, width), 0.0),
    )
    bias = scope.weight(f"{node.path}:bias", (1, width), 0.1)
    drives = selecting(scope, node.path, rows, width, own_gain=INPUT_GAIN) + bias

    def step(state: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        drive, reset = inputs
        state = cell.step(jnp.where(reset[:, None], 0, state), drive)
        return state, state[:, width:]

    lanes = batch.lanes
    blank = jnp.zeros((lanes.rows.shape[1], 2 * width))
    _, outputs = jax.lax.scan(step, blank, (drives[lanes.rows], lanes.resets))
    of_empty = cell.step(blank[:1], bias)[:, width:]
    return jnp.where(
        batch.n_sampled[:, None] > 0, outputs.reshape(-1, width)[lanes.lasts], of_empty
    )
