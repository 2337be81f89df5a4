"""Fit and predict on Dask arrays and DataFrames, with the single machine's own solvers."""

from fastsvm.dask._fit import fit
from fastsvm.dask._predict import predict

__all__ = ["fit", "predict"]
