"""The part that `fit` and `evaluate` share: from a database and options to arrays and scores."""

import logging
import math
import shlex
import time
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from relnet.errors import RelnetError, listing
from relnet.features.arrays import Arrays, read_arrays
from relnet.features.examples import Examples, labelled_examples
from relnet.features.labels import Label
from relnet.model.summary import TaskSummary
from relnet.plan.bags import MULTI_INSTANCE
from relnet.plan.planner import make_plan
from relnet.schema.schema import Schema
from relnet.settings import Options, Settings, config_beside, read_settings
from relnet.sources.database import Database, open_database
from relnet.sources.locate import DatabaseLike, Location, find_database
from relnet.training.leaks import SuspectedLeak, find_suspected_leaks

log = logging.getLogger("relnet")


@dataclass(frozen=True)
class Job:
    settings: Settings
    arrays: Arrays
    examples: Examples
    label: Label
    task: TaskSummary
    giveaways: tuple[SuspectedLeak, ...]

    def digest(self) -> str:
        """Equal for jobs that train alike."""
        import jax  # `inspect` shares this module, and does without it

        versions = version("relnet"), jax.__version__, jax.device_count()
        return self.arrays.digest(self.examples, self.settings, versions)


def locate(database: DatabaseLike, options: Options) -> tuple[Location, Settings]:
    path = find_database(database)
    return path, read_settings(options, config_beside(path) if isinstance(path, Path) else None)


def deadline_of(settings: Settings) -> float:
    return time.monotonic() + (settings.time_budget or math.inf)


def prepare(
    path: Location, settings: Settings, split: str | None = None, memory_limit: str | None = None
) -> Job:
    with open_database(path, memory_limit) as database:
        _check_task(database, settings)
        schema = Schema(database, settings)
        plan, left_out = make_plan(schema, settings, split)
        if inferred := {str(edge.link) for edge in plan.edges if not edge.link.declared}:
            log.info("Inferred from names and values: %s.", listing(sorted(inferred)))
        examples, label = labelled_examples(schema, plan, settings, split)
        task = TaskSummary.of(schema, plan, label, examples, left_out)
        arrays = read_arrays(database, plan)
    if settings.network in MULTI_INSTANCE and label.kind != "binary":
        raise RelnetError(
            f"--network {settings.network} needs a binary label, and {label.name} is "
            f"{label.kind}. Name classes with --positive, or use another --network."
        )
    if not plan.root.children:
        if not plan.tables[plan.target].columns:
            raise RelnetError(
                f"There is nothing to learn from: {plan.target} has no usable column and no "
                "linked table. See what was left out with relnet inspect."
            )
        if settings.depth != 0:
            log.warning(
                "%s has no usable links, so only its own columns are inputs. "
                "See relnet inspect, and state missing links in the TOML.",
                plan.target,
            )
    for table, count in arrays.rows_without_date().items():
        log.warning("%s rows of %s have no date, so the cutoff hides them.", f"{count:,}", table)
    giveaways = find_suspected_leaks(arrays, examples, label)
    for found in giveaways:
        log.warning(
            "%s nearly gives the label away (it explains %.0f%%). If it is not known at the time "
            "of a prediction, add --ignore %s",
            *(found.name, 100 * found.explained, shlex.quote(found.name)),
        )
    return Job(settings, arrays, examples, label, task, tuple(giveaways))


def _check_task(database: Database, settings: Settings) -> None:
    if not settings.target:
        raise RelnetError(
            f"Say which table to predict for, with --target: {listing(database.tables)}."
        )
    if not (settings.label or settings.forecast):
        columns = listing(database.table(settings.target).types)
        raise RelnetError(f"Say which column to predict, with --class: {columns}.")
