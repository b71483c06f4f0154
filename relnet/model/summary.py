"""What a fit or an evaluation reports: the task as relnet understood it, and its scores."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from relnet.display import TextRepr, format_number, format_section, format_table
from relnet.errors import listing
from relnet.features.examples import Examples
from relnet.leaks.label import SuspectedLeak
from relnet.plan.classes import table_classes
from relnet.plan.tree import LeftOut, Plan
from relnet.schema.schema import Schema
from relnet.settings import LabelValue, TaskKind
from relnet.tasks.kinds import TASK_KINDS
from relnet.tasks.task import Scores, Task

# Where more paths than this are left out for one reason, only the first is named.
MAX_PATHS_NAMED = 2
# The text shows this many of a forecast's latest dates.
MAX_DATES_SHOWN = 6
# A lead over a baseline of fewer standard errors than this may be chance.
CLEAR_LEAD = 2


@dataclass(frozen=True)
class TaskSummary:
    """The task as relnet understood it."""

    target: str
    label: str
    kind: TaskKind
    classes: tuple[LabelValue, ...]
    positive: LabelValue | None
    examples: int
    left_out: tuple[LeftOut, ...]
    cutoff: str | None  # This is written as table.column.
    time: str  # This says in words what was chosen about time.
    undated_tables: tuple[str, ...]  # No cutoff can protect these.
    table_classes: dict[str, list[str]]  # Each table in use is S1, S01, Sn or Su.
    label_parent: str | None = None  # Rows that share this column share their label.

    @classmethod
    def of(
        cls, schema: Schema, plan: Plan, task: Task, examples: Examples, left_out: list[LeftOut]
    ) -> "TaskSummary":
        time = plan.timing
        if plan.forecast and examples.cutoffs is not None:
            days = np.unique(examples.cutoffs).astype("M8[us]").astype("M8[D]")
            choice, *reasons = time.split("\n")
            cutoffs = f"{len(days)} cutoffs from {days[0]} to {days[-1]}"
            time = "\n".join([f"{choice}, at {cutoffs}", *reasons])
        if examples.unread_labels:
            unread = LeftOut("rows", examples.unread_labels, "the label cannot be read")
            left_out = [unread, *left_out]
        classes = table_classes(schema, plan.target, [edge.link for edge in plan.edges])
        return cls(
            target=plan.target,
            label=task.name,
            kind=task.kind,
            classes=task.classes,
            positive=task.positive,
            examples=len(examples),
            left_out=tuple(left_out),
            cutoff=str(plan.cutoff) if plan.cutoff else None,
            time=time,
            undated_tables=plan.undated_tables,
            table_classes={table: classes[table] for table in classes if table in plan.tables},
            label_parent=examples.label_parent,
        )


@dataclass(frozen=True)
class DateScores:
    """A forecast's headline scores at one cutoff, without those that its labels do not define."""

    date: str
    examples: int
    metrics: Scores
    trivial: Scores
    last_window: Scores


