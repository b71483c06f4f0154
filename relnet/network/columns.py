"""A node's own columns as network inputs. All are 0 for a row that does not exist."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from relnet.batching.gather import Batch
from relnet.features.encoders import Scales, vocabulary_size
from relnet.network.layers import Scope, Signal
from relnet.plan.fields import fields_of
from relnet.plan.numbers import number_inputs
from relnet.plan.tree import Node

ONE_HOT_VALUES = 24
# Of initial vectors. Those of a text's many words would add up to a fingerprint of each example.
VALUE_SPREAD, WORD_SPREAD = 0.3, 0.03
SOFT_LIMIT = 4.0  # standard deviations


def own_columns(scope: Scope, node: Node, batch: Batch) -> Signal:
    """For explanations, `scope.probes` has a number for each row and field: at 0 the field is as
    it is, and at -1 it has a value that says nothing."""
    present, fields = batch.present[:, None], fields_of(scope.plan, node)

    def probed(block: Array, of_inputs: Any, neutral: Any = 0.0) -> Array:
        block = block.astype(jnp.float32)
        if scope.probes is None:
            return block
        each = np.repeat(of_inputs, block.shape[1] // len(of_inputs))
        return block + scope.probes[node.path][:, each] * (block - neutral * present)

    fixed, learned = [], []
    if node.edge is None or node.edge.cardinality != "S1":
        fixed.append(probed(present, [0]))
    if inputs := number_inputs(scope.plan, node):
        blocks = _numbers(batch.numbers, present, scope.scales[node.path])
        fixed += [probed(block, fields.of_numbers) for block in blocks]
        if (gappy := np.flatnonzero([number.has_missing for number in inputs])).size:
            is_missing = jnp.isnan(batch.numbers[:, gappy]) & present
            fixed.append(probed(is_missing, np.take(fields.of_numbers, gappy)))
    sizes = np.array([vocabulary_size(c) for c in scope.plan.tables[node.table].categories], int)
    is_one_hot = (sizes <= ONE_HOT_VALUES) | (scope.design.embedding_width == 0)
    if (few := np.flatnonzero(is_one_hot)).size:
        slots = np.concatenate([1 + np.arange(size) for size in sizes[few]])
        each = np.repeat(few, sizes[few])
        one_hot = batch.slots[:, each] == slots[None]
        fixed.append(probed(one_hot, np.take(fields.of_categories, each), 1 / sizes[each][None]))
    if (many := np.flatnonzero(~is_one_hot)).size:
        vectors = _embeddings(scope, node, batch.slots[:, many], sizes[many] + 1) * present
        learned.append(probed(vectors, np.take(fields.of_categories, many)))
    return Signal(fixed, learned)


def _numbers(raw: Array, present: Array, scales: Scales) -> list[Array]:
    """A softly bounded z-score, and ramps between quantiles (Gorishniy et al. 2022)."""
    known = present & ~jnp.isnan(raw)
    z = jnp.clip((raw - scales.centre[None]) * scales.gain[None], -1e4, 1e4)
    blocks = [jnp.where(known, z * jax.lax.rsqrt(1 + (z / SOFT_LIMIT) ** 2), 0)]
    if scales.knots.shape[1]:
        ramps = jnp.clip((raw[..., None] - scales.knots[None]) * scales.slopes[None], 0, 1) - 0.5
        usable = known[..., None] & (scales.slopes[None] > 0)
        blocks.append(jnp.where(usable, ramps, 0).reshape(len(raw), -1))
    return blocks


def _embeddings(scope: Scope, node: Node, slots: Array, sizes: np.ndarray) -> Array:
    shape = int(sizes.sum()), scope.design.embedding_width
    spread = WORD_SPREAD if scope.plan.tables[node.table].is_words else VALUE_SPREAD
    table = scope.weight(f"{node.path}:embedding", shape, spread, selects=True)
    places = slots + (np.cumsum(sizes) - sizes)[None]
    return table.at[places].get(mode="promise_in_bounds").reshape(len(slots), -1)
