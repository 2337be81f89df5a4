"""Opening a data file of any format, and reading a LIBSVM file in lots."""

import codecs
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

import click
import numpy as np

from fastsvm._typing import Array
from fastsvm.io._cells import CATEGORY, NUMBER, TEXT, Spelling
from fastsvm.io._lines import Block, Reader
from fastsvm.io._streams import COMPRESSORS, reading

FORMS = {
    **dict.fromkeys([".csv", ".tsv", ".tab"], "csv"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json"),
    **dict.fromkeys([".svm", ".libsvm", ".svmlight"], "libsvm"),
}
REFUSED = {
    **dict.fromkeys([".xlsx", ".xls", ".ods"], "a spreadsheet; save it as CSV"),
    **dict.fromkeys([".zip", ".tar", ".tgz", ".7z", ".zst"], "an archive; unpack it first"),
    **dict.fromkeys(
        [".feather", ".arrow", ".npy", ".npz", ".pkl", ".h5"],
        "in a format that is not read; save it as Parquet or CSV",
    ),
}
TABLE_OPTIONS = ("separator", "decimal", "header", "encoding")
STARTS = {  # of a file whose name does not say
    rb"\APAR1": "parquet",
    rb"\A\W{0,9}\{\s*\"": "json",
    rb"(?m)^([-+.,\deE]*[ \t]+)?(qid|\d+):[-+.\d]+([ \t]|\r?$)": "libsvm",
    rb"(?m)^[^#\n:]*[,;|\t]": "csv",
}
MODEL_STARTS = {b"PK\x03\x04": "fastsvm", b"svm_type": "libsvm", b"solver_type": "liblinear"}
# A model has numbers for every column, so an index far beyond the data is taken for a mistake.
ANY_WIDTH, MAX_COLUMNS_PER_ENTRY = 1 << 24, 100
CHUNK_CELLS = 1 << 20  # of a table, at a time
ROW_CELLS, TEXT_CELLS = 8, 500  # that a row's label and results count for, and a text


def protect(inputs: Mapping[str, Path | None], output: Path | None) -> None:
    """Refuse an output that is one of the inputs, which go by what to call them."""
    for name, path in inputs.items():
        if output and path and output.exists() and path.exists() and output.samefile(path):
            raise click.UsageError(f"{output} would replace the {name}; give it another name.")


def suffix_of(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSORS else path).suffix.lower()


def start_of(path: Path) -> bytes:
    """The first bytes of a file, or none of a pipe, which could not be read again."""
    if not path.is_file():
        return b""
    with reading(path) as stream:
        return bytes(stream.read(1 << 16)).removeprefix(codecs.BOM_UTF8)


def model_form(path: Path) -> str | None:
    """The format of a model file, or None for any other."""
    start = start_of(path).lstrip()
    return next((form for magic, form in MODEL_STARTS.items() if start.startswith(magic)), None)


@contextmanager
def opened(path: Path, form: str | None = None, **spelling: Any) -> Iterator[Any]:
    """A `Table` or a `TextFolder`; or, for a LIBSVM file, its path."""
    path = Path("/dev/stdin") if path == Path("-") else path
    if path.is_dir():
        from fastsvm.io._folders import TextFolder

        yield TextFolder(path, Spelling(**spelling))
        return
    if refusal := REFUSED.get(suffix_of(path)):
        raise ValueError(f"{path} is {refusal}.")
    if not (form := form or FORMS.get(suffix_of(path))):
        start = start_of(path)
        form = next((form for pattern, form in STARTS.items() if re.search(pattern, start)), None)
    if form == "libsvm" or not (form or spelling.get("separator")):
        if given := [name for name in TABLE_OPTIONS if spelling.get(name) is not None]:
            raise ValueError(f"--{given[0]} is for tables, but {path} is read as a LIBSVM file.")
        yield path
        return
    from fastsvm.io._tables import Table

    with ExitStack() as stack:
        yield Table(path, form or "csv", Spelling(**spelling), stack)


@contextmanager
def opened_to_learn(
    path: Path,
    *,
    label: str | None,
    categorical: Sequence[str],
    numeric: Sequence[str],
    text: Sequence[str],
    ignore: Sequence[str],
    **spelling: Any,
) -> Iterator[tuple[Any, dict[Any, Sequence[str]]]]:
    """What `opened` gives, and the columns that the user chose for each kind."""
    chosen = {CATEGORY: categorical, NUMBER: numeric, TEXT: text, None: ignore}
    with opened(path, **spelling) as source:
        if isinstance(source, Path) and (label or any(chosen.values())):
            raise ValueError(f"{path} is read as a LIBSVM file, whose columns have no names.")
        yield source, chosen


def require_finite_labels(path: Path, block: Block, n_before: int = 0) -> None:
    if not (finite := np.isfinite(block.labels)).all():
        raise ValueError(f"{path}, row {n_before + finite.argmin() + 1} has no finite label.")


def libsvm_blocks(path: Path, reader: Reader) -> Iterator[Block]:
    """The rows of a file, which must have some, with finite labels if the reader wants labels."""
    n_rows = 0
    with reading(path) as stream:
        for block in reader.blocks(stream):
            if reader.n_labels:
                require_finite_labels(path, block, n_rows)
            if len(block.counts):
                n_rows += len(block.counts)
                yield block
    if not n_rows or (reader.zero_based == "auto" and reader.most < 0):
        raise ValueError(f"{path} has no index:value entries. If it is a table, give its --format.")


def libsvm_lots(path: Path, reader: Reader, size: int | None = None) -> Iterator[tuple[Any, Array]]:
    """Rows and their labels, from `size` blocks at a time or from all, as wide as those so far."""
    blocks = libsvm_blocks(path, reader)
    for first in blocks:
        lot = reader.join(chain([first], islice(blocks, size and size - 1)))
        yield lot.matrix(reader.width, reader.base), lot.labels


def chunk_rows(kinds: Mapping[str, str]) -> int:
    """How many rows of a table with these columns to hold at once."""
    n_cells = ROW_CELLS + sum(TEXT_CELLS if kind == TEXT else 1 for kind in kinds.values())
    return CHUNK_CELLS // n_cells + 1


def require_few_gaps(where: str, width: int, n_entries: int) -> None:
    if width > max(ANY_WIDTH, MAX_COLUMNS_PER_ENTRY * n_entries):
        raise ValueError(
            f"{where} has an index that makes {width:,} columns, for only {n_entries:,} entries. "
            "Number the columns without such gaps."
        )


def read_libsvm(path: Path) -> tuple[Any, Array, Reader]:
    """All the rows and their labels, and the reader, which knows how columns are numbered."""
    ((X, y),) = libsvm_lots(path, reader := Reader(str(path)))
    if X.shape[1] > ANY_WIDTH:
        row = X.indptr.searchsorted(X.indices.argmax(), "right")
        require_few_gaps(f"{path}, row {row}", X.shape[1], X.nnz)
    return X, y, reader
