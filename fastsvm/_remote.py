"""The seam between the estimators and rows that other processes hold; see `fastsvm.dask`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self, TypeVar

from fastsvm._typing import Matrix

T = TypeVar("T")


class RemoteRows(ABC):
    """Stands for X in `fit`."""

    shape: tuple[int, int]
    size: int  # stored entries

    @abstractmethod
    def as_matrix(self, estimator: Any) -> Self:
        """Do what `_input.as_matrix` does at the start of a fit, where the rows lie."""

    @abstractmethod
    def __getitem__(self, index: Any) -> Matrix:
        """Bring some rows here, or some columns of them."""

    @abstractmethod
    def stand_in(self, local: T) -> T:
        """What does the work of a class or function on these rows."""

    @abstractmethod
    def with_all_rows(self, job: Callable[[int, Any], T], count: int) -> list[T]:
        """`job(index, X)` for each index, side by side, each where it has the whole of X."""


def suited_to(X: Any, local: T) -> T:
    """A class or function that touches the rows of X, or its stand-in if they are remote."""
    return X.stand_in(local) if isinstance(X, RemoteRows) else local
