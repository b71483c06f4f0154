"""A member's weights as one flat vector.

A flat vector keeps the optimiser at a handful of compiled kernels, whatever the schema.
"""

import math
from collections import Counter
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from relnet.network.layers import WeightSpec


class Layout:
    """Says where each named weight lies in the flat vector."""

    def __init__(self, specs: dict[str, WeightSpec]) -> None:
        # Group-sparse weights of one width lie together, and are penalised as one matrix.
        self.specs = dict(sorted(specs.items(), key=lambda item: _group_width(item[1])))
        self._sizes = [math.prod(spec.shape) for spec in self.specs.values()]

    def initial_weights(self, n_members: int, rng: np.random.Generator) -> NDArray[np.float32]:
        """Draw [members, weights] at random."""
        stds = np.repeat([spec.init_std for spec in self.specs.values()], self._sizes)
        return (rng.standard_normal((n_members, len(stds))) * stds).astype(np.float32)

    def unflatten(self, flat: Any) -> dict[str, Any]:
        """Split a NumPy or a JAX vector into the named weights."""
        parts = flat.__array_namespace__().split(flat, np.cumsum(self._sizes)[:-1])
        return {
            name: part.reshape(spec.shape)
            for (name, spec), part in zip(self.specs.items(), parts, strict=True)
        }

    def data_fan_in(self) -> NDArray[np.float32]:
        """Return for each weight on an input from the data how many such inputs share its layer."""
        fan_ins = [spec.shape[0] if spec.reads_data else 0 for spec in self.specs.values()]
        return np.repeat(np.array(fan_ins, np.float32), self._sizes)

    def group_lasso(self, flat: Array, knee: float) -> Array:
        """Return the sum over all inputs of knee * log(1 + norm of its outgoing weights / knee)."""
        size_by_width: Counter[int] = Counter()
        for spec, size in zip(self.specs.values(), self._sizes, strict=True):
            size_by_width[_group_width(spec)] += size
        parts = jnp.split(flat, np.cumsum(list(size_by_width.values()))[:-1])
        penalty = jnp.zeros(())
        for width, part in zip(size_by_width, parts, strict=True):
            if width:
                matrix = part.reshape(-1, width)
                norms = jnp.sqrt((matrix * matrix).sum(axis=-1) + 1e-8)
                penalty += knee * jnp.log1p(norms / knee).sum()
        return penalty


def _group_width(spec: WeightSpec) -> int:
    """Return the number of weights that are switched off together, or 0 if none are."""
    return spec.shape[-1] if spec.is_group_sparse else 0
