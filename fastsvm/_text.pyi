from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from typing import Any, TypeVar

from fastsvm._core import Worker
from fastsvm._typing import Array, Matrix

_Dict = TypeVar("_Dict", bound=dict[Any, int])

JOINING_KIND: int
SPACE_KIND: int

class Unit(IntEnum):
    WORDS = 0
    CHARACTERS = 1
    CHARACTERS_IN_WORDS = 2
    GIVEN = 3

class Lexicon:
    size: int
    @staticmethod
    def of(text: Array, bounds: Array) -> Lexicon: ...
    def packed(self, numbers: Array) -> tuple[Array, Array]: ...
    def absorb(self, other: Lexicon) -> Array: ...

class Recipe:
    def __init__(
        self,
        unit: Unit,
        ngram_range: tuple[int, int],
        stop_words: Lexicon | None = ...,
        *,
        lowercase: bool = ...,
        in_word: bytes = ...,
        allowed: bytes | None = ...,
        shortest: int = ...,
        respell: Callable[[str], bytes] = ...,
        kinds: Callable[[], Array] = ...,
    ) -> None: ...

class Batch:
    count: int
    size: int
    def __init__(
        self,
        iterator: Iterator[Any],
        recipe: Recipe,
        prepare: Callable[[Any], Any],
        plain: bool,
        alias: Callable[[Any], bytes],
    ) -> None: ...

class TermCounter:
    def __init__(self, recipe: Recipe, worker: Worker, lexicon: Lexicon, grows: bool) -> None: ...

class HashCounter:
    def __init__(
        self, recipe: Recipe, worker: Worker, n_columns: int, alternate_sign: bool
    ) -> None: ...

class CountTable:
    n_rows: int
    def __init__(self, counters: Iterable[TermCounter | HashCounter]) -> None: ...
    def add(self, batch: Batch, worker: Worker) -> None: ...
    def take_lexicons(self) -> list[Lexicon]: ...
    def rename(self, columns: Sequence[Array], n_columns: int, worker: Worker) -> None: ...
    def keep(self, kept: Array, worker: Worker) -> None: ...
    def frequencies(self) -> Array: ...
    def arrays(self, dtype: Any, binary: bool, worker: Worker) -> tuple[Array, Array, Array]: ...

class Entries:
    def __init__(
        self, rows: Iterable[Any], vocabulary: dict[Any, int], separator: str, grows: bool
    ) -> None: ...
    def arrays(self, dtype: Any) -> tuple[Array, Array, Array]: ...

def alphabetical_order(lexicon: Lexicon, worker: Worker) -> Array: ...
def count_columns(columns: Array, n_columns: int) -> Array: ...
def in_windows(
    features: Array, tokens: Array, window: int, n_features: int
) -> tuple[Array, Array]: ...
def list_terms(batch: Batch, recipe: Recipe, other: Callable[[bytes], Any]) -> list[Any]: ...
def number_terms(terms: Iterable[Any], mapping: _Dict) -> _Dict: ...
def pack(terms: tuple[Any, ...], alias: Callable[[Any], bytes]) -> tuple[Array, Array]: ...
def terms_by_column(mapping: dict[Any, int]) -> list[Any]: ...
def unpack(
    text: Array, bounds: Array, other: Callable[[bytes], Any], chosen: Array | None = None
) -> list[Any]: ...
def weigh(X: Matrix, factors: Array | None, norm: int, worker: Worker) -> None: ...
