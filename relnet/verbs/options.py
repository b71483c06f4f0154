"""The options that are no part of the task, and the decorator that gives a verb its keywords.

The command line imports this module to make its flags, so it must not import DuckDB or JAX.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from relnet.declarations import (
    About,
    Option,
    Verb,
    bind_arguments,
    declared_options,
    document_parameters,
    set_signature,
)
from relnet.settings import SETTING_OPTIONS

if TYPE_CHECKING:
    from relnet.model.model import Model
    from relnet.sources.locate import DatabaseLike

Result = TypeVar("Result")

MODEL_FILE = "model.relnet"

MODEL_VERBS: tuple[Verb, ...] = ("predict", "explain", "report")
CLUSTER_VERBS: tuple[Verb, ...] = ("fit", "evaluate", "predict")
ALL_VERBS: tuple[Verb, ...] = ("inspect", "fit", "evaluate", *MODEL_VERBS, "estimator")


@dataclass(frozen=True)
class Options:
    """What a verb was called with. Each annotated field is the whole declaration of an option."""

    # The given keywords that `Settings` declares, before they are laid over the TOML file.
    given_settings: Mapping[str, Any] = field(default_factory=dict)

    database: Annotated[
        "DatabaseLike",
        About(
            "A SQLite or DuckDB file, a CSV, Parquet, JSON Lines or Excel file, a folder of "
            "such files, a SQLAlchemy URL, an open "
            "DuckDB connection, or a dict of pandas, Polars or Arrow tables by name. Without it, "
            "relnet takes RELNET_DB, or else the one database file in the current folder.",
            verbs=ALL_VERBS,
            flag="none",
            type_text="str, Path, connection or dict",
            is_positional=True,
        ),
    ] = None
    config: Annotated[
        str | Path | None,
        About(
            "The TOML file with settings.",
            "FILE.toml",
            default_text="NAME.relnet.toml beside the database",
        ),
    ] = None
    write_config: Annotated[
        bool | str | Path,
        About(
            "Save keys, links and kinds as TOML to edit: beside the database, or in this file.",
            "[FILE]",
            ("inspect",),
            flag="optional value",
        ),
    ] = False

    save_to: Annotated[
        str | Path | None,
        About(
            "Save the model in this file.",
            "FILE",
            ("fit",),
            keyword="model",
            flag_default=MODEL_FILE,
        ),
    ] = None
    model: Annotated[
        "Model | str | Path",
        About(
            "The fitted model.",
            "FILE",
            MODEL_VERBS,
            type_text="Model, str or Path",
            is_positional=True,
        ),
    ] = MODEL_FILE

    folds: Annotated[
        int | None,
        About("Cross-validate over this many folds.", "K", ("evaluate",), default_text="5"),
    ] = None
    repeats: Annotated[
        int,
        About("Cross-validate this many times, with different random folds.", "R", ("evaluate",)),
    ] = 1
    shuffle: Annotated[
        bool,
        About("Deal dated rows into random folds, instead of by date.", verbs=("evaluate",)),
    ] = False
    split: Annotated[
        str | None,
        About("A column of train/val/test values or fold numbers.", "COLUMN", ("evaluate",)),
    ] = None
    baseline: Annotated[
        bool,
        About("Also score the target table without its links.", verbs=("evaluate",)),
    ] = False
    held_out_file: Annotated[
        str | Path | None,
        About(
            "Write the held-out predictions and their labels, as .csv or .parquet.",
            "FILE",
            ("evaluate",),
            keyword="out",
        ),
    ] = None

    predict_where: Annotated[
        str | None,
        About(
            "Score only the target rows that meet this SQL condition.",
            "SQL",
            ("predict",),
            keyword="where",
        ),
    ] = None
    row: Annotated[
        Any,
        About(
            "Explain the row with this key. Join a composite key with commas.",
            "KEY",
            ("explain",),
            type_text="key",
        ),
    ] = None
    threshold: Annotated[
        float | None,
        About("Predict positive from this probability.", "P", ("predict",)),
    ] = None
    at: Annotated[
        str | date | None,
        About("Predict as of this time, from earlier rows only.", "DATE", ("predict", "explain")),
    ] = None
    reasons: Annotated[
        int,
        About("Add this many of each row's strongest reasons.", "N", ("predict",)),
    ] = 0
    into: Annotated[
        str | None,
        About("Write the predictions to this table of the database.", "TABLE", ("fit", "predict")),
    ] = None
    append: Annotated[
        bool,
        About("Add to the table `into`, with the model's id and the time.", verbs=("predict",)),
    ] = False
    accept_changes: Annotated[
        bool,
        About(
            "Score although an input is unlike what the model learned from.",
            verbs=("predict", "estimator"),
        ),
    ] = False
    predictions_file: Annotated[
        str | Path | None,
        About("Write the predictions, as .csv or .parquet.", "FILE", ("predict",), keyword="out"),
    ] = None
    report_file: Annotated[
        str | Path,
        About("The file to write.", "FILE.html", ("report",), keyword="out"),
    ] = "report.html"

    memory_limit: Annotated[
        str | None,
        About(
            "Data past this size goes to files in TMPDIR.",
            "SIZE",
            ALL_VERBS,
            default_text="4GB",
        ),
    ] = None
    distributed: Annotated[
        bool,
        About("Join the processes of a Slurm, MPI or Kubernetes job.", verbs=CLUSTER_VERBS),
    ] = False
    coordinator: Annotated[
        str | None,
        About(
            "Instead of `distributed`: join the processes that meet at this address of process 0.",
            "HOST:PORT",
            CLUSTER_VERBS,
        ),
    ] = None
    processes: Annotated[
        int | None,
        About("How many processes meet at `coordinator`.", "N", CLUSTER_VERBS),
    ] = None
    process_id: Annotated[
        int | None,
        About("Which of those processes this is, from 0.", "I", CLUSTER_VERBS),
    ] = None

    @property
    def task_keywords(self) -> dict[str, Any]:
        """Return what `read_settings` takes: the given settings, and the name of the TOML file."""
        return {**self.given_settings, "config": self.config}


_ALL_OPTIONS = SETTING_OPTIONS + declared_options(Options, are_settings=False)


def options_of(verb_name: str) -> list[Option]:
    """Return the options that a verb takes, in the order in which its help lists them."""
    return [option for option in _ALL_OPTIONS if verb_name in option.about.verbs]


def read_options(verb_name: str, arguments: Mapping[str, Any]) -> Options:
    """Sort a verb's arguments into `Options`. A value of None counts as not given."""
    given_settings = {}
    fields = {}
    for option in options_of(verb_name):
        value = arguments[option.keyword]
        if value is None:
            continue
        if option.is_setting:
            given_settings[option.field] = value
        else:
            fields[option.field] = value
    return Options(given_settings, **fields)


def public_verb(function: Callable[[Options], Result]) -> Callable[..., Result]:
    """Turn a function of `Options` into one with a documented keyword for each of its options."""
    name = function.__name__

    @wraps(function)
    def with_keywords(*args: Any, **kwargs: Any) -> Result:
        arguments = bind_arguments(f"relnet.{name}", with_keywords, args, kwargs)
        return function(read_options(name, arguments))

    set_signature(with_keywords, options_of(name))
    document_parameters(with_keywords, options_of(name))
    return with_keywords
