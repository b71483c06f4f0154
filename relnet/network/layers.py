"""Named weights, and the layers that every component is made of."""

from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import optimization_barrier

from relnet.features.encoders import Scales
from relnet.network.design import Design
from relnet.plan.tree import Plan


class WeightSpec(NamedTuple):
    shape: tuple[int, ...]
    spread: float  # of its initial values
    selects: bool  # each row belongs to one input, which a group-lasso penalty can switch off
    reads_data: bool  # its rows belong to inputs that come straight from the data


class Signal(NamedTuple):
    """Blocks of [rows, width] that belong side by side."""

    fixed: Array  # straight from the data, so it needs no gradient
    learned: list[Array]


@dataclass
class Scope:
    """What a component reads besides its batch. Without weights, it records which are asked for."""

    plan: Plan
    design: Design
    scales: dict[str, Scales]
    weights: dict[str, Array] | None = None
    noise: Array | None = None  # a random uint32 for each example; None at prediction
    dropout: float = 0.0
    probes: dict[str, Array] | None = None  # see `Columns`
    specs: dict[str, WeightSpec] = field(default_factory=dict)

    def weight(
        self,
        name: str,
        shape: tuple[int, ...],
        spread: float,
        selects: bool = False,
        reads_data: bool = False,
    ) -> Array:
        self.specs[name] = WeightSpec(shape, spread, selects, reads_data)
        return jnp.zeros(shape) if self.weights is None else self.weights[name]


def dense(scope: Scope, name: str, inputs: Array, width: int, gain: float = 1.0) -> Array:
    """inputs @ W + b"""
    weights = scope.weight(name, (inputs.shape[-1], width), gain * inputs.shape[-1] ** -0.5)
    return inputs @ weights + scope.weight(f"{name}:bias", (1, width), 0.0)


def selecting(
    scope: Scope, name: str, inputs: Signal, width: int, gain: float = 1.0, own_gain: float = 0.0
) -> Array:
    """inputs @ W, for the layer that first reads a row, and may switch its inputs off.

    The row's "exists" input serves as the bias, and so padding gives zeros. `own_gain` sizes
    the fixed inputs' initial weights by their own number, however many learned ones join them.
    """
    own, others = inputs.fixed.shape[1], sum(block.shape[1] for block in inputs.learned)
    spread = gain * (own + others) ** -0.5
    own_spread = own_gain * own**-0.5 if own_gain else spread
    weights = scope.weight(f"{name}:fixed", (own, width), own_spread, selects=True, reads_data=True)
    found = _product(inputs.fixed, weights)
    if not others:
        return found
    weights = scope.weight(f"{name}:learned", (others, width), spread, selects=True)
    return found + jnp.hstack(inputs.learned) @ weights


@jax.custom_vjp
def _product(inputs: Array, weights: Array) -> Array:
    """For inputs that lie in memory as [inputs, rows]. XLA's CPU product is twice as slow when
    its left side is transposed, so neither this nor the gradient for the weights has one."""
    return optimization_barrier(optimization_barrier(weights.T) @ inputs.T).T


_product.defvjp(
    lambda *factors: (_product(*factors), factors),
    lambda factors, slopes: (slopes @ factors[1].T, factors[0].T @ slopes),
)


def dropout(scope: Scope, values: Array) -> Array:
    """On [examples, width]. One multiplication hashes each example's noise for each column,
    which compiles and runs far faster than `jax.random`."""
    if scope.noise is None or not scope.dropout:
        return values
    width = values.shape[1]
    odd = np.random.default_rng(len(scope.specs)).integers(2**32, size=width, dtype=np.uint32) | 1
    kept = scope.noise[:, None] * odd[None] >= np.uint32(scope.dropout * 2**32)
    return values * (kept * np.float32(1 / (1 - scope.dropout)))
