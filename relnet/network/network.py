"""A network's definition and its compiled programs. Its weights are always an argument."""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any

import jax
import numpy as np
from jax import Array
from numpy.typing import NDArray

from relnet.batching.encoders import Encoder, Scales, scales_of
from relnet.batching.gather import Batch, blank_batch
from relnet.network.cache import use_compile_cache
from relnet.network.config import NetworkConfig
from relnet.network.devices import AXIS, Devices
from relnet.network.layers import Scope, WeightSpec
from relnet.network.layout import Layout
from relnet.network.relational import RelationalLayers
from relnet.plan.tree import Plan

Weights = dict[str, NDArray[np.float32]]  # These are the weights of one member.


class Network:
    """Runs some layers over a plan, on all devices or, with `on_one_device`, on the first."""

    def __init__(
        self,
        plan: Plan,
        config: NetworkConfig,
        layers: RelationalLayers,
        on_one_device: bool = False,
    ) -> None:
        use_compile_cache()
        self.plan = plan
        self.config = config
        self.layers = layers
        self.devices = Devices(on_one_device)
        self.forward = self._compile_for_all_devices(layers.outputs)
        self.embed = self._compile_for_all_devices(layers.embedding)

    def outputs(
        self,
        weights: dict[str, Any],
        scales: dict[str, Scales],
        batch: Batch,
        noise: Array | None = None,
        dropout: float = 0.0,
        probes: dict[str, Array] | None = None,
    ) -> Array:
        """Return one member's [examples, outputs], as a part of a larger JAX program."""
        scope = Scope(self.plan, self.config, scales, weights, noise, dropout, probes)
        return self.layers.outputs(scope, batch)

    def layout(self, scales: dict[str, Scales], batch: Batch) -> Layout:
        """Find the weights by tracing a batch, so that each component states its shapes once."""
        specs: dict[str, WeightSpec] = {}
        jax.eval_shape(self.devices.program(partial(self._record, specs), shared=1), scales, batch)
        return Layout(specs)

    def weight_shapes(self, encoders: dict[str, Encoder]) -> dict[str, tuple[int, ...]]:
        """Return the shape of every weight that the network needs, without any data."""
        root = self.plan.root
        longest_sets = {node.path: 1 for node in self.plan.sets}
        batches = self.layers.arrange(root, blank_batch(root), longest_sets, None)
        specs: dict[str, WeightSpec] = {}
        jax.eval_shape(partial(self._record, specs), scales_of(encoders), batch_at(batches, 0))
        return {name: spec.shape for name, spec in specs.items()}

    def _record(
        self, specs: dict[str, WeightSpec], scales: dict[str, Scales], batch: Batch
    ) -> None:
        self.layers.outputs(Scope(self.plan, self.config, scales, specs=specs), batch)

    def _compile_for_all_devices(
        self, function: Callable[[Scope, Batch], Array]
    ) -> Callable[..., Array]:
        def forward(weights: dict[str, Array], scales: dict[str, Scales], batch: Batch) -> Array:
            local_result = function(Scope(self.plan, self.config, scales, weights), batch)
            return jax.lax.all_gather(local_result, AXIS, tiled=True)

        return self.devices.program(forward, shared=2)


def batch_at(batches: Any, position: int) -> Any:
    """Return one of several batches, from a tree of arrays that has them along its first axis."""
    return jax.tree.map(itemgetter(position), batches)
