"""The flags that several commands share."""

from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Any], Any]


def _together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


database = click.argument("database", required=False, metavar="[DB]")
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
model = click.option(
    "--model", default="model.relnet", show_default=True, metavar="FILE", help="The model file."
)
at = click.option("--at", metavar="DATE", help="Predict as of this moment, from earlier rows only.")
into = click.option(
    "--into", metavar="TABLE", help="Write the predictions to this table of the database."
)

task = _together(
    click.option("--target", metavar="TABLE", help="The table whose rows are predicted."),
    click.option("--class", "--label", "label", metavar="COLUMN", help="The column to predict."),
    click.option(
        "--forecast",
        metavar="SQL",
        help="Instead of --class: an aggregate over future rows, such as sum(amount).",
    ),
    click.option(
        "--over", metavar="TABLE", help="The table, or path, whose rows --forecast aggregates."
    ),
    click.option("--horizon", metavar="30d", help="How far --forecast looks, in h, d or w."),
    click.option("--positive", metavar="V[,V]", help="The classes that count as positive."),
    click.option(
        "--task",
        type=_choice("binary", "multiclass", "regression"),
        help="The kind of label, if relnet guesses wrong.",
    ),
    click.option(
        "--where", metavar="SQL", help="Use only the target rows that meet this condition."
    ),
    click.option("--group", metavar="COLUMN", help="Keep rows with the same value in one fold."),
    click.option(
        "--ignore",
        multiple=True,
        metavar="TABLE[.COLUMN]",
        help="Never an input. Repeatable, and takes globs.",
    ),
    click.option(
        "--time",
        metavar="COLUMN|none",
        help="The date at which each example is predicted: it sees only earlier rows.",
    ),
    click.option(
        "--depth", type=int, metavar="N", help="Follow up to N links of any kind from the target."
    ),
    click.option(
        "--config",
        metavar="FILE.toml",
        help="Settings. [default: NAME.relnet.toml beside the database]",
    ),
)

network = _together(
    click.option(
        "--seed", type=int, metavar="N", help="The same seed gives the same model. [default: 0]"
    ),
    click.option(
        "--network",
        type=_choice("auto", "option1", "option2", "bpmip", "minn"),
        help="auto reads sets in no order; the others are the papers' networks. [default: auto]",
    ),
    click.option(
        "--cell",
        type=_choice("elman", "jordan", "williams-zipser"),
        help="The recurrent component of option1 and option2. [default: elman]",
    ),
    click.option(
        "--trainer",
        type=_choice("gradient", "evolution"),
        help="How option1 and option2 are trained. [default: gradient]",
    ),
    click.option(
        "--time-budget",
        type=float,
        metavar="SECONDS",
        help="Stop training by then, and spend any time to spare on more members.",
    ),
)

memory = click.option(
    "--memory-limit",
    metavar="SIZE",
    help="Past it, data goes to scratch files in TMPDIR. [default: 4GB]",
)
resources = _together(
    memory,
    click.option(
        "--distributed", is_flag=True, help="Join the processes of a Slurm, MPI or Kubernetes job."
    ),
    click.option(
        "--coordinator", metavar="HOST:PORT", help="Or join those that meet at process 0."
    ),
    click.option("--processes", type=int, metavar="N", help="How many they are."),
    click.option("--process-id", type=int, metavar="I", help="Which one this is, from 0."),
)
