"""`fastsvm train --scheduler`: a folder of files, each of which a worker reads and keeps."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import click
import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.sizeof import sizeof
from sklearn.pipeline import Pipeline

import fastsvm
from fastsvm._input import take
from fastsvm._inspection import evenly
from fastsvm._typing import Array
from fastsvm.cli import _data, _files, _labels
from fastsvm.cli._recipes import RECIPES
from fastsvm.dask._fit import SUPPORTED
from fastsvm.dask._partitions import stack
from fastsvm.dask._tasks import constant, keep, relay, run, task, with_warnings
from fastsvm.io import TableEncoder
from fastsvm.io._cells import CATEGORY, NoRows
from fastsvm.io._lines import Block, Reader
from fastsvm.io._streams import reading

SAMPLE_BYTES = 1 << 26  # brought here for the choices that `train` makes


def check_usage(model: str | None, multiclass: Any, tune: bool) -> None:
    """Refuse what a cluster cannot do."""
    names = [n for n, r in RECIPES.items() if issubclass(getattr(fastsvm, r.estimator), SUPPORTED)]
    if model and model not in names and not multiclass:
        raise click.UsageError(f"{model} cannot use --scheduler, which takes {', '.join(names)}.")
    if tune and not (model and RECIPES[model].search):
        raise click.UsageError("With --scheduler, --tune needs --model svc or --model svr.")


def _files_in(path: Path) -> list[Path]:
    """Hidden files, empty ones and markers such as _SUCCESS hold no rows."""
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    files = [file for file in files if file == path or file.name[0] not in "._"]
    if others := [file for file in files if not file.is_file()]:
        raise ValueError(f"--scheduler takes a file or a folder of files; {others[0]} is no file.")
    if not (files := [file.absolute() for file in files if file.stat().st_size]):
        raise ValueError(f"{path} holds no data.")
    return files


def _open_first(paths: list[Path], exits: ExitStack, options: Mapping[str, Any]) -> Any:
    for path in paths[:-1]:
        with suppress(NoRows):
            return exits.enter_context(_files.opened_to_learn(path, **options))
    return exits.enter_context(_files.opened_to_learn(paths[-1], **options))


def _read_libsvm(path: Path) -> tuple[Block, Array, Reader]:
    with reading(path) as stream:
        block = (reader := Reader(str(path))).read(stream)
    _files.require_finite_labels(path, block)
    return block, block.labels, reader


def _as_matrix(block: Block, reader: Reader) -> Any:
    return block._replace(indices=block.indices.copy()).matrix(reader.width, reader.base)


def _read_table(
    path: Path, columns: _data.Columns, numeric: bool, options: Mapping[str, Any]
) -> tuple[Any, Any, None]:
    with suppress(NoRows), _files.opened_to_learn(path, **options) as (table, _):
        if isinstance(table, Path):
            raise ValueError(f"{path} is read as a LIBSVM file, but the first file is a table.")
        if columns.label is None:
            (frame,) = table.chunks(columns.kinds)
            return frame, None, None
        (frame,) = _labels.labelled_chunks(table, columns.kinds, columns.label, numeric=numeric)
        return frame[list(columns.kinds)], frame[columns.label], None
    return [], None, None


def _holds_amounts(table: Any, label: str, columns: _data.Columns) -> bool:
    (frame,) = table.chunks({label: CATEGORY})
    return _labels.amounts_in(table, frame[label], columns.kinds) is not None


def _rows(file: Any) -> Any:
    return file[0][0]


def _all_but_rows(file: Any) -> Any:
    (rows, labels, reader), caught = file
    n_rows = len(rows if labels is None else labels)
    n_bytes = sizeof(tuple(rows) if reader else rows)
    return (n_rows, n_bytes, labels, reader), caught


def _some(rows: Any, share: float) -> Any:
    return take(rows, evenly(rows.shape[0], int(np.ceil(share * rows.shape[0]))))


def _refitted(encoder: TableEncoder, read: Callable[[Path], Any], paths: list[Path]) -> Any:
    return encoder.refit(lambda: (read(path)[0] for path in paths))


def _scaled_by(scaler: Any, columns: Any, rows: Any) -> Any:
    return deepcopy(scaler).partial_fit(columns.transform(rows))


class Files:
    """`sample` has some of their rows, and all the labels. `exits` closes the client."""

    def __init__(
        self, path: Path, scheduler: str, exits: ExitStack, goal: str | None, **options: Any
    ) -> None:
        self._paths = _files_in(path)
        if scheduler != "local":
            from distributed import Client

            exits.enter_context(Client(scheduler))
        first, chosen = _open_first(self._paths, exits, options)
        if isinstance(first, Path):
            self.sample = self._open_libsvm(path, goal)
        else:
            self.sample = self._open_tables(first, chosen, goal, options)
        self.sample.notes.append(f"Read {len(self._blocks)} partitions on {scheduler}.")

    def _load(self, read: Callable[[Path], Any]) -> tuple[list[Any], list[Any]]:
        """Have the files read; return the labels and the reader of each that has rows."""
        files = keep(with_warnings(read, path) for path in self._paths)
        facts = relay(run(task(_all_but_rows, file) for file in files))
        if not (used := [k for k, fact in enumerate(facts) if fact[0]]):
            raise ValueError(f"{self._paths[0].parent} holds no data.")
        self._sizes, n_bytes, labels, readers = zip(*[facts[k] for k in used], strict=True)
        self._paths = [self._paths[k] for k in used]
        self._read, self._blocks = read, [task(_rows, files[k]) for k in used]
        self._share, self.n_rows = min(1.0, SAMPLE_BYTES / sum(n_bytes)), sum(self._sizes)
        return list(labels), list(readers)

    def _draw(self) -> Any:
        return stack(run(task(_some, block, self._share) for block in self._blocks))

    def _open_libsvm(self, path: Path, goal: str | None) -> _data.Examples:
        labels, readers = self._load(_read_libsvm)
        least, most = min(r.least for r in readers), max(r.most for r in readers)
        reader = Reader(str(path), least=least, most=most)
        self._blocks = [task(_as_matrix, block, reader) for block in self._blocks]
        X, y = self._draw(), np.concatenate(labels)
        if most < 0:
            raise ValueError(f"{path} has no index:value entries. For tables, give their --format.")
        _files.require_few_gaps(str(path), reader.width, int(X.nnz / self._share))
        return _data.libsvm_examples(X, _labels.for_task(y, goal), reader)

    def _open_tables(
        self, first: Any, chosen: Any, goal: str | None, options: Mapping[str, Any]
    ) -> _data.Examples:
        """The first table says what kind each column is."""
        label = options["label"]
        if label or goal != "outliers":
            label = _labels.find_label(first, label)
        columns = _data.choose_columns(first, label, chosen)
        numeric = goal == "regression" or (not goal and _holds_amounts(first, label, columns))
        wanted = columns._replace(kinds=dict(columns.kinds))
        read = partial(_read_table, columns=wanted, numeric=numeric, options=options)
        labels, y = self._load(read)[0], None
        if label:
            y = stack(labels)
            y = y.to_numpy() if numeric else _labels.as_classes(y, first, columns.notes)
        return _data.encoded(first, columns, self._draw(), y)

    def prepared(self, steps: Pipeline) -> da.Array:
        """Fit the `steps` to all the rows, a file at a time, and transform them where they lie."""
        (name, first), *scalers = steps.steps
        first.fit(self.sample.X)
        if isinstance(first, TableEncoder) and self._share < 1:
            (first,) = run([task(_refitted, first, self._read, self._paths)])
        steps.steps[0] = name, first
        for at, (name, scaler) in enumerate(scalers, 1):
            for block in self._blocks:
                scaler = task(_scaled_by, scaler, first, block)
            steps.steps[at] = name, *run([scaler])
        width, shared = steps.transform(self.sample.X[:1]).shape[1], constant(steps)
        blocks: list[Delayed] = [task(Pipeline.transform, shared, block) for block in self._blocks]
        parts = zip(blocks, self._sizes, strict=True)
        return da.concatenate([da.from_delayed(b, (size, width), float) for b, size in parts])
