"""Name the instance that made a bag positive."""

from functools import partial

import jax
import numpy as np
import pyarrow as pa
from jax import Array

from relnet.array_types import Ints
from relnet.batching.encoders import Scales, scales_of
from relnet.batching.gather import Batch
from relnet.inference.predictor import Predictor
from relnet.inference.scorer import Scorer
from relnet.network.layers import Scope
from relnet.network.network import Network, batch_at
from relnet.papers.multi_instance import MultiInstanceLayers


def instance_columns(
    predictor: Predictor, scorer: Scorer, examples: Ints, table: pa.Table, keys: dict[str, pa.Table]
) -> dict[str, pa.Array]:
    """Return the highest instance's key as instance_<column>, which is NULL for a negative bag."""
    top_rows = _top_instances(predictor, scorer, examples)
    positive = str(predictor.ensemble.task.positive)
    is_negative = np.asarray(table["prediction"]).astype(str) != positive
    instance_keys = keys[scorer.network.plan.root.children[0].table]
    top_keys = instance_keys.take(pa.array(top_rows, mask=is_negative | (top_rows < 0)))
    return {f"instance_{name}": top_keys[name].combine_chunks() for name in top_keys.column_names}


def _top_instances(predictor: Predictor, scorer: Scorer, examples: Ints) -> Ints:
    """Return the row number of each bag's highest-scoring instance, or -1 for an empty bag."""
    members = jax.device_put(predictor.ensemble.members)
    scales = jax.device_put(scales_of(predictor.ensemble.encoders))
    top_rows = []
    for walk, _ in scorer.walks(examples, for_all_processes=True):
        batches = scorer.gather(predictor.gatherer, walk)
        for step, rows in enumerate(walk.children[0].rows):
            batch = batch_at(batches, step)
            instances = batch.children[0]
            logits = [_instance_logits(scorer.network, member, scales, batch) for member in members]
            ranked_rows = rows[np.lexsort((np.mean(logits, axis=0), instances.segment_ids))]
            last_of_each_bag = ranked_rows[np.cumsum(instances.n_sampled) - 1]
            top_rows.append(np.where(instances.n_sampled > 0, last_of_each_bag, -1)[batch.present])
    return np.concatenate(top_rows)


@partial(jax.jit, static_argnums=0)
def _instance_logits(
    network: Network, weights: dict[str, Array], scales: dict[str, Scales], batch: Batch
) -> Array:
    layers = network.layers
    assert isinstance(layers, MultiInstanceLayers)
    scope = Scope(network.plan, network.config, scales, weights)
    return layers.instance_logits(scope, layers.encode_instances(scope, batch))
