"""How much memory this process may really use, and how much a process holds."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from oddsmith.workers.cgroups import MEMBERSHIP, ROOT, groups

_SHARE_FOR_ROWS = 0.7


def usable_memory(cgroups: Path = ROOT, membership: Path = MEMBERSHIP) -> int:
    """The bytes of memory in the machine, or fewer under a container's or a service's limit."""
    limits: list[int] = [psutil.virtual_memory().total]
    files = [group / "memory.max" for group in groups(cgroups, membership)]
    for file in (*files, cgroups / "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):  # `max` means none.
            limits.append(int(file.read_text()))
    return min(limits)


def resident(process: psutil.Process) -> int:
    """A process's resident bytes, without mapped files, which the system can take back."""
    try:
        memory = process.memory_info()
    except psutil.Error:
        return 0  # It is dead.
    return int(memory.rss - getattr(memory, "shared", 0))


def room_within(budget: int) -> Callable[[], bool]:
    """Make a test of whether this process may keep more rows, and still work on them."""
    process = psutil.Process()
    most = resident(process) + _SHARE_FOR_ROWS * budget
    return lambda: resident(process) < most
