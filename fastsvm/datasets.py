"""The LIBSVM file functions, at the path that scikit-learn has them."""

from fastsvm.io import (
    dump_svmlight_file,
    iter_svmlight_file,
    load_svmlight_file,
    load_svmlight_files,
)

__all__ = ["dump_svmlight_file", "iter_svmlight_file", "load_svmlight_file", "load_svmlight_files"]
