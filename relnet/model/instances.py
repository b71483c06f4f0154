"""Which instance made a bag positive, for the multi-instance networks."""

import jax
import numpy as np
import pyarrow as pa

from relnet.batching.walk import Ints
from relnet.model.outputs import with_column
from relnet.training.scoring import Fitted, Scorer, scales_of


def top_instances(scorer: Scorer, fitted: Fitted, examples: Ints) -> Ints:
    """The row number of each bag's highest-scoring instance, or -1 for an empty bag."""
    members, scales = jax.device_put((fitted.members, scales_of(fitted.encoders)))
    found = []
    for run in scorer.batches(fitted.encoders, examples):
        for batch, count, rows in run:
            logits = np.mean([scorer.ensemble.instances(w, scales, batch) for w in members], axis=0)
            instances = jax.device_get(batch.children[0])
            ranked = rows[1][np.lexsort((logits, instances.owners))]
            found.append(
                np.where(instances.fed > 0, ranked[np.cumsum(instances.fed) - 1], -1)[:count]
            )
    return np.concatenate(found)


def with_instances(predictions: pa.Table, keys: pa.Table, top: Ints, positive: str) -> pa.Table:
    """Adds the instance's key as instance_<column>, which is NULL for a negative bag."""
    is_negative = np.asarray(predictions["prediction"]).astype(str) != positive
    chosen = keys.take(pa.array(top, mask=is_negative | (top < 0)))
    for name in chosen.column_names:
        predictions = with_column(predictions, f"instance_{name}", chosen[name].combine_chunks())
    return predictions
