"""The interface of a task: its loss, calibration, output columns, metrics and baselines.

A network gives `outputs`, [examples, n_outputs]. The task turns those of all members into
`predictions`, [examples, k], whose columns only the task interprets. `labels` hold one float for
each example: a number, or the position of a class.

`inspect` needs tasks and should start at once, so they import JAX and scikit-learn only in the
methods that use them.
"""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from relnet.array_types import Floats, Ints
from relnet.errors import RelnetError, option
from relnet.settings import LabelValue, TaskKind
from relnet.tasks.by_date import Metric, mean_within_dates

BOOTSTRAP_RESAMPLES = 30
BOOTSTRAP_ROWS = 5000

Scores = dict[str, float]


@dataclass(frozen=True)
class Task(ABC):
    """A label, and all that follows from its kind. Fitting and calibrating return a new task."""

    kind: ClassVar[TaskKind]
    headline_metrics: ClassVar[tuple[str, ...]]  # These are shown with a standard error.
    ranking_metrics: ClassVar[tuple[str, ...]] = ()  # These depend only on the order of the rows.
    # These compare rows with each other, so a forecast takes them within each cutoff.
    relative_metrics: ClassVar[tuple[str, ...]] = ()
    is_lower_better: ClassVar[bool] = False  # This holds of the headline metrics.
    explained_quantity: ClassVar[str]  # An explanation's effects are changes of this.
    smallest_effect: ClassVar[float] = 0.0  # A smaller effect is rounding, and is no reason.
    trivial_guess: ClassVar[str]  # This says in words what `trivial_prediction` predicts.
    charts: ClassVar[tuple[str, ...]]  # The report draws these.

    name: str
    classes: tuple[LabelValue, ...] = ()  # They are as stored, and the positive class is last.

    # Learning

    @property
    @abstractmethod
    def n_outputs(self) -> int:
        """The number of outputs that a network gives for each example."""

    @abstractmethod
    def fitted_to(self, labels: Floats) -> Self:
        """Return the uncalibrated task for these training labels."""

    @property
    @abstractmethod
    def loss_constants(self) -> Floats:
        """What `loss` needs of this task. As an argument, it lets all folds share one program."""

    @abstractmethod
    def scale_labels(self, labels: Floats) -> Floats:
        """Return the labels in the form that `loss` takes."""

    @staticmethod
    @abstractmethod
    def loss(outputs: Any, scaled_labels: Any, constants: Any) -> Any:
        """Return each example's training loss, in JAX."""

    @abstractmethod
    def errors(self, outputs: Floats, labels: Floats) -> Floats:
        """Return each example's error, by which rounds are compared and importance is measured."""

    @abstractmethod
    def calibrated(self, outputs: Floats, labels: Floats) -> Self:
        """Return the task with the calibration that suits these held-out examples."""

    @abstractmethod
    def strata(self, mean_labels: Floats) -> Floats | Ints:
        """Return a value for each group of examples, which folds should hold in equal shares."""

    @abstractmethod
    def as_indicators(self, labels: Floats) -> Floats:
        """Return [examples, columns] whose variance measures how much an input tells."""

    # Predicting

    @abstractmethod
    def predict(self, outputs: Floats) -> Floats:
        """Turn [members, examples, n_outputs] into the ensemble's predictions."""

    @abstractmethod
    def output_columns(self, predictions: Floats, threshold: float | None) -> dict[str, Any]:
        """Return the columns that users get for these predictions, by name."""

    def label_column(self, labels: Floats) -> Any:
        """Return labels in the form of the column `prediction`."""
        return labels

    def check_threshold(self, threshold: float | None) -> None:
        """Refuse a threshold that `output_columns` cannot apply."""
        if threshold is not None:
            raise RelnetError(
                f"{option('threshold')} needs a binary label, not {self.kind}. Leave it out."
            )

    def compact(self, predictions: Floats) -> Floats:
        """Return as much of some predictions as the report's charts need."""
        return predictions

    # Scoring

    @abstractmethod
    def metrics(self) -> dict[str, Metric]:
        """Return the metrics by name. Each takes labels and predictions."""

    def score(
        self,
        labels: Floats,
        predictions: Floats,
        dates: Ints | None = None,
        names: Collection[str] | None = None,
    ) -> Scores:
        """Return the metrics that these labels define. AUROC needs two classes, for example.

        `dates` are the cutoffs of a forecast's examples, and `names` narrows the metrics.
        """
        scores = {}
        with warnings.catch_warnings(action="ignore"):
            for name, metric in self.metrics().items():
                if names is not None and name not in names:
                    continue
                if dates is not None and name in self.relative_metrics:
                    scores[name] = mean_within_dates(metric, labels, predictions, dates)
                else:
                    scores[name] = float(metric(labels, predictions))
        return {name: value for name, value in scores.items() if np.isfinite(value)}

    def score_baseline(
        self, labels: Floats, predictions: Floats, dates: Ints | None = None
    ) -> Scores:
        """Return the metrics that mean something for a baseline."""
        return self.score(labels, predictions, dates)

    def standard_errors(
        self, labels: Floats, predictions: Floats, n_distinct: int, dates: Ints | None = None
    ) -> Scores:
        """Bootstrap the headline metrics.

        Repeated folds add predictions but no evidence, so only the `n_distinct` examples count.
        """
        size = min(n_distinct, BOOTSTRAP_ROWS)
        resamples = np.random.default_rng(0).integers(len(labels), size=(BOOTSTRAP_RESAMPLES, size))
        names = self.headline_metrics
        resampled = [
            self.score(
                labels[rows], predictions[rows], None if dates is None else dates[rows], names
            )
            for rows in resamples
        ]
        errors = {}
        for name in names:
            scores = [scores[name] for scores in resampled if name in scores]
            if len(scores) > 1:
                errors[name] = float(np.std(scores, ddof=1) * (size / n_distinct) ** 0.5)
        return errors

    def trivial_prediction(self, labels: Floats) -> Floats:
        """Return the one prediction of a model that knows these labels and nothing else."""
        no_outputs = np.zeros((1, 1, self.n_outputs))
        return self.fitted_to(labels).predict(no_outputs)[0]

    @abstractmethod
    def predict_as_last(
        self, last_labels: Floats, labels: Floats, test_last_labels: Floats
    ) -> Floats:
        """Return the predictions of a baseline that expects the same as in the last window."""

    @abstractmethod
    def predict_with_trees(
        self, inputs: Floats, labels: Floats, test_inputs: Floats, **options: Any
    ) -> Floats:
        """Fit a forest of extremely randomised trees as a baseline, and return its predictions."""

    # Explaining

    @property
    def positive(self) -> LabelValue | None:
        """The positive class, if the task has one."""
        return None

    def describe(self) -> str:
        """Return the kind of task in words, with its classes."""
        return self.kind

    @abstractmethod
    def explained_column(self, predictions: Floats) -> Ints:
        """Return for each example the column of its prediction that explanations are about."""

    @abstractmethod
    def output_direction(self, predictions: Floats) -> Floats:
        """Return for each example the change of its outputs that raises that column."""

    @abstractmethod
    def verdict(self, prediction: Floats, column: str) -> str:
        """Put one example's prediction for the label `column` into words."""
