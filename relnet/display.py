"""Lay text out for a terminal or a notebook."""

import html
import textwrap
from collections.abc import Sequence

LINE_WIDTH = 100
HEADING_WIDTH = 10


class TextRepr:
    """An object of this class prints as its `str`, in a terminal and in a notebook."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f'<pre style="line-height: 1.3">{html.escape(str(self))}</pre>'


def format_table(rows: Sequence[Sequence[str]]) -> str:
    """Align rows of cells in columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def format_section(heading: str, text: str) -> str:
    """Put a heading in the margin, and wrap the lines of a text beside it."""
    wrapper = textwrap.TextWrapper(
        LINE_WIDTH - HEADING_WIDTH,
        break_long_words=False,
        break_on_hyphens=False,
        subsequent_indent="  ",
    )
    wrapped = "\n".join(wrapper.fill(line) for line in text.split("\n"))
    return heading.ljust(HEADING_WIDTH) + textwrap.indent(wrapped, " " * HEADING_WIDTH).lstrip()


def format_number(value: float) -> str:
    """Write a score or a prediction with as many digits as a reader needs."""
    if 0 < abs(value) < 1e-3:
        return f"{value:.1e}"
    if abs(value) < 1000:
        return f"{value:,.3f}"
    return f"{value:,.0f}"
