"""The control groups that may limit this process."""

from contextlib import suppress
from pathlib import Path

ROOT = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def groups(cgroups: Path, membership: Path) -> list[Path]:
    """The folder of its own group, and of each one above it."""
    own = Path()
    with suppress(OSError):
        own = Path(membership.read_text().partition("0::/")[2].strip())
    return [cgroups / group for group in (own, *own.parents)]
