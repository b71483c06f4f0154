"""Sizes past which relnet refuses at once, all well above real use."""

from relnet.errors import RelnetError

TABLES = 10_000
COLUMNS_PER_TABLE = 10_000
ROWS_PER_TABLE = 2**31 - 2
CLASSES = 1_000
NODES = 200
MODEL_BYTES = 2 * 1024**3


def check_limit(count: int, limit: int, what: str, fix: str) -> None:
    if count > limit:
        raise RelnetError(f"{what}: {count:,}, and relnet takes at most {limit:,}. {fix}")
