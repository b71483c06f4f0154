"""Charts of the held-out predictions, and of the training that led to them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix, precision_recall_curve, roc_curve

from relnet.array_types import Floats, Ints, Mask
from relnet.explaining.importance import Importance
from relnet.reporting.drawing import ACCENT, INK, MUTED, svg
from relnet.tasks.by_date import rankable_rows, rows_by_date
from relnet.tasks.task import Task
from relnet.training.held_out import HeldOut

MAX_POINTS = 600
CURVE_POINTS = 401
MAX_CLASSES = 10
MAX_NAME_LENGTH = 44
REFERENCE_LINE: dict[str, Any] = {"color": MUTED, "linestyle": ":", "linewidth": 1}


class Chart(NamedTuple):
    """A figure of the report."""

    title: str
    caption: str
    picture: Markup


class _Scored(NamedTuple):
    """The examples behind the scores. They have dates if they were scored within each."""

    labels: Floats
    predictions: Floats
    dates: Ints | None


class _ChartKind(NamedTuple):
    title: str
    caption: str
    draw: Callable[[Task, _Scored, Axes], None]
    caption_by_date: str = ""


def charts(
    task: Task, held_out: HeldOut, dates: Ints | None, curve: tuple[float, ...]
) -> Iterator[Chart]:
    """Yield the charts that the task asks for, and the training curve."""
    scored = _Scored(held_out.labels, held_out.predictions, dates)
    # Where all held-out labels of a date are equal, there is nothing to tell apart.
    if rankable_rows(scored.labels, dates):
        for name in task.charts:
            kind = _CHART_KINDS[name]
            caption = kind.caption if dates is None else kind.caption + kind.caption_by_date
            yield Chart(kind.title, caption, svg(partial(kind.draw, task, scored)))
    caption = "The error on held-out examples. The marked round was the best."
    yield Chart("Training", caption, svg(partial(_draw_training, curve)))


def importance_chart(columns: list[Importance], names: list[str]) -> Markup:
    """Draw a bar for each column, under the given names."""

    def draw(axes: Axes) -> None:
        scores = [max(column.score, 0) for column in columns]
        labels = list(map(_shorten, names))
        bars = axes.barh(range(len(names)), scores, height=0.62, tick_label=labels)
        axes.bar_label(bars, fmt="{:.1%}", padding=4, color=MUTED)
        axes.invert_yaxis()
        axes.margins(x=0.1, y=0.02)
        axes.tick_params(length=0, labelbottom=False, labelcolor=INK)
        axes.spines["bottom"].set_visible(False)

    return svg(draw, width=8.8, height=0.3 + 0.29 * len(names))


def _shorten(name: str) -> str:
    return name if len(name) <= MAX_NAME_LENGTH else "…" + name[1 - MAX_NAME_LENGTH :]


def _label_percent_axes(axes: Axes, xlabel: str, ylabel: str) -> None:
    axes.set(xlabel=xlabel, ylabel=ylabel, xlim=(0, 1), ylim=(0, 1.02))
    axes.grid()
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))


def _mean_curve(scored: _Scored, height_at: Callable[..., Floats]) -> tuple[Floats, Floats]:
    """Average the dates' curves with the weights of the score, which is then the area below."""
    grid = np.linspace(0, 1, CURVE_POINTS)
    parts = rankable_rows(scored.labels, scored.dates)
    heights = [height_at(grid, scored.labels[rows], scored.predictions[rows, 1]) for rows in parts]
    return grid, np.average(heights, axis=0, weights=list(map(len, parts)))


def _recall_at(false_positives: Floats, labels: Floats, probabilities: Floats) -> Floats:
    known_false_positives, recall, _ = roc_curve(labels, probabilities)
    return np.interp(false_positives, known_false_positives, recall)


def _precision_at(recall: Floats, labels: Floats, probabilities: Floats) -> Floats:
    precision, known_recall, _ = precision_recall_curve(labels, probabilities)
    # The points come by falling recall, and the last of them stands for no flagged row.
    return precision[-2::-1][np.searchsorted(known_recall[-2::-1], recall)]


def _draw_roc(task: Task, scored: _Scored, axes: Axes) -> None:
    axes.plot(*_mean_curve(scored, _recall_at))
    axes.axline((0, 0), slope=1, **REFERENCE_LINE)
    _label_percent_axes(axes, "negative rows flagged", "positive rows found")


