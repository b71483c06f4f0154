"""Labels that are numbers. Predictions are [examples, (value, lower, upper)]."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from relnet.array_types import Floats, Ints
from relnet.display import format_number
from relnet.tasks.by_date import Metric
from relnet.tasks.task import Scores, Task

HUBER_WIDTH = 0.25
# In the labels' mean deviation, no label counts for more than this many ordinary deviations.
MAX_DEVIATIONS = 20
N_STRATA = 5
# The hyperbolic sine of anything larger would only be a wild extrapolation.
MAX_SCALED_OUTPUT = 40


@dataclass(frozen=True)
class Regression(Task):
    """The outputs are a value and two quantiles, on a scale that compresses far-out labels:

        scaled label = linear_range * asinh((label - median) / (deviation * linear_range))

    The quantiles are widened by `margin` to cover held-out labels (Romano et al. 2019).
    """

    kind = "regression"
    headline_metrics = ("mae",)
    relative_metrics = ("r2",)
    is_lower_better = True
    explained_quantity = "the prediction"
    trivial_guess = "the median"
    charts = ("scatter", "residuals")

    median: float = 0.0
    deviation: float = 1.0
    margin: float = 0.0
    linear_range: float = 3.0
    coverage: float = 0.9

    @property
    def n_outputs(self) -> int:
        return 3

    def fitted_to(self, labels: Floats) -> Self:
        median = float(np.median(labels))
        deviations = np.abs(labels - median)
        if not deviations.any():
            return replace(self, median=median, deviation=1.0, margin=0.0)
        ordinary = np.quantile(deviations[deviations > 0], 0.9)
        deviation = float(np.minimum(deviations, MAX_DEVIATIONS * ordinary).mean())
        return replace(self, median=median, deviation=deviation, margin=0.0)

    @property
    def loss_constants(self) -> Floats:
        return np.array([(1 - self.coverage) / 2, (1 + self.coverage) / 2], np.float32)

    def scale_labels(self, labels: Floats) -> Floats:
        in_ranges = (labels - self.median) / (self.deviation * self.linear_range)
        return (self.linear_range * np.arcsinh(in_ranges)).astype(np.float32)

    @staticmethod
    def loss(outputs: Any, scaled_labels: Any, constants: Any) -> Any:
        """Add the value's pseudo-Huber loss to the pinball losses at the levels `constants`."""
        import jax.numpy as jnp

        residuals = scaled_labels[:, None] - outputs
        levels = constants[None]
        pinball = jnp.maximum(levels * residuals[:, 1:], (levels - 1) * residuals[:, 1:])
        return _pseudo_huber(residuals[:, 0]) + pinball.sum(axis=-1)

    def errors(self, outputs: Floats, labels: Floats) -> Floats:
        return _pseudo_huber(self.scale_labels(labels) - outputs[:, 0])

    def calibrated(self, outputs: Floats, labels: Floats) -> Self:
        scaled_labels = self.scale_labels(labels)
        outside = np.maximum(outputs[:, 1] - scaled_labels, scaled_labels - outputs[:, 2])
        level = min(1.0, self.coverage * (1 + 1 / len(labels)))
        return replace(self, margin=float(np.quantile(outside, level)))

    def strata(self, mean_labels: Floats) -> Ints:
        inner_edges = np.quantile(mean_labels, np.linspace(0, 1, N_STRATA + 1)[1:-1])
        return np.searchsorted(inner_edges, mean_labels)

    def as_indicators(self, labels: Floats) -> Floats:
        """Return the labels' ranks, so that a few far-out labels do not decide."""
        _, value_ids, counts = np.unique(labels, return_inverse=True, return_counts=True)
        mean_ranks = np.cumsum(counts) - counts / 2
        return mean_ranks[value_ids, None]

    def predict(self, outputs: Floats) -> Floats:
        value, lower, upper = outputs.astype(np.float64).mean(axis=0).T
        lower = np.minimum(lower - self.margin, value)
        upper = np.maximum(upper + self.margin, value)
        scaled = np.stack([value, lower, upper], axis=-1) / self.linear_range
        in_ranges = np.sinh(np.clip(scaled, -MAX_SCALED_OUTPUT, MAX_SCALED_OUTPUT))
        return self.median + self.deviation * self.linear_range * in_ranges

    def output_columns(self, predictions: Floats, threshold: float | None) -> dict[str, Any]:
        return dict(zip(("prediction", "lower", "upper"), predictions.T, strict=True))

    def metrics(self) -> dict[str, Metric]:
        from sklearn import metrics

        return {
            "mae": lambda y, p: metrics.mean_absolute_error(y, p[:, 0]),
            "rmse": lambda y, p: metrics.root_mean_squared_error(y, p[:, 0]),
            "r2": lambda y, p: metrics.r2_score(y, p[:, 0]),
            "interval_coverage": lambda y, p: np.mean((p[:, 1] <= y) & (y <= p[:, 2])),
        }

    def score_baseline(
        self, labels: Floats, predictions: Floats, dates: Ints | None = None
    ) -> Scores:
        scores = self.score(labels, predictions, dates)
        del scores["interval_coverage"]  # No baseline has an interval.
        return scores

    def predict_as_last(
        self, last_labels: Floats, labels: Floats, test_last_labels: Floats
    ) -> Floats:
        """Repeat the last window's value, or give the median where it has none."""
        values = np.where(np.isfinite(test_last_labels), test_last_labels, np.median(labels))
        return np.tile(values[:, None], self.n_outputs)

    def predict_with_trees(
        self, inputs: Floats, labels: Floats, test_inputs: Floats, **options: Any
    ) -> Floats:
        from sklearn.ensemble import ExtraTreesRegressor

        values = ExtraTreesRegressor(**options).fit(inputs, labels).predict(test_inputs)
        return np.tile(values[:, None], self.n_outputs)

    def explained_column(self, predictions: Floats) -> Ints:
        return np.zeros(predictions.shape[:-1], np.intp)

    def output_direction(self, predictions: Floats) -> Floats:
        return np.eye(self.n_outputs, dtype=np.float32)[self.explained_column(predictions)]

    def verdict(self, prediction: Floats, column: str) -> str:
        value, lower, upper = map(format_number, prediction)
        return f"{value} ({self.coverage:.0%} between {lower} and {upper})"


def _pseudo_huber(residuals: Any) -> Any:
    """Return an absolute value that is smooth around 0, in NumPy or in JAX."""
    return (residuals**2 + HUBER_WIDTH**2) ** 0.5 - HUBER_WIDTH
