"""SQL that turns a stored value into a number, a moment, a category or a key.

Each function takes the SQL of a value and its DuckDB type. A `spelling` names how a number or a
date is written in that column. Whatever does not fit reads as NULL.
"""

from relnet.sources.sql import literal

DAY = 86_400_000_000  # moments are microseconds since 1970, in UTC
LARGEST_NUMBER = 1e18  # beyond it lie sentinels such as 1e30, and squares overflow float32
MISSING_MARKERS = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "\\n", "<na>", "?")

_INTEGERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")
_UNITS = {"seconds": 10**6, "milliseconds": 10**3, "microseconds": 1, "nanoseconds": 10**-3}
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_CALENDARS = {
    "dmy": ("%d.%m.%y", "%d.%m.%Y", "%d/%m/%y", "%d/%m/%Y", "%d-%m-%Y"),
    "mdy": ("%m/%d/%y", "%m/%d/%Y", "%m-%d-%Y"),
    "named": ("%d %b %Y", "%d %B %Y", "%d-%b-%y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y", "%Y.%m.%d"),
}

NUMBER_SPELLINGS = ("plain", "point", "comma")
TEXT_DATE_SPELLINGS = ("iso", *_CALENDARS)
NUMERIC_DATE_SPELLINGS = (*_UNITS, "julian", "yyyymmdd", "serial")


def is_integer(type_: str) -> bool:
    return type_.removeprefix("U") in _INTEGERS


def is_numeric(type_: str) -> bool:
    return is_integer(type_) or type_ in ("FLOAT", "DOUBLE") or is_decimal(type_)


def is_decimal(type_: str) -> bool:
    return type_.startswith("DECIMAL") and type_.endswith(")")


def is_temporal(type_: str) -> bool:
    return type_ == "DATE" or (type_.startswith("TIMESTAMP") and not type_.endswith("]"))


def is_duration(type_: str) -> bool:
    return type_ in ("TIME", "TIME WITH TIME ZONE", "INTERVAL")


def is_quantity(type_: str) -> bool:
    return is_numeric(type_) or is_duration(type_) or type_ == "BOOLEAN"


def is_textual(type_: str) -> bool:
    return type_ in ("VARCHAR", "UUID") or (type_.startswith("ENUM") and type_.endswith(")"))


def is_missing(text: str, markers: tuple[str, ...] = MISSING_MARKERS) -> str:
    return f"list_contains([{', '.join(map(literal, markers))}], lower(trim({text})))"


def normalised(text: str) -> str:
    """One form for accents, and ASCII for its full-width twins. ASCII text passes at once."""
    narrow = "".join(map(chr, range(0x21, 0x7F)))
    wide = "".join(chr(ord(letter) + 0xFEE0) for letter in narrow)
    changed = f"translate(nfc_normalize({text}), '{wide}', {literal(narrow)})"
    return f"CASE WHEN strlen({text}) = length({text}) THEN {text} ELSE {changed} END"


def as_number(value: str, type_: str, spelling: str = "plain") -> str:
    if is_integer(type_) or type_ == "BOOLEAN":
        number = f"{value}::DOUBLE"
    elif is_duration(type_):
        number = f"epoch({value})"
    elif is_numeric(type_):
        number = f"TRY_CAST({value} AS DOUBLE)"
    elif spelling == "plain":
        number = f"TRY_CAST({normalised(f'{value}::VARCHAR')} AS DOUBLE)"
    else:
        point, group = (".", ",") if spelling == "point" else (",", ".")
        bare = f"regexp_replace({value}::VARCHAR, '[$€£¥%\\s\\x{{a0}}\\x{{202f}}]', '', 'g')"
        shape = f"[-+]?([1-9]\\d{{0,2}}([{group}]\\d{{3}})+|\\d*)([{point}]\\d+)?"
        number = f"""CASE WHEN regexp_full_match({bare}, '{shape}')
            THEN TRY_CAST(replace(replace({bare}, '{group}', ''), ',', '.') AS DOUBLE) END"""
    return f"CASE WHEN abs({number}) < {LARGEST_NUMBER} THEN {number} END"


def as_timestamp(value: str, type_: str, spelling: str = "iso") -> str:
    if is_temporal(type_):
        return f"epoch_us(TRY_CAST({value} AS TIMESTAMP))"
    if spelling in NUMERIC_DATE_SPELLINGS:
        return _numeric_moment(value, as_number(value, type_), spelling)
    text = f"{value}::VARCHAR"
    if spelling == "iso":
        # A plain cast drops the UTC offset, and the cast that keeps it is ten times slower.
        return f"""CASE WHEN NOT regexp_matches({text}, '^\\s*\\d{{4}}[-/]') THEN NULL
            WHEN regexp_matches({text}, ':\\d\\d(\\.\\d*)? ?[-+]')
            THEN epoch_us(TRY_CAST(regexp_replace({text}, ' ([-+])', '\\1') AS TIMESTAMPTZ))
            ELSE epoch_us(TRY_CAST({text} AS TIMESTAMP)) END"""
    formats = ", ".join(literal(day + clock) for day in _CALENDARS[spelling] for clock in _CLOCKS)
    # A year of four digits tells a date from a version number such as 1.2.3.
    shaped = f"regexp_matches({text}, '\\d{{4}}|\\d\\d[./]\\d\\d[./]\\d\\d|[/a-z].*\\d\\d')"
    return f"CASE WHEN {shaped} THEN epoch_us(try_strptime(trim({text}), [{formats}])) END"


def _numeric_moment(value: str, number: str, spelling: str) -> str:
    """Only plausible dates count, which also tells the units apart."""
    if spelling == "yyyymmdd":
        day = f"try_strptime(TRY_CAST({number} AS BIGINT)::VARCHAR, '%Y%m%d')"
        return f"CASE WHEN {number} BETWEEN 18000101 AND 22001231 THEN epoch_us({day}) END"
    if spelling == "serial":  # days, as spreadsheets count them
        seconds = f"round(({number} - 25569) * 86400)::BIGINT"
        return f"CASE WHEN {number} BETWEEN 30000 AND 60000 THEN {seconds} * 1000000 END"
    if spelling == "julian":
        milliseconds = f"round(({number} - 2440587.5) * 86400000)::BIGINT"
        return f"CASE WHEN {number} BETWEEN 2400000 AND 2500000 THEN {milliseconds} * 1000 END"
    micros = f"(TRY_CAST({value} AS DOUBLE) * {_UNITS[spelling]})"
    return f"CASE WHEN {micros} BETWEEN 1e14 AND 4.2e15 THEN {micros}::BIGINT END"


def as_key(value: str, type_: str) -> str:
    """Text under which 1, 1.0 and '1' are equal, and '01' is something else."""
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


def as_category(value: str, type_: str, spelling: str = "plain") -> str:
    """Like a key, but blind to case and a final stop, and NULL for the usual marks of absence.

    Single letters keep their case, which is often the whole code. With the spelling "codes",
    NA is a value, as it is among other codes in capitals.
    """
    if not is_textual(type_):
        return as_key(value, type_)
    key = as_key(normalised(f"{value}::VARCHAR"), "VARCHAR")
    markers = tuple(m for m in MISSING_MARKERS if m != "na" or spelling != "codes")
    text = f"trim({value}::VARCHAR)"
    return f"""CASE WHEN {is_missing(text, markers)} THEN NULL
        WHEN lower({text}) = 'true' THEN '1' WHEN lower({text}) = 'false' THEN '0'
        WHEN length({text}) = 1 THEN {text} ELSE rtrim(lower({key}), '.') END"""
