"""The choices that fix a network's shape. A model file holds them beside the plan."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NetworkConfig:
    """The sizes and constants that every architecture's components read."""

    n_outputs: int
    set_width: int
    head_width: int
    embedding_width: int
    n_bins: dict[str, int]  # Each number of a node has this many piecewise-linear bins.
    max_rows: int  # This and the next are the `Walker`'s limits when predicting.
    max_latest_rows: dict[str, int]
    has_shortcut: bool = False  # It leads from the inputs beside the target's row to the outputs.
    set_gain: float = 1.0  # It multiplies what a set hands to its owner.
    z_score_limit: float = 4.0  # A number's z-score approaches this bound softly.
