"""Charts of the held-out predictions, and of the training that led to them."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix, precision_recall_curve, roc_curve

from relnet.array_types import Floats
from relnet.explaining.importance import Importance
from relnet.features.labels import Label
from relnet.model.held_out import HeldOut
from relnet.reporting.drawing import ACCENT, INK, MUTED, svg

POINTS, CLASSES_SHOWN, NAME_LENGTH = 600, 10, 44
REFERENCE: dict[str, Any] = {"color": MUTED, "linestyle": ":", "linewidth": 1}


class Chart(NamedTuple):
    title: str
    caption: str
    picture: Markup


def charts(label: Label, held_out: HeldOut, curve: tuple[float, ...]) -> Iterator[Chart]:
    labels, predictions = held_out.labels, held_out.predictions
    honest = "On the dotted line, a probability of 70% comes true 70% of the time."
    if label.kind == "regression":
        scatter = partial(_scatter, labels, predictions[:, 0])
        yield Chart("Predicted and actual", "The nearer the dotted line, the better.", svg(scatter))
        residuals = partial(_residuals, labels - predictions[:, 0])
        yield Chart("Residuals", "By how much the predictions miss.", svg(residuals))
    elif label.kind == "multiclass":
        confusion = partial(_confusion, label, labels, predictions[:, 0])
        yield Chart("Confusion", "Examples of the commonest classes.", svg(confusion))
        hits = partial(_calibration, labels == predictions[:, 0], predictions[:, 1])
        yield Chart("Calibration", honest, svg(hits))
    elif np.ptp(labels):
        for title, caption, draw in (
            ("ROC", "The further above the dotted line of chance, the better.", _roc),
            ("Precision and recall", "How many flagged rows are right, as more are.", _precision),
            ("Calibration", honest, _calibration),
        ):
            yield Chart(title, caption, svg(partial(draw, labels, predictions[:, 1])))
    caption = "The error on held-out examples. The marked round was the best."
    yield Chart("Training", caption, svg(partial(_training, curve)))


def importance_chart(columns: list[Importance], names: list[str]) -> Markup:
    def draw(axes: Axes) -> None:
        shortened = [n if len(n) <= NAME_LENGTH else "…" + n[1 - NAME_LENGTH :] for n in names]
        scores = [max(column.score, 0) for column in columns]
        bars = axes.barh(range(len(names)), scores, height=0.62, tick_label=shortened)
        axes.bar_label(bars, fmt="{:.1%}", padding=4, color=MUTED)
        axes.invert_yaxis()
        axes.margins(x=0.1, y=0.02)
        axes.tick_params(length=0, labelbottom=False, labelcolor=INK)
        axes.spines["bottom"].set_visible(False)

    return svg(draw, 8.8, 0.3 + 0.29 * len(names))


def _shares(axes: Axes, across: str, up: str) -> None:
    axes.set(xlabel=across, ylabel=up, xlim=(0, 1), ylim=(0, 1.02))
    axes.grid()
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))


def _roc(labels: Floats, probabilities: Floats, axes: Axes) -> None:
    axes.plot(*roc_curve(labels, probabilities)[:2])
    axes.axline((0, 0), slope=1, **REFERENCE)
    _shares(axes, "negative rows flagged", "positive rows found")


def _precision(labels: Floats, probabilities: Floats, axes: Axes) -> None:
    precision, recall, _ = precision_recall_curve(labels, probabilities, drop_intermediate=True)
    axes.plot(recall, precision)
    axes.axhline(labels.mean(), **REFERENCE)
    _shares(axes, "positive rows found", "flagged rows that are positive")


def _calibration(hits: Floats, probabilities: Floats, axes: Axes) -> None:
    bins = int(np.clip(len(hits) // 40, 3, 10))
    observed, predicted = calibration_curve(hits, probabilities, n_bins=bins, strategy="quantile")
    axes.plot(predicted, observed, marker="o", markersize=4, clip_on=False)
    axes.axline((0, 0), slope=1, **REFERENCE)
    _shares(axes, "predicted probability", "came true")


def _confusion(label: Label, labels: Floats, chosen: Floats, axes: Axes) -> None:
    common = np.sort(np.argsort(-np.bincount(labels.astype(int)))[:CLASSES_SHOWN])
    counts = confusion_matrix(labels, chosen, labels=common)
    axes.pcolormesh(counts, cmap="Blues", vmax=1.8 * counts.max())
    for (row, column), count in np.ndenumerate(counts):
        axes.text(column + 0.5, row + 0.5, str(count), ha="center", va="center", size=8)
    places, names = np.arange(len(common)) + 0.5, [str(label.classes[i])[:12] for i in common]
    axes.set_xticks(places, names, rotation=30, ha="right")
    axes.set_yticks(places, names)
    axes.set(xlabel="predicted", ylabel="actual")
    axes.invert_yaxis()


def _scatter(labels: Floats, values: Floats, axes: Axes) -> None:
    some = slice(None, None, -(-len(labels) // POINTS))
    axes.scatter(values[some], labels[some], s=9, alpha=0.4, linewidths=0)
    axes.axline((float(np.median(values)),) * 2, slope=1, **REFERENCE)
    axes.set(xlabel="predicted", ylabel="actual")


def _residuals(misses: Floats, axes: Axes) -> None:
    axes.hist(misses, 30, range=tuple(np.quantile(misses, [0.01, 0.99])), rwidth=0.9)
    axes.axvline(0, **REFERENCE)
    axes.set(xlabel="actual less predicted", ylabel="examples")


def _training(curve: tuple[float, ...], axes: Axes) -> None:
    axes.plot(range(1, len(curve) + 1), curve)
    axes.plot(np.nanargmin(curve) + 1, np.nanmin(curve), "o", color=ACCENT)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="round", ylabel="error")
    axes.grid()
