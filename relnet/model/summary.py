"""What a fit or an evaluation reports: the task as relnet understood it, and its scores."""

from dataclasses import dataclass

from relnet.features.labels import Label
from relnet.model.text import describe_summary
from relnet.plan.tree import LeftOut
from relnet.settings import LabelValue, TaskKind
from relnet.training.leaks import Giveaway


@dataclass(frozen=True)
class TaskSummary:
    target: str
    label: str
    kind: TaskKind
    classes: tuple[LabelValue, ...]
    positive: LabelValue | None
    examples: int
    left_out: tuple[LeftOut, ...]

    @classmethod
    def of(cls, target: str, label: Label, examples: int, left_out: list[LeftOut]) -> "TaskSummary":
        positive = label.classes[1] if label.kind == "binary" else None
        return cls(
            target, label.name, label.kind, label.classes, positive, examples, tuple(left_out)
        )


@dataclass(frozen=True)
class Summary:
    task: TaskSummary
    network: str
    scored_on: str  # which rows the scores come from
    scored_rows: int
    metrics: dict[str, float]
    standard_errors: dict[str, float]
    trivial: dict[str, float]  # the scores of always predicting the class shares, or the median
    giveaways: tuple[Giveaway, ...]
    curve: tuple[float, ...] = ()  # held-out error after each round of a fit
    target_only: dict[str, float] | None = None  # the scores without any linked table

    def __str__(self) -> str:
        return describe_summary(self)
