"""Labels that are classes. Predictions are [examples, classes] probabilities."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa
import scipy  # It imports each of its parts only on first use.

from relnet.array_types import Floats, Ints
from relnet.errors import RelnetError, listing, option
from relnet.settings import LabelValue
from relnet.tasks.by_date import Metric
from relnet.tasks.task import Task

MIN_INVERSE_TEMPERATURE = 0.05
BISECTION_STEPS = 8
MOST_INDICATED_CLASSES = 20


@dataclass(frozen=True)
class Classification(Task):
    """The probabilities are softmax(log_prior + inverse_temperature * logits)."""

    smallest_effect = 1e-5
    trivial_guess = "the shares of the classes"

    log_prior: tuple[float, ...] = ()
    inverse_temperature: float = 1.0
    max_inverse_temperature: float = 4.0

    @property
    def n_outputs(self) -> int:
        """Two classes need only one output, which is the second one's logit."""
        return 1 if len(self.classes) == 2 else len(self.classes)

    def fitted_to(self, labels: Floats) -> Self:
        counts = np.bincount(labels.astype(int), minlength=len(self.classes)) + 0.5
        return type(self)(self.name, self.classes, tuple(np.log(counts / counts.sum()).tolist()))

    @property
    def loss_constants(self) -> Floats:
        return np.array(self.log_prior, np.float32)

    def scale_labels(self, labels: Floats) -> Floats:
        return labels.astype(np.float32)

    @staticmethod
    def loss(outputs: Any, scaled_labels: Any, constants: Any) -> Any:
        """Return the cross-entropy. The constants are the log prior."""
        import jax

        if outputs.shape[-1] == 1:
            logit = outputs[:, 0] + constants[1] - constants[0]
            return jax.nn.softplus(logit) - scaled_labels * logit
        one_hot = jax.nn.one_hot(scaled_labels.astype(int), len(constants))
        return -(one_hot * jax.nn.log_softmax(outputs + constants[None])).sum(axis=-1)

    def errors(self, outputs: Floats, labels: Floats) -> Floats:
        log_probabilities = scipy.special.log_softmax(self._calibrated_logits(outputs), axis=-1)
        return -log_probabilities[np.arange(len(labels)), labels.astype(int)]

    def calibrated(self, outputs: Floats, labels: Floats) -> Self:
        """Scale the temperature. The loss is convex in its inverse, so bisect on the gradient."""
        logits = self._class_logits(outputs)
        true_logits = logits[np.arange(len(labels)), labels.astype(int)]
        # This is Platt's smoothing: rows that are all separated do not justify certainty.
        doubt = 1 / (len(labels) + 2)
        observed = ((1 - doubt) * true_logits + doubt * logits.mean(axis=-1)).sum()
        low = MIN_INVERSE_TEMPERATURE
        high = self.max_inverse_temperature
        for _ in range(BISECTION_STEPS):
            middle = (low * high) ** 0.5
            probabilities = scipy.special.softmax(self.loss_constants + middle * logits, axis=-1)
            if (probabilities * logits).sum() < observed:
                low = middle
            else:
                high = middle
        return replace(self, inverse_temperature=(low * high) ** 0.5)

    def strata(self, mean_labels: Floats) -> Floats:
        return mean_labels

    def as_indicators(self, labels: Floats) -> Floats:
        _, class_ids, counts = np.unique(labels, return_inverse=True, return_counts=True)
        commonest = np.argsort(-counts)[:MOST_INDICATED_CLASSES]
        return (class_ids[:, None] == commonest).astype(float)

    def predict(self, outputs: Floats) -> Floats:
        logits = self._calibrated_logits(outputs.astype(np.float64))
        return scipy.special.softmax(logits, axis=-1).mean(axis=0)

    def label_column(self, labels: Floats) -> pa.Array:
        return self._class_values(labels.astype(int))

    def metrics(self) -> dict[str, Metric]:
        from sklearn import metrics

        class_ids = np.arange(len(self.classes))
        return {
            "accuracy": lambda y, p: np.mean(y == p.argmax(axis=1)),
            **self._ranking_metrics(),
            "log_loss": partial(metrics.log_loss, labels=class_ids),
            "brier": partial(metrics.brier_score_loss, labels=class_ids, pos_label=1),
        }

    def predict_as_last(
        self, last_labels: Floats, labels: Floats, test_last_labels: Floats
    ) -> Floats:
        """Give the shares of the classes among the examples whose last window was the same."""
        values, value_ids = np.unique(np.append(last_labels, test_last_labels), return_inverse=True)
        # One imaginary example of the overall shares keeps a rare value from giving certainty.
        counts = np.tile(self.trivial_prediction(labels), (len(values), 1))
        np.add.at(counts, (value_ids[: len(labels)], labels.astype(int)), 1)
        shares = counts / counts.sum(axis=1, keepdims=True)
        return shares[value_ids[len(labels) :]]

    def predict_with_trees(
        self, inputs: Floats, labels: Floats, test_inputs: Floats, **options: Any
    ) -> Floats:
        from sklearn.ensemble import ExtraTreesClassifier

        trees = ExtraTreesClassifier(**options).fit(inputs, labels.astype(int))
        probabilities = np.zeros((len(test_inputs), len(self.classes)))
        probabilities[:, trees.classes_] = trees.predict_proba(test_inputs)
        return probabilities

    def verdict(self, prediction: Floats, column: str) -> str:
        class_id = int(self.explained_column(prediction))
        return f"{prediction[class_id]:.0%} chance that {column} = {self.classes[class_id]}"

    def _class_logits(self, outputs: Floats) -> Floats:
        if self.n_outputs == 1:
            return np.concatenate([np.zeros_like(outputs), outputs], axis=-1)
        return outputs

    def _ranking_metrics(self) -> dict[str, Metric]:
        return {}

    def _calibrated_logits(self, outputs: Floats) -> Floats:
        return self.loss_constants + self.inverse_temperature * self._class_logits(outputs)

    def _class_values(self, class_ids: Ints) -> pa.Array:
        """Return the classes as stored. A column has one type, so mixed ones become text."""
        is_mixed = len({isinstance(value, str) for value in self.classes}) > 1
        classes = [str(value) for value in self.classes] if is_mixed else self.classes
        return pa.array(classes).take(class_ids)


