"""SQL that turns a stored value into a number, a category or a key.

Each `as_` function takes the SQL of a value and its DuckDB type. A format names how a number is
written in that column. Whatever does not fit the format reads as NULL.
"""

from relnet.sources.sql import literal

# Timestamps are microseconds since 1970, in UTC.
DAY = 86_400_000_000
# Beyond this lie sentinels such as 1e30, and squares overflow float32.
LARGEST_NUMBER = 1e18
MISSING_MARKERS = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "\\n", "<na>", "?")

_INTEGER_TYPES = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")

_PRINTABLE_ASCII = "".join(chr(code) for code in range(0x21, 0x7F))
_FULL_WIDTH_ASCII = "".join(chr(ord(character) + 0xFEE0) for character in _PRINTABLE_ASCII)

NUMBER_FORMATS = ("plain", "point", "comma")
# This is the format of truth values, as numbers or as categories. They read as 1 and 0.
BOOLEAN = "boolean"
# Each pair has a way to write true, and the way to write false that goes with it.
TRUTH_WORDS = (("true", "false"), ("yes", "no"), ("t", "f"), ("y", "n"), ("1", "0"))
# A date in digits starts with this pattern.
DATE_START = r"(\d{4}[-/]\d\d?[-/]\d|\d\d?[-/.]\d\d?[-/.]\d{4})"
# An entry of a list or a key of an object has no name to go by, so all of these count as dates:
# the usual spellings, a month, 20240131, and Unix seconds to nanoseconds from 1998 to 2039.
DATE_LIKE = (
    rf"({DATE_START}|(19|20)\d\d-[01]\d\b|(19|20)\d\d[01]\d[0-3]\d\b"
    r"|(9\d{8}|1\d{9}|2[01]\d{8})(\d{3}){0,3}\b)"
)


def is_integer(type_: str) -> bool:
    """Tell whether a type is an integer, signed or not."""
    return type_.removeprefix("U") in _INTEGER_TYPES


def is_numeric(type_: str) -> bool:
    """Tell whether a type is an integer, a float or a decimal."""
    return is_integer(type_) or type_ in ("FLOAT", "DOUBLE") or is_decimal(type_)


def is_decimal(type_: str) -> bool:
    """Tell whether a type is a decimal, and no list of them."""
    return type_.startswith("DECIMAL") and type_.endswith(")")


def is_temporal(type_: str) -> bool:
    """Tell whether a type is a date or a timestamp, and no list of them."""
    return type_ == "DATE" or (type_.startswith("TIMESTAMP") and not type_.endswith("]"))


def is_duration(type_: str) -> bool:
    """Tell whether a type is an interval or a time of day, both of which read as seconds."""
    return type_ in ("TIME", "TIME WITH TIME ZONE", "INTERVAL")


def is_quantity(type_: str) -> bool:
    """Tell whether a type reads as a number without any parsing."""
    return is_numeric(type_) or is_duration(type_) or type_ == "BOOLEAN"


def is_textual(type_: str) -> bool:
    """Tell whether a type is text, a UUID or an enum."""
    return type_ in ("VARCHAR", "UUID") or (type_.startswith("ENUM") and type_.endswith(")"))


def is_nested(type_: str) -> bool:
    """Tell whether a type is JSON, a struct, a map or a list."""
    return type_ == "JSON" or type_.startswith(("STRUCT", "MAP")) or type_.endswith("]")


def is_missing(text: str, markers: tuple[str, ...] = MISSING_MARKERS) -> str:
    """Return an SQL condition that holds where the text is a mark of absence, such as N/A."""
    return f"list_contains([{', '.join(map(literal, markers))}], lower(trim({text})))"


def normalised(text: str) -> str:
    """Return SQL for the text with one form for accents, and ASCII for its full-width twins."""
    composed = f"nfc_normalize({text})"
    translated = f"translate({composed}, '{_FULL_WIDTH_ASCII}', {literal(_PRINTABLE_ASCII)})"
    # Text with as many bytes as characters is ASCII, and passes at once.
    return f"CASE WHEN strlen({text}) = length({text}) THEN {text} ELSE {translated} END"


