"""Share a fit's threads and kernel cache out among its problems."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from fastsvm import _core
from fastsvm._typing import Array, Floats

T = TypeVar("T")

KEEP_COST = 3.0  # cycles a value, above which kernel rows are cheaper to keep than to recompute
SMALL_PROBLEM = 4000  # rows; kept rows that several problems use then stay in processor caches
TINY_JOB = 2e4  # cycles; such jobs are mostly Python, and threads would only fight over the GIL
MIN_KEPT_SHARE = 0.05  # a cache that holds fewer of the rows fills before it is of use


class Limits(NamedTuple):
    """When a solver stops, and how many bytes of kernel values a whole fit may hold."""

    tol: float
    max_iter: int
    cache_bytes: int

    def max_steps(self, n_variables: int) -> int:
        return min(self.max_iter, 2**62) if self.max_iter >= 0 else max(10**8, 1000 * n_variables)


def refuse_overflow(status: int) -> None:
    if status == _core.Status.OVERFLOW:
        raise ValueError("The objective overflows; lower C or the weights, or scale X and y.")


class Bench(NamedTuple):
    """A solver that is bound to the rows of one job, which are at `positions` of the merged."""

    solver: _core.KernelSolver
    worker: _core.Worker
    limits: Limits
    kernel: _core.Kernel
    positions: Array
    observer: Callable[[Floats], None] | None = None  # sees the variables after each round

    def solve(
        self,
        p: Floats,
        low: Floats,
        high: Floats,
        beta: Floats,
        *,
        scale: float = 1.0,
        n_sides: int = 1,
        floor: float = -np.inf,
    ) -> _core.Outcome:
        """Solve in place from a feasible `beta`, to `scale` times the tolerance."""
        outcome = self.solver.solve(
            p,
            low,
            high,
            beta,
            self.worker,
            tol=self.limits.tol * scale,
            max_steps=self.limits.max_steps(len(beta)),
            n_sides=n_sides,
            floor=floor,
            observer=self.observer,
        )
        refuse_overflow(outcome.status)
        return outcome

    def multiply(self, coef: Floats, targets: Array) -> Floats:
        """`coef @ K` at this job's rows `targets`, in double precision."""
        sources = (coef != 0).nonzero()[0].astype(np.intc)
        return self.solver.multiply(sources, coef[sources], targets.astype(np.intc), self.worker)


def run_jobs(
    team: _core.Team,
    kernel: _core.Kernel,
    limits: Limits,
    ids: Array,
    groups: Sequence[Array],
    jobs: Sequence[tuple[int, ...]],
    solve: Callable[[int, Bench], T],
    *,
    reused: bool,
) -> list[T]:
    """Run `solve(index, bench)` for each job, on the rows of its one or two groups.

    `groups` hold positions in `ids`. `reused` says that a job solves several problems.
    """
    n_rows = [sum([len(groups[group]) for group in job]) for job in jobs]
    one_group = len(jobs) > 1 and len(groups) == 1
    dear = kernel.cost > KEEP_COST
    keep = dear or ((reused or one_group) and max(n_rows) <= SMALL_PROBLEM)
    shared_bytes = sum([_core.Part.bytes_to_share(len(group)) for group in groups])
    share = keep and len(jobs) > 1 and shared_bytes <= limits.cache_bytes / 2
    parts = [_core.Part(ids[group], share) for group in groups]
    # Jobs on the same dear rows that cannot share them all take turns with one cache.
    in_turn = one_group and not share and dear
    n_solvers = 1 if in_turn else min(team.size, len(jobs))
    budget = (limits.cache_bytes - share * shared_bytes) // n_solvers
    solvers: dict[int, _core.KernelSolver] = {}

    def run(index: int, worker: _core.Worker) -> T:
        job = jobs[index]
        if worker.index not in solvers:
            solvers[worker.index] = _core.KernelSolver(budget)
        solver = solvers[worker.index]
        if index == order[0] or not in_turn:
            solver.bind(
                kernel,
                tuple([parts[group] for group in job]),
                keep_rows=keep and (share or budget >= MIN_KEPT_SHARE * 4 * n_rows[index] ** 2),
                reused=reused or one_group,
            )
        positions = np.concatenate([groups[group] for group in job])
        return solve(index, Bench(solver, worker, limits, kernel, positions))

    order = _schedule(jobs, n_rows, len(groups))
    tiny = max(n_rows) ** 2 * kernel.cost < TINY_JOB
    results = team.map(lambda turn, worker: run(order[turn], worker), len(jobs), in_turn or tiny)
    return [results[turn] for turn in np.argsort(order).tolist()]


def _schedule(jobs: Sequence[tuple[int, ...]], n_rows: list[int], n_groups: int) -> list[int]:
    """Large jobs first; among those of a size, round-robin, so neighbours seldom share a group."""
    return sorted(
        range(len(jobs)), key=lambda j: (-n_rows[j].bit_length(), sum(jobs[j]) % n_groups)
    )
