from typing import Any

from fastsvm._core import Rows, Worker
from fastsvm._typing import Array, Floats

CRITERIA: dict[str, int]
LEAF: int
UNDEFINED: int

class Bud:
    n_entries: int
    decrease: float
    def divide(self, worker: Worker) -> list[Bud]: ...
    def complete(self, worker: Worker) -> None: ...

class Growth:
    def __init__(
        self,
        matrix: Rows,
        labels: Array,
        n_classes: int,
        weights: Floats | None,
        plan: Any,
        *,
        whole: bool,
        on_demand: bool,
    ) -> None: ...
    def plant(self, rows: Array | None, seed: int, worker: Worker) -> list[Bud]: ...
    def harvest(self) -> dict[str, Any]: ...

def find_leaves(tree: Any, rows: Rows, inspects: bool, worker: Worker) -> tuple[Array, bool]: ...
def depths(parents: Array) -> Array: ...
def paths(parents: Array, leaves: Array) -> tuple[Array, Array]: ...