def as_number(value: str, type_: str, format_: str = "plain") -> str:
    """Return SQL for a value as a DOUBLE."""
    if is_integer(type_) or type_ == "BOOLEAN":
        number = f"{value}::DOUBLE"
    elif is_duration(type_):
        number = f"epoch({value})"
    elif is_numeric(type_):
        number = f"TRY_CAST({value} AS DOUBLE)"
    elif format_ == "plain":
        number = f"TRY_CAST({normalised(f'{value}::VARCHAR')} AS DOUBLE)"
    elif format_ == BOOLEAN:
        number = f"TRY_CAST({as_category(value, type_, BOOLEAN)} AS DOUBLE)"
    elif format_ == "point":
        number = _parse_amount(value, decimal_mark=".", thousands_mark=",")
    else:
        number = _parse_amount(value, decimal_mark=",", thousands_mark=".")
    return f"CASE WHEN abs({number}) < {LARGEST_NUMBER} THEN {number} END"


def as_json(value: str, type_: str) -> str:
    """Return SQL for a value as JSON. Text may also be a dict or a list as Python prints it."""
    if is_nested(type_):
        return f"to_json({value})"
    text = f"{value}::VARCHAR"
    strings = literal(r'"((?:[^"\\]|\\.)*)"' + "|'([^']*)'")
    from_python = f"regexp_replace({text}, {strings}, '\"\\1\\2\"', 'g')"
    for word, in_json in (("None", "null"), ("True", "true"), ("False", "false")):
        pattern = literal(rf"([:,] |\[){word}\b")
        from_python = f"regexp_replace({from_python}, {pattern}, '\\1{in_json}', 'g')"
    return f"coalesce(TRY_CAST({text} AS JSON), TRY_CAST({from_python} AS JSON))"


def as_key(value: str, type_: str) -> str:
    """Return SQL for a value as text under which 1, 1.0 and '1' are equal, and '01' is not."""
    if is_integer(type_) or is_temporal(type_):
        return f"{value}::VARCHAR"
    if type_ == "BOOLEAN":
        return f"{value}::INTEGER::VARCHAR"
    if type_ == "BLOB":
        return f"hex({value})"
    text = f"trim({value}::VARCHAR)"
    if type_ in ("FLOAT", "DOUBLE"):
        whole = f"TRY_CAST({value} AS HUGEINT)"
        return f"""CASE WHEN {whole} = {value} THEN {whole}::VARCHAR
                        WHEN isfinite({value}) THEN {text} END"""
    return f"nullif(regexp_replace({text}, '^(-?\\d+)\\.0+$', '\\1'), '')"


def as_category(value: str, type_: str, format_: str = "plain") -> str:
    """Return SQL for a value as a key that ignores letter case and a final full stop.

    The usual marks of absence read as NULL. Single letters keep their case, which is often the
    whole code. With the format "codes", NA is a value, as it is among other codes in capitals.
    """
    if not is_textual(type_):
        return as_key(value, type_)
    markers: tuple[str, ...] = MISSING_MARKERS
    if format_ == "codes":
        markers = tuple(marker for marker in markers if marker != "na")
    key = as_key(normalised(f"{value}::VARCHAR"), "VARCHAR")
    text = f"trim({value}::VARCHAR)"
    pairs = TRUTH_WORDS if format_ == BOOLEAN else TRUTH_WORDS[:1]
    true, false = (", ".join(map(literal, words)) for words in zip(*pairs, strict=True))
    return f"""CASE WHEN {is_missing(text, markers)} THEN NULL
        WHEN list_contains([{true}], lower({text})) THEN '1'
        WHEN list_contains([{false}], lower({text})) THEN '0'
        WHEN length({text}) = 1 THEN {text} ELSE rtrim(lower({key}), '.') END"""


def _parse_amount(value: str, decimal_mark: str, thousands_mark: str) -> str:
    """Parse text such as $1,234.50 or 12,5 %, whose symbols and spaces are dropped.

    A negative amount may be in brackets, or have its minus at the end, as in accounts.
    """
    bare = f"regexp_replace({value}::VARCHAR, '[$€£¥%\\s\\x{{a0}}\\x{{202f}}]', '', 'g')"
    negative = literal(r"^(?:\((.*)\)|(.*)[-\x{2212}]|[\x{2212}\x{2013}](.*))$")
    bare = f"regexp_replace({bare}, {negative}, '-\\1\\2\\3')"
    grouped_digits = f"[1-9]\\d{{0,2}}([{thousands_mark}]\\d{{3}})+"
    pattern = f"[-+]?({grouped_digits}|\\d*)([{decimal_mark}]\\d+)?([eE][-+]?\\d+)?"
    plain = f"replace(replace({bare}, '{thousands_mark}', ''), ',', '.')"
    return f"CASE WHEN regexp_full_match({bare}, '{pattern}') THEN TRY_CAST({plain} AS DOUBLE) END"
