"""Results for standard output, as text or JSON, and pictures for files."""

import io
import json
import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import numpy as np

from fastsvm.io._cells import FITS
from fastsvm.io._streams import writing


def plain(value: Any) -> Any:
    """A value that strict JSON can hold."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)


def word(value: Any) -> str:
    """On one line, with nothing that a terminal would act on."""
    if isinstance(value, Mapping):
        pairs = (
            word(v) if isinstance(v, Mapping) else f"{word(k)}={word(v)}" for k, v in value.items()
        )
        return ", ".join(pairs) or "none"
    if isinstance(value, list):
        return ", ".join(map(word, value))
    text = f"{value:.6g}" if isinstance(value, float) else str(value)
    return text if text.isprintable() else repr(text)[1:-1]


def as_cell(text: str) -> str:
    """For a tab-separated row, where a spreadsheet must not take it for a formula."""
    risky = text.startswith(("=", "+", "-", "@", '"')) and not FITS["."](text)
    return "'" * risky + word(text)


def _grid(rows: Sequence[Sequence[Any]]) -> list[str]:
    cells = [list(map(word, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    aligns = [str.ljust if isinstance(value, str) else str.rjust for value in rows[-1]]
    columns = list(zip(aligns, widths, strict=True))
    return [
        "  ".join(align(cell, n) for cell, (align, n) in zip(row, columns, strict=True)).rstrip()
        for row in cells
    ]


def _lines(name: str, value: Any) -> list[str]:
    """A list of dicts or of lists is a table, and one of sentences has a line for each."""
    first = value[0] if isinstance(value, list) and value else None
    if isinstance(first, dict):
        body = _grid([list(first), *(list(row.values()) for row in value)])
    elif isinstance(first, list):
        body = _grid(value)
    elif name in ("notes", "rules", "steps"):
        body = list(map(word, value))
    else:
        return [f"{name}: {'none' if value in (None, []) else word(value)}"]
    return [f"{name}:", *(f"  {line}" for line in body)] if body else []


def show(report: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(plain(report)))
        return
    for name, value in plain(report).items():
        for line in _lines(name.replace("_", " "), value):
            click.echo(line)


def progress(items: Iterable[Any], name: str, total: int | None = None) -> Iterable[Any]:
    """The items, under a bar if standard error is a terminal."""
    if not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    bar: Iterable[Any] = tqdm(items, name, total, leave=False)
    return bar


@contextmanager
def picture(path: Path | None) -> Iterator[Any]:
    """Axes to draw on, or None. A missing library or an unknown format is found on entry."""
    if path is None:
        yield None
        return
    from matplotlib.figure import Figure

    figure, form = Figure((9, 6), layout="constrained"), path.suffix[1:].lower()
    if form not in figure.canvas.get_supported_filetypes():
        raise ValueError(f"The name of the plot must end in .png, .svg or .pdf, unlike {path}.")
    yield figure.add_subplot()
    figure.savefig(image := io.BytesIO(), format=form, dpi=150)
    with writing(path) as stream:
        stream.write(image.getbuffer())
