"""How strongly a column's name points at another table's key."""

from enum import IntEnum
from functools import cache
from itertools import takewhile

from relnet.schema.names import ID_WORDS, KIND_WORDS, WORDS_ENDING_IN_ID, words

KEY_WORDS = ID_WORDS | {"code", "no", "nr", "num", "number", "ref"}
# These words say nothing about which table a column belongs to.
GENERIC_WORDS = KEY_WORDS | {"name", "index", "type", "value", "date", "year"}

# The first ending that fits is used, so "ss" and "us" keep "address" and "status" whole.
_SINGULAR_ENDINGS = {
    "ies": "y",
    "sses": "ss",
    "uses": "us",
    "ches": "ch",
    "xes": "x",
    "ss": "ss",
    "us": "us",
    "s": "",
}
_IRREGULAR_PLURALS = {"people": "person", "children": "child"}
# A table's first word may be a mere prefix, such as `dim` or `tbl`, if it is no longer than this.
_MAX_TABLE_PREFIX = 3
# A column's first word may be its table's initials if it is no longer than this.
_MAX_COLUMN_PREFIX = 2


class NameMatch(IntEnum):
    """The evidence for a link that lies in names alone. A greater value is stronger."""

    NONE = 0
    WEAK = 1
    # Other words follow the parent's name: `team_home_id` is a team, but `team_city_id` is not.
    QUALIFIED = 2
    PARTIAL = 3
    SAME_KEY = 4
    NAMES_PARENT = 5


@cache
def terms(name: str) -> tuple[str, ...]:
    """Return a name's words in the singular, without numbers.

    Both `atom1_id` and `atomid` give ("atom", "id").
    """
    singulars = [_singular(word) for word in words(name) if not word.isdigit()]
    *leading, last = singulars or [name]
    if last in WORDS_ENDING_IN_ID:
        return (*leading, last)
    for ending in ("id", "key"):
        # Short words such as "paid" and "grid" end that way by chance.
        if last.endswith(ending) and len(last) > len(ending) + 2:
            return (*leading, last.removesuffix(ending), ending)
    return (*leading, last)


def stem(name: str) -> str:
    """Return a name's terms run together, without words such as `id` that mark a key."""
    return "".join(term for term in terms(name) if term not in KEY_WORDS)


def is_key_like(column: str) -> bool:
    """Tell whether a column's name has a word that marks a key, such as `id` or `code`."""
    return not KEY_WORDS.isdisjoint(terms(column))


def is_generic(column: str) -> bool:
    """Tell whether any table could have a column of this name, as with `id` or `name`."""
    return set(terms(column)) <= GENERIC_WORDS


def names_table(column: str, table: str) -> bool:
    """Tell whether a column is named after a table.

    Both `customer_id` and `customer` are named after `customers`, and after `dim_customer`.
    """
    column_stem = stem(column)
    if not column_stem:
        return False
    table_terms = _table_terms(table)
    if column_stem == "".join(table_terms):
        return True
    has_prefix = len(table_terms[0]) <= _MAX_TABLE_PREFIX
    return has_prefix and column_stem == "".join(table_terms[1:])


def is_key_of(column: str, table: str) -> bool:
    """Tell whether a column is named as a table's own key, as `id` and `customer_id` can be."""
    return is_key_like(column) and (is_generic(column) or names_table(column, table))


def name_match(column: str, table: str, parent: str, key: str) -> NameMatch:
    """Rate how strongly the names suggest that `table.column` refers to `parent.key`."""
    if is_generic(column):
        return NameMatch.NONE
    if names_table(column, parent):
        return NameMatch.NAMES_PARENT
    if table == parent and stem(column) == "parent":
        return NameMatch.PARTIAL

    column_terms = terms(column)
    key_terms = terms(key)
    is_comparable = is_key_like(column) or is_key_like(key) or column_terms == key_terms
    if is_comparable and not is_generic(key):
        if stem(column) == stem(key):
            return NameMatch.SAME_KEY if is_key_like(key) else NameMatch.WEAK
        if _differ_only_in_prefix(column_terms, key_terms):
            return NameMatch.PARTIAL

    if is_key_like(column) and is_key_like(key):
        parent_terms = _table_terms(parent)
        contains_key = len(key_terms) > 1 and _contains(column_terms, key_terms)
        if contains_key:
            return NameMatch.PARTIAL
        if _contains(column_terms, parent_terms):
            return _match_by_later_words(column_terms, parent_terms)
        if is_generic(key) and stem(column) in parent_terms:
            return NameMatch.WEAK
    return NameMatch.NONE


def _match_by_later_words(
    column_terms: tuple[str, ...], parent_terms: tuple[str, ...]
) -> NameMatch:
    """Rate a name that contains its parent's by the words between that and `id`.

    The last noun says what a name is about: `parent_post_id` a post, but `post_type_id` a type.
    """
    backwards = takewhile(lambda term: term != parent_terms[-1], reversed(column_terms))
    later_terms = list(backwards)[::-1]
    qualifiers = list(takewhile(lambda term: term not in KEY_WORDS, later_terms))
    if not qualifiers:
        return NameMatch.PARTIAL
    return NameMatch.NONE if qualifiers[-1] in KIND_WORDS else NameMatch.QUALIFIED


def _table_terms(table: str) -> tuple[str, ...]:
    """Return the terms of a table's name, without its schema."""
    return terms(table.rpartition(".")[2])


def _differ_only_in_prefix(column_terms: tuple[str, ...], key_terms: tuple[str, ...]) -> bool:
    """Recognise `o_custkey` and `c_custkey`, where each table puts its own letter first."""
    return (
        len(column_terms) > 2
        and column_terms[1:] == key_terms[1:]
        and len(column_terms[0]) <= _MAX_COLUMN_PREFIX
        and len(key_terms[0]) <= _MAX_COLUMN_PREFIX
    )


def _contains(whole: tuple[str, ...], part: tuple[str, ...]) -> bool:
    return any(whole[start : start + len(part)] == part for start in range(len(whole)))


def _singular(word: str) -> str:
    if word in _IRREGULAR_PLURALS:
        return _IRREGULAR_PLURALS[word]
    for plural, singular in _SINGULAR_ENDINGS.items():
        if word.endswith(plural) and len(word) > len(plural) + 1:
            return word.removesuffix(plural) + singular
    return word
