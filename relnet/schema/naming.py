"""How strongly a column's name points at another table's key."""

from functools import cache

from relnet.schema.names import ID_WORDS, words

KEY_WORDS = ID_WORDS | {"code", "no", "nr", "num", "number", "ref"}
GENERIC = KEY_WORDS | {"name", "index", "type", "value", "date", "year"}


@cache
def terms(name: str) -> tuple[str, ...]:
    """Singular words without numbers: both atom1_id and AtomIDs give (atom, id)."""
    found = [_singular(word) for word in words(name) if not word.isdigit()] or [name]
    for ending in ("id", "key"):
        if found[-1].endswith(ending) and len(found[-1]) > len(ending) + 2:
            found[-1:] = [found[-1].removesuffix(ending), ending]
    return tuple(found)


def stem(name: str) -> str:
    return "".join(word for word in terms(name) if word not in KEY_WORDS)


def is_key_like(column: str) -> bool:
    return not KEY_WORDS.isdisjoint(terms(column))


def is_generic(column: str) -> bool:
    return set(terms(column)) <= GENERIC


def names_table(column: str, table: str) -> bool:
    """customer_id, or customer, for customers or dim_customer."""
    whole = terms(table.rpartition(".")[2])
    return stem(column) in (
        "".join(whole),
        "".join(whole[1:]) if len(whole[0]) <= 3 else None,
    ) and bool(stem(column))


def name_match(column: str, table: str, parent: str, key: str) -> int:
    """From 0, for no match, to 4."""
    if is_generic(column):
        return 0
    if names_table(column, parent):
        return 4
    own, keyed, named = terms(column), terms(key), terms(parent.rpartition(".")[2])
    if table == parent and stem(column) == "parent":
        return 2
    if not is_generic(key) and (is_key_like(column) or is_key_like(key) or own == keyed):
        if stem(column) == stem(key):
            return 3 if is_key_like(key) else 1
        # o_custkey and c_custkey: each table puts its own letter first.
        if len(own) > 2 and own[1:] == keyed[1:] and len(own[0]) <= 2 >= len(keyed[0]):
            return 2
    if is_key_like(column) and is_key_like(key):
        if _contains(own, named) or (len(keyed) > 1 and _contains(own, keyed)):
            return 2
        return int(is_generic(key) and stem(column) in named)
    return 0


def _contains(whole: tuple[str, ...], part: tuple[str, ...]) -> bool:
    return any(whole[start : start + len(part)] == part for start in range(len(whole)))


def _singular(word: str) -> str:
    for plural, singular in (
        ("ies", "y"),
        ("sses", "ss"),
        ("uses", "us"),
        ("ches", "ch"),
        ("xes", "x"),
        ("ss", "ss"),
        ("us", "us"),
        ("s", ""),
    ):
        if word.endswith(plural) and len(word) > len(plural) + 1:
            return word.removesuffix(plural) + singular
    return word
