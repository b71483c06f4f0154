"""An explanation as users get it: of a whole model, or of one row."""

from dataclasses import asdict, dataclass, field
from typing import Any

import pyarrow as pa

from relnet.display import TextRepr, format_number, format_table
from relnet.explaining.importance import Importance, PathImportance
from relnet.explaining.selection import RowSegment

MAX_LINES_SHOWN = 12
SMALLEST_SCORE_SHOWN = 0.0005


@dataclass(frozen=True)
class Reason:
    """A row of `table`, or a value, and how much higher the prediction is with it than without."""

    path: str
    table: str
    key: str | None
    text: str
    effect: float


@dataclass(frozen=True)
class RowExplanation:
    """One row's prediction, in the columns of `predict`, and its reasons, the strongest first."""

    key: str
    prediction: dict[str, Any]
    reasons: list[Reason]


@dataclass(frozen=True, repr=False)
class Explanation(TextRepr):
    """What a model rests on, or what moved one prediction. It prints as text.

    Attributes
    ----------
    label : str
        What the model predicts.
    predicted : str
        The quantity that the effects are changes of, in words.
    examples : int
        The number of held-out examples on which importance was measured.
    importance : list of Importance
        Each `column` of each `path`, with its `score`: how much the error grows when the column
        is shuffled, as a share of the trivial prediction's error. The greatest comes first.
    paths : list of PathImportance
        The same score for taking a whole path away.
    selection : list of RowSegment
        The kinds of linked rows that count most, each with its `condition` and its `effect`.
    row : RowExplanation or None
        The `prediction` and the `reasons` of the row that was asked about, if one was.

    Examples
    --------
    >>> explanation = relnet.explain("musk1.db", "model.relnet", row=1)
    >>> explanation.row.key
    '1'
    """

    label: str
    predicted: str
    examples: int = 0
    importance: list[Importance] = field(default_factory=list)
    paths: list[PathImportance] = field(default_factory=list)
    selection: list[RowSegment] = field(default_factory=list)
    row: RowExplanation | None = None

    def to_table(self) -> pa.Table:
        """Return the row's reasons, or else the columns' importance.

        Returns
        -------
        pyarrow.Table
            One row for each reason or column, the strongest first.

        Examples
        --------
        >>> relnet.explain("musk1.db", "model.relnet", row=1).to_table().column_names
        ['path', 'table', 'key', 'text', 'effect']
        """
        records = self.row.reasons if self.row else self.importance
        return pa.Table.from_pylist([asdict(record) for record in records])

    def __str__(self) -> str:
        return self._describe_row(self.row) if self.row else self._describe_model()

    def _describe_row(self, row: RowExplanation) -> str:
        values = [
            f"{name} {format_number(value) if isinstance(value, float) else value}"
            for name, value in row.prediction.items()
        ]
        reasons = [(f"{reason.effect:+.2g}", reason.text) for reason in row.reasons]
        paragraphs = [
            f"{self.label} of {row.key}: {', '.join(values)}",
            f"Change in {self.predicted}, against the same row without each of these:",
            format_table(reasons) or "No single row or value changes it.",
        ]
        return "\n\n".join(paragraphs)

    def _describe_model(self) -> str:
        introduction = (
            f"{self.label}, on {self.examples:,} held-out examples. A score is how much the error\n"
            "grows without that input, as a share of the trivial prediction's error."
        )
        rows_by_header: dict[tuple[str, ...], list[tuple[str, ...]]] = {
            ("score", "column", "path"): [
                (f"{column.score:.3f}", f"{column.table}.{column.column}", column.path)
                for column in self.importance
                if column.score >= SMALLEST_SCORE_SHOWN
            ],
            ("score", "path"): [
                (f"{path.score:.3f}", path.path)
                for path in self.paths
                if path.score >= SMALLEST_SCORE_SHOWN
            ],
            ("effect", f"one more such row, on {self.predicted}"): [
                (segment.direction, f"{segment.path} with {segment.condition}")
                for segment in self.selection
            ],
        }
        tables = [
            format_table([header, *rows[:MAX_LINES_SHOWN]])
            for header, rows in rows_by_header.items()
            if rows
        ]
        return "\n\n".join([introduction, *(tables or ["No input lowers the error."])])
