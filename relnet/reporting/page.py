"""Gather what the report shows, and fill in its template."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import jinja2
import numpy as np

from relnet.display import format_number
from relnet.errors import option
from relnet.explaining.explain import explain_model, find_held_out
from relnet.explaining.importance import Importance
from relnet.explaining.reasons import find_reasons
from relnet.features.examples import Examples
from relnet.features.keys import key_texts
from relnet.inputs.base import relative_path
from relnet.leaks.label import SUSPECT_SHARE
from relnet.model.snapshot import Snapshot
from relnet.plan.tree import Plan
from relnet.reporting.baseline import target_alone
from relnet.reporting.charts import charts, importance_chart
from relnet.reporting.diagram import COLOURS, schema_diagram

MAX_COLUMNS_SHOWN = 8
MAX_REASONS = 3
MAX_CANDIDATES = 24
# The explained rows are those at these quantiles of the predictions.
EXPLAINED_QUANTILES = (0.995, 0.9, 0.1, 0.005)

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
    """Return the report on a model, as it is opened on the database that it was fitted on."""
    artifact = snapshot.artifact
    plan = artifact.plan
    task = artifact.ensemble.task
    arrays = snapshot.data.arrays
    held_out = artifact.held_out
    explanation = explain_model(snapshot.explainer, held_out)
    dates = held_out.split.test_cutoffs if held_out.split and artifact.summary.by_date else None
    alone = target_alone(arrays, snapshot.data.examples, task, held_out, dates)
    summary = replace(artifact.summary, target_only=alone)
    held_out_examples, _ = find_held_out(snapshot.explainer, held_out.sample)
    top_columns = explanation.importance[:MAX_COLUMNS_SHOWN]
    top_names = [_column_name(plan, column) for column in top_columns]
    row_counts = {name: table.n_rows for name, table in arrays.tables.items()}
    left_out = defaultdict(list)
    for item in summary.task.left_out:
        left_out[item.what, item.reason].append(item.name)
    return _template().render(
        database=database,
        model_id=model_id,
        plan=plan,
        summary=summary,
        task=summary.task,
        trivial_guess=task.trivial_guess,
        metrics={name: words for name, words in METRICS.items() if name in summary.metrics},
        alone=alone,
        has_split=held_out.split is not None,
        charts=list(charts(task, held_out, dates, summary.curve)),
        explanation=explanation,
        top_columns=top_names,
        importance=importance_chart(top_columns, top_names) if top_columns else "",
        path_scores={path.path: max(path.score, 0) for path in explanation.paths},
        diagram=schema_diagram(plan, summary.task.table_classes, row_counts),
        colours=COLOURS,
        examples=_explained_rows(snapshot, held_out_examples),
        left_out=left_out,
        suspect_share=SUSPECT_SHARE,
        option=option,
    )


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("relnet", "reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": format_number, "relative": relative_path}
    return environment.get_template("page.html")


def _column_name(plan: Plan, column: Importance) -> str:
    """Name a column by its table, or by its path where several paths reach that table."""
    n_paths = sum(node.table == column.table for node in plan.nodes)
    path = relative_path(column.path, plan.target)
    return f"{path if path and n_paths > 1 else column.table}.{column.column}"


def _explained_rows(snapshot: Snapshot, held_out: Examples) -> list[dict[str, Any]]:
    """Explain a few held-out rows, from the highest predictions to the lowest."""
    task = snapshot.artifact.ensemble.task
    examples = snapshot.data.examples
    examples = examples.take(np.flatnonzero(np.isin(examples.fingerprints, held_out.fingerprints)))
    predictions = snapshot.scores(examples.keys)
    values = predictions[np.arange(len(examples)), task.explained_column(predictions)]
    ranks = dict.fromkeys(round(share * (len(examples) - 1)) for share in EXPLAINED_QUANTILES)
    positions = np.argsort(values)[list(ranks)]
    shown = examples.take(positions)
    reasons = find_reasons(snapshot.explainer, shown, MAX_REASONS, MAX_CANDIDATES).to_pylist()
    label_column = task.name.removeprefix(f"{snapshot.artifact.plan.target}.")
    return [
        {
            "key": key,
            "verdict": task.verdict(predictions[positions[example]], label_column),
            "reasons": [reason for reason in reasons if reason["example"] == example],
        }
        for example, key in enumerate(key_texts(shown.keys).to_pylist())
    ]
