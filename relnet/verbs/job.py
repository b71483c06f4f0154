"""The part that `fit` and `evaluate` share: from a database and options to arrays and scores."""

import logging
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from relnet.batching.unreached import without_unreached_nodes
from relnet.errors import RelnetError, listing, option, verb
from relnet.features.arrays import Arrays, read_arrays
from relnet.features.examples import Examples
from relnet.features.training_examples import labelled_examples
from relnet.leaks.giveaways import IsKept, find_giveaways, refuse_giveaways
from relnet.leaks.label import SuspectedLeak, find_suspected_leaks
from relnet.model.architectures import architecture_for
from relnet.model.summary import TaskSummary
from relnet.plan.planner import make_plan
from relnet.plan.tree import Plan
from relnet.schema.schema import Schema
from relnet.settings import Settings, config_beside, read_settings
from relnet.sources.database import Database, open_database
from relnet.sources.locate import DatabaseLike, Location, find_database
from relnet.tasks.task import Task
from relnet.training.architecture import Architecture

log = logging.getLogger("relnet")


@dataclass(frozen=True)
class Job:
    """All that training needs, with the database closed again."""

    settings: Settings
    architecture: Architecture
    arrays: Arrays
    examples: Examples
    task: Task
    task_summary: TaskSummary
    suspected_leaks: tuple[SuspectedLeak, ...]
    # These columns of the target are neither kept nor suspected. A near-perfect score names them.
    unchecked_columns: tuple[str, ...]

    def digest(self) -> str:
        """Return a hash that is equal for jobs that train alike."""
        import jax  # `inspect` shares this module, and does without JAX.

        versions = (version("relnet"), jax.__version__, jax.device_count())
        return self.arrays.digest(self.examples, self.settings, versions)


def locate(database: DatabaseLike, options: Mapping[str, Any]) -> tuple[Location, Settings]:
    """Find the database, and lay the given settings over those of its TOML file."""
    location = find_database(database)
    default_config = config_beside(location) if isinstance(location, Path) else None
    return location, read_settings(options, default_config)


def deadline_of(settings: Settings) -> float:
    """Return the `time.monotonic()` at which the time budget ends, if it starts now."""
    if settings.time_budget is None:
        return math.inf
    return time.monotonic() + settings.time_budget


def prepare(
    location: Location,
    settings: Settings,
    split: str | None = None,
    memory_limit: str | None = None,
) -> Job:
    """Plan a task, read its examples and arrays, and check them."""
    architecture = architecture_for(settings)
    with open_database(location, memory_limit) as database:
        _check_task_is_stated(database, settings)
        schema = Schema(database, settings)
        plan, left_out = make_plan(schema, settings, architecture, split)
        inferred_links = {str(edge.link) for edge in plan.edges if not edge.link.declared}
        if inferred_links:
            log.info("Inferred from names and values: %s.", listing(sorted(inferred_links)))
        examples, task = labelled_examples(schema, plan, settings, split)
        architecture.check_task(task)
        arrays = read_arrays(database, plan)
        rows_without_date = arrays.rows_without_date()
        arrays, unreached = without_unreached_nodes(
            arrays, examples, architecture.max_training_rows
        )
        _check_has_inputs(arrays.plan, settings)
        task_summary = TaskSummary.of(schema, arrays.plan, task, examples, left_out + unreached)

    for table, count in rows_without_date.items():
        log.warning("%s rows of %s have no date, so the cutoff hides them.", f"{count:,}", table)
    leaks = _check_for_leaks(arrays, examples, task, schema.is_kept)
    named = {leak.name for leak in leaks}
    unchecked_columns = tuple(
        column
        for column in plan.root.column_names
        if not schema.is_kept(plan.target, column) and f"{plan.target}.{column}" not in named
    )
    return Job(
        settings, architecture, arrays, examples, task, task_summary, leaks, unchecked_columns
    )


def _check_for_leaks(
    arrays: Arrays, examples: Examples, task: Task, is_kept: IsKept
) -> tuple[SuspectedLeak, ...]:
    """Stop at copies and consequences of the label, and warn of inputs that are merely strong."""
    giveaways = find_giveaways(arrays, examples, task)
    refuse_giveaways(giveaways, task, is_kept)
    leaks = find_suspected_leaks(arrays, examples, task, giveaways, is_kept)
    for leak in leaks:
        log.warning(
            "%s nearly gives the label away (it explains %.0f%%). If it is not known at the time "
            "of a prediction, add %s",
            leak.name,
            100 * leak.explained,
            option("ignore", leak.name),
        )
    return tuple(leaks)


def _check_task_is_stated(database: Database, settings: Settings) -> None:
    if not settings.target:
        tables = listing(database.tables)
        raise RelnetError(f"Say which table to predict for, with {option('target')}: {tables}.")
    if not (settings.label or settings.forecast):
        columns = listing(database.table(settings.target).types)
        raise RelnetError(f"Say which column to predict, with {option('label')}: {columns}.")


def _check_has_inputs(plan: Plan, settings: Settings) -> None:
    if plan.root.children:
        return
    if not plan.root.column_names:
        raise RelnetError(
            f"There is nothing to learn from: {plan.target} has no usable column and no "
            f"linked table. See what was left out with {verb('inspect')}."
        )
    if settings.depth != 0:
        log.warning(
            "%s has no usable links, so only its own columns are inputs. "
            "See %s, and state missing links in the TOML.",
            plan.target,
            verb("inspect"),
        )
