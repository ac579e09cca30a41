"""How much can be read, checked before reading starts."""

import os
import sys
from pathlib import Path

from tfbivae.errors import InputError

MAX_ROWS = 2**31 - 1  # positions in the matrix are 32-bit
MAX_ID_LENGTH = 1000
BYTES_PER_ROW = 80  # the peak while reading, with room to spare
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit() -> int:
    """The bytes this process may use: the least of RAM, its container's limit and `ulimit -v`."""
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    written = [path.read_text().strip() for path in map(Path, _CGROUP_LIMITS) if path.exists()]
    limits += map(int, filter(str.isdigit, written))
    return min(limit for limit in limits if limit > 0)


def check_rows(source: str, rows: int) -> None:
    """Refuse a table that has too many rows to be read here."""
    if rows > MAX_ROWS:
        raise InputError(
            f"{source}: about {rows:,} rows is past the limit of {MAX_ROWS:,}. "
            "Merge repeated pairs first, or keep a shorter period."
        )
    if (needed := rows * BYTES_PER_ROW) > (available := memory_limit()):
        raise InputError(
            f"{source}: reading about {rows:,} rows needs {needed / 1e9:.1f} GB, and the limit "
            f"here is {available / 1e9:.1f} GB. Keep a shorter period, or use a larger machine."
        )
