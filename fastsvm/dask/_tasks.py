"""Calls as Dask tasks. Each is a pure function, so Dask may repeat it after losing a worker."""

import os
import platform
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from threading import Lock
from typing import Any, TypeVar

import dask
from dask.base import get_scheduler
from dask.delayed import Delayed

from fastsvm._core import Team, Worker
from fastsvm._resources import usable_cores

T = TypeVar("T")


class _Call:
    """A function with its plain arguments, which Dask then neither searches nor hashes."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self.function = function
        self.__name__ = f"fastsvm-{function.__name__.strip('_')}"  # for the dashboard and logs
        self.places = [k for k, value in enumerate(arguments) if isinstance(value, Delayed)]
        self.arguments = [None if isinstance(value, Delayed) else value for value in arguments]

    def __call__(self, *results: Any) -> Any:
        arguments = self.arguments.copy()
        for place, result in zip(self.places, results, strict=True):
            arguments[place] = result
        return self.function(*arguments)


def task(function: Callable[..., Any], *arguments: Any) -> Delayed:
    """`function(*arguments)`, later. Arguments that are tasks stand for their results."""
    call = _Call(function, arguments)
    results = [arguments[place] for place in call.places]
    return dask.delayed(call, call.__name__, pure=False)(*results)


def _itself(value: Any) -> Any:
    return value


def constant(value: Any) -> Delayed:
    """A value that many tasks need, and that should travel to each worker once."""
    return task(_itself, value)


def _process() -> tuple[str, int]:
    return platform.node(), os.getpid()


class _Recorder:
    """`catch_warnings` is process-wide, so the threads of a worker must share one."""

    def __init__(self) -> None:
        self._lock, self._users, self._catching = Lock(), 0, ExitStack()
        self._caught: Any = []

    @contextmanager
    def __call__(self) -> Iterator[list[Warning]]:
        """A list that, when the block ends, takes the warnings which no other has taken."""
        with self._lock:
            if not self._users:
                catcher = warnings.catch_warnings(record=True, action="always")
                self._caught = self._catching.enter_context(catcher)
            self._users += 1
        taken: list[Warning] = []
        try:
            yield taken
        finally:
            with self._lock:
                while self._caught:
                    taken.append(self._caught.pop(0).message)
                self._users -= 1
                if not self._users:
                    self._catching.close()


_recorded = _Recorder()


def _recording(caller: Any, function: Callable[..., T], *arguments: Any) -> tuple[T, list[Any]]:
    if _process() == caller:
        return function(*arguments), []
    with _recorded() as caught:
        result = function(*arguments)
    return result, caught


def with_warnings(function: Callable[..., Any] | Delayed, *arguments: Any) -> Delayed:
    """A task whose result comes with the warnings that would end up in a worker's log."""
    return task(_recording, _process(), function, *arguments)


def relay(answers: Sequence[tuple[T, list[Any]]]) -> list[T]:
    """The results of such tasks, whose warnings are raised here."""
    for _, caught in answers:
        for warning in caught:
            warnings.warn(warning, stacklevel=2)
    return [result for result, _ in answers]


def keep(tasks: Iterable[Delayed]) -> list[Delayed]:
    """Start the tasks, and leave their results where they arise."""
    return list(dask.persist(*tasks, optimize_graph=False))


def run(tasks: Iterable[Delayed]) -> list[Any]:
    """The results of the tasks."""
    return list(dask.compute(*tasks, optimize_graph=False))


def alone(job: Callable[[Worker], T]) -> T:
    """Compiled work within a task, on its own thread: Dask's threads fill a worker's cores."""
    with Team(1) as team:
        return team.run(job)


def count_threads() -> int:
    """Those of the cluster's workers or, with no client, of this machine."""
    client: Any = getattr(get_scheduler(), "__self__", None)
    if not hasattr(client, "nthreads"):
        return usable_cores()
    return max(1, sum(client.nthreads().values()))  # workers may be yet to arrive
