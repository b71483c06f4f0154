"""The task that the user asked for: flags or keyword arguments, laid over an optional TOML file."""

import logging
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from relnet.declarations import TASK_VERBS, About, declared_options
from relnet.errors import RelnetError, option, suggest

TaskKind = Literal["binary", "multiclass", "regression"]
NetworkName = Literal["auto", "option1", "option2", "bpmip", "minn"]
CellName = Literal["elman", "jordan", "williams-zipser"]
TrainerName = Literal["gradient", "evolution"]
# fmt: off
STATED_KINDS = (
    "number", "number-point", "number-comma", "category", "text", "tags", "numbers", "date",
    "date-dmy", "date-mdy", "date-ymd", "date-days", "date-seconds", "date-milliseconds",
    "date-microseconds", "date-nanoseconds", "date-ticks", "date-filetime",
)
# fmt: on
# This is one of STATED_KINDS, or a strptime format such as "date-%d/%m/%Y".
StatedKind = str
LabelValue = str | bool | int | float
Names = str | list[str]
# Only these networks have a `cell` and a `trainer`.
RECURRENT: tuple[NetworkName, ...] = ("option1", "option2")

log = logging.getLogger("relnet")


class LinkSetting(msgspec.Struct, forbid_unknown_fields=True):
    """A link that the user states. Without `parent_columns`, it leads to the parent's key."""

    table: str
    columns: Names
    parent: str
    parent_columns: Names = []


class TableSetting(msgspec.Struct, forbid_unknown_fields=True):
    """What the user states about one table."""

    key: Names = []
    kinds: dict[str, StatedKind] = {}
    time: str | None = None
    known_in_advance: Names = []

    def __post_init__(self) -> None:
        for kind in self.kinds.values():
            if kind not in STATED_KINDS and not (kind.startswith("date-") and "%" in kind):
                raise ValueError(
                    f"The kind '{kind}' is neither a format such as 'date-%d/%m/%Y' nor one of "
                    + ", ".join(STATED_KINDS)
                )


class Settings(msgspec.Struct, forbid_unknown_fields=True):
    """The options that the TOML file can hold. Each field is the whole declaration of one.

    The estimators learn from the y that they are given, so they take none of the options that
    make labels.
    """

    target: Annotated[str | None, About("The table whose rows are predicted.", "TABLE")] = None
    label: Annotated[str | None, About("The column to predict.", "COLUMN")] = None
    forecast: Annotated[
        str | None,
        About(
            "Instead of `label`: an aggregate over future rows, such as sum(amount).",
            "SQL",
            TASK_VERBS,
        ),
    ] = None
    over: Annotated[
        str | None,
        About("The table, or path, whose rows `forecast` aggregates.", "TABLE", TASK_VERBS),
    ] = None
    horizon: Annotated[
        str | None,
        About("How far `forecast` looks, in h, d or w, such as 30d.", "30d", TASK_VERBS),
    ] = None
    positive: Annotated[
        LabelValue | list[LabelValue],
        About("The classes that count as positive.", "V[,V]", TASK_VERBS),
    ] = []
    task: Annotated[
        TaskKind | None,
        About("The kind of label, if relnet guesses wrong.", verbs=TASK_VERBS),
    ] = None
    where: Annotated[
        str | None,
        About("Use only the target rows that meet this SQL condition.", "SQL"),
    ] = None
    group: Annotated[
        str | None,
        About("Keep rows with the same value of this column in one fold.", "COLUMN"),
    ] = None
    ignore: Annotated[
        Names,
        About(
            "Tables or columns that are never inputs. Takes globs.",
            "TABLE[.COLUMN]",
            flag="repeated",
            adds_to_file=True,
        ),
    ] = []
    keep: Annotated[
        Names,
        About(
            "Tables or columns that are known when a prediction is made, although relnet takes "
            "them for leaks. Takes globs.",
            "TABLE[.COLUMN]",
            flag="repeated",
            adds_to_file=True,
        ),
    ] = []
    time: Annotated[
        str | None,
        About(
            "The column with the date at which each example is predicted, so that it sees only "
            "earlier rows. 'none' uses no date.",
            "COLUMN|none",
        ),
    ] = None
    depth: Annotated[
        Annotated[int, msgspec.Meta(ge=0, le=8)] | None,
        About("Follow up to this many links of any kind from the target.", "N"),
    ] = None
    seed: Annotated[
        int,
        msgspec.Meta(ge=0, lt=2**32),
        About("The same seed gives the same model.", "N"),
    ] = 0
    network: Annotated[
        NetworkName,
        About("auto reads sets in no order; the others are the papers' networks."),
    ] = "auto"
    cell: Annotated[
        CellName | None,
        About("The recurrent component of option1 and option2.", default_text="elman"),
    ] = None
    trainer: Annotated[
        TrainerName | None,
        About("How option1 and option2 are trained.", default_text="gradient"),
    ] = None
    time_budget: Annotated[
        Annotated[float, msgspec.Meta(gt=0)] | None,
        About(
            "Stop training after this many seconds, and spend any time to spare on more members.",
            "SECONDS",
        ),
    ] = None
    paths: Annotated[
        Names,
        About(
            "Paths to follow although the rules leave them out, such as customer/orders/product.",
            flag="none",
        ),
    ] = []
    links: Annotated[
        list[LinkSetting],
        About(
            "Links that the database does not declare, each with the keys table, columns, parent "
            "and perhaps parent_columns.",
            flag="none",
            type_text="list of dict",
            adds_to_file=True,
        ),
    ] = []
    tables: Annotated[
        dict[str, TableSetting],
        About(
            "By the name of a table, a dict with any of key, kinds, time and known_in_advance.",
            flag="none",
        ),
    ] = {}


