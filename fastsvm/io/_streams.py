"""Opening files to read and write; working on their blocks in parallel, and joining the results."""

import bz2
import lzma
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, TypeAlias, TypeVar

import numpy as np
from isal import igzip
from isal.isal_zlib import IsalError

from fastsvm._atomic import replacing
from fastsvm._resources import resolve_n_jobs
from fastsvm._typing import Array

File: TypeAlias = str | bytes | os.PathLike[str] | int | IO[Any]
Item = TypeVar("Item")
Result = TypeVar("Result")

COMPRESSORS: dict[str, Callable[..., Any]] = {
    # On sector, ISA-L reads 3.5 times as fast as zlib, and writes 19 times, with 9% more bytes.
    ".gz": partial(igzip.IGzipFile, "", mtime=0),
    ".bz2": lambda mode, fileobj: bz2.BZ2File(fileobj, mode),
    ".xz": lambda mode, fileobj: lzma.LZMAFile(fileobj, mode),  # noqa: SIM115
}
SERIAL_ITEMS = 10  # a file of so few blocks is not worth the memory that threads take
MAX_THREADS = 8  # one thread moves all the blocks, and cannot keep more than these busy
MAX_SPARE = 1 << 25  # items that a pile may grow by, beyond doubling


def path_of(file: File) -> Path | None:
    return Path(os.fsdecode(file)) if isinstance(file, str | bytes | os.PathLike) else None


def name_of(file: File) -> str:
    """What to call a file in a message."""
    return str(path_of(file) or getattr(file, "name", None) or "The file")


def _stream(file: Any, mode: str, stack: ExitStack) -> Any:
    """An open file or a descriptor, which stays open."""
    if isinstance(file, int):
        return stack.enter_context(open(file, mode, closefd=False))
    if not hasattr(file, "read" if mode == "rb" else "write"):
        raise TypeError(f"Expected a path or an open file, got {type(file).__name__}.")
    return file


def _compressed(stream: Any, path: Path, mode: str, stack: ExitStack) -> Any:
    wrap = COMPRESSORS.get(path.suffix.lower())
    return stack.enter_context(wrap(mode, fileobj=stream)) if wrap else stream


@contextmanager
def reading(file: File) -> Iterator[Any]:
    """A stream of the file's contents, decompressed if its name says so."""
    with ExitStack() as stack:
        if (path := path_of(file)) is None:
            stream = _stream(file, "rb", stack)
        else:
            stream = _compressed(stack.enter_context(path.open("rb")), path, "rb", stack)
        try:
            yield stream
        except (EOFError, OSError, lzma.LZMAError, IsalError) as error:  # type: ignore[misc]
            if getattr(error, "errno", None):
                raise
            raise ValueError(f"{name_of(file)} cannot be read: {error}.") from error


@contextmanager
def writing(file: File) -> Iterator[Any]:
    """A binary stream, compressed if the name says so. A path gets all of it or stays as it was."""
    with ExitStack() as stack:
        if (path := path_of(file)) is None:
            yield _stream(file, "wb", stack)
            return
        # A pipe or a device cannot be replaced, nor can the file behind /dev/stdout.
        in_place = (path.exists() and not path.is_file()) or path.parent.match("/dev")
        stream = stack.enter_context(path.open("wb") if in_place else replacing(path))
        yield _compressed(stream, path, "wb", stack)


def in_order(
    job: Callable[[Item], Result],
    items: Iterable[Item],
    n_jobs: int | None,
    n_serial: int = SERIAL_ITEMS,
) -> Iterator[Result]:
    """`map(job, items)`, with threads working a few items ahead after the first `n_serial`."""
    items = iter(items)
    yield from map(job, islice(items, n_serial))
    following = list(islice(items, 2))
    n_threads = min(resolve_n_jobs(n_jobs), MAX_THREADS) if len(following) == 2 else 1
    items, following = chain(iter(following), items), []  # so that those two are freed in turn
    if n_threads == 1:
        yield from map(job, items)
        return
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(n_threads, "fastsvm") as pool:
        for item in items:
            pending.append(pool.submit(job, item))
            if len(pending) > n_threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


class Pile:
    """Arrays laid end to end as they come, so that the whole is never held twice.

    A `generous` pile seldom moves, since it takes much spare room. That costs only address space.
    """

    def __init__(self, dtype: Any, *, generous: bool = True) -> None:
        self._room, self._size, self._generous = np.empty(0, dtype), 0, generous

    def add(self, part: Array) -> None:
        start, end = self._size, self._size + len(part)
        if end > len(self._room):
            spare = min(64 * end, MAX_SPARE) if self._generous else 0
            longer = np.empty(2 * end + spare, self._room.dtype)
            longer[:start] = self._room[:start]
            self._room = longer
        self._room[start:end], self._size = part, end

    def whole(self) -> Array:
        self._room.resize(self._size, refcheck=False)
        return self._room