@dataclass(frozen=True)
class Binary(Classification):
    """A negative and a positive class."""

    kind = "binary"
    headline_metrics = ("auroc", "accuracy")
    ranking_metrics = ("auroc", "average_precision")
    relative_metrics = ranking_metrics
    explained_quantity = "the probability of the positive class"
    charts = ("roc", "precision_recall", "calibration")

    def output_columns(self, predictions: Floats, threshold: float | None) -> dict[str, Any]:
        if threshold is None:
            class_ids = predictions.argmax(axis=1)
        else:
            class_ids = (predictions[:, 1] >= threshold).astype(int)
        return {"prediction": self._class_values(class_ids), "probability": predictions[:, 1]}

    def check_threshold(self, threshold: float | None) -> None:
        if threshold is not None and not 0 <= threshold <= 1:
            raise RelnetError(
                f"{option('threshold')} is a probability. Give one from 0 to 1, not {threshold}."
            )

    @property
    def positive(self) -> LabelValue:
        return self.classes[1]

    def describe(self) -> str:
        return f"binary, positive class {self.positive}"

    def explained_column(self, predictions: Floats) -> Ints:
        return np.ones(predictions.shape[:-1], np.intp)

    def output_direction(self, predictions: Floats) -> Floats:
        return np.ones((*predictions.shape[:-1], 1), np.float32)

    def _ranking_metrics(self) -> dict[str, Metric]:
        from sklearn import metrics

        return {
            "auroc": _auroc,
            "average_precision": lambda y, p: metrics.average_precision_score(y, p[:, 1]),
        }


@dataclass(frozen=True)
class Multiclass(Classification):
    """Any number of classes, of which none is the positive one."""

    kind = "multiclass"
    headline_metrics = ("accuracy",)
    explained_quantity = "the probability of the predicted class"
    charts = ("confusion", "top_class_calibration")

    def output_columns(self, predictions: Floats, threshold: float | None) -> dict[str, Any]:
        columns = {"prediction": self._class_values(predictions.argmax(axis=1))}
        for value, probabilities in zip(self.classes, predictions.T, strict=True):
            columns[f"probability_{value}"] = probabilities
        return columns

    def compact(self, predictions: Floats) -> Floats:
        """Keep only [examples, (likeliest class, its probability)]."""
        return np.stack([predictions.argmax(axis=1), predictions.max(axis=1)], axis=1)

    def describe(self) -> str:
        return f"multiclass, {len(self.classes)} classes ({listing(map(str, self.classes))})"

    def explained_column(self, predictions: Floats) -> Ints:
        return predictions.argmax(axis=-1)

    def output_direction(self, predictions: Floats) -> Floats:
        """Return the gradient of the likeliest class's log-probability."""
        one_hot = np.eye(len(self.classes), dtype=np.float32)[self.explained_column(predictions)]
        return (one_hot - predictions.astype(np.float32))[..., -self.n_outputs :]


def _auroc(labels: Floats, predictions: Floats) -> float:
    """Return how often a positive example scores above a negative one. A tie counts as a half.

    scikit-learn's takes too long for a bootstrap within each of hundreds of dates.
    """
    negatives = np.sort(predictions[labels == 0, 1])
    positives = predictions[labels == 1, 1]
    if len(negatives) == 0 or len(positives) == 0:
        return np.nan
    n_below = np.searchsorted(negatives, positives, side="left")
    n_not_above = np.searchsorted(negatives, positives, side="right")
    return float((n_below + n_not_above).mean() / (2 * len(negatives)))
