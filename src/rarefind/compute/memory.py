"""Refuse work that cannot fit in memory before it starts.

The room is the least of what the machine has free, what the control groups of a container or a batch job leave, and
what ``ulimit -v`` leaves. psutil knows the first and the last, and not the control groups.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from rarefind.errors import InputError

ALWAYS_FITS = 64 * 2**20  # below this, asking the system costs more than it can save
OWN_CGROUPS = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")


class _CgroupFiles(NamedTuple):
    folder: str  # under the root
    limit: str
    usage: str
    file_cache: tuple[str, ...]  # entries of memory.stat that count as used, but that Linux gives back on demand


CGROUP_V1 = _CgroupFiles(
    "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")
)
CGROUP_V2 = _CgroupFiles("", "memory.max", "memory.current", ("active_file", "inactive_file"))


def require_memory(n_bytes: float, work: str, remedy: str = "use fewer rows or columns, or a larger machine") -> None:
    """Raise an `InputError` if `work` needs more memory than this process can get."""
    if n_bytes <= ALWAYS_FITS:
        return
    free, where = min(_rooms())
    if n_bytes > free:
        raise InputError(
            f"{work} needs about {n_bytes / 1e9:,.1f} GB of memory and {max(free, 0) / 1e9:,.1f} GB is free{where}; "
            f"{remedy}"
        )


def _rooms() -> Iterator[tuple[int, str]]:
    """The bytes that each limit leaves, and the words that name it."""
    import psutil  # small work never asks, and starts sooner without it

    yield psutil.virtual_memory().available, ""
    for room in _cgroup_rooms():
        yield room, " under the limit of this container or job"
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if limit != psutil.RLIM_INFINITY:
            yield limit - process.memory_info().vms, " under this process's limit (ulimit -v)"


def _cgroup_rooms() -> Iterator[int]:
    """The bytes left in the process's control group, and in each group above it, that has a limit."""
    if not OWN_CGROUPS.exists():
        return
    for line in OWN_CGROUPS.read_text(errors="surrogateescape").splitlines():
        _, controllers, path = line.split(":", maxsplit=2)
        if controllers and "memory" not in controllers.split(","):
            continue
        files = CGROUP_V1 if controllers else CGROUP_V2
        own = PurePosixPath(path.lstrip("/"))
        for group in (own, *own.parents):
            # A container sees only its own group, as the root; and a group without a limit has "max" for a number.
            with suppress(OSError, ValueError):
                yield _room_in(CGROUP_ROOT / files.folder / group, files)


def _room_in(group: Path, files: _CgroupFiles) -> int:
    limit = int((group / files.limit).read_text())
    used = int((group / files.usage).read_text())
    statistics = group / "memory.stat"
    if statistics.exists():
        entries = dict(line.split() for line in statistics.read_text().splitlines())
        used -= sum(int(entries.get(name, 0)) for name in files.file_cache)
    return limit - used
