"""The tables in use and their links, in columns by distance from the target."""

from collections import defaultdict

from markupsafe import Markup
from matplotlib.axes import Axes

from relnet.plan.tree import Plan
from relnet.reporting.drawing import MUTED, svg

COLOURS = {"target": "#ffe2a8", "S1": "#d3ecd9", "S01": "#e6ddf5", "Sn": "#d3e4fa", "Su": "#e9ecef"}
NAME_LENGTH = 22


def schema_diagram(plan: Plan, classes: dict[str, list[str]], rows: dict[str, int]) -> Markup:
    levels, distances = defaultdict(list), {}
    for node in sorted(plan.root.descend(), key=lambda node: node.hops):
        if node.table not in distances and not plan.tables[node.table].is_words:
            distances[node.table] = node.hops
            levels[node.hops].append(node.table)
    tallest = max(map(len, levels.values()))
    places = {
        table: (across, (len(tables) - 1) / 2 - down)
        for across, tables in enumerate(levels.values())
        for down, table in enumerate(tables)
    }

    def draw(axes: Axes) -> None:
        boxes = {}
        for table, place in places.items():
            own = ["target"] * (table == plan.target) + classes.get(table, [])
            name = table if len(table) <= NAME_LENGTH else table[: NAME_LENGTH - 1] + "…"
            box = {"boxstyle": "round,pad=0.55", "facecolor": COLOURS[own[0]], "edgecolor": "none"}
            text = f"{name}\n{', '.join(own)} · {rows[table]:,} rows"
            boxes[table] = axes.text(
                *place,
                text,
                ha="center",
                va="center",
                bbox=box,
                size=8.5,
                linespacing=1.5,
                zorder=3,
            )
        for child, parent in dict.fromkeys((e.link.table, e.link.parent) for e in plan.edges):
            if child in places and child != parent:
                is_next = abs(places[child][0] - places[parent][0]) == 1
                arrow = {
                    "arrowstyle": "-|>",
                    "color": MUTED,
                    "connectionstyle": f"arc3,rad={0 if is_next else 0.3}",
                    "patchA": boxes[child].get_bbox_patch(),
                    "patchB": boxes[parent].get_bbox_patch(),
                }
                axes.annotate("", places[parent], places[child], arrowprops=arrow, zorder=4)
        axes.set(xlim=(-0.5, len(levels) - 0.5), ylim=(-tallest / 2, tallest / 2))
        axes.set_axis_off()

    return svg(draw, max(8.8, 1.9 * len(levels)), 0.3 + 0.8 * tallest)
