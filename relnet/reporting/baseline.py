"""What the target's own columns achieve without any link, on the held-out examples."""

from dataclasses import replace

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.model_selection import KFold, cross_val_predict

from relnet.batching.gather import raw_numbers
from relnet.batching.walk import Visit
from relnet.features.arrays import Arrays
from relnet.features.examples import Examples
from relnet.features.labels import Label
from relnet.training.metrics import Scores, score

FOLDS, TREES, FEWEST_EXAMPLES, COMMONEST_VALUES = 5, 20, 30, 20


def target_alone(arrays: Arrays, examples: Examples, label: Label) -> Scores:
    """By cross-validated trees, which need no compiling and no tuning."""
    labels, root = examples.labels, replace(arrays.plan.root, children=())
    assert labels is not None
    cutoffs = None if examples.cutoffs is None else examples.cutoffs[None]
    visit = Visit(root, examples.rows[None], examples.rows[None], cutoffs, ())
    inputs = np.hstack(
        [raw_numbers(arrays, visit)[0]]
        + [
            codes[:, None] == np.argsort(-np.bincount(codes))[:COMMONEST_VALUES]
            for codes in arrays.tables[root.table].codes[examples.rows].T
        ]
    )
    if not inputs.size or len(labels) < FEWEST_EXAMPLES or not np.ptp(labels):
        return {}
    leaf = int(len(labels) ** 0.5 / 2)
    options = {
        "n_estimators": TREES,
        "min_samples_leaf": leaf,
        "max_features": 0.7,
        "random_state": 0,
    }
    folds = KFold(FOLDS, shuffle=True, random_state=0)
    if label.kind == "regression":
        values = cross_val_predict(ExtraTreesRegressor(**options), inputs, labels, cv=folds)
        scores = score(label, labels, np.tile(values[:, None], 3))
        return {name: value for name, value in scores.items() if name != "interval_coverage"}
    predictions = np.zeros((len(labels), len(label.classes)))
    for train, test in folds.split(inputs):
        trees = ExtraTreesClassifier(**options).fit(inputs[train], labels[train].astype(int))
        predictions[test[:, None], trees.classes_] = trees.predict_proba(inputs[test])
    return score(label, labels, predictions)