@dataclass(frozen=True, repr=False)
class Summary(TextRepr):
    """A task, and the scores of relnet and of the baselines on it."""

    task: TaskSummary
    network: str
    scored_on: str  # This says which rows the scores come from.
    scored_rows: int
    metrics: Scores
    standard_errors: Scores
    trivial: Scores  # These are the scores of always predicting the class shares, or the median.
    giveaways: tuple[SuspectedLeak, ...]
    curve: tuple[float, ...] = ()  # This is the held-out error after each round of a fit.
    target_only: Scores | None = None  # These are the scores without any linked table.
    last_window: Scores | None = None  # These are the scores of expecting the last window again.
    by_date: tuple[DateScores, ...] = ()  # Only a forecast has them.

    @property
    def headline(self) -> str:
        """The metric by which relnet is compared with the baselines."""
        names = TASK_KINDS[self.task.kind].headline_metrics
        return next(name for name in names if name in self.metrics)

    @property
    def unbeaten(self) -> list[str]:
        """A sentence for each baseline that relnet does not beat, or not by more than chance."""
        name = self.headline
        sign = -1 if TASK_KINDS[self.task.kind].is_lower_better else 1
        baselines = {
            "the trivial guess": self.trivial,
            '"the same as the last window"': self.last_window,
            f"{self.task.target} alone": self.target_only,
        }
        sentences = []
        for baseline, scores in baselines.items():
            if not scores or name not in scores:
                continue
            lead = sign * (self.metrics[name] - scores[name])
            score = format_number(self.metrics[name])
            figures = f"{name} {score} against {format_number(scores[name])}"
            if lead <= 0:
                sentences.append(f"relnet does not beat {baseline}: {figures}.")
            elif lead < CLEAR_LEAD * self.standard_errors.get(name, 0):
                sentences.append(
                    f"relnet does not beat {baseline} by more than its margin of error: {figures}."
                )
        return sentences

    @property
    def within_dates(self) -> list[str]:
        """The metrics that were taken within each cutoff, and then averaged."""
        names = TASK_KINDS[self.task.kind].relative_metrics if self.by_date else ()
        return [name for name in names if name in self.metrics]

    def __str__(self) -> str:
        lines = [
            describe_task(self.task),
            describe_time(self.task.time, self.task.undated_tables),
            *describe_left_out(self.task.left_out, with_paths=False),
            format_section("Network", self.network),
            format_section("Scored on", f"{self.scored_rows:,} {self.scored_on}"),
            "",
            *self._score_lines(),
        ]
        if self.by_date:
            lines += ["", self._date_section()]
        if self.unbeaten:
            lines += ["", format_section("Beware", "\n".join(self.unbeaten))]
        return "\n".join(line.rstrip() for line in lines)

    def _date_section(self) -> str:
        name = self.headline
        shown = self.by_date[-MAX_DATES_SHOWN:]
        rows = [["cutoff", "examples", name, "trivial", "last window"]]
        for date in shown:
            columns = (date.metrics, date.trivial, date.last_window)
            cells = [format_number(scores[name]) if name in scores else "-" for scores in columns]
            rows.append([date.date, f"{date.examples:,}", *cells])
        lines = [format_table(rows)]
        if len(shown) < len(self.by_date):
            lines.append(f"these are the latest {len(shown)} of {len(self.by_date)} cutoffs")
        if self.within_dates:
            lines.append(f"above, each cutoff is scored apart for {listing(self.within_dates)}")
        return format_section("By date", "\n".join(lines))

    def _score_lines(self) -> list[str]:
        baselines = {"trivial": self.trivial}
        if self.last_window:
            baselines["last window"] = self.last_window
        if self.target_only:
            baselines["target alone"] = self.target_only
        lines = [_score_line("", "relnet", baselines)]
        for name, value in self.metrics.items():
            score = format_number(value)
            if name in self.standard_errors:
                score += f" ± {format_number(self.standard_errors[name])}"
            others = [format_number(s[name]) if name in s else "" for s in baselines.values()]
            lines.append(_score_line(name, score, others))
        return lines


def describe_task(task: TaskSummary) -> str:
    """Return the section that names the label, its kind and the number of examples."""
    kind = TASK_KINDS[task.kind](task.label, task.classes).describe()
    text = f"{task.label}: {kind}; {task.examples:,} examples"
    if task.label_parent:
        text += f"\nthe label belongs to {task.label_parent}, so rows that share it stay together"
    return format_section("Task", text)


def describe_time(timing: str, undated_tables: tuple[str, ...]) -> str:
    """Return the section that says what was chosen about time."""
    if undated_tables:
        timing += f"\nno cutoff can protect these undated tables: {', '.join(undated_tables)}"
    return format_section("Time", timing)


def describe_left_out(left_out: Iterable[LeftOut], with_paths: bool) -> list[str]:
    """Return the section that lists what is no input, or no section if there is nothing."""
    names_by_reason = defaultdict(list)
    for item in left_out:
        if with_paths or item.what != "path":
            names_by_reason[item.what, item.reason].append(item.name)
    lines = []
    for (what, reason), names in names_by_reason.items():
        if what == "path" and len(names) > MAX_PATHS_NAMED:
            lines.append(f"{len(names)} paths, such as {names[0]}: {reason}")
        elif what == "source":
            # Nothing else tells the user that these exist, so every one is named.
            lines.append(f"{', '.join(names)}: {reason}")
        else:
            lines.append(f"{listing(names)}: {reason}")
    return [format_section("Left out", "\n".join(lines))] if lines else []


def _score_line(metric: str, score: str, baseline_scores: Iterable[str]) -> str:
    return f"{metric:<20}{score:<19} " + "".join(f"{other:<11} " for other in baseline_scores)
