"""The commands. Each parses its flags, calls the verb of the same name, and prints the result."""

import logging
import shlex
import sys
from typing import Any

import click

import relnet
from relnet.cli import options
from relnet.errors import command_line_wording


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        click.echo(prefix + record.getMessage(), err=True)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        log, notices = logging.getLogger("relnet"), _Notices()
        log.setLevel(logging.INFO)
        log.addHandler(notices)
        try:
            with command_line_wording():
                return super().invoke(ctx)
        except relnet.RelnetError as error:
            raise click.ClickException(str(error).strip()) from error
        finally:
            log.removeHandler(notices)


def _show(result: object, as_json: bool) -> None:
    import msgspec

    click.echo(
        msgspec.json.format(msgspec.json.encode(result)).decode() if as_json else str(result)
    )


def _end_unless_first() -> None:
    """Of several processes, the first speaks for all."""
    from relnet.network.devices import is_first_process

    if not is_first_process():
        raise click.exceptions.Exit


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="relnet")
def main() -> None:
    """Learn straight from a relational database.

    DB is a SQLite or DuckDB file, a folder of CSV or Parquet files, or a SQLAlchemy URL. Without
    it, relnet takes RELNET_DB, or else the one database file in the current folder.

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
    task = (
        "--target person --class C3"
        if name.lower() == "family"
        else "--target molecule --class is_musk"
    )
    click.echo(f"Wrote {path}. Try:\n\n  relnet fit {shlex.quote(str(path))} {task}")


@main.command()
@options.database
@options.task
@click.option(
    "--write-config",
    is_flag=False,
    flag_value="",
    metavar="[FILE]",
    help="Save keys, links and kinds as TOML to edit. [default: beside the database]",
)
@options.memory
@options.as_json
def inspect(as_json: bool, write_config: str | None, **arguments: Any) -> None:
    """Show the links, their classes, and the tree that the network will have.

    \b
    relnet inspect family.db --target person --class C3
    """
    _show(relnet.inspect(write_config=write_config or write_config == "", **arguments), as_json)


@main.command()
@options.database
@options.task
@options.network
@options.model
@options.into
@options.resources
@options.as_json
def fit(as_json: bool, **arguments: Any) -> None:
    """Learn a label from the rows that have one, and save the model.

    \b
    relnet fit family.db --target person --class C3
    """
    summary = relnet.fit(**arguments).summary
    _end_unless_first()
    _show(summary, as_json)
    written = f", and predictions to the table {arguments['into']}" if arguments["into"] else ""
    click.echo(f"Saved the model to {arguments['model']}{written}.", err=True)


@main.command()
@options.database
@options.task
@options.network
@click.option("--folds", type=int, metavar="K", help="Cross-validate over K folds. [default: 5]")
@click.option("--repeats", type=int, default=1, metavar="R", help="With R different sets of folds.")
@click.option(
    "--split", metavar="COLUMN", help="A column of train/val/test values or fold numbers."
)
@click.option("--baseline", is_flag=True, help="Also score the target table without its links.")
@click.option("--out", metavar="FILE", help="Write the held-out predictions, as .csv or .parquet.")
@options.resources
@options.as_json
def evaluate(as_json: bool, **arguments: Any) -> None:
    """Score on rows that each fit never sees.

    \b
    relnet evaluate musk1.db --target molecule --class is_musk --folds 10
    """
    summary = relnet.evaluate(**arguments).summary
    _end_unless_first()
    _show(summary, as_json)


@main.command()
@options.database
@options.model
@click.option("--where", metavar="SQL", help="Score only the target rows that meet this condition.")
@click.option(
    "--threshold", type=float, metavar="P", help="Predict positive from this probability."
)
@options.at
@click.option("--reasons", default=0, metavar="N", help="Add each row's N strongest reasons.")
@options.into
@click.option("--append", is_flag=True, help="Add to the table, with the model's id and the time.")
@click.option("--out", metavar="FILE", help="Write the predictions, as .csv or .parquet.")
@options.resources
def predict(**arguments: Any) -> None:
    """Score the target's rows, labelled or not. Without --into or --out, print them as CSV.

    \b
    relnet predict family.db --into predictions
    """
    from relnet.sources.output_files import copy_as_csv

    predictions = relnet.predict(**arguments)
    _end_unless_first()
    if places := [place for place in (arguments["into"], arguments["out"]) if place]:
        click.echo(f"Wrote {len(predictions):,} predictions to {' and '.join(places)}.", err=True)
    else:
        copy_as_csv(predictions, sys.stdout)


@main.command()
@options.database
@options.model
@click.option("--row", metavar="KEY", help="Explain this row. Join a composite key with commas.")
@options.at
@options.memory
@options.as_json
def explain(as_json: bool, **arguments: Any) -> None:
    """Show which columns, paths and kinds of rows matter, or what moved one prediction.

    \b
    relnet explain family.db --row 12
    """
    _show(relnet.explain(**arguments), as_json)


@main.command()
@options.database
@options.model
@click.option(
    "--out",
    default="report.html",
    show_default=True,
    metavar="FILE.html",
    help="The file to write.",
)
@options.memory
def report(**arguments: Any) -> None:
    """Write the model's scores and explanations as one HTML file, which works offline.

    \b
    relnet report family.db --out report.html
    """
    click.echo(f"Wrote {relnet.report(**arguments)}.", err=True)
