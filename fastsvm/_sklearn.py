"""scikit-learn's helpers, for modules that the LIBSVM commands and file functions import.

Use them as `_sklearn.check_array(...)`, and only for unusual input, errors and warnings: the first
use imports scikit-learn, which outlasts all the rest of a small job.
"""

from collections.abc import Callable
from typing import Any

from fastsvm._lazy import export_lazily

__getattr__: Callable[[str], Any]

export_lazily(
    globals(),
    {
        "sklearn.exceptions": "ConvergenceWarning NotFittedError",
        "sklearn.utils": "_safe_indexing assert_all_finite check_array column_or_1d",
        "sklearn.utils.multiclass": "check_classification_targets",
        "sklearn.utils.validation": "check_is_fitted validate_data",
    },
)
