"""An explanation as users get it: of a whole model, or of one row."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from relnet.errors import RelnetError
from relnet.explaining.importance import Importance, Judges, PathImportance
from relnet.explaining.selection import Kind, find_kinds
from relnet.features.examples import Examples
from relnet.features.keys import key_texts
from relnet.features.labels import Label
from relnet.model.snapshot import Snapshot
from relnet.model.text import TextRepr, columns, number

REASONS, CANDIDATES = 10, 64
LINES_SHOWN, SETS_SORTED, TELLING = 12, 3, 0.005
LEAST_SHOWN = 0.0005
FEWEST_FOUND, LEAST_AGREEMENT = 3, 0.8


@dataclass(frozen=True)
class Reason:
    path: str
    table: str
    key: str | None  # of the row of `table`
    text: str
    effect: float  # how much higher the prediction is with it than without it


@dataclass(frozen=True)
class RowExplanation:
    key: str
    prediction: dict[str, Any]  # as `predict` gives it, without the key
    reasons: list[Reason]


@dataclass(frozen=True, repr=False)
class Explanation(TextRepr):
    """Of one `row`, or else of the model."""

    label: str
    predicted: str  # what the effects are changes of
    examples: int = 0  # held out, on which importance was measured
    importance: list[Importance] = field(default_factory=list)
    paths: list[PathImportance] = field(default_factory=list)
    selection: list[Kind] = field(default_factory=list)
    row: RowExplanation | None = None

    def to_table(self) -> pa.Table:
        """The row's reasons, or else the columns' importance."""
        return pa.Table.from_pylist(
            list(map(asdict, self.row.reasons if self.row else self.importance))
        )

    def __str__(self) -> str:
        if self.row:
            values = (
                f"{name} {number(value) if isinstance(value, float) else value}"
                for name, value in self.row.prediction.items()
            )
            reasons = [(f"{r.effect:+.2g}", r.text) for r in self.row.reasons]
            return "\n\n".join(
                [
                    f"{self.label} of {self.row.key}: {', '.join(values)}",
                    f"Change in {self.predicted}, against the same row without each of these:",
                    columns(reasons) or "No single row or value changes it.",
                ]
            )
        parts = [
            f"{self.label}, on {self.examples:,} held-out examples. A score is how much the error\n"
            "grows without that input, as a share of the trivial prediction's error."
        ]
        tables: dict[tuple[str, ...], list[tuple[str, ...]]] = {
            ("score", "column", "path"): [
                (f"{c.score:.3f}", f"{c.table}.{c.column}", c.path)
                for c in self.importance
                if c.score >= LEAST_SHOWN
            ],
            ("score", "path"): [
                (f"{p.score:.3f}", p.path) for p in self.paths if p.score >= LEAST_SHOWN
            ],
            ("effect", f"one more such row, on {self.predicted}"): [
                (kind.direction, f"{kind.path} with {kind.condition}") for kind in self.selection
            ],
        }
        parts += [columns([head, *rows[:LINES_SHOWN]]) for head, rows in tables.items() if rows]
        return "\n\n".join(parts if parts[1:] else [*parts, "No input lowers the error."])


def explain_row(snapshot: Snapshot, key: Any) -> Explanation:
    examples, label = snapshot.index.find([key]), snapshot.contents.label
    keys = snapshot.examples.keys.take(examples)
    found = snapshot.reasons(examples, REASONS, CANDIDATES).drop_columns(["example", "rank"])
    (prediction,) = snapshot.predict([key]).drop_columns(keys.column_names).to_pylist()
    reasons = [Reason(**reason) for reason in found.to_pylist()]
    row = RowExplanation(key_texts(keys)[0].as_py(), prediction, reasons)
    return Explanation(label.name, _predicted(label), row=row)


def explain_model(snapshot: Snapshot) -> Explanation:
    contents, subject = snapshot.contents, snapshot.subject
    examples, records = held_out_examples(snapshot)
    networks = contents.fitted.members + contents.held_out.spares
    judges = Judges(subject, examples, networks, records["judge"])
    misses, outputs = judges.outputs()[:, 0] - records["output"], records["output"]
    if np.median(np.abs(misses)) > (1 - LEAST_AGREEMENT) * outputs.std() + 1e-3:
        raise _other_database(snapshot)
    importance, paths = judges.importance()
    sets = {node.path for node in contents.plan.sets}
    telling = [path.path for path in paths if path.path in sets and path.score > TELLING]
    trials = list(subject.trials(examples))
    kinds = [
        kind for path in telling[:SETS_SORTED] for kind in find_kinds(trials, path, importance)
    ]
    label = contents.label
    return Explanation(label.name, _predicted(label), len(examples), importance, paths, kinds)


def held_out_examples(snapshot: Snapshot) -> tuple[Examples, Any]:
    """Those that this database has, with their labels and cutoffs, and the model's records."""
    records, known = snapshot.contents.held_out.examples, snapshot.examples
    records = records[np.isin(records["fingerprint"], known.fingerprints)]
    if len(records) < FEWEST_FOUND:
        raise _other_database(snapshot)
    order = np.argsort(known.fingerprints)
    examples = known.take(order[np.searchsorted(known.fingerprints[order], records["fingerprint"])])
    cutoffs = None if known.cutoffs is None else records["cutoff"]
    return replace(examples, cutoffs=cutoffs, labels=records["answer"]), records


def _other_database(snapshot: Snapshot) -> RelnetError:
    return RelnetError(
        f"The rows of {snapshot.contents.plan.target} that the model held out are not in this "
        "database as they were, so importance cannot be measured on them. Give the database that "
        "it was fitted on, or fit again. explain --row works on any."
    )


def _predicted(label: Label) -> str:
    return {
        "binary": "the probability of the positive class",
        "multiclass": "the probability of the predicted class",
        "regression": "the prediction",
    }[label.kind]
