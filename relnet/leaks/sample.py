"""A sample of the examples in which rare classes are well represented."""

from dataclasses import dataclass

import numpy as np

from relnet.array_types import Floats, Ints
from relnet.features.examples import Examples
from relnet.tasks.task import Task

SAMPLED_EXAMPLES = 2000
# A class gets this many examples if it has them, however rare it is.
FEWEST_PER_CLASS = 200
MOST_CLASSES = 20


@dataclass(frozen=True)
class Sample:
    """Some labelled examples, each with the number of examples that it stands for."""

    examples: Examples
    labels: Floats
    class_ids: Ints | None  # A regression has none.
    weights: Floats


def draw_sample(examples: Examples, task: Task) -> Sample:
    """Draw from each of the commonest classes in turn, or for a regression from all examples."""
    assert examples.labels is not None
    strata = examples.labels.astype(np.int32) if task.classes else np.zeros(len(examples), np.int32)
    counts = np.bincount(strata)
    commonest = np.argsort(-counts, kind="stable")[: min(MOST_CLASSES, np.count_nonzero(counts))]
    rng = np.random.default_rng(0)
    parts = []
    for stratum in commonest:
        size = max(FEWEST_PER_CLASS, SAMPLED_EXAMPLES * counts[stratum] // len(examples))
        members = np.flatnonzero(strata == stratum)
        parts.append(rng.choice(members, min(size, len(members)), replace=False))
    positions = np.concatenate(parts)
    sizes = np.array([len(part) for part in parts])
    return Sample(
        examples=examples.take(positions),
        labels=examples.labels[positions],
        class_ids=strata[positions] if task.classes else None,
        weights=np.repeat(counts[commonest] / sizes, sizes),
    )
