"""Databases on a server, by SQLAlchemy URL. Each dialect has its reader, and some a writer."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import sqlalchemy as sa

from relnet.errors import RelnetError, find_name, option
from relnet.sources.catalog import OnRelation, Table
from relnet.sources.locate import display_name
from relnet.sources.mysql_reader import MysqlReader
from relnet.sources.mysql_writer import MysqlWriter
from relnet.sources.ownership import find_writable_table
from relnet.sources.postgres_reader import PostgresReader
from relnet.sources.postgres_writer import PostgresWriter
from relnet.sources.server_catalog import ServerCatalog
from relnet.sources.server_reader import Reader
from relnet.sources.server_writer import NAME_BYTES, Writer
from relnet.sources.sql import first_line
from relnet.sources.urls import passwords_in

_READERS: dict[str, type[Reader]] = {
    "postgresql": PostgresReader,
    "mysql": MysqlReader,
    "mariadb": MysqlReader,
}
_WRITERS: dict[str, type[Writer]] = {
    "postgresql": PostgresWriter,
    "mysql": MysqlWriter,
    "mariadb": MysqlWriter,
}
# A URL that names no driver gets the one that relnet's extra installs.
_DRIVERS = {
    "postgres": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mariadb+pymysql",
}
_DRIVER_PACKAGES = ("sqlalchemy", "psycopg", "pymysql")


class Server:
    """A database behind a SQLAlchemy URL, which is read or written within one transaction."""

    def __init__(self, url: sa.URL, scratch_folder: Path, writable: bool = False) -> None:
        self._url = url.set(drivername=_DRIVERS.get(url.drivername, url.drivername))
        self._name = display_name(url)
        # A driver refuses a mistyped parameter of the URL with one of Python's own errors.
        with self._explain_errors(TypeError, ValueError, OSError):
            self._connection = sa.create_engine(self._url, poolclass=sa.NullPool).connect()
        reader_class = _READERS.get(self._connection.dialect.name, Reader)
        self._reader = reader_class(self._connection, scratch_folder)
        with self._explain_errors():
            self._reader.begin(writable)

    @property
    def unread(self) -> dict[str, str]:
        """Return the reason for each table and column that is not read."""
        return self._catalog.unread()

    def close(self) -> None:
        """Close the connection, which rolls back a write that did not finish."""
        self._connection.close()

    def catalog(self) -> list[Table]:
        """Describe every table and view that is read."""
        return self._catalog.tables()

    def read(self, table: Table, columns: list[str], on_relation: OnRelation) -> None:
        """Pass on these columns of the table."""
        stored = self._catalog.by_name[table.name]
        names = {column: name for column, name in stored.column_names().items() if name in columns}
        with self._explain_errors():
            self._reader.read(stored, names, on_relation)

    def check_write(self, name: str, append: bool) -> None:
        """Refuse, before there are any rows, a name that `write` would refuse."""
        writer = self._writer(name)
        find_writable_table(self._catalog.destination(name).table, writer.catalog, append)

    def write(self, name: str, rows: pa.Table, append: bool, target: str | None) -> None:
        """Write the rows, and commit the transaction."""
        writer = self._writer(name)
        tables = self._catalog.by_name
        target_name = find_name(target or "", tables)
        with self._explain_errors():
            writer.write(rows, append, tables[target_name] if target_name else None)

    @cached_property
    def _catalog(self) -> ServerCatalog:
        with self._explain_errors():
            return ServerCatalog(self._reader.contents())

    def _writer(self, name: str) -> Writer:
        dialect = self._connection.dialect.name
        if dialect not in _WRITERS:
            raise RelnetError(
                f"By URL, relnet writes only to PostgreSQL, MySQL and MariaDB, and {self._name} is "
                f"none of them. Use {option('out')}, or name a SQLite or DuckDB file by its path."
            )
        destination = self._catalog.destination(name)
        if len(destination.table.encode()) > NAME_BYTES:
            raise RelnetError(
                f"The name '{destination.table}' has over {NAME_BYTES} bytes, which is too long "
                f"for {self._name}. Give {option('into')} a shorter one."
            )
        return _WRITERS[dialect](self._connection, destination, self._catalog.get(destination))

    @contextmanager
    def _explain_errors(self, *also: type[Exception]) -> Iterator[None]:
        """Explain a driver's error and drop it, because its traceback could show the password."""
        try:
            yield
        except (ImportError, sa.exc.NoSuchModuleError) as error:
            raise RelnetError(
                f"There is no driver for {self._url.drivername} ({error}). Install one. relnet's "
                "extra 'postgres' has that of PostgreSQL, and 'mysql' that of MySQL and MariaDB."
            ) from None
        except Exception as error:
            if not (type(error).__module__.startswith(_DRIVER_PACKAGES) or isinstance(error, also)):
                raise
            # SQLAlchemy keeps the error of the driver itself in `orig`.
            detail = first_line(getattr(error, "orig", None) or error)
            for password in passwords_in(self._url):
                detail = detail.replace(password, "***")
            if "password" in detail and not passwords_in(self._url):
                detail += (
                    ". The URL has no password. A pickled estimator keeps none, and finds it again "
                    "if RELNET_DB holds the whole URL"
                )
            raise RelnetError(
                f"Cannot use {self._name}: {detail}. Check the URL, the server, your permissions, "
                "and whether another session holds a lock or is reloading a table."
            ) from None
