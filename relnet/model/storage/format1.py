"""Migrate a model file from format 1 to format 2.

Format 1 did not list a node's inputs, and left their constants to the code. So this module states
that order and those constants as they were, and uses nothing from the rest of relnet.
"""

from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

Json = dict[str, Any]
NamedArrays = dict[str, NDArray[Any]]

HOUR = 3_600_000_000
LARGEST_VOCABULARY = 20_000
MAX_ONE_HOT_VALUES = 24
WORD_PATTERN = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{So}]|[^\PL\p{Han}\p{Hiragana}\p{Katakana}]+|\pN+"
)
WORD_BUCKETS = 2**22
SUMMARIES = [(name, None) for name in ("sum", "min", "max", "mean")]
LATEST_MEANS = [("mean", n_rows) for n_rows in (1, 4, 16)]
# Format 1 took every date as it stood.
NO_PERIOD = {"ends_period": False, "shift": ""}

# These map the old names of fields to the new ones.
PLAN_FIELDS = {"clocks": "time_sources", "spelling": "format"}
SCALE_FIELDS = {
    "centre": "mean",
    "gain": "inv_std",
    "knots": "bin_starts",
    "slopes": "inv_bin_widths",
}
SAMPLE_FIELDS = {
    "fingerprint": "fingerprints",
    "cutoff": "cutoffs",
    "answer": "labels",
    "output": "first_outputs",
    "judge": "network_ids",
}


def migrate(old: Json, old_arrays: NamedArrays, digest: str) -> tuple[Json, NamedArrays]:
    """Return the document and the arrays in format 2. `digest` is that of the file's members."""
    design = old["design"]
    document = {
        "format": 2,
        "id": digest[:12],
        "relnet_version": "0.1.0",
        "plan": _PlanMigration(old["plan"], design).plan(),
        "architecture": _architecture(design),
        "config": {
            "n_outputs": design["outputs"],
            "set_width": design["set_width"],
            "head_width": design["head_width"],
            "embedding_width": design["embedding_width"],
            "n_bins": design["ramps"],
            "max_rows": design["allowance"],
            "max_latest_rows": design["latest"],
            "has_shortcut": design["has_shortcut"],
            "set_gain": design["set_gain"],
            "z_score_limit": 4.0,
        },
        "task": _task(old["label"], old["objective"]),
        "encoders": [
            {"path": path, "vocabularies": vocabularies}
            for path, vocabularies in old["vocabularies"].items()
        ],
        "weights": old["weights"],
        "n_members": old["members"],
        "summary": _summary(old["summary"]),
        "trained_until": old["trained_until"],
        "profile": None,
    }
    return document, _arrays(old_arrays, len(old["vocabularies"]))


def _arrays(old: NamedArrays, n_nodes: int) -> NamedArrays:
    arrays = {name: array for name, array in old.items() if name.startswith("weights/")}
    arrays["trained_on"] = old["trained_on"]
    arrays["held_out/labels"] = old["held_out/answers"]
    arrays["held_out/predictions"] = old["held_out/predictions"]
    for old_field, field in SAMPLE_FIELDS.items():
        arrays[f"held_out/sample/{field}"] = old["held_out/examples"][old_field].copy()
    for node in range(n_nodes):
        for old_field, field in SCALE_FIELDS.items():
            arrays[f"scales/{node}/{field}"] = old[f"scales/{node}/{old_field}"]
    return arrays


def _summary(old: Json) -> Json:
    task = old["task"] | {"label_parent": None}
    return old | {"task": task, "last_window": None, "by_date": []}


def _architecture(design: Json) -> Json:
    # Format 1 did not record the trainer, which has no say in a prediction.
    recurrent = {"cell": design["cell"], "trainer": "gradient"}
    constants = {
        "auto": {},
        "option1": recurrent,
        "option2": recurrent,
        "bpmip": {"empty_bag_logit": -5.0},
        "minn": {"empty_bag_logit": -5.0, "smoothing": 3.0},
    }
    return {"kind": design["network"], "constants": constants[design["network"]]}


def _task(label: Json, objective: Json) -> Json:
    constants = {"name": label["name"], "classes": label["classes"]}
    if label["kind"] == "regression":
        constants |= objective | {"linear_range": 3.0, "coverage": 0.9}
    else:
        constants["log_prior"] = objective["log_prior"]
        constants["inverse_temperature"] = objective["sharpness"]
        constants["max_inverse_temperature"] = objective["most_sharpness"]
    return {"kind": label["kind"], "constants": constants}


def _renamed(value: Any) -> Any:
    """Rename the fields in a part of a plan. No dict in it may have users' names as its keys."""
    if isinstance(value, list):
        return [_renamed(item) for item in value]
    if isinstance(value, dict):
        renamed = {PLAN_FIELDS.get(name, name): _renamed(item) for name, item in value.items()}
        is_time_source = renamed.keys() == {"table", "column", "links"}
        return renamed | NO_PERIOD if is_time_source else renamed
    return value


