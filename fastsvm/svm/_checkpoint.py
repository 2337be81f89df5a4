"""The progress of a fit, kept in a file from which a later fit of the same problems goes on.

The file is an .npz of plain arrays with a `Table` of the problems that have been started. One
that is not yet optimal is only a starting point: the solver rebuilds its gradient from that.
"""

import hashlib
import json
import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from fastsvm._atomic import replacing
from fastsvm._control import warn
from fastsvm._core import RECORD, Outcome, Status
from fastsvm._parameters import NON_NEGATIVE, ParameterError
from fastsvm._typing import Array, Floats
from fastsvm.svm._bench import Bench
from fastsvm.svm._dual import Solution, Start
from fastsvm.svm._problems import Piece, Problems, Table, tabulate

Location: TypeAlias = str | os.PathLike[str] | None
Solve: TypeAlias = Callable[[int, Bench, Start | None], Piece]

FORMAT = "fastsvm checkpoint 1"
EVERY = 60.0  # seconds between writes, by default
NOTE_SECONDS = 0.5  # between copies of a running problem's coefficients; Ctrl-C loses no more
UNFINISHED = Outcome(Status.TIME_LIMIT, (0.0, 0.0), math.inf, math.nan, 0, False)


def digest(*arrays: Array | None) -> str:
    state = hashlib.sha256()
    for array in arrays:
        if array is not None:
            state.update(repr(array.shape).encode())
            state.update(np.ascontiguousarray(array).data)
    return state.hexdigest()


class Checkpoint:
    """The file at `path`, which is written every `every` seconds while a fit runs."""

    def __init__(self, path: str | os.PathLike[str], every: float) -> None:
        if not isinstance(path, str | os.PathLike):
            raise ParameterError(f"checkpoint must be a path or None, got {path!r}.")
        if not NON_NEGATIVE.allows(every):
            raise ParameterError(f"checkpoint_every must be {NON_NEGATIVE.wording}, got {every!r}.")
        self._path, self._every, self._lock = Path(path), every, threading.Lock()
        self._identity: dict[str, Any] = {}
        self._pieces: dict[int, Piece] = {}
        self._due = 0.0

    @contextmanager
    def keeping(
        self, identity: Mapping[str, Any], problems: Problems, limit: float, solve: Solve
    ) -> Iterator[Solve]:
        """`solve`, going on from the file and recording its progress there.

        `identity` names all that decides the optimum, and `limit` is the bound on the solver's
        variables for each unit of weight.
        """

        def resume(index: int, bench: Bench, start: Start | None) -> Piece:
            if (known := self._pieces.get(index)) is not None:
                if known.solution.outcome.status == Status.OPTIMAL:
                    return known
                start = known.start(bench)
            watched = bench._replace(observer=self._observer(index, bench, limit))
            noted = piece = solve(index, watched, start)
            if piece.solution.sigmoid is not None and bench.worker.expired:  # folds were cut short
                noted = piece._replace(solution=piece.solution._replace(outcome=UNFINISHED))
            self._note(index, noted)
            return piece

        self._identity = {"format": FORMAT, **identity}
        if self._path.exists():
            self._pieces = self._read(problems)
        self._write()  # a path that cannot be written fails now, not an hour from now
        try:
            yield resume
        finally:
            self._write_or_warn()

    def _observer(self, index: int, bench: Bench, limit: float) -> Callable[[Floats], None]:
        last = time.monotonic()

        def observe(beta: Floats) -> None:
            nonlocal last
            if time.monotonic() - last >= min(self._every, NOTE_SECONDS):
                coef = beta.reshape(-1, len(bench.positions)).sum(axis=0)
                used = coef.nonzero()[0]
                solution = Solution(coef[used], limit, 0.0, 0.0, UNFINISHED)
                self._note(index, Piece(bench.positions[used], np.ones(len(used)), solution))
                last = time.monotonic()

        return observe

    def _note(self, index: int, piece: Piece) -> None:
        self._pieces[index] = piece
        if time.monotonic() >= self._due:
            self._write_or_warn()

    def _write_or_warn(self) -> None:
        """A full disk is no reason to lose the fit."""
        try:
            self._write()
        except OSError as error:
            self._due = time.monotonic() + self._every
            warn(f"{self._path} could not be updated: {error.strerror}.")

    def _write(self) -> None:
        self._due = math.inf  # other threads go on solving meanwhile
        with self._lock, replacing(self._path) as stream:
            pieces = self._pieces.copy()
            arrays: dict[str, Any] = tabulate(list(pieces.values()))._asdict()
            np.savez(stream, identity=json.dumps(self._identity), problems=list(pieces), **arrays)
        self._due = time.monotonic() + self._every

    def _read(self, problems: Problems) -> dict[int, Piece]:
        remedy = "Delete it to start afresh, or choose another path."
        with self._path.open("rb") as stream:
            try:
                file = np.lib.npyio.NpzFile(stream, allow_pickle=False)
                identity = dict(json.loads(file["identity"].item()))
                pieces = _unpack(file)
            except Exception as error:  # zipfile and NumPy raise a dozen kinds
                message = f"{self._path} is damaged or not a checkpoint. {remedy}"
                raise ValueError(message) from error
        for name, value in self._identity.items():
            if identity.get(name) != value:
                other = name if name == "data" else f"{name}: {identity.get(name)}, not {value}"
                raise ValueError(f"{self._path} is from a fit with different {other}. {remedy}")
        for index, piece in pieces.items():
            known = (piece.positions >= 0) & (piece.positions < len(problems.merger.ids))
            if not (0 <= index < len(problems.jobs) and known.all()):
                raise ValueError(f"{self._path} is damaged: it names unknown rows. {remedy}")
        return pieces


def _unpack(file: Any) -> dict[int, Piece]:
    table = Table._make(file[name] for name in Table._fields)
    dtypes, shapes = [array.dtype for array in table], {array.shape for array in table[1:]}
    if dtypes != [RECORD, np.intp, float, float] or shapes != {(table.records["size"].sum(),)}:
        raise ValueError("The arrays have the wrong form.")
    if not (np.isfinite(table.coef).all() and (table.records["limit"] > 0).all()):
        raise ValueError("The coefficients are out of range.")
    return dict(zip(map(int, file["problems"]), table.pieces(), strict=True))