def _draw_precision_recall(task: Task, scored: _Scored, axes: Axes) -> None:
    axes.plot(*_mean_curve(scored, _precision_at))
    rankable = np.concatenate(rankable_rows(scored.labels, scored.dates))
    axes.axhline(scored.labels[rankable].mean(), **REFERENCE_LINE)
    _label_percent_axes(axes, "positive rows found", "flagged rows that are positive")


def _draw_calibration(task: Task, scored: _Scored, axes: Axes) -> None:
    _draw_reliability(scored.labels == 1, scored.predictions[:, 1], axes)


def _draw_top_class_calibration(task: Task, scored: _Scored, axes: Axes) -> None:
    top_classes, probabilities = scored.predictions.T
    _draw_reliability(scored.labels == top_classes, probabilities, axes)


def _draw_reliability(came_true: Mask, probabilities: Floats, axes: Axes) -> None:
    n_bins = int(np.clip(len(came_true) // 40, 3, 10))
    observed, predicted = calibration_curve(
        came_true, probabilities, n_bins=n_bins, strategy="quantile"
    )
    axes.plot(predicted, observed, marker="o", markersize=4, clip_on=False)
    axes.axline((0, 0), slope=1, **REFERENCE_LINE)
    _label_percent_axes(axes, "predicted probability", "came true")


def _draw_confusion(task: Task, scored: _Scored, axes: Axes) -> None:
    commonest = np.sort(np.argsort(-np.bincount(scored.labels.astype(int)))[:MAX_CLASSES])
    counts = confusion_matrix(scored.labels, scored.predictions[:, 0], labels=commonest)
    axes.pcolormesh(counts, cmap="Blues", vmax=1.8 * counts.max())
    for (row, column), count in np.ndenumerate(counts):
        axes.text(column + 0.5, row + 0.5, str(count), ha="center", va="center", size=8)
    ticks = np.arange(len(commonest)) + 0.5
    names = [str(task.classes[class_id])[:12] for class_id in commonest]
    axes.set_xticks(ticks, names, rotation=30, ha="right")
    axes.set_yticks(ticks, names)
    axes.set(xlabel="predicted", ylabel="actual")
    axes.invert_yaxis()


def _draw_scatter(task: Task, scored: _Scored, axes: Axes) -> None:
    date_means = np.zeros(len(scored.labels))
    if scored.dates is not None:
        for rows in rows_by_date(scored.dates):
            date_means[rows] = scored.labels[rows].mean()
    values = scored.predictions[:, 0] - date_means
    labels = scored.labels - date_means
    stride = -(-len(values) // MAX_POINTS)
    axes.scatter(values[::stride], labels[::stride], s=9, alpha=0.4, linewidths=0)
    median = float(np.median(values))
    axes.axline((median, median), slope=1, **REFERENCE_LINE)
    axes.set(xlabel="predicted", ylabel="actual")


def _draw_residuals(task: Task, scored: _Scored, axes: Axes) -> None:
    residuals = scored.labels - scored.predictions[:, 0]
    axes.hist(residuals, 30, range=tuple(np.quantile(residuals, [0.01, 0.99])), rwidth=0.9)
    axes.axvline(0, **REFERENCE_LINE)
    axes.set(xlabel="actual less predicted", ylabel="examples")


def _draw_training(curve: tuple[float, ...], axes: Axes) -> None:
    axes.plot(range(1, len(curve) + 1), curve)
    axes.plot(np.nanargmin(curve) + 1, np.nanmin(curve), "o", color=ACCENT)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="round", ylabel="error")
    axes.grid()


_CALIBRATION_CAPTION = "On the dotted line, a probability of 70% comes true 70% of the time."
_MEAN_CAPTION = " This is the mean of the curves of the cutoffs."
_CHART_KINDS = {
    "roc": _ChartKind(
        "ROC", "The further above the dotted line of chance, the better.", _draw_roc, _MEAN_CAPTION
    ),
    "precision_recall": _ChartKind(
        "Precision and recall",
        "How many flagged rows are right, as more are.",
        _draw_precision_recall,
        _MEAN_CAPTION,
    ),
    "calibration": _ChartKind("Calibration", _CALIBRATION_CAPTION, _draw_calibration),
    "top_class_calibration": _ChartKind(
        "Calibration", _CALIBRATION_CAPTION, _draw_top_class_calibration
    ),
    "confusion": _ChartKind("Confusion", "Examples of the commonest classes.", _draw_confusion),
    "scatter": _ChartKind(
        "Predicted and actual",
        "The nearer the dotted line, the better.",
        _draw_scatter,
        " Both are less the actual mean at their cutoff.",
    ),
    "residuals": _ChartKind("Residuals", "By how much the predictions miss.", _draw_residuals),
}
