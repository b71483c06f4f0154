"""What the user asked for: flags or keyword arguments, laid over an optional TOML file."""

import logging
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

import msgspec

from relnet.errors import RelnetError, suggest

TaskKind = Literal["binary", "multiclass", "regression"]
NetworkName = Literal["auto", "option1", "option2", "bpmip", "minn"]
CellName = Literal["elman", "jordan", "williams-zipser"]
TrainerName = Literal["gradient", "evolution"]
StatedKind = Literal["number", "category", "text", "date", "date-dmy", "date-mdy",
                     "number-point", "number-comma"]  # fmt: skip
LabelValue = str | bool | int | float
Names = str | list[str]

RECURRENT: tuple[NetworkName, ...] = ("option1", "option2")

log = logging.getLogger("relnet")


class LinkSetting(msgspec.Struct, forbid_unknown_fields=True):
    table: str
    columns: Names
    parent: str
    parent_columns: Names = []


class TableSetting(msgspec.Struct, forbid_unknown_fields=True):
    key: Names = []
    kinds: dict[str, StatedKind] = {}
    time: str | None = None
    known_in_advance: Names = []


class Settings(msgspec.Struct, forbid_unknown_fields=True):
    target: str | None = None
    label: str | None = None
    forecast: str | None = None
    over: str | None = None
    horizon: str | None = None
    positive: LabelValue | list[LabelValue] = []
    task: TaskKind | None = None
    where: str | None = None
    group: str | None = None
    ignore: Names = []
    time: str | None = None
    depth: Annotated[int, msgspec.Meta(ge=0, le=8)] | None = None
    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**32)] = 0
    network: NetworkName = "auto"
    cell: CellName | None = None
    trainer: TrainerName | None = None
    time_budget: Annotated[float, msgspec.Meta(gt=0)] | None = None
    paths: Names = []
    links: list[LinkSetting] = []
    tables: dict[str, TableSetting] = {}


class Resources(TypedDict, total=False):
    """What a job may use. It is no part of the task, so the TOML does not hold it."""

    memory_limit: str | None
    distributed: bool
    coordinator: str | None
    processes: int | None
    process_id: int | None


class Options(Resources, total=False):
    """Keyword arguments of the verbs. Each has the name and the meaning of a flag."""

    target: str | None
    label: str | None
    forecast: str | None
    over: str | None
    horizon: str | None
    positive: LabelValue | Sequence[LabelValue] | None
    task: TaskKind | None
    where: str | None
    group: str | None
    ignore: str | Sequence[str]
    time: str | None
    depth: int | None
    seed: int | None
    network: NetworkName | None
    cell: CellName | None
    trainer: TrainerName | None
    time_budget: float | None
    paths: str | Sequence[str]
    links: Sequence[dict[str, Any]]
    tables: dict[str, dict[str, Any]]
    config: str | Path | None


def as_list(names: Any) -> list[Any]:
    return list(names) if isinstance(names, list | tuple) else [names]


def config_beside(database: Path) -> Path:
    database = database.resolve() if database.name in ("", "..") else database
    return database.with_name(f"{database.stem}.relnet.toml")


def read_settings(options: Options, default_config: Path | None) -> Settings:
    """Options win over the file, except that `ignore` and `links` add to it."""
    given: dict[str, Any] = {
        name: value
        for name, value in options.items()
        if value is not None and name not in Resources.__annotations__
    }
    config = given.pop("config", None)
    if config is None and default_config and default_config.is_file():
        config = default_config
        log.info("Using the settings in %s.", config)
    stored = _read_toml(Path(config)) if config else {}
    _validate(stored, f"{config}: ")
    if given.keys() & {"label", "forecast"}:
        stored = _without_other_task(stored, given)
    if given.get("network", RECURRENT[0]) not in RECURRENT:
        stored = {name: value for name, value in stored.items() if name not in ("cell", "trainer")}
    for name in ("ignore", "links"):
        given[name] = as_list(stored.get(name, [])) + as_list(given.get(name, []))
    settings = _validate(stored | given, "")
    if settings.network not in RECURRENT and (settings.cell or settings.trainer):
        raise RelnetError("--cell and --trainer go with --network option1 or option2. Add one.")
    return settings


def _without_other_task(stored: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """What the file says about one label must not be applied to another."""
    if all(stored.get(name) in (None, given.get(name)) for name in ("label", "forecast")):
        return stored
    about_label = {"label", "forecast", "positive", "task"}
    if "label" in given:
        about_label |= {"over", "horizon"}
    return {name: value for name, value in stored.items() if name not in about_label}


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        stored = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise RelnetError(f"Cannot read {path}: {error.strerror}. Check --config.") from error
    except ValueError as error:
        raise RelnetError(f"{path} is not valid TOML in UTF-8: {error}. Correct it.") from error
    if "class" in stored:
        stored["label"] = stored.pop("class")
    return stored


def _validate(values: dict[str, Any], place: str) -> Settings:
    try:
        return msgspec.convert(values, Settings)
    except msgspec.ValidationError as error:
        if unknown := re.search(r"unknown field `(.*?)`(.*)", str(error)):
            nested = LinkSetting if "$.links" in unknown[2] else TableSetting
            known = (nested if unknown[2] else Settings).__struct_fields__
            problem = f"There is no setting '{unknown[1]}'{unknown[2]}. "
            raise RelnetError(place + problem + suggest(unknown[1], known)) from error
        raise RelnetError(f"{place}{error}. Correct that setting.") from error
