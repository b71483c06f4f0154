"""Scores of predictions, with their uncertainty."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn import metrics

from relnet.array_types import Floats
from relnet.features.labels import Label

RESAMPLES = 30
RESAMPLED_ROWS = 5000

Scores = dict[str, float]
Metric = Callable[[Floats, Floats], float]

HEADLINES = {"binary": ("auroc", "accuracy"), "multiclass": ("accuracy",), "regression": ("mae",)}


def score(label: Label, labels: Floats, predictions: Floats) -> Scores:
    """Leaves out a metric that these labels do not define, such as AUROC with one class."""
    scores = {
        name: _quietly(metric, labels, predictions) for name, metric in _metrics(label).items()
    }
    return {name: value for name, value in scores.items() if np.isfinite(value)}


def standard_errors(
    label: Label, labels: Floats, predictions: Floats, distinct_rows: int
) -> Scores:
    """Of the headline metrics, by bootstrap. Repeated folds add predictions, but no evidence."""
    size = min(distinct_rows, RESAMPLED_ROWS)
    draws = np.random.default_rng(0).integers(len(labels), size=(RESAMPLES, size))
    errors = {}
    for name in HEADLINES[label.kind]:
        metric = _metrics(label)[name]
        scores = np.array([_quietly(metric, labels[rows], predictions[rows]) for rows in draws])
        if np.isfinite(scores).sum() > 1:
            errors[name] = float(np.nanstd(scores, ddof=1) * (size / distinct_rows) ** 0.5)
    return errors


def _quietly(metric: Metric, labels: Floats, predictions: Floats) -> float:
    with warnings.catch_warnings(action="ignore"):
        return float(metric(labels, predictions))


def _metrics(label: Label) -> dict[str, Metric]:
    if label.kind == "regression":
        return {
            "mae": lambda y, p: metrics.mean_absolute_error(y, p[:, 0]),
            "rmse": lambda y, p: metrics.root_mean_squared_error(y, p[:, 0]),
            "r2": lambda y, p: metrics.r2_score(y, p[:, 0]),
            "interval_coverage": lambda y, p: np.mean((p[:, 1] <= y) & (y <= p[:, 2])),
        }
    classes = np.arange(len(label.classes))
    ranking: dict[str, Metric] = {
        "auroc": lambda y, p: metrics.roc_auc_score(y, p[:, 1]),
        "average_precision": lambda y, p: metrics.average_precision_score(y, p[:, 1]),
    }
    return {
        "accuracy": lambda y, p: metrics.accuracy_score(y, p.argmax(axis=1)),
        **(ranking if label.kind == "binary" else {}),
        "log_loss": partial(metrics.log_loss, labels=classes),
        "brier": partial(metrics.brier_score_loss, labels=classes, pos_label=1),
    }
