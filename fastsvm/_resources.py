"""The cores and memory that this process may use.

Both are limits, never what happens to be free, so that runs repeat.
"""

import math
import os
import resource
from collections.abc import Iterator
from functools import cache
from pathlib import Path

CYCLES_PER_THREAD = 1e6  # starting and joining a thread costs about half of this
MAX_THREADS_PER_CORE = 8  # not tuned: it only keeps a mistaken n_jobs from exhausting the process
CGROUP_ROOT = Path("/sys/fs/cgroup")
CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")


def _control_groups() -> Iterator[Path]:
    """The folders of this process's control groups and their ancestors, v1 and v2."""
    for line in CGROUP_MEMBERSHIP.read_text().splitlines() if CGROUP_MEMBERSHIP.exists() else []:
        _, controllers, group = line.split(":", 2)
        if not controllers or {"cpu", "memory"} & set(controllers.split(",")):
            for folder in (Path(group), *Path(group).parents):
                yield CGROUP_ROOT / controllers / folder.relative_to("/")


def _group_settings(*names: str) -> list[list[int]]:
    """The numbers in these files, for each control group that has them and sets a limit there."""
    settings = []
    for folder in _control_groups():
        files = [folder / name for name in names]
        if all(os.access(file, os.R_OK) for file in files):
            words = [word for file in files for word in file.read_text().split()]
            if words and all(word.isdecimal() for word in words):  # not "max" or -1
                settings.append([int(word) for word in words])
    return settings


@cache
def _core_quotas() -> list[int]:
    shares = _group_settings("cpu.max") + _group_settings("cpu.cfs_quota_us", "cpu.cfs_period_us")
    return [math.ceil(quota / period) for quota, period in shares]


def usable_cores() -> int:
    """Cores within the affinity mask and the container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *_core_quotas()])


def resolve_n_jobs(n_jobs: int | None) -> int:
    """The number of threads that `n_jobs` allows."""
    cores = usable_cores()
    if n_jobs is None:
        # joblib sets this in its workers, which keeps them from oversubscribing.
        requested = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        return min(cores, int(requested) or cores) if requested.isdecimal() else cores
    if n_jobs <= 0:
        return max(1, cores + 1 + int(n_jobs))
    return min(int(n_jobs), MAX_THREADS_PER_CORE * cores)


def threads_for(cycles: float, n_jobs: int | None) -> int:
    """How many threads are worth starting for about this much work."""
    worthwhile = int(cycles / CYCLES_PER_THREAD)
    return min(worthwhile, resolve_n_jobs(n_jobs)) if worthwhile > 1 else 1


@cache
def _machine_memory() -> int:
    limits = _group_settings("memory.max") + _group_settings("memory.limit_in_bytes")
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([physical, *(size for (size,) in limits)])


def memory_limit() -> int:
    """Bytes: the least of physical memory, the container's limit and `ulimit -v`."""
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    if address_space == resource.RLIM_INFINITY:
        return _machine_memory()
    return min(_machine_memory(), address_space)


def cache_bytes(cache_size: float | None, n_jobs: int | None) -> int:
    """The ceiling on kernel storage: by default, a quarter of this fit's share of memory."""
    if cache_size is None:
        return int(memory_limit() / 4 * min(1, resolve_n_jobs(n_jobs) / usable_cores()))
    return int(min(cache_size * 2.0**20, memory_limit() / 2))
