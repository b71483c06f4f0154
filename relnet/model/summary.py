"""What a fit or an evaluation reports: the task as relnet understood it, and its scores."""

from dataclasses import dataclass

import numpy as np

from relnet.features.examples import Examples
from relnet.features.labels import Label
from relnet.model.text import TextRepr, describe_summary
from relnet.plan.classes import table_classes
from relnet.plan.tree import LeftOut, Plan
from relnet.schema.schema import Schema
from relnet.settings import LabelValue, TaskKind
from relnet.training.leaks import SuspectedLeak


@dataclass(frozen=True)
class TaskSummary:
    target: str
    label: str
    kind: TaskKind
    classes: tuple[LabelValue, ...]
    positive: LabelValue | None
    examples: int
    left_out: tuple[LeftOut, ...]
    cutoff: str | None  # table.column
    time: str  # what was chosen about time, in words
    undated_tables: tuple[str, ...]  # which no cutoff can protect
    table_classes: dict[str, list[str]]  # S1, S01, Sn or Su, of the tables in use

    @classmethod
    def of(
        cls, schema: Schema, plan: Plan, label: Label, examples: Examples, left_out: list[LeftOut]
    ) -> "TaskSummary":
        time = plan.timing
        if plan.forecast and examples.cutoffs is not None:
            moments = np.unique(examples.cutoffs).astype("M8[us]").astype("M8[D]")
            time += f", at {len(moments)} cutoffs from {moments[0]} to {moments[-1]}"
        classes = table_classes(schema, plan.target, [edge.link for edge in plan.edges])
        return cls(
            plan.target,
            label.name,
            label.kind,
            label.classes,
            label.classes[1] if label.kind == "binary" else None,
            len(examples),
            tuple(left_out),
            str(plan.cutoff) if plan.cutoff else None,
            time,
            plan.undated_tables,
            {table: own for table, own in classes.items() if table in plan.tables},
        )


@dataclass(frozen=True, repr=False)
class Summary(TextRepr):
    task: TaskSummary
    network: str
    scored_on: str  # which rows the scores come from
    scored_rows: int
    metrics: dict[str, float]
    standard_errors: dict[str, float]
    trivial: dict[str, float]  # the scores of always predicting the class shares, or the median
    giveaways: tuple[SuspectedLeak, ...]
    curve: tuple[float, ...] = ()  # held-out error after each round of a fit
    target_only: dict[str, float] | None = None  # the scores without any linked table

    def __str__(self) -> str:
        return describe_summary(self)
