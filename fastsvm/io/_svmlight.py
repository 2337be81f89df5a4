"""Data files in the LIBSVM and SVMlight format."""

import math
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsvm import _parameters as rules
from fastsvm import _sklearn
from fastsvm._core import NUMBERS
from fastsvm._input import MAX_COLUMNS, as_indicator, as_items
from fastsvm._sparse import dense
from fastsvm._typing import Array, Matrix, MatrixLike
from fastsvm.io._lines import Block, Reader, starts_of, write_rows, write_text
from fastsvm.io._streams import File, name_of, path_of, reading, writing

RULES = {
    "chunk_rows": rules.integer_from(1),
    "length": rules.integer_from(-1),
    "n_features": rules.NONE | rules.integer_from(1, MAX_COLUMNS),
    "offset": rules.integer_from(0),
    "zero_based": rules.BOOLEAN | rules.one_of("auto"),
}


def _reader(multilabel: bool, dtype: Any, **options: Any) -> Reader:
    if np.dtype(dtype).kind not in "biuf" or np.dtype(dtype) == np.float16:
        raise ValueError(f"dtype must be a real type that sparse matrices hold, got {dtype!r}.")
    return Reader("", n_labels=None if multilabel else 1, dtype=np.dtype(dtype), **options)


def _warn_if_ambiguous(reader: Reader) -> None:
    if reader.zero_based == "auto" and reader.least > 0 <= reader.most < (reader.n_features or 0):
        warnings.warn(
            f"{reader.name} has neither index 0 nor index {reader.n_features}, so its columns "
            "could be numbered from 0 or from 1. They were read from 1; pass zero_based to say.",
            stacklevel=4,
        )


def _results(block: Block, reader: Reader) -> list[Any]:
    y: Any = block.labels
    if reader.n_labels is None:
        labels, starts = y.tolist(), starts_of(block.label_counts).tolist()
        y = [tuple(sorted(labels[start:end])) for start, end in pairwise(starts)]
    X = block.matrix(reader.width, reader.base)
    return [X, y, block.queries] if reader.query_id else [X, y]


def _load(files: Iterable[File], offset: int, length: int, **options: Any) -> list[Any]:
    reader, blocks = _reader(**options), []
    if (offset or length > 0) and reader.n_features is None:
        raise ValueError("n_features is required when offset or length is specified.")
    for file in files:
        reader.name, reader.line = name_of(file), 1
        with reading(file) as stream:
            size = length + 1 if length > 0 else math.inf
            if offset:
                stream.seek(offset)
                skipped = len(stream.readline())
                reader.name += f" after byte {offset + skipped}"
                size -= skipped
            blocks.append(reader.read(stream, size))
    _warn_if_ambiguous(reader)
    return [result for block in blocks for result in _results(block, reader)]


def load_svmlight_file(
    f: File,
    *,
    n_features: int | None = None,
    dtype: Any = np.float64,
    multilabel: bool = False,
    zero_based: bool | str = "auto",
    query_id: bool = False,
    offset: int = 0,
    length: int = -1,
    n_jobs: int | None = None,
) -> tuple[Any, ...]:
    """Read a LIBSVM or SVMlight file as a CSR matrix `X` and labels `y`.

    Parameters
    ----------
    f : path, open file or descriptor
        A path that ends in .gz, .bz2 or .xz is decompressed.
    n_features : int or None, default=None
        The number of columns. None goes by the largest index.
    dtype : dtype, default=np.float64
        Of `X`. A value that it cannot hold is an error.
    multilabel : bool, default=False
        Rows have any number of labels, and `y` is a list of sorted tuples.
    zero_based : bool or "auto", default="auto"
        Whether the first column has index 0. "auto" says so if any index is 0, and warns if
        `n_features` leaves room for doubt.
    query_id : bool, default=False
        Also return each row's `qid`.
    offset, length : int, default=0 and -1
        Read only the lines that start after byte `offset`, and at most `length` bytes after it.
    n_jobs : int or None, default=None
        Threads. None is every core that the process may use.
    """
    options = dict(locals())
    rules.check_options("load_svmlight_file", RULES, **options)
    return tuple(_load([options.pop("f")], **options))


def load_svmlight_files(
    files: Iterable[File],
    *,
    n_features: int | None = None,
    dtype: Any = np.float64,
    multilabel: bool = False,
    zero_based: bool | str = "auto",
    query_id: bool = False,
    offset: int = 0,
    length: int = -1,
    n_jobs: int | None = None,
) -> list[Any]:
    """`[X1, y1, X2, y2, ...]` with the same columns in all; see `load_svmlight_file`."""
    options = dict(locals())
    rules.check_options("load_svmlight_files", RULES, **options)
    if isinstance(files, str | bytes):
        raise TypeError("files must be a list of files; load_svmlight_file reads a single one.")
    return _load(**options)


def _surveyed(file: File, stream: Any, reader: Reader) -> Reader:
    """The reader with its width and base fixed, by a first pass if it takes one."""
    if reader.n_features is None or reader.zero_based == "auto":
        if not stream.seekable() or ((path := path_of(file)) and not path.is_file()):
            raise ValueError(
                f"{reader.name} can be read only once: give n_features and zero_based."
            )
        start = stream.tell()
        for _ in reader.blocks(stream):
            pass
        stream.seek(start)
        _warn_if_ambiguous(reader)
    return replace(reader, n_features=reader.width, zero_based=not reader.base, line=1)


