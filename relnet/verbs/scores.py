"""Sum up held-out predictions."""

import numpy as np

from relnet.array_types import Floats
from relnet.model.summary import Summary
from relnet.network.design import Design
from relnet.training.folds import Positions
from relnet.training.objectives import trivial_prediction
from relnet.verbs.job import Job


def summarise(
    job: Job,
    design: Design,
    members: int,
    scored_on: str,
    scored: Positions,
    predictions: Floats,
    trained_on: Positions,
) -> Summary:
    # scikit-learn takes a second to import, so the verbs load it while the network compiles.
    from relnet.training.metrics import score, standard_errors

    assert job.examples.labels is not None
    labels, distinct = job.examples.labels[scored], len(np.unique(scored))
    trivial = trivial_prediction(job.label, job.examples.labels[trained_on])
    trivial_scores = score(job.label, labels, np.broadcast_to(trivial, predictions.shape))
    trivial_scores.pop("interval_coverage", None)
    nodes = len(list(job.arrays.plan.root.descend()))
    name = design.network + (f" with {design.cell} cells" if design.cell else "")
    size = f"{members} members" if members > 1 else "the best of its starts"
    return Summary(
        job.task,
        f"{name}: {size}, over a tree of {nodes} node{'s' * (nodes > 1)}",
        scored_on,
        distinct,
        score(job.label, labels, predictions),
        standard_errors(job.label, labels, predictions, distinct),
        trivial_scores,
        job.giveaways,
    )
