"""Hold BLAS to one thread while fastsvm's own threads are at work."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks)
from threadpoolctl import ThreadpoolController


@cache
def blas_libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")


def _hand_over() -> None:
    """threadpoolctl 3.8 ignores every other thread until the last one to set a limit says this."""
    for library in blas_libraries().lib_controllers:
        if hasattr(library, "clear_controlling_thread"):
            library.clear_controlling_thread()


class _Limit:
    """The limit is process-wide, so the first holder sets it and the last one lifts it."""

    def __init__(self) -> None:
        self._lock, self._holders = Lock(), 0
        self._limiter: Any = None
        os.register_at_fork(after_in_child=self._forget_holders)

    def _lift(self) -> None:
        self._limiter.restore_original_limits()
        _hand_over()

    def _forget_holders(self) -> None:
        if self._holders:
            self._lift()
        self._lock, self._holders = Lock(), 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._limiter = blas_libraries().limit(limits=1)
                _hand_over()
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._lift()


one_blas_thread = _Limit()