def _split(block: Block, n_rows: int) -> tuple[Block, Block]:
    n_labels, n_entries = block.label_counts[:n_rows].sum(), block.counts[:n_rows].sum()
    cuts = list(zip(block, (n_labels, n_rows, n_rows, n_entries, n_entries, n_rows), strict=True))
    return Block(*(part[:n] for part, n in cuts)), Block(*(part[n:] for part, n in cuts))


def iter_svmlight_file(
    f: File,
    *,
    chunk_rows: int = 100_000,
    n_features: int | None = None,
    dtype: Any = np.float64,
    multilabel: bool = False,
    zero_based: bool | str = "auto",
    query_id: bool = False,
    n_jobs: int | None = None,
) -> Iterator[tuple[Any, ...]]:
    """Yield `(X, y)` for `chunk_rows` rows at a time; see `load_svmlight_file`.

    All chunks have the same columns. Unless both `n_features` and `zero_based` are given, a first
    pass over the file finds them.
    """
    options = dict(locals())
    rules.check_options("iter_svmlight_file", RULES, **options)
    del options["f"], options["chunk_rows"]
    return _chunks(f, replace(_reader(**options), name=name_of(f)), chunk_rows)


def _chunks(file: File, reader: Reader, chunk_rows: int) -> Iterator[tuple[Any, ...]]:
    with reading(file) as stream:
        reader = _surveyed(file, stream, reader)
        held, wanted = list[Block](), chunk_rows
        for block in reader.blocks(stream):
            while len(block.counts) >= wanted:
                last, block = _split(block, wanted)
                chunk, held, wanted = reader.join([*held, last]), [], chunk_rows
                yield tuple(_results(chunk, reader))
            held.append(block)
            wanted -= len(block.counts)
        if wanted < chunk_rows:
            yield tuple(_results(reader.join(held), reader))


def _matrix(X: MatrixLike) -> Matrix:
    """Numbers that the writer reads in place, NaN and infinity among them."""
    X = as_items(X)
    usual = (type(X) is np.ndarray or sp.issparse(X)) and X.dtype.kind in "biuf"
    if not (usual and X.ndim == 2 and X.shape[1]):
        X = _sklearn.check_array(X, accept_sparse="csr", ensure_all_finite=False, input_name="X")
    return X if X.dtype.str[1:] in NUMBERS and X.dtype.isnative else X.astype(np.float64)


def _column(values: Any) -> Array:
    usual = type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "biuf"
    column: Array = values if usual else _sklearn.column_or_1d(values)
    return column


def _queries(query_id: Any, n_rows: int) -> Array:
    given = _column(query_id)
    with np.errstate(invalid="ignore"):
        queries = np.ascontiguousarray(given, np.int64)
    if len(given) != n_rows or (queries != given).any():
        raise ValueError(f"query_id must hold a whole number for each of {n_rows} rows.")
    return queries


def _labels(y: Any, n_rows: int, multilabel: bool) -> tuple[Array, Array]:
    """All the labels, and how many each row has."""
    labels: Any
    if multilabel and isinstance(y, list) and all(isinstance(row, tuple) for row in y):
        labels, counts = [label for row in y for label in row], np.array([len(row) for row in y])
    elif multilabel:
        if (Y := as_indicator(y, n_rows)) is None:
            raise ValueError("With multilabel=True, y must be a matrix of 0 and 1, or tuples.")
        labels, counts = Y.indices, np.diff(Y.indptr)
    else:
        labels = _column(dense(y, "y"))
        counts = np.ones(len(labels), np.intp)
    if len(counts) != n_rows:
        raise ValueError(f"X has {n_rows} rows and y has {len(counts)}.")
    try:
        return np.asarray(labels, np.float64), counts
    except (TypeError, ValueError) as error:
        raise ValueError(f"Labels in this format must be numbers: {error}.") from error


def dump_svmlight_file(
    X: MatrixLike,
    y: Any,
    f: File,
    *,
    zero_based: bool = False,
    comment: str | bytes | None = None,
    query_id: Any = None,
    multilabel: bool = False,
    n_jobs: int | None = None,
) -> None:
    """Write a LIBSVM file, with the fewest digits that read back as the same float64.

    Parameters
    ----------
    X : array or sparse matrix
    y : array of numbers
        With `multilabel=True`, a matrix with a column of 0 and 1 for each label, or a list of
        tuples of labels.
    f : path, open file or descriptor
        A path is replaced only once the file is whole, and compressed if it ends in .gz, .bz2
        or .xz.
    zero_based : bool, default=False
        Give the first column index 0, which most programs do not expect.
    comment : str or None, default=None
        Goes at the top. LIBSVM's own programs do not read comments.
    query_id : array of integers or None, default=None
        Each row's `qid`.
    n_jobs : int or None, default=None
        Threads. None is every core that the process may use.
    """
    rules.check_options(
        "dump_svmlight_file", {"zero_based": rules.BOOLEAN}, zero_based=zero_based, n_jobs=n_jobs
    )
    X = _matrix(X)
    labels, counts = _labels(y, X.shape[0], multilabel)
    queries = None if query_id is None else _queries(query_id, X.shape[0])
    notes = (comment.encode() if isinstance(comment, str) else comment or b"").splitlines()
    if b"\0" in b"".join(notes):
        raise ValueError("The comment contains a NUL byte.")
    with writing(f) as stream:
        write_text(stream, b"".join(b"# %s\n" % note for note in notes))
        write_rows(stream, X, labels, counts, queries, zero_based=zero_based, n_jobs=n_jobs)
