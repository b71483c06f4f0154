"""Several networks of one shape, with each member's weights in one flat vector.

A flat vector keeps the optimiser at a handful of compiled kernels, whatever the schema.
"""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from relnet.batching.gather import Batch
from relnet.features.encoders import Scales
from relnet.network import multi_instance, relational
from relnet.network.cache import use_compile_cache
from relnet.network.design import Design
from relnet.network.devices import AXIS, Devices
from relnet.network.layers import Scope, WeightSpec
from relnet.plan.bags import MULTI_INSTANCE
from relnet.plan.tree import Plan

Weights = dict[str, NDArray[np.float32]]  # of one member


class Ensemble:
    def __init__(self, plan: Plan, design: Design, alone: bool = False) -> None:
        """`alone` keeps to one device, as BP-MIP always does: it learns one bag after another."""
        use_compile_cache()
        self.plan, self.design = plan, design
        self.devices = Devices(alone or design.network == "bpmip")
        self._network = multi_instance if design.network in MULTI_INSTANCE else relational
        self.forward = self._for_all_devices(self._network.outputs)
        self.embed = self._for_all_devices(self._network.embedding)
        self.instances = jax.jit(self._instance_logits)

    def outputs(
        self,
        weights: dict[str, Any],
        scales: dict[str, Scales],
        batch: Batch,
        noise: Array | None = None,
        dropout: float = 0.0,
        probes: dict[str, Array] | None = None,
    ) -> Array:
        """One member's [examples, outputs]."""
        return self._network.outputs(
            Scope(self.plan, self.design, scales, weights, noise, dropout, probes), batch
        )

    def layout(self, scales: dict[str, Scales], batch: Batch) -> "Layout":
        """Found by tracing one batch, so that each component states its shapes only once."""
        specs: dict[str, WeightSpec] = {}

        def record(scales: dict[str, Scales], batch: Batch) -> None:
            self._network.outputs(Scope(self.plan, self.design, scales, specs=specs), batch)

        jax.eval_shape(self.devices.program(record, shared=1), scales, batch)
        return Layout(specs)

    def _for_all_devices(self, part: Callable[[Scope, Batch], Array]) -> Callable[..., Array]:
        def forward(weights: dict[str, Array], scales: dict[str, Scales], batch: Batch) -> Array:
            own = part(Scope(self.plan, self.design, scales, weights), batch)
            return jax.lax.all_gather(own, AXIS, tiled=True)

        return self.devices.program(forward, shared=2)

    def _instance_logits(
        self, weights: dict[str, Array], scales: dict[str, Scales], batch: Batch
    ) -> Array:
        scope = Scope(self.plan, self.design, scales, weights)
        return multi_instance.instance_logits(scope, multi_instance.instance_inputs(scope, batch))


class Layout:
    """Where each named weight lies in the flat vector."""

    def __init__(self, specs: dict[str, WeightSpec]) -> None:
        # Selecting weights of one width lie together, and are penalised as one matrix.
        self.specs = dict(sorted(specs.items(), key=lambda item: _group(item[1])))
        self._sizes = [math.prod(spec.shape) for spec in self.specs.values()]

    def initial(self, members: int, rng: np.random.Generator) -> NDArray[np.float32]:
        spreads = np.repeat([spec.spread for spec in self.specs.values()], self._sizes)
        return (rng.standard_normal((members, len(spreads))) * spreads).astype(np.float32)

    def unflatten(self, flat: Any) -> dict[str, Any]:
        """For NumPy or JAX."""
        parts = flat.__array_namespace__().split(flat, np.cumsum(self._sizes)[:-1])
        return {
            name: part.reshape(spec.shape)
            for (name, spec), part in zip(self.specs.items(), parts, strict=True)
        }

    def crowding(self) -> NDArray[np.float32]:
        """For each weight on an input from the data, how many such inputs share its layer."""
        counts = [spec.shape[0] * spec.reads_data for spec in self.specs.values()]
        return np.repeat(np.array(counts, np.float32), self._sizes)

    def group_lasso(self, flat: Array, reach: float) -> Array:
        """The sum, over all inputs, of reach * log(1 + length of its outgoing weights / reach)."""
        sizes: Counter[int] = Counter()
        for spec, size in zip(self.specs.values(), self._sizes, strict=True):
            sizes[_group(spec)] += size
        parts = jnp.split(flat, np.cumsum(list(sizes.values()))[:-1])
        matrices = [
            part.reshape(-1, width) for width, part in zip(sizes, parts, strict=True) if width
        ]
        lengths = (jnp.sqrt((m * m).sum(axis=-1) + 1e-8) for m in matrices)
        return sum((reach * jnp.log1p(own / reach).sum() for own in lengths), jnp.zeros(()))


def _group(spec: WeightSpec) -> int:
    return spec.shape[-1] if spec.selects else 0
