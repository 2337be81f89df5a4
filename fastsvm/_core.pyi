from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import Any, NamedTuple, Self, TypeVar

from fastsvm._typing import Array, Floats, Matrix

_T = TypeVar("_T")

BYTE_PRODUCTS: bool
INSTRUCTION_SET: str
INSTRUCTION_SETS: tuple[str, ...]
N_DISTRICTS: int
NUMBERS: frozenset[str]
RECORD: Any
UNDECIDED: int

class OutOfTime(Exception): ...

class Status(IntEnum):
    OPTIMAL = 0
    STEP_LIMIT = 1
    TIME_LIMIT = 2
    IMPRECISE = 3
    UNBOUNDED = 4
    OVERFLOW = 5

class Outcome(NamedTuple):
    status: Status
    levels: tuple[float, float]
    gap: float
    objective: float
    steps: int
    exact: bool

class Worker:
    index: int
    expired: bool
    def check(self) -> None: ...

class Team:
    size: int
    workers: list[Worker]
    def __init__(self, size: int, control: Any = None) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...
    def map(
        self, job: Callable[[int, Worker], _T], count: int, in_turn: bool = False
    ) -> list[_T]: ...
    def run(self, job: Callable[[Worker], _T]) -> _T: ...

class Rows:
    n_rows: int
    def __init__(self, matrix: Matrix) -> None: ...

class Packer:
    def __init__(self, plan: Any, raw: bool = False) -> None: ...
    def squared_lengths(self, rows: Rows, worker: Worker) -> Floats: ...

class Kernel:
    n_rows: int
    cost: float
    peak: float
    error: float
    n_computed: int
    surveyor: Callable[[Kernel, Worker], Districts | None] | None

class Districts:
    def __init__(self, kernel: Kernel, homes: Array, near: Array) -> None: ...

class FormulaKernel(Kernel):
    def __init__(self, packer: Packer, rows: Rows, resident: int, worker: Worker) -> None: ...
    def overlook(self, squared_length: float) -> None: ...

class LinearKernel(FormulaKernel): ...

class MatrixKernel(Kernel):
    def __init__(self, matrix: Array, peak: float) -> None: ...

class TabulatedKernel(MatrixKernel):
    def __init__(self, exact: Kernel, products: Array) -> None: ...

class CallableKernel(Kernel):
    def __init__(
        self,
        blocks: Callable[[Array, Array], Iterable[tuple[int, int, Floats]]],
        n_rows: int,
        peak: float,
    ) -> None: ...

class RemoteKernel(Kernel):
    def __init__(
        self, source: Any, example: Kernel, n_rows: int, peak: float, error: float, turn: int
    ) -> None: ...

class Expansion:
    n_rows: int
    def __init__(self, weights: Any) -> None: ...

class Lineup(FormulaKernel):
    def __init__(
        self, model: Expansion, packer: Packer, rows: Rows, bits: int, worker: Worker
    ) -> None: ...
    def evaluate(self, matrix: Rows, worker: Worker) -> tuple[Floats, Floats]: ...

class Part:
    def __init__(self, ids: Array, shared: bool = False) -> None: ...
    @staticmethod
    def bytes_to_share(size: int) -> int: ...

class KernelSolver:
    def __init__(self, budget: int) -> None: ...
    def bind(
        self, kernel: Kernel, parts: tuple[Part, ...], *, keep_rows: bool, reused: bool = False
    ) -> None: ...
    def solve(
        self,
        p: Floats,
        low: Floats,
        high: Floats,
        beta: Floats,
        worker: Worker,
        *,
        tol: float,
        max_steps: int,
        n_sides: int = 1,
        floor: float = ...,
        observer: Callable[[Floats], None] | None = None,
    ) -> Outcome: ...
    def classify(
        self,
        signs: Floats,
        weights: Floats,
        folds: Floats | None,
        beta: Floats,
        terms: dict[str, Any],
        worker: Worker,
        *,
        observer: Callable[[Floats], None] | None = None,
    ) -> tuple[Outcome, float, float, tuple[float, float]]: ...
    def multiply(
        self, sources: Array, weights: Floats, targets: Array, worker: Worker
    ) -> Floats: ...
    def perceive(
        self,
        order: Array,
        steps: Floats,
        sums: Floats,
        coef: Floats,
        intercept: float,
        worker: Worker,
        *,
        margin: float,
        intercept_rate: float,
        exact: bool,
        share: float,
    ) -> tuple[float, int, int]: ...

class SmallPairs:
    def __init__(
        self,
        kernel: Kernel,
        parts: Iterable[Part],
        weights: Floats,
        folds: Floats,
        terms: dict[str, Any],
    ) -> None: ...
    def solve(self, pairs: Array, budget: int, worker: Worker) -> tuple[Array, Array, Floats]: ...

def lower_leads(distances: Array, homes: Array, error: float, leads: Array) -> None: ...
def summarise(matrix: Rows, worker: Worker) -> Array: ...
def first_equal_rows(matrix: Rows, summaries: Array, keys: Array, worker: Worker) -> Array: ...
def feasible(beta: Floats, low: Floats, high: Floats, total: float) -> Floats: ...
def fill_block(
    kernel: Kernel,
    sources: Array,
    targets: Array,
    out: Array,
    worker: Worker,
    *,
    interruptible: bool = False,
) -> None: ...
def evaluate(
    model: Expansion,
    kernel: Kernel,
    matrix: Rows | None,
    ids: Array,
    worker: Worker,
    *,
    exact: bool,
) -> tuple[Floats, Floats]: ...
def vote(
    scores: Floats,
    n_classes: int,
    worker: Worker,
    *,
    break_ties: bool,
    errors: Floats | None = None,
    standings: Floats | None = None,
) -> Array: ...
def fit_sigmoid(scores: Floats, weights: Floats, smoothing: float) -> tuple[float, float]: ...
def couple_pairs(logits: Floats, n_classes: int, worker: Worker) -> Floats: ...
