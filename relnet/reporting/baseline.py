"""What the target's own columns achieve without any link, in the same test as the model."""

from dataclasses import replace

import numpy as np

from relnet.array_types import Floats, Ints
from relnet.batching.rows import VisitRows
from relnet.batching.walk import Visit
from relnet.features.arrays import Arrays
from relnet.features.examples import Examples
from relnet.tasks.task import Scores, Task
from relnet.training.held_out import HeldOut

N_TREES = 20
COMMONEST_VALUES = 20


def target_alone(
    arrays: Arrays, known: Examples, task: Task, held_out: HeldOut, dates: Ints | None
) -> Scores:
    """Score trees, which need no compiling and no tuning, in the place of each scored member.

    `known` has the rows of the database. There are no scores if it lacks any of the model's.
    """
    split = held_out.split
    if split is None:
        return {}
    fingerprints = np.append(split.training_fingerprints, split.test_fingerprints)
    if not np.isin(fingerprints, known.fingerprints).all():
        return {}
    examples = known.with_fingerprints(fingerprints)
    if known.cutoffs is not None:
        examples = replace(examples, cutoffs=np.append(split.training_cutoffs, split.test_cutoffs))
    inputs, test_inputs = np.split(_target_inputs(arrays, examples), [len(split.training_labels)])
    if not inputs.size:
        return {}

    predictions = [
        task.predict_with_trees(
            inputs[is_learned],
            split.training_labels[is_learned],
            test_inputs[split.test_members == member],
            n_estimators=N_TREES,
            min_samples_leaf=max(1, int(is_learned.sum() ** 0.5 / 2)),
            max_features=0.7,
            random_state=0,
        )
        for member, is_learned in enumerate(split.train_mask)
    ]
    return task.score_baseline(held_out.labels, np.concatenate(predictions), dates)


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
