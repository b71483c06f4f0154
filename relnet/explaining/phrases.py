"""Put rows and their values into the database's own terms, many at once."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relnet.array_types import Floats, Mask
from relnet.batching.walk import Visit
from relnet.explaining.ablation import Ablation, Probes
from relnet.features.keys import key_texts
from relnet.inputs.base import Input, RowIndex, relative_path
from relnet.plan.tree import Node

# A row is shown with at most this many values, each with this share of its strongest one's say.
MAX_VALUES_SHOWN = 3
SMALLEST_SHOWN_SHARE = 0.25


def row_keys(ablation: Ablation, visit: Visit, index: RowIndex) -> pa.Array:
    """Return the keys of some of a visit's rows, as text."""
    return key_texts(ablation.explainer.data.keys[visit.node.table].take(visit.rows[index]))


def describe_feature(
    ablation: Ablation, node: Node, feature: Input, index: RowIndex, start: str
) -> pa.Array:
    """Return "name = value" for some of a node's rows, with the name as seen from `start`."""
    return _join(f"{feature.name(start)} = ", feature.texts(ablation.rows[node.path], index))


def describe_rows(
    ablation: Ablation, visit: Visit, index: RowIndex, grads: Probes, effects: Floats
) -> pa.Array:
    """Name some rows of a set, each with the values that make it count."""
    path = relative_path(visit.node.path, ablation.walk.node.path)
    keys = row_keys(ablation, visit, index)
    if ablation.explainer.network.plan.tables[visit.node.table].is_words:
        entry = "word" if visit.node.inputs[-1].kind == "words" else "entry"
        return _join(f"{path}: the {entry} ", keys)

    nodes = [joined.node for joined in visit.joined()]
    features = [(node, feature) for node in nodes for feature in node.features]
    feature_grads = np.hstack([grads[node.path][index] for node in nodes])
    feature_grads[:, [not feature.describes_row for _, feature in features]] = 0
    is_shown = _strongest_features(feature_grads, effects)

    values = pa.nulls(len(effects), pa.string())
    for position in np.flatnonzero(is_shown.any(axis=0)):
        node, feature = features[position]
        has_it = is_shown[:, position]
        its_index = tuple(axis[has_it] for axis in index)
        phrases = describe_feature(ablation, node, feature, its_index, visit.node.path)
        longer = _join(values.filter(has_it), phrases, separator=", ")
        values = pc.replace_with_mask(values, pa.array(has_it), longer)
    return _join(_join(f"{path} ", keys), values, separator=": ")


def _strongest_features(grads: Floats, effects: Floats) -> Mask:
    """Mark in [rows, features] those that make each row count.

    They pull the way that the whole row does. Past a peak, as with "exactly two", that is not the
    way of the row's effect.
    """
    agreeing = grads * np.sign(effects)[:, None]
    is_past_peak = agreeing.max(axis=1) < -SMALLEST_SHOWN_SHARE * agreeing.min(axis=1)
    agreeing[is_past_peak] *= -1
    weakest_shown = np.sort(agreeing, axis=1)[:, -min(MAX_VALUES_SHOWN, grads.shape[1]), None]
    strongest = agreeing.max(axis=1, keepdims=True)
    return (agreeing >= weakest_shown) & (agreeing > SMALLEST_SHOWN_SHARE * strongest)


def _join(*parts: Any, separator: str = "") -> pa.Array:
    """Join texts element by element, and leave out the parts that are NULL."""
    return pc.binary_join_element_wise(*parts, separator, null_handling="skip")
