"""Gather what the report shows, and fill in its template."""

from collections import Counter, defaultdict
from typing import Any

import jinja2
import numpy as np

from relnet.explaining.wording import relative
from relnet.features.keys import key_texts
from relnet.model.explanation import explain_model, held_out_examples
from relnet.model.snapshot import Snapshot
from relnet.model.text import number
from relnet.reporting.baseline import target_alone
from relnet.reporting.charts import charts, importance_chart
from relnet.reporting.diagram import COLOURS, schema_diagram
from relnet.training.leaks import TELLING

COLUMNS_SHOWN, REASONS, CANDIDATES = 8, 3, 24
SHOWN_QUANTILES = (0.995, 0.9, 0.1, 0.005)

METRICS = {
    "auroc": ("AUROC", "How often a positive row scores above a negative one"),
    "accuracy": ("Accuracy", "The share of predictions that are right"),
    "average_precision": ("Average precision", "How well positive rows are put first"),
    "log_loss": ("Log loss", "The error of the probabilities; lower is better"),
    "brier": ("Brier score", "Their squared error; lower is better"),
    "mae": ("Mean absolute error", "How far off a prediction is, on average"),
    "rmse": ("Root mean squared error", "The same, with more weight on large misses"),
    "r2": ("R²", "The share of the variation that is explained"),
    "interval_coverage": ("Interval coverage", "How often the 90% interval holds the true value"),
}


def render(snapshot: Snapshot, database: str, model_id: str) -> str:
    contents, explanation = snapshot.contents, explain_model(snapshot)
    plan, summary = contents.plan, contents.summary
    examples, _ = held_out_examples(snapshot)
    columns = explanation.importance[:COLUMNS_SHOWN]
    visits = Counter(node.table for node in plan.root.descend())
    places = (relative(c.path, plan.target) if visits[c.table] > 1 else c.table for c in columns)
    names = [f"{place or c.table}.{c.column}" for place, c in zip(places, columns, strict=True)]
    rows = {name: len(table.numbers) - 1 for name, table in snapshot.arrays.tables.items()}
    left_out = defaultdict(list)
    for item in summary.task.left_out:
        left_out[item.what, item.reason].append(item.name)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("relnet", "reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "relative": relative}
    return environment.get_template("page.html").render(
        database=database,
        model_id=model_id,
        plan=plan,
        summary=summary,
        task=summary.task,
        metrics={name: words for name, words in METRICS.items() if name in summary.metrics},
        alone=target_alone(snapshot.arrays, examples, contents.label),
        charts=list(charts(contents.label, contents.held_out, summary.curve)),
        explanation=explanation,
        top_columns=names,
        importance=importance_chart(columns, names) if columns else "",
        path_scores={path.path: max(path.score, 0) for path in explanation.paths},
        diagram=schema_diagram(plan, summary.task.table_classes, rows),
        colours=COLOURS,
        examples=_explained(snapshot, np.unique(examples.fingerprints)),
        left_out=left_out,
        telling=TELLING,
    )


def _explained(snapshot: Snapshot, among: Any) -> list[dict[str, Any]]:
    """A few rows, from the highest predictions to the lowest."""
    rows = np.flatnonzero(np.isin(snapshot.examples.fingerprints, among))
    predictions, label = snapshot.scores(snapshot.examples.keys.take(rows)), snapshot.contents.label
    watched = {"regression": predictions[:, 0], "binary": predictions[:, 1]}
    values = watched.get(label.kind, predictions.max(axis=1))
    ranks = dict.fromkeys(round(share * (len(rows) - 1)) for share in SHOWN_QUANTILES)
    chosen = np.argsort(values)[list(ranks)]
    reasons = snapshot.reasons(rows[chosen], REASONS, CANDIDATES).to_pylist()
    keys = key_texts(snapshot.examples.keys.take(rows[chosen])).to_pylist()

    column = label.name.removeprefix(f"{snapshot.contents.plan.target}.")

    def verdict(row: int) -> str:
        if label.kind == "regression":
            return "{} (90% between {} and {})".format(*map(number, predictions[row]))
        name = label.classes[1 if label.kind == "binary" else predictions[row].argmax()]
        return f"{values[row]:.0%} chance that {column} = {name}"

    return [
        {"key": key, "verdict": verdict(row), "reasons": [r for r in reasons if r["example"] == i]}
        for i, (key, row) in enumerate(zip(keys, chosen, strict=True))
    ]
