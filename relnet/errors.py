"""The one error type for a user's mistake, and name look-ups that suggest a fix."""

from collections.abc import Iterable
from difflib import get_close_matches

NAMES_LISTED = 12


class RelnetError(Exception):
    """Something the user can put right. The message gives the cause and the fix."""


def suggest(wanted: str, names: Iterable[str]) -> str:
    by_folded = {name.casefold(): name for name in names}
    if close := get_close_matches(wanted.casefold(), by_folded, n=3, cutoff=0.5):
        return f"Did you mean {' or '.join(by_folded[name] for name in close)}?"
    return f"Choose from: {listing(by_folded.values())}." if by_folded else ""


def listing(names: Iterable[str]) -> str:
    names = list(names)
    rest = f" and {len(names) - NAMES_LISTED} more" if len(names) > NAMES_LISTED else ""
    return ", ".join(names[:NAMES_LISTED]) + rest


def find_name(wanted: str, names: Iterable[str]) -> str | None:
    """The stored spelling of a name: SQL ignores letter case, so relnet does too."""
    matches = [name for name in names if name.casefold() == wanted.casefold()]
    return wanted if wanted in matches else next(iter(matches), None)


def resolve_name(wanted: str, names: Iterable[str], missing: str) -> str:
    """Like `find_name`, but fails with "<missing> 'wanted'. Did you mean ...?"."""
    names = list(names)
    found = find_name(wanted, names)
    if found is None:
        raise RelnetError(f"{missing} '{wanted}'. {suggest(wanted, names)}")
    return found
