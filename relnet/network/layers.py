"""Named weights, and the layers that every component is made of."""

from dataclasses import dataclass, field
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from relnet.features.encoders import Scales
from relnet.network.design import Design
from relnet.plan.tree import Plan


class WeightSpec(NamedTuple):
    shape: tuple[int, ...]
    spread: float  # of its initial values
    selects: bool  # each row belongs to one input, which a group-lasso penalty can switch off
    reads_data: bool  # its rows belong to inputs that come straight from the data


class Signal(NamedTuple):
    """Blocks of [rows, width] that belong side by side.

    The `fixed` ones come straight from the data: all members share them, and they need no gradient.
    """

    fixed: list[Array]
    learned: list[Array]

    def joined(self, other: "Signal") -> "Signal":
        return Signal(self.fixed + other.fixed, self.learned + other.learned)


@dataclass
class Scope:
    """What a component reads besides its batch. Without weights, it records which are asked for."""

    plan: Plan
    design: Design
    scales: dict[str, Scales]
    weights: dict[str, Array] | None = None
    noise: Array | None = None  # a random uint32 for each example; None at prediction
    dropout: float = 0.0
    probes: dict[str, Array] | None = None  # see `own_columns`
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
    blocks = {k: jnp.concatenate(parts, axis=-1) for k, parts in inputs._asdict().items() if parts}
    spread = gain * sum(block.shape[-1] for block in blocks.values()) ** -0.5
    spreads = dict.fromkeys(blocks, spread)
    if own_gain:
        spreads["fixed"] = own_gain * blocks["fixed"].shape[-1] ** -0.5
    first, *rest = (
        block
        @ scope.weight(
            f"{name}:{kind}", (block.shape[-1], width), spreads[kind], True, kind == "fixed"
        )
        for kind, block in blocks.items()
    )
    return sum(rest, first)


def dropout(scope: Scope, values: Array) -> Array:
    """On [examples, width]. One multiplication hashes each example's noise for each column,
    which compiles and runs far faster than `jax.random`."""
    if scope.noise is None or not scope.dropout:
        return values
    width = values.shape[1]
    odd = np.random.default_rng(len(scope.specs)).integers(2**32, size=width, dtype=np.uint32) | 1
    kept = scope.noise[:, None] * odd[None] >= np.uint32(scope.dropout * 2**32)
    return values * (kept * np.float32(1 / (1 - scope.dropout)))
