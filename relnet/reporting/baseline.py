"""What the target's own columns achieve without any link, on the held-out examples."""

import numpy as np
from sklearn.model_selection import KFold

from relnet.array_types import Floats
from relnet.batching.rows import VisitRows
from relnet.batching.walk import Visit
from relnet.features.arrays import Arrays
from relnet.features.examples import Examples
from relnet.tasks.task import Scores, Task

N_FOLDS = 5
N_TREES = 20
MIN_EXAMPLES = 30
COMMONEST_VALUES = 20


def target_alone(arrays: Arrays, examples: Examples, task: Task) -> Scores:
    """Score cross-validated trees, which need no compiling and no tuning."""
    labels = examples.labels
    assert labels is not None
    inputs = _target_inputs(arrays, examples)
    if not inputs.size or len(labels) < MIN_EXAMPLES or not np.ptp(labels):
        return {}
    options = {
        "n_estimators": N_TREES,
        "min_samples_leaf": int(len(labels) ** 0.5 / 2),
        "max_features": 0.7,
        "random_state": 0,
    }
    folds = list(KFold(N_FOLDS, shuffle=True, random_state=0).split(inputs))
    predictions = [
        task.predict_with_trees(inputs[train], labels[train], inputs[test], **options)
        for train, test in folds
    ]
    tested = np.concatenate([test for _, test in folds])
    return task.score_baseline(labels[tested], np.concatenate(predictions))


def _target_inputs(arrays: Arrays, examples: Examples) -> Floats:
    root = arrays.plan.root.without_children()
    cutoffs = None if examples.cutoffs is None else examples.cutoffs[None]
    example_ids = np.arange(len(examples))[None]
    rows = VisitRows(arrays, Visit(root, examples.rows[None], example_ids, cutoffs, ()))
    blocks = [rows.numbers()[0].T]
    for spec in root.categorical_inputs:
        codes = spec.codes(rows)[0]
        blocks.append(codes[:, None] == np.argsort(-np.bincount(codes))[:COMMONEST_VALUES])
    return np.hstack(blocks)
