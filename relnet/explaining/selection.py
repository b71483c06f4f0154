"""Which kinds of rows the network counts, in the data's own terms.

Random rows are removed from a set, one for each example at a time. A small regression tree then
sorts them by their values into segments with different effects.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relnet.array_types import Floats, Ints, Mask
from relnet.batching.rows import VisitRows
from relnet.explaining.ablation import Ablation
from relnet.explaining.importance import Importance
from relnet.inputs.base import CategoricalInput, NumericInput

# Up to this many rows of each example are removed, one after another.
N_PASSES = 6
# The tree splits on the most important columns, if they have this share of the top one's score.
MAX_COLUMNS = 6
SMALLEST_IMPORTANCE_SHARE = 0.02
COMMONEST_VALUES = 30
MAX_CONDITIONS = 3
MIN_SEGMENT_ROWS = 10
MIN_IMPURITY_DECREASE = 0.015
MAX_SEGMENTS_SHOWN = 3
# A segment is shown if its effects are this many times as large as those of all rows.
NOTABLE_RATIO = 1.1
MAX_VALUES_LISTED = 3

ColumnInput = NumericInput | CategoricalInput


@dataclass(frozen=True)
class RowSegment:
    """Rows of a path, such as those with `gender = M`, and what one of them does."""

    path: str
    condition: str
    share: float  # This is their share of the rows that were tried.
    effect: float  # This is their mean effect on the prediction.
    size: float  # This is the mean of their absolute effects.

    @property
    def direction(self) -> str:
        """The effect as text, with ± where the rest of the set decides which way a row pushes."""
        if abs(self.effect) > self.size / 2:
            return f"{self.effect:+.2g}"
        return f"±{self.size:.2g}"


def find_segments(
    ablations: list[Ablation], path: str, importance: list[Importance]
) -> list[RowSegment]:
    """Return the segments of the set at `path` that move predictions the most."""
    from sklearn.tree import DecisionTreeRegressor  # It is slow to import.

    features = _important_features(ablations[0], path, importance)
    samples = [sample for ablation in ablations for sample in _samples(ablation, path, features)]
    effects, *columns = map(np.concatenate, zip(*samples, strict=True))
    if not features or len(effects) < 2 * MIN_SEGMENT_ROWS or not effects.std():
        return []
    blocks = list(map(_tree_inputs, features, columns))
    feature_of_input = np.repeat(np.arange(len(features)), [block.shape[1] for block in blocks])
    inputs = np.hstack(blocks)
    # The size of the effect is a target too: a third son lowers what a second son raises.
    targets = np.stack([effects, np.abs(effects)], axis=1) / effects.std()
    tree = DecisionTreeRegressor(
        max_depth=MAX_CONDITIONS,
        min_samples_leaf=max(MIN_SEGMENT_ROWS, int(len(effects) ** 0.5)),
        min_impurity_decrease=MIN_IMPURITY_DECREASE,
        random_state=0,
    ).fit(inputs, targets)

    leaves = tree.apply(inputs)
    segments = []
    for leaf in np.unique(leaves):
        in_leaf = leaves == leaf
        splits = tree.decision_path(inputs[[in_leaf.argmax()]]).indices[:-1]
        split_features = feature_of_input[tree.tree_.feature[splits]]
        conditions = []
        for position in dict.fromkeys(split_features):
            feature = features[position]
            values = columns[position]
            thresholds = tree.tree_.threshold[splits][split_features == position]
            if isinstance(feature, CategoricalInput):
                rows = ablations[0].rows[feature.path]
                condition = _category_condition(feature, path, rows, values, in_leaf, thresholds)
            else:
                condition = _number_condition(feature, path, values[in_leaf], thresholds)
            conditions.append(condition)
        segments.append(
            RowSegment(
                path,
                condition=", ".join(conditions) or "any values",
                share=float(in_leaf.mean()),
                effect=float(effects[in_leaf].mean()),
                size=float(np.abs(effects[in_leaf]).mean()),
            )
        )
    segments.sort(key=lambda segment: -segment.size)
    notable_size = NOTABLE_RATIO * np.abs(effects).mean()
    return [segment for segment in segments[:MAX_SEGMENTS_SHOWN] if segment.size > notable_size]


def _important_features(
    ablation: Ablation, path: str, importance: list[Importance]
) -> list[ColumnInput]:
    """Return the most important columns of a set's rows and of their to-one links."""
    by_column = {}
    for visit in ablation.visits[path].joined():
        for feature in visit.node.features:
            is_of_row = feature.path == visit.node.path and feature.column
            if is_of_row and isinstance(feature, NumericInput | CategoricalInput):
                by_column[feature.path, feature.column] = feature
    min_score = SMALLEST_IMPORTANCE_SHARE * max((column.score for column in importance), default=0)
    important = [(column.path, column.column) for column in importance if column.score > min_score]
    return [by_column[column] for column in important if column in by_column][:MAX_COLUMNS]


