"""What a model keeps of its held-out examples, for `explain` and `report`."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from relnet.array_types import Floats
from relnet.features.examples import Examples
from relnet.network.ensemble import Weights
from relnet.training.loop import Outcome

KEPT_EXAMPLES = 4000


@dataclass(frozen=True)
class HeldOut:
    # A sample, on which importance is measured: fingerprint, cutoff, answer, output, and
    # `judge`, the place of the network that never saw it among the members and then the spares.
    examples: NDArray[Any]
    spares: list[Weights]  # the members as they were, if they went on to learn from these
    # The examples behind the model's scores. Of several classes, only the likeliest is kept.
    labels: Floats
    predictions: Floats  # as `Objective.predict` gives them, or [examples, (class, probability)]

    @classmethod
    def of(cls, outcome: Outcome, examples: Examples, is_multiclass: bool) -> Self:
        assert examples.labels is not None
        members, unseen, predictions = outcome.fitted.members, outcome.unseen, outcome.predictions
        spares = [] if unseen[0].weights is members[0] else [own.weights for own in unseen]
        places = np.concatenate([own.examples for own in unseen])
        judges = np.repeat(np.arange(len(unseen)), [len(own.examples) for own in unseen])
        columns = {
            "fingerprint": examples.fingerprints[places],
            "cutoff": 0 * places if examples.cutoffs is None else examples.cutoffs[places],
            "answer": examples.labels[places],
            "output": np.concatenate([own.outputs[:, 0] for own in unseen]),
            "judge": judges + len(members) * bool(spares),
        }
        records = np.rec.fromarrays(
            list(columns.values()), [(n, c.dtype) for n, c in columns.items()]
        )
        if is_multiclass:
            predictions = np.stack([predictions.argmax(axis=1), predictions.max(axis=1)], axis=1)
        kept = np.array(records[:: -(-len(records) // KEPT_EXAMPLES)])
        return cls(kept, spares, examples.labels[outcome.held_out], predictions)
