"""Data files and model files."""

from typing import TYPE_CHECKING

from fastsvm._lazy import export_lazily

if TYPE_CHECKING:
    from fastsvm.io._archive import load as load
    from fastsvm.io._archive import save as save
    from fastsvm.io._columns import SvmlightColumns as SvmlightColumns
    from fastsvm.io._encoders import TableEncoder as TableEncoder
    from fastsvm.io._liblinear import load_liblinear_model as load_liblinear_model
    from fastsvm.io._liblinear import save_liblinear_model as save_liblinear_model
    from fastsvm.io._libsvm import load_libsvm_model as load_libsvm_model
    from fastsvm.io._libsvm import save_libsvm_model as save_libsvm_model
    from fastsvm.io._svmlight import dump_svmlight_file as dump_svmlight_file
    from fastsvm.io._svmlight import iter_svmlight_file as iter_svmlight_file
    from fastsvm.io._svmlight import load_svmlight_file as load_svmlight_file
    from fastsvm.io._svmlight import load_svmlight_files as load_svmlight_files
else:
    export_lazily(
        globals(),
        {
            "._archive": "load save",
            "._columns": "SvmlightColumns",
            "._encoders": "TableEncoder",
            "._liblinear": "load_liblinear_model save_liblinear_model",
            "._libsvm": "load_libsvm_model save_libsvm_model",
            "._svmlight": "dump_svmlight_file iter_svmlight_file load_svmlight_file "
            "load_svmlight_files",
        },
    )
