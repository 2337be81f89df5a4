"""Race fastsvm against the fastest installed peer: `python -m bench.race --help`."""

import argparse
import json
import math
import platform
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from importlib import metadata
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

from bench.entrants import Entrant, peers
from bench.runner import Heat, Result, run, spread
from bench.workloads import SUITES, WORKLOADS, Workload, data_folder, from_file
from fastsvm import _core
from fastsvm._resources import usable_cores

MAX_GAP = 3e-3  # three times the default tolerance
MAX_SCORE_LOSS = 0.2  # points
MAX_CV_DIFFERENCE = 0.3
COLUMNS = {
    "fit s": ".3g",
    "±%": ".0f",
    "peer s": ".3g",
    "peer ±%": ".0f",
    "ratio": ".1f",
    "predict s": ".3g",
    "f64 ratio": ".1f",
    "f32 ratio": ".1f",
    "MB": ".0f",
    "peer MB": ".0f",
    "score": ".2f",
    "peer score": ".2f",
    "gap": ".1e",
    "peer gap": ".1e",
}


def race(workload: Workload, repeats: int, cache_size: float | None, alone: bool) -> list[Result]:
    """Our result, then each peer's. A peer is cut short once it is slower than another."""
    data = workload.load()
    heat = partial(Heat, workload=workload, data=data, repeats=repeats, cache_size=cache_size)
    results = [run(heat(Entrant("fastsvm"), fit_limit=math.inf, predict_limit=math.inf))]
    for entrant in [] if alone else peers(workload, data):
        fit_limit = min((median(r.fit) for r in results[1:] if r.fit), default=math.inf)
        predict_limit = _best_predict(results[1:], entrant.dtype) or math.inf
        results.append(run(heat(entrant, fit_limit=fit_limit, predict_limit=predict_limit)))
    return results


def _best_predict(results: Sequence[Result], dtype: str) -> float | None:
    return min((median(r.predict[dtype]) for r in results if dtype in r.predict), default=None)


def shortfalls(ours: Result, peer: Result) -> list[str]:
    """The ways in which our model is not of the peer's quality."""
    faults = []
    if ours.gap is not None and (ours.gap > MAX_GAP or ours.infeasibility > 1e-9):
        faults.append("not optimal")
    if peer.score is not None and ours.score < peer.score - MAX_SCORE_LOSS:
        faults.append("lower score")
    both = zip(ours.mean_cv_scores or [], peer.mean_cv_scores or [], strict=False)
    if any(abs(a - b) > MAX_CV_DIFFERENCE for a, b in both):
        faults.append("different cross-validated scores")
    return faults


def summarise(name: str, results: Sequence[Result]) -> dict[str, Any]:
    ours, finished = results[0], [result for result in results[1:] if result.fit]
    if ours.error:
        raise SystemExit(f"fastsvm failed on {name}: {ours.error}")
    peer = min(finished, key=lambda result: median(result.fit), default=Result(""))
    row = {
        "workload": name,
        "fit s": median(ours.fit),
        "±%": spread(ours.fit),
        "predict s": median(ours.predict["float64"]),
        "MB": ours.peak_mb,
        "score": ours.score,
        "gap": ours.gap,
        "peer MB": peer.peak_mb,
        "peer score": peer.score,
        "peer gap": peer.gap,
        "notes": "; ".join(filter(None, [peer.entrant, *map(str.upper, shortfalls(ours, peer))])),
    }
    if peer.fit:
        row |= {"peer s": median(peer.fit), "peer ±%": spread(peer.fit)}
        row["ratio"] = row["peer s"] / row["fit s"]
    for column, dtype in (("f64 ratio", "float64"), ("f32 ratio", "float32")):
        if best := _best_predict(results[1:], dtype):
            row[column] = best / median(ours.predict[dtype])
    return row


def line(row: dict[str, Any]) -> str:
    cells = [str(row["workload"]).ljust(20)]
    for column, form in COLUMNS.items():
        value = row.get(column)
        text = value if isinstance(value, str) else "" if value is None else format(value, form)
        cells.append(text.rjust(max(len(column), 7 if form in (".3g", ".1e") else 5)))
    return " ".join([*cells, row.get("notes", "")])


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m bench.race",
        description=__doc__,
        epilog=f"Suites: {', '.join(SUITES)}. Workloads: {', '.join(WORKLOADS)}.",
    )
    parser.add_argument("names", nargs="*", help="suites or workloads (default: main)")
    parser.add_argument(
        "--file",
        type=Path,
        help="your own data: LIBSVM text, or .npz with X and y "
        "(or X_train, y_train, X_test and y_test)",
    )
    parser.add_argument("--params", type=json.loads, default={}, help="as JSON: '{\"C\": 10}'")
    parser.add_argument("--estimator", default="SVC", help="for --file (default: SVC)")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs after a warm-up")
    parser.add_argument("--cache-size", type=float, help="fastsvm's cache_size, in MB")
    parser.add_argument("--alone", action="store_true", help="run no peers")
    parser.add_argument("--json", type=Path, default=Path("bench/results.json"))
    arguments = parser.parse_args(argv)
    if unknown := [name for name in arguments.names if name not in SUITES | WORKLOADS]:
        parser.error(f"no such suite or workload: {', '.join(unknown)}; see --help")
    if arguments.file and not arguments.file.is_file():
        parser.error(f"no such file: {arguments.file}")
    if arguments.repeats < 1 or not isinstance(arguments.params, dict):
        parser.error("--repeats must be at least 1, and --params a JSON object")
    return arguments


def choose(arguments: argparse.Namespace) -> dict[str, Workload]:
    names, chosen = arguments.names, {}
    if arguments.file:
        load = partial(from_file, arguments.file)
        chosen[arguments.file.name] = Workload(load, {}, arguments.estimator)
    elif not names:
        names = ["main" if data_folder() else "generated"]
        if not data_folder():
            print("FASTSVM_DATA is not set, so this race is on generated data.")
    for name in names:
        chosen |= SUITES.get(name) or {name: WORKLOADS[name]}
    return {
        name: Workload(workload.load, workload.params | arguments.params, workload.estimator)
        for name, workload in chosen.items()
    }


def main(argv: Sequence[str] | None = None) -> None:
    arguments = parse_arguments(argv)
    workloads = choose(arguments)
    libraries = ("fastsvm", "scikit-learn", "scikit-learn-intelex", "numpy")
    report: dict[str, Any] = {
        "machine": f"{platform.machine()}, {usable_cores()} cores, {_core.INSTRUCTION_SET}",
        "versions": {d.name: d.version for d in metadata.distributions() if d.name in libraries},
        "workloads": [],
    }
    print(report["machine"], report["versions"])
    print(line({"workload": "workload", "notes": "fastest peer"} | {c: c for c in COLUMNS}))
    for name, workload in workloads.items():
        results = race(workload, arguments.repeats, arguments.cache_size, arguments.alone)
        row = summarise(name, results)
        print(line(row), flush=True)
        details = {"params": workload.params, "results": [asdict(result) for result in results]}
        report["workloads"].append(row | details)
        arguments.json.write_text(json.dumps(report, indent=1))
    ratios = {c: [w[c] for w in report["workloads"] if c in w] for c in COLUMNS if "ratio" in c}
    means = {column: geometric_mean(values) for column, values in ratios.items() if values}
    print(line({"workload": "geometric mean"} | means))
    print(f"Saved to {arguments.json}.")


if __name__ == "__main__":
    main()
