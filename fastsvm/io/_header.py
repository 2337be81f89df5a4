"""The header of a LIBSVM or LIBLINEAR model file: on each line, a name and its values."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from fastsvm._typing import Array, Floats
from fastsvm.io._lines import MAX_LINE_BYTES, write_text

MAX_LINES = 100
MAX_WHOLE = 2**31 - 1  # both libraries keep labels and counts in a C int


class Header:
    """Reads `stream` from a line that starts with `first` to the line `last`."""

    def __init__(self, stream: Any, name: str, *, first: str, last: str) -> None:
        self.name, self.n_lines = name, 0
        self._fields: dict[str, list[str]] = {}
        while last not in self._fields:
            line = stream.readline(MAX_LINE_BYTES if self._fields else 256)
            self.n_lines += 1
            if words := (line if isinstance(line, str) else line.decode("latin-1")).split():
                self._fields[words[0].lstrip("\ufeffï»¿")] = words[1:]
            if self._fields and first not in self._fields:
                raise self.error(f"it does not start with {first}, so it is not this kind of model")
            if not line or self.n_lines > MAX_LINES:
                raise self.error(f"its header does not end with a line {last!r}")

    def __contains__(self, key: str) -> bool:
        return key in self._fields

    def error(self, cause: str) -> ValueError:
        return ValueError(f"{self.name} cannot be loaded: {cause}.")

    def _words(self, key: str, count: int) -> list[str]:
        if len(words := self._fields.get(key, [])) != count:
            raise self.error(f"{key} should have {count} values, but has {len(words)}")
        return words

    def choice(self, key: str, options: Collection[str]) -> str:
        if (word := self._words(key, 1)[0]) not in options:
            raise self.error(f"{key} is {word[:40]!r}, not one of {', '.join(options)}")
        return word

    def numbers(self, key: str, count: int = 1) -> Floats:
        words = self._words(key, count)
        try:
            return np.asarray_chkfinite([float(word) for word in words])
        except ValueError as error:
            raise self.error(f"{key} must hold finite numbers") from error

    def wholes(self, key: str, count: int = 1, *, least: int = 0) -> Array:
        numbers = self.numbers(key, count)
        if (numbers != numbers.round().clip(least, MAX_WHOLE)).any():
            raise self.error(f"{key} must hold whole numbers from {least} to {MAX_WHOLE}")
        return numbers.astype(np.int64)

    def labels(self) -> Array:
        labels = self.wholes("label", self.wholes("nr_class", least=2)[0], least=-MAX_WHOLE - 1)
        if len(np.unique(labels)) < len(labels):
            raise self.error("a label is listed twice")
        return labels

    def check_body(self, block: Any, n_rows: int) -> None:
        """The lines after the header must be as many as it says, with finite numbers."""
        if len(block.counts) != n_rows:
            raise self.error(f"{n_rows} lines should follow its header, not {len(block.counts)}")
        if not (np.isfinite(block.labels).all() and np.isfinite(block.values).all()):
            raise self.error("it holds NaN or infinity")


def write_header(stream: Any, fields: Mapping[str, Any]) -> None:
    lines = [
        " ".join([key, *map(str, np.ravel(values).tolist())]) for key, values in fields.items()
    ]
    write_text(stream, "".join(f"{line}\n" for line in lines).encode())


def whole_labels(classes: Array) -> Array:
    """Classes as the header lists them."""
    try:
        numbers = classes.astype(np.float64)
    except (TypeError, ValueError):
        numbers = np.array([np.nan])
    if (numbers != numbers.round().clip(-MAX_WHOLE - 1, MAX_WHOLE)).any():
        raise ValueError(
            f"This format's labels are 32-bit integers, but the classes are {classes}. Train on "
            "such labels, or use fastsvm.save."
        )
    return numbers.astype(np.int64)