SETTING_OPTIONS = declared_options(Settings, are_settings=True)


def as_list(names: Any) -> list[Any]:
    """Return a list or a tuple as a list, and anything else as a list of one."""
    return list(names) if isinstance(names, list | tuple) else [names]


def config_beside(database: Path) -> Path:
    """Return the path of the TOML file that is read for a database without being named."""
    if database.name in ("", ".."):
        database = database.resolve()
    return database.with_name(f"{database.stem}.relnet.toml")


def read_settings(options: Mapping[str, Any], default_config: Path | None) -> Settings:
    """Lay the given settings over those of a TOML file. A value of None counts as not given.

    The file is `options["config"]`, or else `default_config` if that exists.
    """
    given = {name: value for name, value in options.items() if value is not None}
    config = given.pop("config", None)
    if config is None and default_config and default_config.is_file():
        config = default_config
        log.info("Using the settings in %s.", config)

    stored = _read_toml(Path(config)) if config else {}
    _validate(stored, message_prefix=f"{config}: ")
    obsolete = _about_another_label(stored, given) | _about_another_network(given)
    stored = {name: value for name, value in stored.items() if name not in obsolete}

    for setting in SETTING_OPTIONS:
        if setting.about.adds_to_file:
            name = setting.keyword
            given[name] = as_list(stored.get(name, [])) + as_list(given.get(name, []))

    settings = _validate(stored | given)
    if settings.network not in RECURRENT and (settings.cell or settings.trainer):
        raise RelnetError(
            f"{option('cell')} and {option('trainer')} go with {option('network')} option1 or "
            "option2. Add one."
        )
    return settings


def _about_another_label(stored: dict[str, Any], given: dict[str, Any]) -> set[str]:
    """Name the file's settings that are about its label, if the user has asked for another."""
    if "label" not in given and "forecast" not in given:
        return set()
    if all(stored.get(name) in (None, given.get(name)) for name in ("label", "forecast")):
        return set()
    names = {"label", "forecast", "positive", "task"}
    if "label" in given:
        names |= {"over", "horizon"}
    return names


def _about_another_network(given: dict[str, Any]) -> set[str]:
    """Name the file's settings that do not apply to the network that the user has asked for."""
    if "network" in given and given["network"] not in RECURRENT:
        return {"cell", "trainer"}
    return set()


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        stored = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise RelnetError(
            f"Cannot read {path}: {error.strerror}. Check {option('config')}."
        ) from error
    except ValueError as error:
        raise RelnetError(f"{path} is not valid TOML in UTF-8: {error}. Correct it.") from error
    # The file uses the names of the flags.
    if "class" in stored:
        stored["label"] = stored.pop("class")
    return stored


def _validate(values: dict[str, Any], message_prefix: str = "") -> Settings:
    try:
        return msgspec.convert(values, Settings)
    except msgspec.ValidationError as error:
        raise RelnetError(message_prefix + _describe_invalid(error)) from error


def _describe_invalid(error: msgspec.ValidationError) -> str:
    match = re.search(r"unknown field `(.*?)`(.*)", str(error))
    if not match:
        return f"{error}. Correct that setting."
    name, place = match.groups()
    known: tuple[str, ...]
    if not place:
        known = Settings.__struct_fields__
    elif "$.links" in place:
        known = LinkSetting.__struct_fields__
    else:
        known = TableSetting.__struct_fields__
    return f"There is no setting '{name}'{place}. {suggest(name, known)}"
