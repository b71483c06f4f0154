"""Named weights, and the layers that every component is made of."""

from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import optimization_barrier

from relnet.batching.encoders import Scales
from relnet.network.config import NetworkConfig
from relnet.plan.tree import Plan


class WeightSpec(NamedTuple):
    """The shape of a weight matrix, and how it is initialised and penalised."""

    shape: tuple[int, ...]
    init_std: float
    is_group_sparse: bool  # Each row belongs to one input, which the group lasso can switch off.
    reads_data: bool  # Its rows belong to inputs that come straight from the data.


class Signal(NamedTuple):
    """Blocks of [rows, width] that belong side by side."""

    fixed: Array  # This block comes straight from the data, so it needs no gradient.
    learned: list[Array]


@dataclass
class Scope:
    """What a component reads besides its batch. It records the weights that are asked for."""

    plan: Plan
    config: NetworkConfig
    scales: dict[str, Scales]
    weights: dict[str, Array] | None = None  # Without them, every weight is 0.
    noise: Array | None = None  # Training gives each example a random uint32.
    dropout: float = 0.0
    probes: dict[str, Array] | None = None  # Explanations use them; see `InputEncoding`.
    specs: dict[str, WeightSpec] = field(default_factory=dict)

    def weight(
        self,
        name: str,
        shape: tuple[int, ...],
        init_std: float,
        is_group_sparse: bool = False,
        reads_data: bool = False,
    ) -> Array:
        """Declare a weight matrix, and return its values."""
        self.specs[name] = WeightSpec(shape, init_std, is_group_sparse, reads_data)
        if self.weights is None:
            return jnp.zeros(shape)
        return self.weights[name]


def dense(scope: Scope, name: str, inputs: Array, width: int, gain: float = 1.0) -> Array:
    """Return inputs @ W + b."""
    fan_in = inputs.shape[-1]
    weights = scope.weight(name, (fan_in, width), gain * fan_in**-0.5)
    return inputs @ weights + scope.weight(f"{name}:bias", (1, width), 0.0)


def group_sparse_dense(
    scope: Scope,
    name: str,
    inputs: Signal,
    width: int,
    gain: float = 1.0,
    fixed_gain: float | None = None,
) -> Array:
    """Return inputs @ W, for the layer that first reads a row and may switch its inputs off.

    The row's `Exists` input serves as the bias, and so padding gives zeros. `fixed_gain` sizes
    the fixed inputs' initial weights by their own number, however many learned ones join them.
    """
    n_fixed = inputs.fixed.shape[1]
    n_learned = sum(block.shape[1] for block in inputs.learned)
    init_std = gain * (n_fixed + n_learned) ** -0.5
    fixed_std = init_std if fixed_gain is None else fixed_gain * n_fixed**-0.5
    weights = scope.weight(
        f"{name}:fixed", (n_fixed, width), fixed_std, is_group_sparse=True, reads_data=True
    )
    outputs = _transposed_matmul(inputs.fixed, weights)
    if not n_learned:
        return outputs
    weights = scope.weight(f"{name}:learned", (n_learned, width), init_std, is_group_sparse=True)
    return outputs + jnp.hstack(inputs.learned) @ weights


@jax.custom_vjp
def _transposed_matmul(inputs: Array, weights: Array) -> Array:
    """Return inputs @ weights, for inputs that lie in memory as [inputs, rows].

    XLA's CPU product is twice as slow when its left side is transposed, so neither this nor the
    gradient for the weights has a transposed left side.
    """
    return optimization_barrier(optimization_barrier(weights.T) @ inputs.T).T


def _matmul_forward(inputs: Array, weights: Array) -> tuple[Array, tuple[Array, Array]]:
    return _transposed_matmul(inputs, weights), (inputs, weights)


def _matmul_backward(residuals: tuple[Array, Array], grads: Array) -> tuple[Array, Array]:
    inputs, weights = residuals
    return grads @ weights.T, inputs.T @ grads


_transposed_matmul.defvjp(_matmul_forward, _matmul_backward)