def _samples(
    ablation: Ablation, path: str, features: list[ColumnInput]
) -> Iterator[list[NDArray[Any]]]:
    """Yield the effects of some removed rows, and then each feature's values in those rows."""
    visit = ablation.visits[path]
    columns = [_values(feature, ablation.rows[feature.path]).ravel() for feature in features]
    waiting = np.random.default_rng(0).permutation(np.flatnonzero(visit.rows >= 0))
    example_of_slot = ablation.walk.example_ids.ravel()
    filled_slots = np.flatnonzero(example_of_slot >= 0)
    for _ in range(N_PASSES):
        example_ids, firsts = np.unique(visit.example_ids.ravel()[waiting], return_index=True)
        chosen = waiting[firsts]
        waiting = np.delete(waiting, firsts)
        is_removed = np.zeros(visit.rows.shape, bool)
        is_removed.flat[chosen] = True
        slots = filled_slots[np.searchsorted(example_of_slot[filled_slots], example_ids)]
        effects = ablation.effects({path: is_removed}).ravel()[slots]
        yield [effects, *(column[chosen] for column in columns)]


def _values(feature: ColumnInput, rows: VisitRows) -> NDArray[Any]:
    return feature.codes(rows) if isinstance(feature, CategoricalInput) else feature.values(rows)


def _tree_inputs(feature: ColumnInput, values: NDArray[Any]) -> Floats:
    if isinstance(feature, NumericInput):
        return values[:, None]
    commonest = np.argsort(-np.bincount(values))[:COMMONEST_VALUES]
    return (values[:, None] == commonest).astype(float)


def _category_condition(
    feature: CategoricalInput,
    start: str,
    rows: VisitRows,
    codes: Ints,
    in_leaf: Mask,
    thresholds: Floats,
) -> str:
    name = feature.name(start)
    included = np.unique(codes[in_leaf])
    if len(included) <= MAX_VALUES_LISTED:
        return f"{name} = {' or '.join(feature.spell(rows, included).to_pylist())}"
    # Each split on the way to this leaf has taken one value out.
    absent = np.setdiff1d(codes, included)
    excluded = absent[np.argsort(-np.bincount(codes)[absent])][: len(thresholds)]
    return f"{name} ≠ {' and '.join(feature.spell(rows, excluded).to_pylist())}"


def _number_condition(feature: NumericInput, start: str, values: Floats, thresholds: Floats) -> str:
    if np.isnan(values).all():
        return f"{feature.name(start)} is NULL"
    name = feature.value_name(start)
    low = feature.format_value(np.nanmin(values))
    high = feature.format_value(np.nanmax(values))
    has_lower_bound = (thresholds < np.nanmin(values)).any()
    has_upper_bound = (np.isfinite(thresholds) & (thresholds > np.nanmax(values))).any()
    if has_lower_bound and has_upper_bound:
        return f"{name} from {low} to {high}"
    if has_lower_bound:
        return f"{name} ≥ {low}"
    if has_upper_bound:
        return f"{name} ≤ {high}"
    return f"{name} is not NULL"
