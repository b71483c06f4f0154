"""Tasks and scores in words, for a terminal."""

import html
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from relnet.errors import listing
from relnet.plan.tree import LeftOut

if TYPE_CHECKING:
    from relnet.model.summary import Summary, TaskSummary

WIDTH = 100
PATHS_SHOWN = 2


class TextRepr:
    """Prints as its text in a terminal, and in a notebook too."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f'<pre style="line-height: 1.3">{html.escape(str(self))}</pre>'


def columns(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def field(name: str, text: str) -> str:
    lines = (
        textwrap.fill(
            line, WIDTH - 10, break_long_words=False, break_on_hyphens=False, subsequent_indent="  "
        )
        for line in text.split("\n")
    )
    return f"{name:<10}" + textwrap.indent("\n".join(lines), " " * 10).lstrip()


def describe_task(task: "TaskSummary") -> str:
    classes = {
        "binary": f", positive class {task.positive}",
        "multiclass": f", {len(task.classes)} classes ({listing(map(str, task.classes))})",
        "regression": "",
    }
    return field(
        "Task", f"{task.label}: {task.kind}{classes[task.kind]}; {task.examples:,} examples"
    )


def describe_time(timing: str, undated: tuple[str, ...]) -> str:
    unprotected = f"\nno cutoff can protect these undated tables: {', '.join(undated)}"
    return field("Time", timing + unprotected * bool(undated))


def describe_left_out(left_out: Iterable[LeftOut], with_paths: bool) -> list[str]:
    by_reason = defaultdict(list)
    for item in left_out:
        if with_paths or item.what != "path":
            by_reason[item.what, item.reason].append(item.name)
    lines = []
    for (what, reason), names in by_reason.items():
        if what == "path" and len(names) > PATHS_SHOWN:
            lines.append(f"{len(names)} paths, such as {names[0]}: {reason}")
        else:
            lines.append(f"{listing(names)}: {reason}")
    return [field("Left out", "\n".join(lines))] if lines else []


def describe_summary(summary: "Summary") -> str:
    lines = [
        describe_task(summary.task),
        describe_time(summary.task.time, summary.task.undated_tables),
        *describe_left_out(summary.task.left_out, with_paths=False),
        field("Network", summary.network),
        field("Scored on", f"{summary.scored_rows:,} {summary.scored_on}"),
        "",
        f"{'':<20}{'relnet':<20}{'trivial':<12}{'target alone' if summary.target_only else ''}",
    ]
    for name, value in summary.metrics.items():
        error = summary.standard_errors.get(name)
        own = number(value) + ("" if error is None else f" ± {number(error)}")
        others = [
            scores[name]
            for scores in (summary.trivial, summary.target_only or {})
            if name in scores
        ]
        lines.append(f"{name:<20}{own:<19} " + "".join(f"{number(other):<12}" for other in others))
    return "\n".join(line.rstrip() for line in lines)


def number(value: float) -> str:
    if 0 < abs(value) < 1e-3:
        return f"{value:.1e}"
    return f"{value:,.3f}" if abs(value) < 1000 else f"{value:,.0f}"
