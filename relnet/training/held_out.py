"""What a model keeps of its held-out examples, for `explain` and `report`."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from relnet.array_types import Floats, Ints, Mask
from relnet.features.examples import Examples
from relnet.network.network import Weights
from relnet.training.fitting import FitResult

MAX_SAMPLE_SIZE = 4000
MAX_BASELINE_EXAMPLES = 20_000


@dataclass(frozen=True)
class HeldOutSample:
    """Some held-out examples, on which importance is measured. Each array has one entry each."""

    fingerprints: NDArray[np.uint64]
    cutoffs: Ints  # They are 0 where examples have none.
    labels: Floats
    first_outputs: Floats  # They show whether a database still gives the example the same inputs.
    # This is the network that never saw the example, among the members and validation members.
    network_ids: Ints

    def take(self, positions: Ints | slice) -> Self:
        return type(self)(**{name: array[positions] for name, array in vars(self).items()})


@dataclass(frozen=True)
class ScoredSplit:
    """The examples behind a model's scores, and a sample of those that its members learned from.

    With these, the report can put a baseline to the same test. Cutoffs are 0 where there are none.
    """

    test_fingerprints: NDArray[np.uint64]
    test_cutoffs: Ints
    test_members: Ints  # This is the member that predicted the example.
    training_fingerprints: NDArray[np.uint64]
    training_cutoffs: Ints
    training_labels: Floats
    train_mask: Mask  # This is [members, sampled examples], and true where a member learned.

    @classmethod
    def of(cls, result: FitResult, examples: Examples) -> Self:
        assert examples.labels is not None
        sizes = list(map(len, result.holdout.scored_by_member))
        train_mask = result.holdout.train_mask[: len(sizes)]
        training = np.flatnonzero(train_mask.any(axis=0))
        if len(training) > MAX_BASELINE_EXAMPLES:
            # A stride could keep in step with a forecast's cutoffs, and miss most of them.
            training = np.random.default_rng(0).choice(training, MAX_BASELINE_EXAMPLES, False)
        return cls(
            test_fingerprints=examples.fingerprints[result.scored_examples],
            test_cutoffs=_cutoffs_at(examples, result.scored_examples),
            test_members=np.repeat(np.arange(len(sizes), dtype=np.int16), sizes),
            training_fingerprints=examples.fingerprints[training],
            training_cutoffs=_cutoffs_at(examples, training),
            training_labels=examples.labels[training],
            train_mask=train_mask[:, training],
        )


@dataclass(frozen=True)
class HeldOut:
    """The evidence behind a model's scores."""

    sample: HeldOutSample
    # These are the members as they were validated, if they went on to learn from all examples.
    validation_members: list[Weights]
    labels: Floats  # This and the next cover all the examples behind the model's scores.
    predictions: Floats  # They are as `Task.compact` gives them.
    split: ScoredSplit | None  # A model of format 1 did not record it.

    @classmethod
    def of(cls, result: FitResult, examples: Examples) -> Self:
        assert examples.labels is not None
        members = result.ensemble.members
        parts = result.out_of_fold
        network_ids = np.repeat(np.arange(len(parts)), [len(part.examples) for part in parts])
        validation_members = [part.weights for part in parts]
        if all(map(_are_equal, validation_members, members)):
            validation_members = []
        else:
            network_ids += len(members)

        positions = np.concatenate([part.examples for part in parts])
        sample = HeldOutSample(
            fingerprints=examples.fingerprints[positions],
            cutoffs=_cutoffs_at(examples, positions),
            labels=examples.labels[positions],
            first_outputs=np.concatenate([part.outputs[:, 0] for part in parts]),
            network_ids=network_ids,
        )
        stride = -(-len(positions) // MAX_SAMPLE_SIZE)
        return cls(
            sample.take(slice(None, None, stride)),
            validation_members,
            examples.labels[result.scored_examples],
            result.ensemble.task.compact(result.predictions),
            ScoredSplit.of(result, examples),
        )


def _cutoffs_at(examples: Examples, positions: Ints) -> Ints:
    if examples.cutoffs is None:
        return np.zeros(len(positions), np.int64)
    return examples.cutoffs[positions]


def _are_equal(first: Weights, second: Weights) -> bool:
    return all(np.array_equal(first[name], second[name]) for name in first)