def _input(kind: str, node: Json, column: str = "", **constants: Any) -> Json:
    place = {"path": node["path"], "table": node["table"], "column": column}
    return {"kind": kind, "constants": place | constants}


def _is_set(node: Json) -> bool:
    return node["edge"] is not None and node["edge"]["cardinality"] == "Sn"


def _is_ordered(node: Json) -> bool:
    edge = node["edge"]
    return _is_set(node) and any(clock["links"][:1] != [edge["link"]] for clock in edge["clocks"])


class _PlanMigration:
    def __init__(self, plan: Json, design: Json) -> None:
        self._plan = plan
        self._has_embeddings = design["embedding_width"] > 0
        self._is_timed = plan["cutoff"] is not None or plan["forecast"] is not None

    def plan(self) -> Json:
        old = self._plan
        tables = {
            name: _renamed({key: table[key] for key in table if key != "known_in_advance"})
            for name, table in old["tables"].items()
        }
        return old | {
            "root": self._node(old["root"]),
            "tables": tables,
            "cutoff": _renamed(old["cutoff"]),
            "forecast": _renamed(old["forecast"]),
        }

    def _node(self, node: Json) -> Json:
        return {
            "path": node["path"],
            "table": node["table"],
            "edge": _renamed(node["edge"]),
            "children": [self._node(child) for child in node["children"]],
            "hops": node["hops"],
            "inputs": list(self._inputs(node)),
        }

    def _columns(self, node: Json, *kinds: str) -> list[Json]:
        columns = self._plan["tables"][node["table"]]["columns"]
        return [column for column in columns if column["kind"] in kinds]

    def _inputs(self, node: Json) -> Iterator[Json]:
        edge = node["edge"]
        yield _input("exists", node, may_be_absent=edge is None or edge["cardinality"] != "S1")
        for column in self._columns(node, "number"):
            constants = {"has_missing": column["has_missing"], "origin": column["origin"]}
            yield _input("number", node, column["name"], **constants)
        for column in self._columns(node, "date"):
            yield from self._date_inputs(node, column)
        if _is_ordered(node):
            yield _input("later_rows", node, has_missing=False)
        for child in filter(_is_set, node["children"]):
            yield from self._set_inputs(child)
        for column in self._columns(node, "category", "identity"):
            yield self._category_input(node, column)

    def _date_inputs(self, node: Json, column: Json) -> Iterator[Json]:
        name = column["name"]
        clocks = node["edge"]["clocks"] if node["edge"] else []
        dates_row = any(not clock["links"] and clock["column"]["name"] == name for clock in clocks)
        is_known = name in self._plan["tables"][node["table"]]["known_in_advance"]
        is_age = self._is_timed and not self._is_cutoff(node, name)
        if not self._is_timed or dates_row or is_known:
            visibility = "always"
        else:
            visibility = "before_cutoff" if is_age else "up_to_cutoff"
        has_missing = column["has_missing"] or (self._is_timed and not dates_row)
        if is_age:
            yield _input(
                "age", node, name, has_missing=has_missing, visibility=visibility, unit=HOUR
            )
        else:
            yield _input("date", node, name, has_missing=has_missing, visibility=visibility)
        parts = ["month", "weekday", "hour"] if column["has_hours"] else ["month", "weekday"]
        yield _input("calendar", node, name, has_missing=False, visibility=visibility, parts=parts)

    def _is_cutoff(self, node: Json, name: str) -> bool:
        cutoff = self._plan["cutoff"]
        if not cutoff or cutoff["column"]["name"] != name or len(cutoff["links"]) != node["hops"]:
            return False
        edge = node["edge"]
        return edge is None or (edge["upward"] and edge["link"] == cutoff["links"][-1])

    def _set_inputs(self, node: Json) -> Iterator[Json]:
        yield _input("set_size", node, has_missing=False)
        if _is_ordered(node) and self._is_timed:
            for end in ("first", "last"):
                yield _input("set_age", node, has_missing=False, end=end, unit=HOUR)
        if not node["is_summarised"]:
            return
        for column in self._columns(node, "number"):
            for statistic, latest_rows in (*SUMMARIES, *LATEST_MEANS):
                yield _input(
                    "summary",
                    node,
                    column["name"],
                    has_missing=False,
                    statistic=statistic,
                    latest_rows=latest_rows,
                    origin=column["origin"],
                )

    def _category_input(self, node: Json, column: Json) -> Json:
        size = min(column["distinct"] + int(column["has_missing"]), LARGEST_VOCABULARY)
        is_embedded = self._has_embeddings and size > MAX_ONE_HOT_VALUES
        constants = {"vocabulary_size": size, "encoding": "embedding" if is_embedded else "one_hot"}
        if not self._plan["tables"][node["table"]]["is_words"]:
            return _input(column["kind"], node, column["name"], **constants)
        text_table = node["edge"]["link"]["parent"]
        return _input(
            "words",
            node,
            column["name"],
            **constants,
            text_table=text_table,
            text_column=node["table"].removeprefix(f"{text_table}."),
            pattern=WORD_PATTERN,
            buckets=WORD_BUCKETS,
        )
