"""Sum up held-out predictions."""

import numpy as np

from relnet.array_types import Floats, Ints
from relnet.model.summary import Summary
from relnet.verbs.job import Job


def summarise(
    job: Job, n_members: int, scored_on: str, scored: Ints, predictions: Floats, trained_on: Ints
) -> Summary:
    """Score the predictions for the examples `scored`, beside a guess from those `trained_on`."""
    assert job.examples.labels is not None
    task = job.task
    labels = job.examples.labels[scored]
    n_distinct = len(np.unique(scored))
    trivial = task.trivial_prediction(job.examples.labels[trained_on])
    return Summary(
        task=job.task_summary,
        network=_describe_network(job, n_members),
        scored_on=scored_on,
        scored_rows=n_distinct,
        metrics=task.score(labels, predictions),
        standard_errors=task.standard_errors(labels, predictions, n_distinct),
        trivial=task.score_baseline(labels, np.broadcast_to(trivial, predictions.shape)),
        giveaways=job.suspected_leaks,
    )


def _describe_network(job: Job, n_members: int) -> str:
    members = f"{n_members} members" if n_members > 1 else "the best of its starts"
    n_nodes = len(job.arrays.plan.nodes)
    nodes = f"{n_nodes} nodes" if n_nodes > 1 else "1 node"
    return f"{job.architecture.describe()}: {members}, over a tree of {nodes}"
