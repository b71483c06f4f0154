"""Format 2 of the model file: the structs of `model.json`, and the names of the arrays beside it.

This module imports nothing from relnet, so no change to a runtime class can change what a file
means. Once a format is released, any change to it is a new format with a migration.

    trained_on                    the sorted fingerprints of the training rows' keys
    weights/<i>                   the i-th of `Document.weights`, stacked over all networks
    scales/<i>/<field>            the scales of the i-th node, in the order of `Document.encoders`
    held_out/{labels,predictions} the examples behind the model's scores
    held_out/sample/<field>       the examples on which importance is measured
    held_out/split/<field>        the scored and the training examples, if the model recorded them
"""

from typing import Any, Literal

import msgspec

FORMAT = 2
SCALE_FIELDS = ("mean", "inv_std", "bin_starts", "inv_bin_widths")
SAMPLE_FIELDS = ("fingerprints", "cutoffs", "labels", "first_outputs", "network_ids")
SPLIT_FIELDS = (
    "test_fingerprints",
    "test_cutoffs",
    "test_members",
    "training_fingerprints",
    "training_cutoffs",
    "training_labels",
    "train_mask",
)

LabelValue = str | bool | int | float
Scores = dict[str, float]


class _Record(msgspec.Struct, forbid_unknown_fields=True):
    pass


class Component(_Record):
    """An input, a task or an architecture: its kind, and every constant that gives it meaning."""

    kind: str
    constants: dict[str, Any]


class Column(_Record):
    name: str
    kind: str
    format: str
    has_missing: bool
    distinct: int
    has_hours: bool
    spans_days: bool
    origin: float
    # Format 1 has none of these. Spellings are learned again from each database that is scored.
    spellings: tuple[str, ...] = ("iso",)
    parts: tuple[str, ...] = ()
    at_start: bool = False


class TypeFilter(_Record):
    column: str
    values: tuple[str, ...]


class DateColumn(_Record):
    name: str
    format: str


class Versions(_Record):
    start: DateColumn
    end: DateColumn
    gap: int
    at: DateColumn
    via: "Link | None"


class Link(_Record):
    table: str
    columns: tuple[str, ...]
    parent: str
    parent_columns: tuple[str, ...]
    declared: bool
    # Format 1 has neither of these.
    of_type: TypeFilter | None = None
    versions: Versions | None = None


class TimeSource(_Record):
    table: str
    column: Column
    links: tuple[Link, ...]
    ends_period: bool
    shift: str


class Edge(_Record):
    link: Link
    upward: bool
    cardinality: Literal["S1", "S01", "Sn"]
    time_sources: tuple[TimeSource, ...]


class Node(_Record):
    path: str
    table: str
    edge: Edge | None
    children: list["Node"]
    hops: int
    inputs: list[Component]


class Table(_Record):
    key: tuple[str, ...]
    columns: tuple[Column, ...]
    references: tuple[str, ...]
    is_words: bool


class Forecast(_Record):
    expression: str
    table: str
    steps: tuple[tuple[Link, bool], ...]
    time_sources: tuple[TimeSource, ...]
    horizon: int
    beginning: TimeSource | None


class Plan(_Record):
    root: Node
    tables: dict[str, Table]
    cutoff: TimeSource | None
    forecast: Forecast | None
    timing: str
    undated_tables: tuple[str, ...]
    # Format 1 knew the rows of a target without a key by their numbers alone.
    fingerprints_values: bool = False


class NetworkConfig(_Record):
    n_outputs: int
    set_width: int
    head_width: int
    embedding_width: int
    n_bins: dict[str, int]
    max_rows: int
    max_latest_rows: dict[str, int]
    has_shortcut: bool
    set_gain: float
    z_score_limit: float


class Encoder(_Record):
    path: str
    vocabularies: list[list[str | None]]


class LeftOut(_Record):
    what: str
    name: str
    reason: str


class SuspectedLeak(_Record):
    name: str
    explained: float


class TaskSummary(_Record):
    target: str
    label: str
    kind: str
    classes: tuple[LabelValue, ...]
    positive: LabelValue | None
    examples: int
    left_out: tuple[LeftOut, ...]
    cutoff: str | None
    time: str
    undated_tables: tuple[str, ...]
    table_classes: dict[str, list[str]]
    label_parent: str | None


class DateScores(_Record):
    date: str
    examples: int
    metrics: Scores
    trivial: Scores
    last_window: Scores


class Summary(_Record):
    task: TaskSummary
    network: str
    scored_on: str
    scored_rows: int
    metrics: Scores
    standard_errors: Scores
    trivial: Scores
    giveaways: tuple[SuspectedLeak, ...]
    curve: tuple[float, ...]
    target_only: Scores | None
    last_window: Scores | None
    by_date: tuple[DateScores, ...]


class ColumnProfile(_Record):
    filled: float
    telling: float
    sizes: tuple[float, ...]


class LinkProfile(_Record):
    children: float
    parents: float
    dated: float
    latest: int | None


class Profile(_Record):
    rows: dict[str, int]
    columns: dict[str, dict[str, ColumnProfile]]
    links: dict[str, LinkProfile]
    influence: dict[str, float]


class Document(_Record):
    """The whole of `model.json`."""

    format: int
    id: str
    relnet_version: str  # This is the version that wrote the file.
    plan: Plan
    architecture: Component
    config: NetworkConfig
    task: Component
    encoders: list[Encoder]
    weights: list[str]
    n_members: int  # Any further networks in a stack of weights are validation members.
    summary: Summary
    trained_until: int | None
    profile: Profile | None
