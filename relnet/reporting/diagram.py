"""Draw the tables in use and their links, in columns by distance from the target."""

from collections import defaultdict
from typing import NamedTuple

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.text import Text

from relnet.plan.tree import Plan
from relnet.reporting.drawing import MUTED, svg

# A table's box has the colour of its first class.
COLOURS = {"target": "#ffe2a8", "S1": "#d3ecd9", "S01": "#e6ddf5", "Sn": "#d3e4fa", "Su": "#e9ecef"}
# A table's name is cut to this many characters.
NAME_LENGTH = 22
# These sizes are in inches.
SMALLEST_WIDTH = 8.8
COLUMN_WIDTH = 1.9
ROW_HEIGHT = 0.8
MARGIN_HEIGHT = 0.3


class _Position(NamedTuple):
    """The centre of a table's box: the number of its column, and its height above the middle."""

    x: int
    y: float


def schema_diagram(plan: Plan, classes: dict[str, list[str]], rows: dict[str, int]) -> Markup:
    """Return the diagram as SVG. `classes` and `rows` hold each table's classes and row count."""
    columns = _tables_by_distance(plan)
    tallest = max(len(tables) for tables in columns)
    positions = {}
    for x, tables in enumerate(columns):
        top = (len(tables) - 1) / 2
        for rank, table in enumerate(tables):
            positions[table] = _Position(x, top - rank)

    def draw(axes: Axes) -> None:
        boxes = {}
        for table, position in positions.items():
            table_classes = classes.get(table, [])
            if table == plan.target:
                table_classes = ["target", *table_classes]
            boxes[table] = _draw_table(axes, position, table, table_classes, rows[table])
        linked_pairs = dict.fromkeys((edge.link.table, edge.link.parent) for edge in plan.edges)
        for child, parent in linked_pairs:
            if child in boxes and child != parent:
                _draw_link(axes, boxes[child], boxes[parent])
        axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(-tallest / 2, tallest / 2))
        axes.set_axis_off()

    width = max(SMALLEST_WIDTH, COLUMN_WIDTH * len(columns))
    height = MARGIN_HEIGHT + ROW_HEIGHT * tallest
    return svg(draw, width, height)


def _tables_by_distance(plan: Plan) -> list[list[str]]:
    """Group the database's tables by their fewest hops from the target, nearest first."""
    tables_by_hops = defaultdict(list)
    seen = set()
    for node in sorted(plan.root.descend(), key=lambda node: node.hops):
        if node.table not in seen and not plan.tables[node.table].is_words:
            seen.add(node.table)
            tables_by_hops[node.hops].append(node.table)
    return list(tables_by_hops.values())


def _draw_table(
    axes: Axes, position: _Position, name: str, classes: list[str], n_rows: int
) -> Text:
    if len(name) > NAME_LENGTH:
        name = name[: NAME_LENGTH - 1] + "…"
    box = {"boxstyle": "round,pad=0.55", "facecolor": COLOURS[classes[0]], "edgecolor": "none"}
    return axes.text(
        position.x,
        position.y,
        f"{name}\n{', '.join(classes)} · {n_rows:,} rows",
        ha="center",
        va="center",
        bbox=box,
        size=8.5,
        linespacing=1.5,
        zorder=3,
    )


def _draw_link(axes: Axes, child: Text, parent: Text) -> None:
    """Draw an arrow from the child's box to the parent's."""
    child_x, _ = child.get_position()
    parent_x, _ = parent.get_position()
    # Unless the two columns are neighbours, the arrow bends to avoid the boxes between its ends.
    bend = 0 if abs(child_x - parent_x) == 1 else 0.3
    arrow = {
        "arrowstyle": "-|>",
        "color": MUTED,
        "connectionstyle": f"arc3,rad={bend}",
        "patchA": child.get_bbox_patch(),
        "patchB": parent.get_bbox_patch(),
    }
    axes.annotate(
        "", xy=parent.get_position(), xytext=child.get_position(), arrowprops=arrow, zorder=4
    )
