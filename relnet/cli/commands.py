"""The commands. Each parses its flags, calls the verb of the same name, and prints the result."""

import logging
import shlex
import sys
from typing import Any

import click
import msgspec

import relnet
from relnet.cli.flags import json_flag, verb_flags
from relnet.errors import RelnetError, command_line_wording


class _NoticeHandler(logging.Handler):
    """Prints the logger's notices and warnings on stderr."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        click.echo(prefix + record.getMessage(), err=True)


class _Commands(click.Group):
    """Runs a command with its notices shown, and a user's mistake told without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        log = logging.getLogger("relnet")
        handler = _NoticeHandler()
        log.setLevel(logging.INFO)
        log.addHandler(handler)
        try:
            with command_line_wording():
                return super().invoke(ctx)
        except RelnetError as error:
            raise click.ClickException(str(error).strip()) from error
        finally:
            log.removeHandler(handler)


def _show(result: object, as_json: bool) -> None:
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(result)).decode())
    else:
        click.echo(str(result))


def _exit_unless_first_process() -> None:
    """End the command in every process but the first, which prints the result for all."""
    # This imports JAX, which the help must not wait for.
    from relnet.network.cluster import is_first_process

    if not is_first_process():
        raise click.exceptions.Exit


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="relnet")
def main() -> None:
    """Learn straight from a relational database.

    DB is a SQLite or DuckDB file, a CSV, Parquet, JSON Lines or Excel file, a folder of such files,
    or a SQLAlchemy URL. Without it, relnet takes RELNET_DB, or else the one database file in the
    current folder.

    \b
    relnet demo family
    relnet fit --target person --class C3
    relnet predict --into predictions
    """


@main.command()
@click.argument("name", metavar="family|musk1|musk2")
@click.argument("file", required=False)
def demo(name: str, file: str | None) -> None:
    """Write an example database.

    FILE is DuckDB if it ends in .duckdb, and otherwise SQLite.

    \b
    relnet demo musk1 musk.duckdb
    """
    path = relnet.demo(name, file)
    if name.lower() == "family":
        task = "--target person --class C3"
    else:
        task = "--target molecule --class is_musk"
    click.echo(f"Wrote {path}. Try:\n\n  relnet fit {shlex.quote(str(path))} {task}")


@main.command()
@verb_flags
@json_flag
def inspect(as_json: bool, **arguments: Any) -> None:
    """Show the links, their classes, and the tree that the network will have.

    \b
    relnet inspect family.db --target person --class C3
    """
    _show(relnet.inspect(**arguments), as_json)


@main.command()
@verb_flags
@json_flag
def fit(as_json: bool, **arguments: Any) -> None:
    """Learn a label from the rows that have one, and save the model.

    \b
    relnet fit family.db --target person --class C3
    """
    summary = relnet.fit(**arguments).summary
    _exit_unless_first_process()
    _show(summary, as_json)
    message = f"Saved the model to {arguments['model']}"
    if arguments["into"]:
        message += f", and predictions to the table {arguments['into']}"
    click.echo(f"{message}.", err=True)


@main.command()
@verb_flags
@json_flag
def evaluate(as_json: bool, **arguments: Any) -> None:
    """Score on rows that each fit never sees.

    \b
    relnet evaluate musk1.db --target molecule --class is_musk --folds 10
    """
    summary = relnet.evaluate(**arguments).summary
    _exit_unless_first_process()
    _show(summary, as_json)


@main.command()
@verb_flags
def predict(**arguments: Any) -> None:
    """Score the target's rows, labelled or not. Without --into or --out, print them as CSV.

    \b
    relnet predict family.db --into predictions
    """
    # This imports DuckDB, which the help must not wait for.
    from relnet.sources.output_files import copy_as_csv

    predictions = relnet.predict(**arguments)
    _exit_unless_first_process()
    places = [place for place in (arguments["into"], arguments["out"]) if place]
    if places:
        click.echo(f"Wrote {len(predictions):,} predictions to {' and '.join(places)}.", err=True)
    else:
        copy_as_csv(predictions, sys.stdout)


@main.command()
@verb_flags
@json_flag
def explain(as_json: bool, **arguments: Any) -> None:
    """Show which columns, paths and kinds of rows matter, or what moved one prediction.

    \b
    relnet explain family.db --row 12
    """
    _show(relnet.explain(**arguments), as_json)


@main.command()
@verb_flags
def report(**arguments: Any) -> None:
    """Write the model's scores and explanations as one HTML file, which works offline.

    \b
    relnet report family.db --out report.html
    """
    click.echo(f"Wrote {relnet.report(**arguments)}.", err=True)
