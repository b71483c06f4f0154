"""For each kind of label: the loss, the calibration, and predictions from a network's outputs.

Predictions are [examples, classes] probabilities, or [examples, (value, lower, upper)].
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import log_softmax, softmax

from relnet.array_types import Floats
from relnet.features.labels import Label

COVERAGE = 0.9
LEAST_SHARPNESS = 0.05
HUBER_WIDTH = 0.25
LINEAR_REACH = 3.0  # mean deviations from the median, beyond which labels are compressed


@dataclass(frozen=True)
class Classification:
    """probabilities = softmax(log prior + sharpness * outputs). Two classes need one output."""

    log_prior: tuple[float, ...]
    sharpness: float = 1.0
    most_sharpness: float = 4.0

    @property
    def outputs(self) -> int:
        return 1 if len(self.log_prior) == 2 else len(self.log_prior)

    @property
    def constants(self) -> Floats:
        return np.array(self.log_prior, np.float32)

    def targets(self, labels: Floats) -> Floats:
        return labels.astype(np.float32)

    @staticmethod
    def loss(outputs: Array, targets: Array, log_prior: Array) -> Array:
        if outputs.shape[-1] == 1:
            logit = outputs[:, 0] + log_prior[1] - log_prior[0]
            return jax.nn.softplus(logit) - targets * logit
        chosen = jax.nn.one_hot(targets.astype(int), len(log_prior))
        return -(chosen * jax.nn.log_softmax(outputs + log_prior[None])).sum(axis=-1)

    def errors(self, outputs: Floats, labels: Floats) -> Floats:
        return -log_softmax(self._logits(outputs), axis=-1)[
            np.arange(len(labels)), labels.astype(int)
        ]

    def calibrated(self, outputs: Floats, labels: Floats) -> Self:
        """Temperature scaling. The loss is convex in the sharpness, so bisect on its slope."""
        outputs = self._padded(outputs)
        own = outputs[np.arange(len(labels)), labels.astype(int)]
        # Platt's smoothing: rows that are all separated do not justify certainty.
        doubt = 1 / (len(labels) + 2)
        wanted = ((1 - doubt) * own + doubt * outputs.mean(axis=-1)).sum()
        low, high = LEAST_SHARPNESS, self.most_sharpness
        for _ in range(8):
            middle = (low * high) ** 0.5
            expected = (softmax(self.constants + middle * outputs, axis=-1) * outputs).sum()
            low, high = (middle, high) if expected < wanted else (low, middle)
        return replace(self, sharpness=(low * high) ** 0.5)

    def predict(self, outputs: Floats) -> Floats:
        """From [members, examples, outputs]."""
        return softmax(self._logits(outputs.astype(np.float64)), axis=-1).mean(axis=0)

    def _logits(self, outputs: Floats) -> Floats:
        return self.constants + self.sharpness * self._padded(outputs)

    def _padded(self, outputs: Floats) -> Floats:
        return outputs if self.outputs > 1 else np.concatenate([0 * outputs, outputs], axis=-1)


@dataclass(frozen=True)
class Regression:
    """The outputs are a value and two quantiles, on a scale that compresses far-out labels.

    The quantiles are widened by `margin` to cover held-out labels (Romano et al. 2019).
    """

    median: float
    deviation: float
    margin: float = 0.0

    @property
    def outputs(self) -> int:
        return 3

    @property
    def constants(self) -> Floats:
        return np.array([(1 - COVERAGE) / 2, (1 + COVERAGE) / 2], np.float32)

    def targets(self, labels: Floats) -> Floats:
        reaches = (labels - self.median) / (self.deviation * LINEAR_REACH)
        return (LINEAR_REACH * np.arcsinh(reaches)).astype(np.float32)

    @staticmethod
    def loss(outputs: Array, targets: Array, levels: Array) -> Array:
        misses = targets[:, None] - outputs
        pinball = jnp.maximum(levels[None] * misses[:, 1:], (levels[None] - 1) * misses[:, 1:])
        return _smooth_absolute(misses[:, 0]) + pinball.sum(axis=-1)

    def errors(self, outputs: Floats, labels: Floats) -> Floats:
        return _smooth_absolute(self.targets(labels) - outputs[:, 0])

    def calibrated(self, outputs: Floats, labels: Floats) -> Self:
        targets = self.targets(labels)
        outside = np.maximum(outputs[:, 1] - targets, targets - outputs[:, 2])
        share = min(1.0, COVERAGE * (1 + 1 / len(labels)))
        return replace(self, margin=float(np.quantile(outside, share)))

    def predict(self, outputs: Floats) -> Floats:
        value, lower, upper = outputs.astype(np.float64).mean(axis=0).T
        ordered = [
            value,
            np.minimum(lower - self.margin, value),
            np.maximum(upper + self.margin, value),
        ]
        reaches = np.sinh(np.clip(np.stack(ordered, axis=-1) / LINEAR_REACH, -40, 40))
        return self.median + self.deviation * LINEAR_REACH * reaches


Objective = Classification | Regression


def objective_for(label: Label, labels: Floats, network: str) -> Objective:
    """Uncalibrated, from the training labels."""
    if network == "bpmip":
        # Its outputs gather close around 0.5, which must stay the threshold.
        return Classification((np.log(0.5).item(),) * 2, most_sharpness=1000.0)
    if label.kind != "regression":
        counts = np.bincount(labels.astype(int), minlength=len(label.classes)) + 0.5
        return Classification(tuple(np.log(counts / counts.sum()).tolist()))
    median = float(np.median(labels))
    deviations = np.abs(labels - median)
    ordinary = np.quantile(deviations[deviations > 0], 0.9) if deviations.any() else 1.0
    return Regression(median, float(np.minimum(deviations, 20 * ordinary).mean()) or 1.0)


def trivial_prediction(label: Label, labels: Floats) -> Floats:
    """The class shares, or the median."""
    objective = objective_for(label, labels, "auto")
    return objective.predict(np.zeros((1, 1, objective.outputs)))[0]


def _smooth_absolute(misses: Any) -> Any:
    return (misses**2 + HUBER_WIDTH**2) ** 0.5 - HUBER_WIDTH
