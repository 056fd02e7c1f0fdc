"""The control groups that may limit this process."""

from contextlib import suppress
from pathlib import Path

ROOT = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def groups(cgroups: Path, membership: Path) -> list[Path]:
    """List the folders of this process's control group and of each one above it."""
    own = Path()
    with suppress(OSError):
        own = Path(membership.read_text().partition("0::/")[2].strip())
    return [cgroups / group for group in (own, *own.parents)]
