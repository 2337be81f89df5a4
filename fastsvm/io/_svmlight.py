"""Data files in the LIBSVM and SVMlight format."""

import math
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

import numpy as np

from fastsvm import _parameters as rules
from fastsvm._core import NUMBERS
from fastsvm._sparse import dense
from fastsvm._typing import Array, MatrixLike
from fastsvm.io._lines import MAX_COLUMNS, Block, Reader, starts_of, write_rows, write_text
from fastsvm.io._streams import File, name_of, path_of, reading, writing

RULES = {
    "chunk_rows": rules.integer_from(1),
    "length": rules.integer_from(-1),
    "n_features": rules.NONE
    | rules.Rule(
        f"an integer from 1 to {MAX_COLUMNS:,}",
        lambda value: rules.integer_from(1).allows(value) and value <= MAX_COLUMNS,
    ),
    "offset": rules.integer_from(0),
    "zero_based": rules.BOOLEAN | rules.one_of("auto"),
}


def check_options(function: str, **options: Any) -> None:
    """Hold a function's options to their rules, as an estimator's parameters are."""
    rules.check_parameters(type(function, (SimpleNamespace,), {})(**options), RULES)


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
        labels = y.tolist()
        y = [tuple(sorted(labels[a:b])) for a, b in pairwise(starts_of(block.label_counts))]
    return [block.matrix(reader.width, reader.base), y, block.queries][: 2 + bool(reader.query_id)]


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
    check_options("load_svmlight_file", **options)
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
    check_options("load_svmlight_files", **options)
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
    check_options("iter_svmlight_file", **options)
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


def _labels(y: Any, n_rows: int, multilabel: bool) -> tuple[Array, Array]:
    """All the labels, and how many each row has."""
    from sklearn.utils import column_or_1d

    from fastsvm._input import as_indicator

    if multilabel and isinstance(y, list) and all(isinstance(row, tuple) for row in y):
        labels, counts = [label for row in y for label in row], np.array([len(row) for row in y])
    elif multilabel:
        if (Y := as_indicator(y, n_rows)) is None:
            raise ValueError("With multilabel=True, y must be a matrix of 0 and 1, or tuples.")
        labels, counts = Y.indices, np.diff(Y.indptr)
    else:
        labels = column_or_1d(dense(y, "y"))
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
    from sklearn.utils import check_array, column_or_1d

    from fastsvm._input import as_items

    check_options("dump_svmlight_file", n_jobs=n_jobs)
    if not rules.BOOLEAN.allows(zero_based):
        raise ValueError(f"zero_based must be True or False, got {zero_based!r}.")
    X = check_array(as_items(X), accept_sparse="csr", ensure_all_finite=False, input_name="X")
    if X.dtype.str[1:] not in NUMBERS or not X.dtype.isnative:
        X = X.astype(np.float64)
    labels, counts = _labels(y, X.shape[0], multilabel)
    if query_id is not None:
        given = column_or_1d(query_id)
        with np.errstate(invalid="ignore"):
            query_id = np.ascontiguousarray(given, np.int64)
        if len(given) != X.shape[0] or (query_id != given).any():
            raise ValueError(f"query_id must hold a whole number for each of {X.shape[0]} rows.")
    notes = (comment.encode() if isinstance(comment, str) else comment or b"").splitlines()
    if b"\0" in b"".join(notes):
        raise ValueError("The comment contains a NUL byte.")
    with writing(f) as stream:
        write_text(stream, b"".join(b"# %s\n" % note for note in notes))
        write_rows(stream, X, labels, counts, query_id, zero_based=zero_based, n_jobs=n_jobs)
