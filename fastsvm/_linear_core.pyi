from enum import IntEnum

from fastsvm._core import Rows, Worker
from fastsvm._typing import Array, Floats

GROUP: int

class Kind(IntEnum):
    MARGIN = 0
    LOGISTIC = 1
    SOFTMAX = 2
    WORST_RIVAL = 3

class Losses:
    costs: Floats
    targets: Floats | None
    def __init__(
        self, kind: Kind, squared: bool, epsilon: float, costs: Floats, targets: Floats | None
    ) -> None: ...
    def derive(
        self,
        z: Floats,
        dz: Floats | None,
        step: Floats,
        anchor: Floats | None,
        smoothing: Floats,
        u: Floats,
        h: Floats,
        worker: Worker,
    ) -> Floats: ...
    def assess(self, z: Floats, u: Floats | None, worker: Worker) -> Floats: ...

class DualAscent:
    scales: Floats
    gap: float
    epochs: float
    def __init__(
        self,
        rows: Rows,
        losses: Losses,
        W: Floats,
        U: Floats,
        stiffness: float,
        free_intercept: bool,
        seed: int,
    ) -> None: ...
    def run(self, epochs: float, goal: float, worker: Worker) -> None: ...

def descend(
    A: Rows, terms: Floats, w: Floats, residual: Floats, share: float, cycles: int, worker: Worker
) -> tuple[float, bool]: ...
def draw(h: Floats, leverages: Floats | None, size: int) -> tuple[Array, Floats]: ...
def lined_zeros(*shape: int) -> Floats: ...
def sweep(
    rows: Rows,
    worker: Worker,
    *,
    W: Floats | None = None,
    intercept: Floats | None = None,
    T: Floats | None = None,
    h: Floats | None = None,
    coupled: bool = False,
    moments: int = 0,
) -> Floats: ...
def distances(
    rows: Rows, centre: Floats, scales: Floats, first: int, out: Floats, worker: Worker
) -> None: ...
def gather(
    rows: Rows,
    ids: Array,
    scales: Floats,
    centre: Floats,
    units: Floats,
    out: Array,
    worker: Worker,
) -> None: ...
def any_exponent_full(words: Array, double_precision: bool) -> bool: ...
def rows_are_ordered(starts: Array, columns: Array, n_columns: int) -> bool: ...
