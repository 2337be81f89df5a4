"""Measure what docs/large.md reports: `python -m bench.large --help`."""

import argparse
from functools import partial

import numpy as np

import fastsvm
from bench import workloads
from bench.quality import judge, kernel_sums
from bench.runner import peak_memory, timed

CHECKED_ROWS = 500


def covtype(n_rows: int | None) -> None:
    """RBF on covtype with default settings."""
    data, model = workloads.covtype(n_rows), fastsvm.SVC(C=32, gamma=32)
    peak, (seconds, _) = peak_memory(partial(timed, partial(model.fit, data.X, data.y)))
    print(f"{len(data.y):,} rows: {seconds:.1f} s, {peak:.0f} MB,", end=" ")
    print(f"{len(model.support_):,} support vectors, {model.n_iter_[0]:,} steps")
    print(f"accuracy {100 * model.score(data.X_test, data.y_test):.2f}", flush=True)
    # NumPy would outlast the fit, so it only vouches for the model's own float64 scores.
    sums = model.decision_function(data.X) - model.intercept_
    some = slice(None, None, len(sums) // CHECKED_ROWS + 1)
    params = {"metric": "rbf", "gamma": model.gamma}
    exact = kernel_sums(data.X[some], model.support_vectors_, model.dual_coef_, params)[:, 0]
    signs, beta = 2.0 * data.y - 1, np.zeros(len(sums))
    beta[model.support_] = model.dual_coef_[0]
    bound = model.C * signs
    quality = judge(signs - sums, beta, np.minimum(bound, 0), np.maximum(bound, 0))
    print(f"{quality}, from scores within {np.abs(exact - sums[some]).max():.0e} of NumPy's")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.large", description=__doc__)
    trials = {trial.__name__: trial for trial in (covtype,)}
    parser.add_argument("trial", choices=trials)
    parser.add_argument("--rows", type=int, help="in place of the trial's own number")
    arguments = parser.parse_args()
    trials[arguments.trial](arguments.rows)


if __name__ == "__main__":
    main()
