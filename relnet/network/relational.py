"""The default network, as a recursion over the plan (after Blockeel and Uwents).

row(node) = its inputs, row(child) for each to-one child, and set(child) for each other child
set(node) = aggregate(row(node))
outputs   = one hidden layer over row(target)
"""

import jax
import numpy as np
from jax import Array

from relnet.batching.gather import Batch
from relnet.network.aggregate import aggregate
from relnet.network.encoding import InputEncoding
from relnet.network.layers import Scope, Signal, dense, group_sparse_dense
from relnet.plan.tree import Node

# Inputs start with little say, so that those that tell nothing add little noise.
HEAD_GAIN = 0.2


class RelationalLayers:
    """The forward pass of the default network. Other architectures override parts of it."""

    def outputs(self, scope: Scope, batch: Batch) -> Array:
        """Return [examples, outputs]."""
        n_outputs = scope.config.n_outputs
        inputs = self.encode_rows(scope, scope.plan.root, batch)
        outputs = dense(scope, "output", self._head(scope, inputs), n_outputs)
        if not scope.config.has_shortcut:
            return outputs
        # From few examples, many weak signals are best simply added up, past the hidden layer.
        fixed_inputs = Signal(inputs.fixed, [])
        return outputs + group_sparse_dense(scope, "shortcut", fixed_inputs, n_outputs, gain=0)

    def embedding(self, scope: Scope, batch: Batch) -> Array:
        """Return what the last layer reads, as [examples, width]."""
        return self._head(scope, self.encode_rows(scope, scope.plan.root, batch))

    def arrange(
        self,
        root: Node,
        batches: Batch,
        longest_sets: dict[str, int],
        rng: np.random.Generator | None,
    ) -> Batch:
        """Add to some batches, on the host, whatever else the forward pass needs."""
        return batches

    def encode_rows(self, scope: Scope, node: Node, batch: Batch) -> Signal:
        """Return row(node)."""
        joined = [(node, batch)]
        sets = []
        # The list grows while it is read, which visits the to-one links breadth first.
        for owner, owner_batch in joined:
            for child, child_batch in zip(owner.children, owner_batch.children, strict=True):
                if child.is_set:
                    sets.append((child, child_batch))
                else:
                    joined.append((child, child_batch))
        signal = InputEncoding(scope, joined).encode()
        pooled = [self.encode_set(scope, child, child_batch) for child, child_batch in sets]
        return Signal(signal.fixed, signal.learned + pooled)

    def encode_set(self, scope: Scope, node: Node, batch: Batch) -> Array:
        """Return set(node), as [owners, width]."""
        return aggregate(scope, node, batch, self.encode_rows(scope, node, batch))

    def _head(self, scope: Scope, inputs: Signal) -> Array:
        width = scope.config.head_width
        return jax.nn.silu(group_sparse_dense(scope, "head", inputs, width, HEAD_GAIN))
