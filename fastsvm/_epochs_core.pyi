from enum import IntEnum
from typing import Any

from fastsvm._core import Rows, Worker
from fastsvm._typing import Array, Floats

Loss = IntEnum("Loss", "HINGE QUADRATIC LOGISTIC")
Schedule = IntEnum("Schedule", "CONSTANT INVERSE POWER AGGRESSIVE SOFT_AGGRESSIVE IMPLICIT")
Update = IntEnum("Update", "NONE ADD GATHER MULTIPLY BALANCE")
Activation = IntEnum("Activation", "IDENTITY LOGISTIC TANH RELU SOFTMAX")
Method = IntEnum("Method", "SUM MOMENTUM NESTEROV ADAM")

class EpochLoop:
    def __init__(
        self,
        rule: dict[str, Any],
        rows: Rows,
        codes: Array,
        weights: Floats | None,
        frame: Floats | None,
        tables: tuple[Floats, Floats | None, Floats | None],
        ledger: Floats,
    ) -> None: ...
    def run(self, order: Array, t: float, worker: Worker, learn: bool = True) -> int: ...

class Network:
    def __init__(
        self, coefs: list[Array], intercepts: list[Array], hidden: Activation, output: Activation
    ) -> None: ...
    def predict(self, rows: Rows, ids: Array | None, worker: Worker) -> Array: ...

class Trainer:
    rate: float
    n_steps: int
    def __init__(
        self,
        network: Network,
        rows: Rows,
        targets: Array,
        weights: Floats,
        recipe: dict[str, Any],
        state: Array,
    ) -> None: ...
    def epoch(self, order: Array, worker: Worker) -> tuple[float, int]: ...

def permutation(size: int, seed: int) -> Array: ...
def zero_table(n_classes: int, n_columns: int, across: bool) -> Floats: ...
