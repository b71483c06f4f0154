"""What the name of a table or column suggests."""

import re
from itertools import pairwise

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")

ID_WORDS = {"id", "key", "uuid", "guid", "pk", "fk", "sk"}
CODE_WORDS = {"code", "zip", "zipcode", "postcode", "phone", "fax", "sku", "isbn", "ean", "iban"}
NUMBERING_WORDS = {"no", "nr", "num", "number", "index", "idx", "row", "serial", "ref", "account"}
NAME_WORDS = {"surname", "forename", "firstname", "lastname", "fullname", "username", "email"}
DATE_WORDS = {"date", "time", "datetime", "timestamp", "ts", "dt", "at", "on", "day", "created",
              "updated", "modified", "epoch", "when", "since", "issued"}  # fmt: skip


AUDIT_WORDS = {"last", "update", "updated", "modified", "modification", "edited",
               "etl", "loaded", "ingested", "imported", "synced", "refreshed", "extracted",
               "lastupdate"}  # fmt: skip
BIRTH_WORDS = {"birth", "birthdate", "birthday", "born", "dob"}
BEGINNING_WORDS = {"signup", "signedup", "registration", "registered", "register", "hire", "hired",
                   "hiredate", "join", "joined", "enrolled", "founded", "established",
                   "since"}  # fmt: skip


MEASURE_WORDS = {"quantity", "qty", "count", "age", "amount", "year", "month", "day", "days",
                 "rank", "position", "number", "num", "points", "score", "rating", "duration",
                 "length", "price", "total", "units", "level", "round", "size"}  # fmt: skip
PROSE_WORDS = {"title", "subject", "headline", "review", "comment", "comments", "body", "text",
               "description", "note", "notes", "message", "summary", "content"}  # fmt: skip


ENDING_WORDS = {"returned", "return", "cancelled", "canceled", "deleted", "refunded", "closed",
                "discontinued", "shipped", "removed", "voided"}  # fmt: skip


def words(name: str) -> list[str]:
    """'customerID' and 'customer_id' both give ['customer', 'id']."""
    return [word.casefold() for word in _WORD.findall(name)] or [name.casefold()]


def names_a_code(name: str) -> bool:
    return words(name)[-1] in ID_WORDS | CODE_WORDS


def names_a_numbering(name: str) -> bool:
    parts = words(name)
    counts_things = parts[0] in ("num", "number", "no") and len(parts) > 1
    numbered = not NUMBERING_WORDS.isdisjoint((parts[0], parts[-1])) and not counts_things
    return numbered or (parts[-1].endswith("id") and not parts[-1].endswith(("aid", "oid", "cid")))


def names_a_person(name: str) -> bool:
    parts = words(name)
    return not NAME_WORDS.isdisjoint([*parts, "".join(parts[-2:])])


def names_an_audit_or_birth(name: str) -> bool:
    return not (AUDIT_WORDS | BIRTH_WORDS).isdisjoint(words(name))


def names_an_ending(name: str) -> bool:
    return not ENDING_WORDS.isdisjoint(words(name))


def names_a_beginning(name: str) -> bool:
    parts = words(name)
    return not (BEGINNING_WORDS | BIRTH_WORDS).isdisjoint([*parts, *map("".join, pairwise(parts))])


def plainly_names_a_date(name: str) -> bool:
    """In lap_time, unlike sold_on, 45000 is no spreadsheet's day."""
    return words(name)[-1] in ("date", "at", "on")


def names_a_measure(name: str) -> bool:
    return not MEASURE_WORDS.isdisjoint(words(name))


def names_prose(name: str) -> bool:
    return words(name)[-1] in PROSE_WORDS


def names_a_date(name: str) -> bool:
    parts = words(name)
    return not DATE_WORDS.isdisjoint(parts) or parts[-1].endswith(("date", "stamp"))
