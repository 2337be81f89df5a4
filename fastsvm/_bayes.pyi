from fastsvm._core import Rows, Worker
from fastsvm._typing import Array, Floats

def tally(
    rows: Rows, labels: Array, weights: Floats, n_classes: int, worker: Worker, *, moments: bool
) -> tuple[list[tuple[Floats, ...]], bool]: ...
def distances(rows: Rows, means: Floats, scales: Floats, worker: Worker) -> Floats: ...
