"""Rows kept in a temporary file, to be read back in lots, in order or shuffled.

A data file is parsed once, so it may be a pipe. It is often sorted by class, which an online
learner must not see: a shuffled lot is made of small shards from all over it.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from tempfile import TemporaryFile, gettempdir
from typing import Any

import numpy as np

LOT_BYTES = 1 << 24


class Spool:
    """Holds `shards` until `stack` closes. `join` makes one lot of some of them."""

    def __init__(
        self, shards: Iterable[Any], join: Callable[[Iterable[Any]], Any], stack: ExitStack
    ) -> None:
        # The file has no name, so only what this process wrote is ever unpickled.
        self._file, self._join = stack.enter_context(TemporaryFile()), join  # noqa: SIM115
        self._starts = np.fromiter(map(self._write, shards), np.int64)
        self._sizes = np.diff(self._starts, append=self._file.tell())
        self.n_lots = -(-int(self._sizes.sum()) // LOT_BYTES)

    def lots(self, random: np.random.RandomState | None = None) -> Iterator[Any]:
        """All the rows, in lots of about the same size."""
        order = np.arange(len(self._starts))
        if random is not None:
            random.shuffle(order)
        before = self._sizes[order].cumsum() - self._sizes[order]
        numbers = before // -(-self._sizes.sum() // self.n_lots)
        for starts in np.split(self._starts[order], np.flatnonzero(np.diff(numbers)) + 1):
            yield self._join(map(self._read, np.sort(starts)))

    def _write(self, shard: Any) -> int:
        start = self._file.tell()
        try:
            pickle.dump(shard, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        except OSError as error:
            raise ValueError(
                f"--stream keeps a copy of the data in {gettempdir()}, which failed: "
                f"{error.strerror}. Set TMPDIR to a folder with more room."
            ) from error
        return start

    def _read(self, start: int) -> Any:
        self._file.seek(start)
        return pickle.load(self._file)
