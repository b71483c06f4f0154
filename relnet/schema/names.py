"""What the name of a table or column suggests about its contents."""

import re
from itertools import pairwise

# A word is the plural of an acronym, an acronym, an ordinary word or a number.
_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")

# fmt: off
ID_WORDS = {"id", "key", "uuid", "guid", "pk", "fk", "sk"}
WORDS_ENDING_IN_ID = {
    "valid", "invalid", "grid", "hybrid", "bid", "mid", "kid", "lid", "solid", "liquid", "fluid",
    "lipid", "humid", "arid", "rapid", "rigid", "turbid", "morbid", "comorbid", "covid", "pyramid",
}
KIND_WORDS = {
    "type", "subtype", "kind", "status", "state", "group", "category", "subcategory", "class",
    "segment", "tier", "level", "grade", "role", "priority", "stage", "reason", "method",
}
CODE_WORDS = {"code", "zip", "zipcode", "postcode", "phone", "fax", "sku", "isbn", "ean", "iban"}
NUMBERING_WORDS = {"no", "nr", "num", "number", "index", "idx", "row", "serial", "ref", "account"}
PERSON_WORDS = {"surname", "forename", "firstname", "lastname", "fullname", "username", "email"}
DATE_WORDS = {
    "date", "time", "datetime", "timestamp", "ts", "dt", "at", "on", "day", "created", "updated",
    "modified", "epoch", "when", "since", "issued",
}
AUDIT_WORDS = {
    "last", "update", "updated", "modified", "modification", "edited", "etl", "loaded", "ingested",
    "imported", "synced", "refreshed", "extracted", "lastupdate",
}
BIRTH_WORDS = {"birth", "birthdate", "birthday", "born", "dob"}
BEGINNING_WORDS = {
    "signup", "signedup", "registration", "registered", "register", "hire", "hired", "hiredate",
    "join", "joined", "enrolled", "founded", "established", "since",
}
ENDING_WORDS = {
    "returned", "return", "cancelled", "canceled", "deleted", "refunded", "closed", "discontinued",
    "shipped", "removed", "voided",
}
MEASURE_WORDS = {
    "quantity", "qty", "count", "age", "amount", "year", "month", "day", "days", "rank", "position",
    "number", "num", "points", "score", "rating", "duration", "length", "price", "total", "units",
    "level", "round", "size",
}
PROSE_WORDS = {
    "title", "subject", "headline", "review", "comment", "comments", "body", "text", "description",
    "note", "notes", "message", "summary", "content",
}
# fmt: on


def words(name: str) -> list[str]:
    """Split a name into lower-case words, whether it is `customerID` or `customer_id`."""
    return [word.casefold() for word in _WORD.findall(name)] or [name.casefold()]


def names_a_code(name: str) -> bool:
    """Tell whether a name such as `store_id` or `zip` suggests a code, and so no quantity."""
    return words(name)[-1] in ID_WORDS | CODE_WORDS


def names_a_numbering(name: str) -> bool:
    """Tell whether a name such as `line_no` or `userid` suggests that it numbers the rows."""
    parts = words(name)
    first, last = parts[0], parts[-1]
    # Ordinary words such as "paid", "void" and "acid" also end in "id".
    is_ordinary = last in WORDS_ENDING_IN_ID or last.endswith(("aid", "oid", "cid"))
    if last.endswith("id") and not is_ordinary:
        return True
    # A name such as `num_children` counts things instead.
    if first in ("num", "number", "no") and len(parts) > 1:
        return False
    return first in NUMBERING_WORDS or last in NUMBERING_WORDS


def names_a_person(name: str) -> bool:
    """Tell whether a name such as `email` or `first_name` suggests that it identifies a person."""
    parts = words(name)
    last_two_joined = "".join(parts[-2:])
    return not PERSON_WORDS.isdisjoint([*parts, last_two_joined])


def names_a_measure(name: str) -> bool:
    """Tell whether a name such as `quantity` or `age` suggests a measurement."""
    return not MEASURE_WORDS.isdisjoint(words(name))


def names_prose(name: str) -> bool:
    """Tell whether a name such as `title` or `comment` suggests free text."""
    return words(name)[-1] in PROSE_WORDS


def names_a_date(name: str) -> bool:
    """Tell whether a name such as `created` or `lap_time` could be that of a date."""
    parts = words(name)
    return not DATE_WORDS.isdisjoint(parts) or parts[-1].endswith(("date", "stamp"))


def plainly_names_a_date(name: str) -> bool:
    """Tell whether a name can only be that of a date, as `sold_on` can and `lap_time` cannot."""
    return words(name)[-1] in ("date", "at", "on")


def names_an_audit_stamp(name: str) -> bool:
    """Tell whether a date such as `last_update` may be rewritten after its row was made."""
    return not AUDIT_WORDS.isdisjoint(words(name))


def names_a_birth(name: str) -> bool:
    """Tell whether a date such as `dob` is a birth, which says nothing of when its row was made."""
    return not BIRTH_WORDS.isdisjoint(words(name))


def names_a_beginning(name: str) -> bool:
    """Tell whether a date such as `sign_up_date` or `hired` marks the start of a history."""
    parts = words(name)
    joined_pairs = [first + second for first, second in pairwise(parts)]
    return not (BEGINNING_WORDS | BIRTH_WORDS).isdisjoint(parts + joined_pairs)


def names_an_ending(name: str) -> bool:
    """Tell whether a date such as `returned_at` marks something that befell its row later."""
    return not ENDING_WORDS.isdisjoint(words(name))
