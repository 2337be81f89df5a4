"""Type aliases."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Matrix: TypeAlias = Any  # a 2-D NumPy array or a CSR matrix, as `_input.as_matrix` returns
MatrixLike: TypeAlias = Any  # whatever a user may pass as X
Labeller: TypeAlias = Callable[[Array], Array]  # whether rows with these keys are positive
