"""The examples' data, from the folder that FASTSVM_DATA names; docs/examples.md lists the files."""

import os
from pathlib import Path

import numpy as np
import pandas as pd


def path(name: str) -> Path:
    file = Path(os.environ.get("FASTSVM_DATA", ""), name)
    if not file.exists():
        raise SystemExit(f"There is no {file}: set FASTSVM_DATA to the folder that holds {name}.")
    return file


def texts(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The training and the test records of a collection, each with `text` and `labels`."""
    records = pd.read_json(path(f"{name}.jsonl.gz"), lines=True, dtype=False)
    return records[records.split == "train"], records[records.split == "test"]


def arrays(name: str) -> list[np.ndarray]:
    with np.load(path(f"{name}.npz")) as file:
        return [file[part] for part in ("X_train", "y_train", "X_test", "y_test")]
