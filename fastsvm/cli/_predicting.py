"""`fastsvm predict`."""

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
from sklearn.pipeline import Pipeline

from fastsvm._voting import pair_list
from fastsvm.cli._models import chunks, estimator_of, open_predictor
from fastsvm.cli._output import as_cell, plain, word
from fastsvm.io._streams import writing

METHODS = {"scores": "decision_function", "probabilities": "predict_proba"}


def _titles(model: Pipeline, name: str, width: int) -> list[str]:
    """What each column of scores or probabilities is for."""
    classes = getattr(model, "classes_", np.array([-1, 1])).tolist()
    if width == 1:
        return [str(classes[1])]
    if name == "scores" and getattr(estimator_of(model), "decision_function_shape", 0) == "ovo":
        return [f"{classes[a]} v {classes[b]}" for a, b in pair_list(len(classes))]
    return list(map(str, classes))


def _lines(model: Pipeline, lots: Iterable[Any], wanted: list[str], as_json: bool) -> Iterator[str]:
    """Labels alone; or with more, a row of titles and then tab-separated cells."""
    for index, (X, files) in enumerate(lots):
        X = model[:-1].transform(X) if len(model) > 1 else X
        words = ({"file": files} if files else {}) | {"label": model[-1].predict(X).tolist()}
        tables = {name: getattr(model[-1], METHODS[name])(X) for name in wanted}
        tables = {name: table.reshape(len(table), -1) for name, table in tables.items()}
        titles = {name: _titles(model, name, table.shape[1]) for name, table in tables.items()}
        if as_json:
            for name, table in tables.items():
                words[name] = [dict(zip(titles[name], row, strict=True)) for row in plain(table)]
            rows = zip(*words.values(), strict=True)
            yield "\n".join(json.dumps(dict(zip(words, row, strict=True))) for row in rows)
            continue
        alone = len(words) + len(tables) == 1
        if index == 0 and not alone:
            starts = {"scores": "score", "probabilities": "p"}
            heads = [f"{starts[name]}({title})" for name in titles for title in titles[name]]
            yield "\t".join([*words, *map(as_cell, heads)])
        columns = [*words.values(), *(column for t in tables.values() for column in t.T.tolist())]
        spell = word if alone else as_cell
        cells = [map(spell if isinstance(c[0], str) else str, c) for c in columns]
        yield "\n".join(map("\t".join, zip(*cells, strict=True)))


def predict(model: Path, data: Path, output: Path | None, as_json: bool, **options: Any) -> None:
    if output and output.exists() and any(p.exists() and output.samefile(p) for p in (model, data)):
        raise click.UsageError("The predictions would replace an input; give -o another name.")
    fitted, wanted = open_predictor(model), [name for name in METHODS if options.pop(name)]
    for name in wanted:
        if not hasattr(fitted, METHODS[name]):
            hint = " Train an svc with --probability, or use logistic." * (name != "scores")
            raise ValueError(f"This {type(fitted[-1]).__name__} gives no {name}.{hint}")
    with writing(output or sys.stdout.buffer) as stream:
        for text in _lines(fitted, chunks(fitted, data, **options), wanted, as_json):
            stream.write(f"{text}\n".encode(errors="surrogateescape"))
        stream.flush()
