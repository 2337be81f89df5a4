"""The cores and memory that this process may use.

Both are limits, never what happens to be free, so that runs repeat.
"""

import os
import resource
from functools import cache
from pathlib import Path

from joblib import cpu_count

CYCLES_PER_THREAD = 1e6  # starting and joining a thread costs about half of this
MAX_THREADS_PER_CORE = 8
CGROUP_ROOT = Path("/sys/fs/cgroup")


@cache
def _cores_within(affinity: int) -> int:
    """joblib reads the container's quota from files, so ask it once for each affinity."""
    return min(affinity, int(cpu_count()))


def usable_cores() -> int:
    """Cores within the affinity mask and the container's quota."""
    if hasattr(os, "sched_getaffinity"):
        return _cores_within(len(os.sched_getaffinity(0)))
    return _cores_within(os.cpu_count() or 1)


def resolve_n_jobs(n_jobs: int | None) -> int:
    """The number of threads that `n_jobs` allows."""
    cores = usable_cores()
    if n_jobs is None:
        # joblib sets this in its workers, which keeps them from oversubscribing.
        requested = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        return min(cores, int(requested) or cores) if requested.isdecimal() else cores
    return (
        min(int(n_jobs), MAX_THREADS_PER_CORE * cores)
        if n_jobs > 0
        else max(1, cores + 1 + int(n_jobs))
    )


def threads_for(cycles: float, n_jobs: int | None) -> int:
    """How many threads are worth starting for about this much work."""
    worthwhile = int(cycles / CYCLES_PER_THREAD)
    return min(worthwhile, resolve_n_jobs(n_jobs)) if worthwhile > 1 else 1


def _cgroup_limits() -> list[int]:
    """Memory limits of this process's control groups and their ancestors, v1 and v2."""
    membership = Path("/proc/self/cgroup")
    limits = []
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controller, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controller else "memory.max"
        for folder in (Path(group), *Path(group).parents):
            file = CGROUP_ROOT / controller / folder.relative_to("/") / name
            if os.access(file, os.R_OK) and (text := file.read_text().strip()).isdecimal():
                limits.append(int(text))
    return limits


@cache
def _machine_memory() -> int:
    return min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *_cgroup_limits()])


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
