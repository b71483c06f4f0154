"""Networks for bags that are positive when at least one of their instances is.

One network scores each instance with a logit z, so that its output is o = sigmoid(z).

    BP-MIP (Zhou and Zhang, "Neural networks for multi-instance learning"):  bag = max z
    MINN (Ramon and De Raedt), a smooth maximum:              bag = s log(mean exp(z / s))
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
from jax import Array

from relnet.batching.gather import Batch
from relnet.network.aggregate import sum_and_max
from relnet.network.layers import Scope, Signal, dense, dropout, selecting
from relnet.network.relational import row

EMPTY_BAG = -5.0
SMOOTHING = 3.0
FULL_DROPOUT_INPUTS = 160  # with fewer inputs, each is harder to do without


def instance_inputs(scope: Scope, batch: Batch) -> Signal:
    return row(scope, scope.plan.root.children[0], batch.children[0])


def _hidden(scope: Scope, inputs: Signal) -> Array:
    drives = selecting(scope, "instance", inputs, scope.design.set_width, gain=0.4)
    return jax.nn.sigmoid(drives) if scope.design.network == "bpmip" else jax.nn.relu(drives)


def embedding(scope: Scope, batch: Batch) -> Array:
    """[bags, width]: each hidden unit's greatest output over the instances."""
    instances, hidden = batch.children[0], _hidden(scope, instance_inputs(scope, batch))
    return sum_and_max(hidden, instances.segment_ids, len(instances.n_sampled))[1]


def instance_logits(scope: Scope, inputs: Signal) -> Array:
    is_bpmip, hidden = scope.design.network == "bpmip", _hidden(scope, inputs)
    # At BP-MIP's fixed rate, small output weights would leave the first layer almost unmoved.
    return dense(scope, "output", hidden, 1, gain=3.0 if is_bpmip else 0.1)[:, 0]


def outputs(scope: Scope, batch: Batch) -> Array:
    """[bags, 1]"""
    instances, inputs = batch.children[0], instance_inputs(scope, batch)
    if scope.noise is not None:
        rate = scope.dropout * min(1, inputs.fixed.shape[1] / FULL_DROPOUT_INPUTS)
        by_instance = replace(scope, noise=scope.noise[instances.segment_ids], dropout=rate)
        inputs = Signal(dropout(by_instance, inputs.fixed), inputs.learned)
    logits = instance_logits(scope, inputs)
    by_bag = {"segment_ids": instances.segment_ids, "num_segments": len(instances.n_sampled) + 1}
    peaks = jax.ops.segment_max(logits, **by_bag)
    bags = peaks[:-1]
    if scope.design.network == "minn":
        peaks, bags = jax.lax.stop_gradient((peaks, bags))  # they only keep exp from overflowing
        terms = jnp.exp((logits - peaks[instances.segment_ids]) / SMOOTHING)
        totals = jnp.maximum(jax.ops.segment_sum(terms, **by_bag)[:-1], 0.5)  # 0 if empty
        bags += SMOOTHING * jnp.log(totals / jnp.maximum(instances.n_sampled, 1))
    return jnp.where(instances.n_sampled > 0, bags, EMPTY_BAG)[:, None]
