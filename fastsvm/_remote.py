"""The seam between the estimators and rows that other processes hold; see `fastsvm.dask`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

from fastsvm._typing import Matrix

T = TypeVar("T")


class RemoteRows(ABC):
    """Stands for X in `fit`. Its values are checked, and its columns are already recorded."""

    shape: tuple[int, int]
    size: int  # stored entries

    @abstractmethod
    def __getitem__(self, index: Any) -> Matrix:
        """Bring some rows here, or some columns of them."""

    @abstractmethod
    def stand_in(self, kind: type[T]) -> type[T]:
        """The subclass of `kind` that works on these rows."""

    @abstractmethod
    def with_all_rows(self, job: Callable[[int, Any], T], count: int) -> list[T]:
        """`job(index, X)` for each index, side by side, each where it has the whole of X."""


def suited_to(X: Any, kind: type[T]) -> type[T]:
    """`kind`, a class that touches the rows of X, or what does its work if they are remote."""
    return X.stand_in(kind) if isinstance(X, RemoteRows) else kind
