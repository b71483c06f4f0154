"""The look that all figures share, and their way into the page."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK, MUTED, FAINT, ACCENT = "#1c2733", "#66727f", "#dfe4ea", "#1f62b5"
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "relnet",
    "text.parse_math": False,  # a $ in a name is only a $
    "font.size": 9.5,
    "text.color": INK,
    "axes.edgecolor": FAINT,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#eef1f4",
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "lines.color": ACCENT,
    "axes.prop_cycle": f"cycler(color=['{ACCENT}'])",
    "legend.frameon": False,
}


def svg(draw: Callable[[Axes], None], width: float = 4.3, height: float = 2.9) -> Markup:
    """Matplotlib escapes all text in it."""
    # The browser has the glyphs that Matplotlib would warn about.
    with matplotlib.rc_context(STYLE), warnings.catch_warnings(action="ignore"):
        figure = Figure(figsize=(width, height), layout="constrained")
        draw(figure.subplots())
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text := io.StringIO(), format="svg", metadata=blank, transparent=True)
    return Markup("<svg" + text.getvalue().split("<svg", 1)[1])
