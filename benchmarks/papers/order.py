"""How far a prediction moves when the rows of its sets are reordered."""

from dataclasses import replace

import numpy as np

from benchmarks.papers.protocols import folds_for, training_for
from relnet.batching.walk import Walker
from relnet.features.arrays import Arrays
from relnet.features.joins import ChildIndex
from relnet.inference.predictor import Predictor
from relnet.inference.scorer import Scorer
from relnet.verbs.job import Job

ORDERS = 20


def movement(job: Job) -> list[str]:
    """Mean and largest range of a test bag's probability, and the share whose class changes."""
    fold = folds_for(job, 3)[0]
    rng = np.random.default_rng(0)
    training = training_for(job, [fold])
    ensemble = training.fit(0).ensemble
    by_order = []
    for _ in range(ORDERS):
        walker = Walker(_shuffled(job.arrays, rng), job.examples, training.network.config.max_rows)
        scorer = Scorer(training.network, walker, fold.test)
        predictor = Predictor(training.network, ensemble, walker.arrays)
        by_order.append(predictor.predict(scorer, fold.test, rng)[:, 1])
    ranges, changed = np.ptp(by_order, axis=0), np.ptp(np.round(by_order), axis=0)
    return [f"{ranges.mean():.2g}", f"{ranges.max():.2g}", f"{changed.mean():.0%}"]


def _shuffled(arrays: Arrays, rng: np.random.Generator) -> Arrays:
    edges = dict(arrays.edges)
    for edge, link in edges.items():
        if isinstance(link, ChildIndex):
            parents = np.repeat(np.arange(len(link.starts)), link.ends - link.starts)
            order = np.lexsort((rng.random(len(parents)), parents))
            edges[edge] = replace(link, rows=link.rows[np.append(order, -1)])
    return replace(arrays, edges=edges)
