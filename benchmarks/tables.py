"""Results as Markdown."""

from collections.abc import Iterable


def print_table(title: str, header: list[str], rows: Iterable[Iterable[object]]) -> None:
    """A row at a time, as each is measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
