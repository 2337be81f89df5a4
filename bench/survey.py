"""Time every public call beside its fastest peer, slowest ratio first: `python -m bench.survey`.

Each runs on generated data at three sizes, in each storage, with default and unusual parameters.
"""

import argparse
import json
import time
import warnings
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import groupby
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import geometric_mean
from types import SimpleNamespace
from typing import NamedTuple

from tqdm import tqdm

from bench.runner import isolated, timed
from bench.survey_cases import Action, Case, Source, cases

PEERS = ("sklearn", "sklearnex", "snapml")
NOISE, WORTH_NOTING = 1.1, 1e-3  # a ratio, and seconds
PATIENCE, GRACE = 4, 0.25  # a peer is stopped after this many times our time, and these seconds
BLAS_SPIN = 0.15  # seconds for which OpenBLAS's threads stay busy after a call

Times = dict[str, dict[str, float]]  # by case and call


class Cell(NamedTuple):
    name: str
    ours: float
    peer: float | None
    library: str | None

    @property
    def ratio(self) -> float:
        return (self.peer or 0) / self.ours


def least_time(action: Action) -> float:
    """The best of up to 50 runs, as many as fit in 10 ms; two at least if they are short."""
    times = [timed(action)[0]]
    while len(times) < 50 and (sum(times[1:]) < 0.01 if len(times) > 1 else times[0] < 0.1):
        times.append(timed(action)[0])
    return min(times)


def time_peer(library: str, chosen: list[Case], ours: Times, pipe: Connection) -> None:
    """A call that is stopped counts as the time that it was given, and ends its case."""
    result = SimpleNamespace(times={}, error=None)
    for case in chosen:
        times = result.times[case.name] = {}
        for call, action in case.calls(library):
            if call in ours[case.name]:
                times[call] = PATIENCE * ours[case.name][call] + GRACE
                pipe.send((result, times[call]))
                times[call] = least_time(action)
                pipe.send((result, None))
    pipe.send((result, None))


def peer_times(library: str, chosen: list[Case], ours: Times) -> Times:
    """In a process of its own, which starts again with the next case if it is stopped."""
    times: Times = {}
    while left := [case for case in chosen if case.name not in times]:
        result = isolated(partial(time_peer, library, left, ours), SimpleNamespace(times={}))
        if result.error:
            raise RuntimeError(f"{library} failed on {list(result.times)[-1:]}: {result.error}")
        times |= result.times
    return times


def survey(source: Source, patterns: Sequence[str]) -> Iterator[Cell]:
    libraries = [import_module(name).__name__ for name in PEERS if find_spec(name)]
    wanted = (case for case in cases(source) if any(fnmatch(case.name, p) for p in patterns))
    for _, group in groupby(wanted, lambda case: case.name.split()[0]):
        chosen = list(group)
        for case in chosen:  # this makes the data, by BLAS
            next(case.calls("fastsvm"), None)
        time.sleep(BLAS_SPIN)
        ours = {
            case.name: {call: least_time(action) for call, action in case.calls("fastsvm")}
            for case in chosen
        }
        theirs = {library: peer_times(library, chosen, ours) for library in libraries}
        for name, calls in ours.items():
            for call, seconds in calls.items():
                rivals = [(t[name][call], peer) for peer, t in theirs.items() if call in t[name]]
                yield Cell(f"{name} {call}", seconds, *min(rivals, default=(None, None)))


def report(cells: Sequence[Cell], top: int) -> None:
    raced = sorted((cell for cell in cells if cell.peer), key=lambda cell: cell.ratio)
    notable = [cell for cell in raced if cell.ours > WORTH_NOTING]
    for cell in notable[:top] + [cell for cell in raced if cell.name.endswith("one-row")][:5]:
        print(f"{cell.ratio:6.2f}x {1e3 * cell.ours:9.3f} ms  {cell.name}, against {cell.library}")
    slower = sum(NOISE * cell.ratio < 1 for cell in notable)
    mean = geometric_mean([cell.ratio for cell in raced] or [1])
    print(f"{len(cells)} cells, {len(raced)} with a peer: {mean:.1f}x in geometric mean.")
    print(f"{slower} that take over a millisecond are slower than the peer.")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.survey", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'SVC small *'")
    parser.add_argument("--top", type=int, default=20, help="how many of the worst to show")
    parser.add_argument("--seed", type=int, default=7, help="of the data")
    parser.add_argument("--columns", type=int, default=30, help="of dense data; 8 or more")
    parser.add_argument("--json", type=Path, help="a file for every cell")
    arguments = parser.parse_args(argv)
    source = Source(arguments.seed, arguments.columns)
    with warnings.catch_warnings(action="ignore"):
        cells = list(tqdm(survey(source, arguments.patterns), unit=" cells", disable=None))
    if arguments.json:
        arguments.json.write_text(json.dumps([cell._asdict() for cell in cells], indent=1))
    report(cells, arguments.top)


if __name__ == "__main__":
    main()
