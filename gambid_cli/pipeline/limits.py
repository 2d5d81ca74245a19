"""The cores and memory that this process may use, inside a container or outside one."""

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import psutil

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


@cache
def allowed_cores(root: Path = CGROUPS, membership: Path = MEMBERSHIP) -> int:
    """The CPU affinity, capped by any control group's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for group in _groups("cpu", root, membership):
        match _numbers(group / "cpu.max") or _numbers(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us"):
            case [quota, period] if quota > 0:
                cores = min(cores, math.ceil(quota / period))
    return cores


@cache
def allowed_memory(root: Path = CGROUPS, membership: Path = MEMBERSHIP) -> int:
    """The tightest control group's limit, or else the machine's memory, in bytes."""
    names = "memory.max", "memory.limit_in_bytes"
    limits = (
        limit for group in _groups("memory", root, membership) for name in names for limit in _numbers(group / name)
    )
    return min([*limits, psutil.virtual_memory().total])


def _groups(controller: str, root: Path, membership: Path) -> Iterator[Path]:
    """This process's groups and their ancestors, whose limits bind it too. Version 2 lists no controllers."""
    for line in _text(membership).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            yield from (root / (controllers and controller) / folder for folder in (group, *group.parents))


def _numbers(*files: Path) -> list[int]:
    """Empty where there is no limit, which is spelled `max` or -1."""
    words = " ".join(map(_text, files)).split()
    return [int(word) for word in words] if all(map(str.isdigit, words)) else []


def _text(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""
