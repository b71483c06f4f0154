"""Encode the inputs of rows that lie side by side. All encodings are 0 for a missing row.

The rows of a node and of its to-one links are encoded together, as [inputs, rows]. That leaves
few kernels to compile, and each runs along the rows.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from relnet.array_types import Ints
from relnet.batching.encoders import Scales
from relnet.batching.gather import Batch
from relnet.inputs.base import Exists, Input
from relnet.network.layers import Scope, Signal
from relnet.plan.tree import Node

# A z-score is clipped to this before it is squared, so that it cannot overflow.
MAX_Z_SCORE = 1e4


class InputEncoding:
    """Encodes the inputs of some nodes whose rows lie side by side.

    For explanations, `scope.probes` has a number for each row and feature of each node. At 0 the
    feature is as it is, and at -1 it has a value that says nothing.
    """

    def __init__(self, scope: Scope, joined: list[tuple[Node, Batch]]) -> None:
        self._scope = scope
        self._nodes = [node for node, _ in joined]
        batches = [batch for _, batch in joined]
        features = [spec.feature for node in self._nodes for spec in node.features]
        self._feature_ids = {feature: position for position, feature in enumerate(features)}
        n_features = [len(node.features) for node in self._nodes]
        self._node_of_feature = np.repeat(np.arange(len(self._nodes)), n_features)

        # Unless they are first copied into one array, XLA encodes them without vector instructions.
        present = [batch.present.astype(jnp.float32) for batch in batches]
        stacked = jnp.vstack(present + [batch.numbers for batch in batches])
        self._present, self._numbers = jnp.split(
            jax.lax.optimization_barrier(stacked), [len(batches)]
        )
        self._category_ids = jnp.vstack([batch.category_ids for batch in batches])
        self._categorical = [spec for node in self._nodes for spec in node.categorical_inputs]

    def encode(self) -> Signal:
        """Return the encodings as [rows, inputs]."""
        fixed = [self._encode_presence(), *self._encode_numbers()]
        learned = []
        encodings = np.array([spec.encoding for spec in self._categorical], str)
        if "one_hot" in encodings:
            fixed.append(self._encode_one_hot(np.flatnonzero(encodings == "one_hot")))
        if "embedding" in encodings:
            learned.append(self._embed(np.flatnonzero(encodings == "embedding")))
        return Signal(jnp.concatenate(fixed).T, learned)

    def _encode_presence(self) -> Array:
        inputs = [spec for node in self._nodes for spec in node.inputs]
        flags = [spec for spec in inputs if isinstance(spec, Exists) and spec.may_be_absent]
        features = self._features_of(flags)
        return self._probed(self._is_present(features), features)

    def _encode_numbers(self) -> list[Array]:
        """Return bounded z-scores, piecewise-linear bins (Gorishniy et al. 2022) and NULL flags."""
        sources = [spec for node in self._nodes for spec in node.number_sources]
        if not sources:
            return []
        features = self._features_of(sources)
        numbers = jnp.where(self._is_present(features), self._numbers, jnp.nan)
        node_scales = [self._scope.scales[node.path] for node in self._nodes]
        scales = Scales(*map(_as_one_column, zip(*node_scales, strict=True)))

        z_scores = jnp.clip((numbers - scales.mean) * scales.inv_std, -MAX_Z_SCORE, MAX_Z_SCORE)
        z_scores *= jax.lax.rsqrt(1 + (z_scores / self._scope.config.z_score_limit) ** 2)
        blocks = [self._probed(jnp.where(jnp.isnan(numbers), 0, z_scores), features)]

        n_bins = np.concatenate([np.full(*each.bin_starts.shape) for each in node_scales])
        number_of_bin = np.repeat(np.arange(len(sources)), n_bins)
        if len(number_of_bin):
            binned = _take_rows(numbers, number_of_bin)
            ramps = jnp.clip((binned - scales.bin_starts) * scales.inv_bin_widths, 0, 1) - 0.5
            is_unusable = jnp.isnan(binned) | (scales.inv_bin_widths == 0)
            blocks.append(self._probed(jnp.where(is_unusable, 0, ramps), features[number_of_bin]))

        nullable = np.flatnonzero([spec.has_missing for spec in sources])
        if len(nullable):
            is_missing = jnp.isnan(_take_rows(numbers, nullable))
            flags = jnp.where(is_missing, self._is_present(features[nullable]), 0)
            blocks.append(self._probed(flags, features[nullable]))
        return blocks

    def _encode_one_hot(self, positions: Ints) -> Array:
        inputs = [self._categorical[position] for position in positions]
        sizes = np.array([spec.vocabulary_size for spec in inputs])
        # The id 0 stands for any other value, which has no input of its own.
        ids = np.concatenate([1 + np.arange(size) for size in sizes])
        one_hot = _take_rows(self._category_ids, np.repeat(positions, sizes)) == ids[:, None]
        features = np.repeat(self._features_of(inputs), sizes)
        return self._probed(one_hot, features, neutral=1 / np.repeat(sizes, sizes)[:, None])

    def _embed(self, positions: Ints) -> Array:
        """Return [rows, inputs * width]. The vectors of all these inputs lie in one table."""
        inputs = [self._categorical[position] for position in positions]
        sizes = np.array([spec.vocabulary_size + 1 for spec in inputs])
        table = self._scope.weight(
            f"{self._nodes[0].path}:embedding",
            (int(sizes.sum()), self._scope.config.embedding_width),
            min(spec.embedding_std for spec in inputs),
            is_group_sparse=True,
        )
        offsets = np.cumsum(sizes) - sizes
        table_rows = _take_rows(self._category_ids, positions).T + offsets[None]
        vectors = _take_rows(table, table_rows)
        features = self._features_of(inputs)
        vectors *= self._probed(self._is_present(features), features).T[..., None]
        return vectors.reshape(len(table_rows), -1)

    def _features_of(self, inputs: Sequence[Input]) -> Ints:
        return np.array([self._feature_ids[spec.feature] for spec in inputs], np.intp)

    def _is_present(self, features: Ints) -> Array:
        return _take_rows(self._present, self._node_of_feature[features])

    def _probed(self, block: Array, features: Ints, neutral: Any = 0.0) -> Array:
        """Move each row of `block` toward `neutral`, as far as its feature's probe asks."""
        block = block.astype(jnp.float32)
        if self._scope.probes is None:
            return block
        all_probes = jnp.hstack([self._scope.probes[node.path] for node in self._nodes]).T
        probes = _take_rows(all_probes, features)
        return block + probes * (block - neutral * self._is_present(features))


def _as_one_column(arrays: tuple[Array, ...]) -> Any:
    return jnp.concatenate([array.ravel() for array in arrays])[:, None]


def _take_rows(array: Array, positions: Any) -> Array:
    return array.at[positions].get(mode="promise_in_bounds", wrap_negative_indices=False)
