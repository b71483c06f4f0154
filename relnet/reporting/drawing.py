"""The look that all figures share, and their way into the page."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK = "#1c2733"
MUTED = "#66727f"
FAINT = "#dfe4ea"
ACCENT = "#1f62b5"

STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "relnet",
    "text.parse_math": False,  # A $ in a name is only a $.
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

# Matplotlib leaves out each of these entries, so the same figure always gives the same text.
NO_METADATA = {"Creator": None, "Date": None, "Format": None, "Type": None}


def svg(draw: Callable[[Axes], None], width: float = 4.3, height: float = 2.9) -> Markup:
    """Call `draw` on a new figure of this size in inches, and return it as an <svg> element.

    The result is safe to put into a page, because Matplotlib escapes all the text in it.
    """
    buffer = io.StringIO()
    # The browser has the glyphs that Matplotlib would warn about.
    with matplotlib.rc_context(STYLE), warnings.catch_warnings(action="ignore"):
        figure = Figure(figsize=(width, height), layout="constrained")
        draw(figure.subplots())
        figure.savefig(buffer, format="svg", metadata=NO_METADATA, transparent=True)
    document = buffer.getvalue()
    # The XML declaration and the doctype have no place inside a page.
    return Markup(document[document.index("<svg") :])
