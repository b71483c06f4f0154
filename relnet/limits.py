"""Sizes past which relnet refuses at once, all well above real use."""

from relnet.errors import RelnetError

TABLES = 10_000
COLUMNS_PER_TABLE = 10_000
# Row numbers are 32-bit integers.
ROWS_PER_TABLE = 2**31 - 2
CLASSES = 1_000
# This counts the nodes of a plan, each of which is a path from the target.
NODES = 200
MODEL_BYTES = 2 * 1024**3


def check_limit(count: int, limit: int, what: str, fix: str) -> None:
    """Fail if `count` is over `limit`, with a message that says what was counted and the fix."""
    if count > limit:
        raise RelnetError(f"{what}: {count:,}, and relnet takes at most {limit:,}. {fix}")
