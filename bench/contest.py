"""Race any action against its peers: `python -m bench.contest --help`.

Each module of `bench.contests` has a dict `CONTESTS`.
"""

import argparse
import math
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection
from statistics import geometric_mean, median
from typing import Any

from bench import contests
from bench.runner import GRACE, isolated, peak_memory, repeat, spread, timed

WARM_UP = 0.4  # seconds that a first run may take on top

Prepare = Callable[[Any], Callable[[], Any]]  # from the data to the action that is timed


@dataclass(frozen=True)
class Contest:
    load: Callable[[], Any]
    ours: Prepare
    # The likeliest winner first; one that fails to import is skipped. Of "X at 0.1", "X at 0.01"
    # and so on, each runs only if the one before was fast enough but not good enough.
    peers: Mapping[str, Prepare]
    quality: Callable[[Any, Any], float] | None = None  # of the data and an action's result
    # Whether the first quality is as good as the second; a time counts only if it is.
    equal: Callable[[float, float], bool] = lambda quality, other: quality >= other - 0.2


@dataclass
class Entry:
    name: str
    seconds: list[float] = field(default_factory=list)  # empty if it was cut short
    peak_mb: float | None = None
    quality: float | None = None
    error: str | None = None


def _perform(
    contest: Contest, data: Any, name: str, repeats: int, limit: float, rival: Entry | None
) -> Callable[[Connection], None]:
    def perform(pipe: Connection) -> None:
        entry, action = Entry(name), contest.peers.get(name, contest.ours)(data)
        pipe.send((entry, limit))
        entry.peak_mb, (first, result) = peak_memory(partial(timed, action))
        pipe.send((entry, None))
        entry.seconds, entry.quality = [first], contest.quality and contest.quality(data, result)
        del result
        if rival is None or _is_as_good(contest, entry, rival):
            entry.seconds = repeat(action, first, repeats)
        pipe.send((entry, None))

    return perform


def _is_as_good(contest: Contest, entry: Entry, other: Entry) -> bool:
    return entry.quality is None or contest.equal(entry.quality, other.quality)


def race(contest: Contest, repeats: int, enough: float) -> tuple[Entry, list[Entry], Entry | None]:
    """Our entry, the peers' entries, and the fastest of those that match our quality.

    A peer is stopped once it has clearly lost to another, or taken `enough` times our time.
    """
    data, entries, best, settled = contest.load(), [], None, set()
    ours = isolated(_perform(contest, data, "fastsvm", repeats, math.inf, None), Entry("fastsvm"))
    if ours.error:
        raise SystemExit(f"fastsvm failed: {ours.error}")
    for name in contest.peers if enough else []:
        if (peer := name.partition(" at ")[0]) in settled:
            continue
        limit = median(best.seconds) if best else math.inf
        patience = min(GRACE * limit, enough * median(ours.seconds)) + WARM_UP
        entry = isolated(_perform(contest, data, name, repeats, patience, ours), Entry(name))
        entries.append(entry)
        if not entry.seconds or _is_as_good(contest, entry, ours) or entry.seconds[0] > limit:
            settled.add(peer)
        if entry.seconds and _is_as_good(contest, entry, ours) and median(entry.seconds) < limit:
            best = entry
    return ours, entries, best


def describe(entry: Entry) -> str:
    if not entry.seconds:
        return f"{entry.name}: {entry.error or 'stopped'}"
    text = f"{entry.name} {median(entry.seconds):.3g} s ±{spread(entry.seconds):.0f}%"
    text += "" if entry.peak_mb is None else f", {entry.peak_mb:.0f} MB"
    return text + ("" if entry.quality is None else f", quality {entry.quality:.7g}")


def report(name: str, contest: Contest, repeats: int, enough: float, every: bool) -> float | None:
    """Race and print the result, with `every` peer or the best; return the ratio, if any."""
    ours, entries, best = race(contest, repeats, enough)
    cells, ratio = [name, describe(ours)], None
    if best:
        ratio = median(best.seconds) / median(ours.seconds)
        cells += [describe(best), f"{ratio:.1f}x"]
    elif any(not (entry.seconds or entry.error) for entry in entries):
        ratio = enough
        cells.append(f"over {enough:g}x")
    if any(e.quality is not None and not _is_as_good(contest, ours, e) for e in entries):
        cells.append("LOWER QUALITY")
    print(" | ".join(cells), flush=True)
    for entry in entries if every or not best else []:
        print("   ", describe(entry), flush=True)
    return ratio


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.contest", description=__doc__)
    parser.add_argument("family", choices=[m.name for m in pkgutil.iter_modules(contests.__path__)])
    parser.add_argument("patterns", nargs="*", default=["*"], help="contests, such as 'imdb-*'")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs after a warm-up")
    parser.add_argument("--enough", type=float, default=math.inf, help="stop peers at this ratio")
    parser.add_argument("--alone", dest="enough", action="store_const", const=0, help="no peers")
    parser.add_argument("--all", action="store_true", help="show every peer")
    arguments = parser.parse_args(argv)
    known = import_module(f"bench.contests.{arguments.family}").CONTESTS
    names = [name for name in known if any(fnmatch(name, p) for p in arguments.patterns)]
    if not names:
        parser.error(f"no such contest; choose from {', '.join(known)}")
    options = max(arguments.repeats, 1), arguments.enough, arguments.all
    ratios = [ratio for name in names if (ratio := report(name, known[name], *options))]
    if len(ratios) > 1:
        print(f"geometric mean {geometric_mean(ratios):.1f}x, least {min(ratios):.1f}x")


if __name__ == "__main__":
    main()
