"""Which instance made a bag positive, for the multi-instance networks."""

from operator import itemgetter

import jax
import numpy as np
import pyarrow as pa

from relnet.array_types import Ints
from relnet.model.outputs import with_column
from relnet.training.scoring import Predictor, Scorer, scales_of


def top_instances(predictor: Predictor, scorer: Scorer, examples: Ints) -> Ints:
    """The row number of each bag's highest-scoring instance, or -1 for an empty bag."""
    found, fitted = [], predictor.fitted
    members, scales = jax.device_put((fitted.members, scales_of(fitted.encoders)))
    for walk, _ in scorer.walks(examples, every_process=True):
        run = scorer.gather(predictor.gatherer, walk)
        for step, rows in enumerate(walk.children[0].rows):
            batch = jax.tree.map(itemgetter(step), run)
            logits = np.mean([scorer.ensemble.instances(w, scales, batch) for w in members], axis=0)
            bags = batch.children[0]
            ranked = rows[np.lexsort((logits, bags.segment_ids))]
            found.append(
                np.where(bags.n_sampled > 0, ranked[np.cumsum(bags.n_sampled) - 1], -1)[
                    batch.present
                ]
            )
    return np.concatenate(found)


def with_instances(predictions: pa.Table, keys: pa.Table, top: Ints, positive: str) -> pa.Table:
    """Adds the instance's key as instance_<column>, which is NULL for a negative bag."""
    is_negative = np.asarray(predictions["prediction"]).astype(str) != positive
    chosen = keys.take(pa.array(top, mask=is_negative | (top < 0)))
    for name in chosen.column_names:
        predictions = with_column(predictions, f"instance_{name}", chosen[name].combine_chunks())
    return predictions
