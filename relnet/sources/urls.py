"""Database URLs, and the passwords in them, which must never be shown or stored."""

import os
import re
from itertools import chain
from typing import TYPE_CHECKING, Any, Self

from relnet.errors import RelnetError

if TYPE_CHECKING:
    from sqlalchemy import URL

# This matches a mistyped URL too, because the error for a missing path would show its password.
_URL_LIKE = re.compile(r"://|\w\w:.*@|(password|passwd|pwd)\s*=", re.IGNORECASE)
# ODBC takes a whole connection string, with its password, as one parameter.
_SECRET_PARAMETER = re.compile("pass(?!file)|pwd|secret|token|odbc_connect", re.IGNORECASE)


def is_url(text: str) -> bool:
    """Tell whether the text is meant as a URL or a connection string, and not as a path."""
    return _URL_LIKE.search(text) is not None and not os.path.lexists(text)


def parse_url(text: str) -> "URL":
    """Return the URL, or fail without showing any of it."""
    # SQLAlchemy is slow to import, and files do without it.
    import sqlalchemy

    try:
        url = sqlalchemy.make_url(text)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        url = None
    # An unescaped @, or a slip in the punctuation, puts the password where messages would show it.
    has_unescaped_at = text.count("@") > 1 or re.search(r"\?.*=.*@", text) is not None
    if url is None or has_unescaped_at or _has_misplaced_password(url):
        raise RelnetError(
            "Cannot read the database URL. Write postgresql://user:password@host:port/database, "
            "with %40 for an @ in the password."
        )
    if url.drivername == "postgres":
        return url.set(drivername="postgresql")
    return url


def passwords_in(url: "URL") -> list[str]:
    """Return the URL's password, and those that its parameters give."""
    passwords = [str(url.password or "")]
    for name in _secret_parameters(url):
        passwords += url.normalized_query[name]
    return [password for password in passwords if password]


class PrivateUrl(str):
    """A URL that connects with its password, and is shown and pickled without it."""

    def __repr__(self) -> str:
        """Show the URL without its password."""
        return repr(_without_password(self))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the URL without its password."""
        return _restore_password, (_without_password(self),)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Keep the password in a copy, which would otherwise be made as a pickle is."""
        return self


def keep_private(database: Any) -> Any:
    """Return a URL that may hold a password as a `PrivateUrl`, and any other database as it is."""
    # A SQLAlchemy URL is known by an attribute, because SQLAlchemy is slow to import.
    if hasattr(database, "drivername") and passwords_in(database):
        return PrivateUrl(database.render_as_string(hide_password=False))
    if type(database) is str and is_url(database) and _without_password(database) != database:
        return PrivateUrl(database)
    return database


def _without_password(text: str) -> str:
    try:
        url = parse_url(text)
    except RelnetError:
        # There is no telling where the password of a malformed URL is.
        return "://***"
    if not passwords_in(url):
        return str(text)
    bare = url._replace(password=None).difference_update_query(_secret_parameters(url))
    return bare.render_as_string()


def _restore_password(url: str) -> str:
    """Return RELNET_DB if it is this URL with a password, and else the URL as it is."""
    in_environment = os.environ.get("RELNET_DB", "")
    return PrivateUrl(in_environment) if _without_password(in_environment) == url else url


def _secret_parameters(url: "URL") -> list[str]:
    return [name for name in url.query if _SECRET_PARAMETER.search(name)]


def _has_misplaced_password(url: "URL") -> bool:
    ordinary_parameters = url.difference_update_query(_secret_parameters(url)).normalized_query
    shown = [url.username, url.host, url.database, *chain(*ordinary_parameters.values())]
    return any(_URL_LIKE.search(part) for part in shown if part)
