"""BP-MIP under its paper's protocol, and the baseline that the paper compares it with."""

import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.papers.protocols import training_for
from relnet.array_types import Floats
from relnet.features.joins import ChildIndex
from relnet.papers.architectures import BPMIP_EPOCHS, BPMIP_LEARNING_RATE, BPMIP_WIDTH
from relnet.training.defaults import MEMBERS
from relnet.training.folds import Fold
from relnet.verbs.job import Job

EPOCHS = np.arange(10, BPMIP_EPOCHS + 1, 10)


def accuracy_by_epoch(job: Job, folds: list[Fold]) -> Floats:
    """[folds, networks, EPOCHS]: test accuracy of five networks that learn from all nine folds."""
    assert job.examples.labels is not None
    training = training_for(job, folds)
    train_mask = np.ones((MEMBERS, len(job.examples)), bool)
    curves = []
    for fold_number, fold in enumerate(folds):
        loop = training.start(fold_number)
        states = loop.initial_states
        test_batches = [loop.data.scoring_batches(fold.test)] * MEMBERS
        test_labels = job.examples.labels[fold.test]
        epochs = [0.0]
        accuracies = []
        while epochs[-1] < BPMIP_EPOCHS:
            states = loop.train_round(states, train_mask)
            epochs.append(loop.n_examples_seen / len(fold.training))
            outputs = np.hstack(loop.outputs(states, test_batches)).T
            accuracies.append(100 * ((outputs >= 0) == test_labels).mean(axis=1))
        curves.append(np.array(accuracies)[np.searchsorted(epochs[1:], EPOCHS)].T)
    return np.array(curves)


def as_published(curves: Floats) -> Floats:
    """The best of the five networks in each fold, judged on that fold's test rows."""
    return curves.max(axis=1).mean(axis=0)


def draw_curves(curves: dict[str, Floats], path: Path) -> None:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    for axes, (name, found) in zip(figure.subplots(1, 2, sharey=True), curves.items(), strict=True):
        axes.plot(EPOCHS, as_published(found), label="best of five, chosen on the test fold")
        axes.plot(EPOCHS, found.mean(axis=(0, 1)), label="mean of five")
        if name == "musk1":
            axes.plot(350, 83.8, "k*", markersize=10, label="Zhou and Zhang's figure")
            axes.set_ylabel("ten-fold accuracy, %")
            axes.legend(loc="lower right")
        axes.set(title=f"BP-MIP on {name.title()}", xlabel="epoch", ylim=(50, 100))
        axes.grid(alpha=0.3)
    figure.savefig(path, dpi=110)


def instance_backpropagation(job: Job, folds: list[Fold]) -> float:
    """Every instance carries its bag's label, and a bag is positive if any instance is."""
    (node,), labels = job.arrays.plan.root.children, job.examples.labels
    link = node.edge and job.arrays.edges[node.edge]
    assert isinstance(link, ChildIndex) and labels is not None
    example_of_row = np.argsort(job.examples.rows)
    bags = np.repeat(example_of_row, (link.ends - link.starts)[:-1])
    instances, right = job.arrays.tables[node.table].numbers[link.rows[:-1]], 0
    for fold in folds:
        network = MLPClassifier(
            [BPMIP_WIDTH],
            "logistic",
            solver="sgd",
            learning_rate_init=BPMIP_LEARNING_RATE,
            batch_size=32,
            max_iter=50,
            random_state=0,
        )
        model, trains = make_pipeline(StandardScaler(), network), np.isin(bags, fold.training)
        with warnings.catch_warnings(action="ignore"):
            model.fit(instances[trains], labels[bags[trains]])
        positive = np.bincount(bags, model.predict(instances)) > 0
        right += int((positive[fold.test] == labels[fold.test]).sum())
    return 100 * right / len(labels)
