"""`fastsvm predict`."""

import json
import sys
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline

from fastsvm._typing import Array
from fastsvm._voting import pair_list
from fastsvm.cli._files import protect
from fastsvm.cli._models import chunks, classes_of, estimator_of, open_predictor
from fastsvm.cli._output import as_cell, plain, word
from fastsvm.io._streams import writing

METHODS = {"scores": "decision_function", "probabilities": "predict_proba"}
PREFIXES = {"scores": "score", "probabilities": "p"}


def _titles(model: Pipeline, name: str, width: int) -> list[str]:
    """What each column of scores or probabilities is for."""
    classes = classes_of(model)
    if width == 1:
        return [str(classes[1])]
    if name == "scores" and getattr(estimator_of(model), "decision_function_shape", 0) == "ovo":
        return [f"{classes[a]} v {classes[b]}" for a, b in pair_list(len(classes))]
    return list(map(str, classes))


class Results(NamedTuple):
    """Those for a lot of rows."""

    columns: dict[str, list[Any]]  # the labels, after the files if there are any
    tables: dict[str, Array]  # of scores or probabilities
    titles: dict[str, list[str]]  # of each table's columns


def _results(model: Pipeline, X: Any, files: list[str] | None, wanted: list[str]) -> Results:
    X = model[:-1].transform(X) if len(model) > 1 else X
    columns = ({"file": files} if files else {}) | {"label": model[-1].predict(X).tolist()}
    tables = {name: getattr(model[-1], METHODS[name])(X) for name in wanted}
    tables = {name: table.reshape(len(table), -1) for name, table in tables.items()}
    titles = {name: _titles(model, name, table.shape[1]) for name, table in tables.items()}
    return Results(columns, tables, titles)


def _as_json(results: Results) -> Iterator[str]:
    fields = dict(results.columns)
    for name, table in results.tables.items():
        fields[name] = [dict(zip(results.titles[name], row, strict=True)) for row in plain(table)]
    for row in zip(*fields.values(), strict=True):
        yield json.dumps(dict(zip(fields, row, strict=True)))


def _as_text(results: Results, *, first: bool) -> Iterator[str]:
    """Labels alone; or with more, tab-separated cells, which start with a row of titles."""
    columns, tables, titles = results
    if len(columns) + len(tables) == 1:
        return _spelt(columns["label"], word)
    heads = [f"{PREFIXES[name]}({title})" for name in titles for title in titles[name]]
    cells = [_spelt(column, as_cell) for column in columns.values()]
    cells += [map(str, column) for table in tables.values() for column in table.T.tolist()]
    head = [[*columns, *map(as_cell, heads)]] if first else []
    return map("\t".join, chain(head, zip(*cells, strict=True)))


def _spelt(column: list[Any], spell: Callable[[str], str]) -> Iterator[str]:
    return map(cache(spell) if isinstance(column[0], str) else str, column)


def predict(model: Path, data: Path, output: Path | None, as_json: bool, **options: Any) -> None:
    protect({"model": model, "data": data}, output)
    fitted, wanted = open_predictor(model), [name for name in METHODS if options.pop(name)]
    for name in wanted:
        if not hasattr(fitted, METHODS[name]):
            hint = " Train an svc with --probability, or use logistic." * (name != "scores")
            raise ValueError(f"This {type(fitted[-1]).__name__} gives no {name}.{hint}")
    with writing(output or sys.stdout.buffer) as stream:
        for index, (X, files) in enumerate(chunks(fitted, data, **options)):
            results = _results(fitted, X, files, wanted)
            text = "\n".join(_as_json(results) if as_json else _as_text(results, first=index == 0))
            stream.write(f"{text}\n".encode(errors="surrogateescape"))
        stream.flush()
