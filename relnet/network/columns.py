"""The columns of rows that lie side by side, as network inputs. All are 0 for a missing row.

They are encoded together, as [inputs, rows]: few kernels to compile, and each runs along the rows.
"""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from relnet.batching.gather import Batch
from relnet.features.encoders import vocabulary_size
from relnet.network.layers import Scope, Signal
from relnet.plan.fields import fields_of
from relnet.plan.numbers import number_inputs
from relnet.plan.tree import Node

ONE_HOT_VALUES = 24
# Of initial vectors. Those of a text's many words would add up to a fingerprint of each example.
VALUE_SPREAD, WORD_SPREAD = 0.3, 0.03
SOFT_LIMIT = 4.0  # standard deviations


class Columns:
    """Of a node and of those that its to-one links lead to. Their fields are numbered in a row."""

    def __init__(self, scope: Scope, joined: list[tuple[Node, Batch]]) -> None:
        self._scope, self._nodes = scope, [node for node, _ in joined]
        fields = [fields_of(scope.plan, node) for node in self._nodes]
        counts = [len(own.listed) for own in fields]
        self._firsts = np.cumsum(counts) - counts
        starts = list(zip(self._firsts, fields, strict=True))
        self._of_numbers = np.array([at + i for at, own in starts for i in own.of_numbers])
        self._of_categories = np.array([at + i for at, own in starts for i in own.of_categories])
        self._node_of_field = np.repeat(np.arange(len(counts)), counts)
        batches = [batch for _, batch in joined]
        # Unless they are first copied into one array, XLA encodes them without vector instructions.
        stacked = jnp.vstack([b.present * 1.0 for b in batches] + [b.numbers for b in batches])
        self._present, self._raw = jnp.split(jax.lax.optimization_barrier(stacked), [len(batches)])
        self._slots = jnp.vstack([batch.slots for batch in batches])

    def encode(self) -> Signal:
        may_lack = [node.edge is None or node.edge.cardinality != "S1" for node in self._nodes]
        exists = self._firsts[may_lack]
        fixed, learned = [self._probed(self._exists(exists), exists)], []
        if self._of_numbers.size:
            fixed += self._numbers()
        tables = [self._scope.plan.tables[node.table] for node in self._nodes]
        sizes = np.array([vocabulary_size(c) for table in tables for c in table.categories], int)
        is_one_hot = (sizes <= ONE_HOT_VALUES) | (self._scope.design.embedding_width == 0)
        if (few := np.flatnonzero(is_one_hot)).size:
            fixed.append(self._one_hot(few, sizes))
        if (many := np.flatnonzero(~is_one_hot)).size:
            spread = WORD_SPREAD if tables[0].is_words else VALUE_SPREAD
            learned.append(self._embedded(many, sizes[many] + 1, spread))
        return Signal(jnp.concatenate(fixed).T, learned)

    def _numbers(self) -> Iterator[Array]:
        """A softly bounded z-score, ramps between quantiles (Gorishniy et al. 2022), and gaps."""
        scope, fields = self._scope, self._of_numbers
        raw = jnp.where(self._exists(fields), self._raw, jnp.nan)
        scales = [scope.scales[node.path] for node in self._nodes]
        centre, gain, knots, slopes = (
            jnp.concatenate([own.ravel() for own in part])[:, None]
            for part in zip(*scales, strict=True)
        )
        z = jnp.clip((raw - centre) * gain, -1e4, 1e4)
        z *= jax.lax.rsqrt(1 + (z / SOFT_LIMIT) ** 2)
        yield self._probed(jnp.where(jnp.isnan(raw), 0, z), fields)
        counts = np.concatenate([np.full(*own.knots.shape) for own in scales])
        if (each := np.repeat(np.arange(len(fields)), counts)).size:
            ramps = jnp.clip(((own := _rows(raw, each)) - knots) * slopes, 0, 1) - 0.5
            yield self._probed(jnp.where(jnp.isnan(own) | (slopes == 0), 0, ramps), fields[each])
        inputs = [number for node in self._nodes for number in number_inputs(scope.plan, node)]
        if (gappy := np.flatnonzero([number.has_missing for number in inputs])).size:
            yield self._probed(
                jnp.isnan(_rows(raw, gappy)) * self._exists(fields[gappy]), fields[gappy]
            )

    def _one_hot(self, chosen: np.ndarray, sizes: np.ndarray) -> Array:
        each = np.repeat(chosen, sizes[chosen])
        wanted = np.concatenate([1 + np.arange(size) for size in sizes[chosen]])
        one_hot = _rows(self._slots, each) == wanted[:, None]
        return self._probed(one_hot, self._of_categories[each], 1 / sizes[each, None])

    def _embedded(self, chosen: np.ndarray, sizes: np.ndarray, spread: float) -> Array:
        """[rows, inputs]"""
        width, fields = self._scope.design.embedding_width, self._of_categories[chosen]
        name, count = f"{self._nodes[0].path}:embedding", int(sizes.sum())
        table = self._scope.weight(name, (count, width), spread, selects=True)
        places = _rows(self._slots, chosen).T + (np.cumsum(sizes) - sizes)[None]
        vectors = _rows(table, places)
        vectors *= self._probed(self._exists(fields), fields).T[..., None]
        return vectors.reshape(len(places), -1)

    def _exists(self, fields: np.ndarray) -> Array:
        return _rows(self._present, self._node_of_field[fields])

    def _probed(self, block: Array, fields: np.ndarray, neutral: Any = 0.0) -> Array:
        """For explanations, `scope.probes` has a number for each row and field: at 0 the field is
        as it is, and at -1 it has a value that says nothing."""
        block, probes = block.astype(jnp.float32), self._scope.probes
        if probes is None:
            return block
        own = _rows(jnp.hstack([probes[node.path] for node in self._nodes]).T, fields)
        return block + own * (block - neutral * self._exists(fields))


def _rows(array: Array, places: Any) -> Array:
    return array.at[places].get(mode="promise_in_bounds", wrap_negative_indices=False)
