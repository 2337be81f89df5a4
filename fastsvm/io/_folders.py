"""A folder of text files, with a subfolder for each class, as a table."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from fastsvm.io import _cells
from fastsvm.io._streams import reading


def _visible_files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name.lower() in ("thumbs.db", "desktop.ini"):
            continue
        yield from _visible_files(path) if path.is_dir() else [path]


class TextFolder:
    """Has the columns "text", "label" and "file", and is read as a `Table` is."""

    def __init__(self, path: Path, spelling: _cells.Spelling) -> None:
        self.where, self.names, self.notes = str(path), ["text", "label", "file"], list[str]()
        self.features, self.spelling, self._path = ["text"], spelling, path
        self.index = _cells.NameIndex(self.names, self.where)
        self._files = [file.relative_to(path) for file in _visible_files(path)]
        if not self._files:
            raise ValueError(f"{path} has no files.")

    def holds_lists(self, name: str) -> bool:
        return False

    def kind(self, name: str) -> str:
        return _cells.TEXT if name == "text" else _cells.CATEGORY

    def chunks(self, kinds: Mapping[str, str], n_rows: int | None = None) -> Iterator[Any]:
        """DataFrames with a row for each file, by name. A file in no subfolder has no label."""
        cells = [self._read, lambda file: "".join(file.parts[:-1][:1]), str]
        places = self.index.places(kinds)
        n_rows = n_rows or len(self._files)
        for start in range(0, len(self._files), n_rows):
            files = self._files[start : start + n_rows]
            columns = [list(map(cells[place], files)) for place in places]
            yield pd.DataFrame(dict(zip(kinds, columns, strict=True)), dtype=object)

    def _read(self, file: Path) -> str:
        with reading(self._path / file) as stream:
            try:
                return str(stream.read(), self.spelling.encoding or "utf-8-sig")
            except UnicodeError as error:
                raise ValueError(
                    f"{self._path / file} cannot be decoded ({error}); give the folder's "
                    "--encoding, such as latin-1."
                ) from error
