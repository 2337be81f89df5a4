"""fastsvm's own model file: an uncompressed ZIP archive of a JSON header and NumPy arrays."""

import io
import json
import math
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from typing import Any
from zipfile import ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import numpy as np
from isal.isal_zlib import crc32
from numpy.lib import format as npy
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from fastsvm import __version__
from fastsvm._typing import Array
from fastsvm.io._consistency import Inspector
from fastsvm.io._plain import Flattener, rebuild
from fastsvm.io._streams import File, name_of, reading, writing

FORMAT, VERSION, HEADER = "fastsvm model", 1, "header.json"
MAGIC = b"PK\x03\x04"
# What comes before a member's name and extra field, and before an array's header: their lengths.
MEMBER_START, ARRAY_START = struct.Struct("<26x2H"), struct.Struct("<8xI")
OTHER_FORMATS = {
    b"svm_type": "It is LIBSVM's: use load_libsvm_model.",
    b"solver_type": "It is LIBLINEAR's: use load_liblinear_model.",
    b"\x80": "It may be a pickle, which load never opens.",
}


@contextmanager
def _blaming(subject: str) -> Iterator[None]:
    """Whatever unsound state makes go wrong is the fault of `subject`."""
    try:
        yield
    except (ImportError, MemoryError):
        raise
    except (BadZipFile, EOFError, struct.error) as error:
        raise ValueError(f"{subject}: it is truncated or damaged ({error}).") from error
    except Exception as error:
        cause = str(error) if isinstance(error, ValueError) else f"it is inconsistent ({error!r})"
        raise ValueError(f"{subject}: {cause.rstrip('.')}.") from error


@contextmanager
def _seekable(stream: Any) -> Iterator[Any]:
    """A compressor cannot go back to fill in a member's length, so it gets the file when whole."""
    if isinstance(stream, io.BufferedWriter | io.BytesIO):
        yield stream
    else:
        yield (buffer := io.BytesIO())
        stream.write(buffer.getbuffer())


def _check_ready(model: Any) -> None:
    if getattr(model, "vocabulary", None) is None:  # with one, a vectoriser needs no fit
        check_is_fitted(model)


def _model(tree: Any, array: Callable[[int], Array]) -> Any:
    if not isinstance(model := rebuild(tree, array, Inspector()), BaseEstimator):
        raise ValueError("it is not an estimator")
    _check_ready(model)
    return model


def _write_array(member: Any, array: Array) -> None:
    """As `numpy.save` would, without its copy."""
    npy.write_array_header_2_0(member, facts := npy.header_data_from_array_1_0(array))
    member.write(array.ravel("F" if facts["fortran_order"] else "C").view(np.uint8).data)


def save(model: Any, path: File) -> None:
    """Write a fitted estimator, vectoriser or pipeline to one file of plain arrays.

    `path` is replaced only once the file is whole. A model that holds code, such as a callable
    kernel, is refused.
    """
    if not isinstance(model, BaseEstimator):
        raise TypeError(f"save(model, path) needs an estimator first, got {type(model).__name__}.")
    _check_ready(model)
    flattener = Flattener()
    tree = flattener.flatten(model, type(model).__name__)
    header = json.dumps(
        {"format": FORMAT, "version": VERSION, "fastsvm": __version__, "model": tree}
    )
    with _blaming(f"This {type(model).__name__} could not be loaded again"):
        _model(tree, flattener.arrays.__getitem__)
    with writing(path) as stream, _seekable(stream) as file, ZipFile(file, "w") as archive:
        archive.writestr(ZipInfo(HEADER), header)  # undated, so that equal models give equal files
        for number, array in enumerate(flattener.arrays):
            with archive.open(ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                _write_array(member, array)


@lru_cache  # members of an ensemble have the same headers, and parsing one takes 40 µs
def _array_facts(head: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    npy.read_magic(stream := io.BytesIO(head))
    return npy.read_array_header_2_0(stream)


def _array(archive: ZipFile, stream: Any, number: int) -> Array:
    """Read from the `stream` under `archive` straight into place, which halves the time."""
    entry = archive.getinfo(f"{number:d}.npy")
    stream.seek(entry.header_offset)
    stream.seek(sum(MEMBER_START.unpack(stream.read(MEMBER_START.size))), io.SEEK_CUR)
    head = stream.read(ARRAY_START.size)
    head += stream.read(min(ARRAY_START.unpack(head)[0], entry.file_size))
    shape, fortran_order, dtype = _array_facts(head)
    if dtype.hasobject:
        raise ValueError(f"array {number} holds objects")
    if not dtype.itemsize or math.prod(shape) * dtype.itemsize != entry.file_size - len(head):
        raise BadZipFile(f"array {number} is not as long as its shape says")
    array = np.empty(shape, dtype, "F" if fortran_order else "C")
    content = array.ravel("K").view(np.uint8).data
    if stream.readinto(content) < len(content) or crc32(content, crc32(head)) != entry.CRC:
        raise BadZipFile(f"array {number} does not match its checksum")
    return array.astype(dtype.newbyteorder("="), copy=False)


def _header(archive: ZipFile, size: int) -> dict[str, Any]:
    entries = archive.infolist()
    if HEADER not in archive.namelist():
        raise ValueError(f"it is a ZIP archive with no {HEADER}, so it is not a fastsvm model")
    if (
        any(e.compress_type != ZIP_STORED for e in entries)
        or sum(e.file_size for e in entries) > size
    ):
        raise BadZipFile("its members are compressed, or larger than the file")
    header = json.loads(archive.read(HEADER))
    if header["format"] != FORMAT or not header["version"] >= 1:
        raise ValueError("it is not a fastsvm model")
    if header["version"] > VERSION:
        raise ValueError(
            f"it has format version {header['version']}, from fastsvm {header.get('fastsvm')}, and "
            f"fastsvm {__version__} reads up to version {VERSION}. Upgrade fastsvm"
        )
    return header


def load(path: File) -> Any:
    """The model that `save` wrote. No code from the file is run.

    A file that is damaged, inconsistent or of a newer format raises a `ValueError`.
    """
    with reading(path) as stream:
        if (start := stream.read(16))[:4] != MAGIC:
            if isinstance(start, str):
                raise TypeError(f"{name_of(path)} must be opened in binary mode.")
            hints = [hint for magic, hint in OTHER_FORMATS.items() if start.startswith(magic)]
            raise ValueError(" ".join([f"{name_of(path)} is not a fastsvm model.", *hints]))
        if not (isinstance(stream, io.BufferedReader) and stream.seekable()):
            stream = io.BytesIO(start + stream.read())
        size = stream.seek(0, io.SEEK_END)
        with _blaming(f"{name_of(path)} cannot be loaded"), ZipFile(stream) as archive:
            return _model(_header(archive, size)["model"], cache(partial(_array, archive, stream)))
