"""How many cores this process may really use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from oddsmith.workers.cgroups import MEMBERSHIP, ROOT, groups


def usable_cores(cgroups: Path = ROOT, membership: Path = MEMBERSHIP) -> int:
    """Count the cores that it may run on: fewer under a container's or a service's CPU quota."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([allowed or 1, *map(math.ceil, _quotas(cgroups, membership))])


def _quotas(cgroups: Path, membership: Path) -> Iterator[float]:
    """The quotas, in cores, of its control group and those above it. `max` and -1 mean none."""
    sources = [[group / "cpu.max"] for group in groups(cgroups, membership)]
    sources.append([cgroups / "cpu/cpu.cfs_quota_us", cgroups / "cpu/cpu.cfs_period_us"])
    for files in sources:
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join(file.read_text() for file in files).split())
            if quota > 0:
                yield quota / period
