"""Data files and model files."""

from fastsvm.io._archive import load, save
from fastsvm.io._encoders import SvmlightColumns, TableEncoder
from fastsvm.io._liblinear import load_liblinear_model, save_liblinear_model
from fastsvm.io._libsvm import load_libsvm_model, save_libsvm_model
from fastsvm.io._svmlight import (
    dump_svmlight_file,
    iter_svmlight_file,
    load_svmlight_file,
    load_svmlight_files,
)

__all__ = [
    "SvmlightColumns",
    "TableEncoder",
    "dump_svmlight_file",
    "iter_svmlight_file",
    "load",
    "load_liblinear_model",
    "load_libsvm_model",
    "load_svmlight_file",
    "load_svmlight_files",
    "save",
    "save_liblinear_model",
    "save_libsvm_model",
]
