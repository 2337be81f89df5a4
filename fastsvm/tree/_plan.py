"""A tree's parameters, resolved for one data set."""

import math
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastsvm import _parameters as rules
from fastsvm._trees import CRITERIA
from fastsvm._typing import Array

SHARE = rules.number("a float in (0, 1]", lambda x: not isinstance(x, Integral) and 0 < x <= 1)
RULES = {
    "categorical_features": rules.NONE | rules.one_of("from_dtype") | rules.ARRAY,
    "ccp_alpha": rules.number("a number of at least 0", lambda value: value >= 0),
    "class_weight": rules.COMMON_RULES["class_weight"]
    | rules.Rule("a list of dicts", lambda value: isinstance(value, list)),
    "criterion": rules.one_of(*CRITERIA),
    "max_depth": rules.NONE | rules.integer_from(1),
    "max_features": rules.NONE | rules.integer_from(1) | SHARE | rules.one_of("sqrt", "log2"),
    "max_leaf_nodes": rules.NONE | rules.integer_from(2),
    "min_impurity_decrease": rules.NON_NEGATIVE,
    "min_samples_leaf": rules.integer_from(1) | SHARE,
    "min_samples_split": rules.integer_from(2) | SHARE,
    "min_weight_fraction_leaf": rules.number("a number in [0, 0.5]", lambda x: 0 <= x <= 0.5),
    "monotonic_cst": rules.NONE | rules.ARRAY,
    "splitter": rules.one_of("best", "random"),
}
# By splitter: with this many columns for each that a node draws, it is faster to read those afresh
# than to keep all sorted. Timed on 30,000 generated rows of 96 columns.
COLUMNS_PER_DRAW = {"best": 6, "random": 3}


class Plan(NamedTuple):
    criterion: str
    random: bool
    seed: int
    max_depth: int
    max_leaves: int | None
    max_features: int
    least_columns: int  # that must vary, for reading on demand to pay
    min_split: int
    min_leaf: int
    min_leaf_weight: float
    min_decrease: float  # of weight times impurity
    categorical: Array  # by column
    monotonic: Array  # by column: which way the first class's share may move

    @property
    def few_drawn(self) -> bool:
        return len(self.categorical) >= self.least_columns


def make_plan(model: Any, n_rows: int, weight: float, n_classes: list[int]) -> Plan:
    def rows(limit: float) -> int:
        count = int(limit) if isinstance(limit, Integral) else math.ceil(limit * n_rows)
        return min(count, n_rows + 1)

    categorical = np.zeros(model.n_features_in_, np.uint8)
    categorical[list(model.categories_)] = 1
    seed: Any = model.random_state or 0
    max_features = _max_features(model.max_features, len(categorical))
    return Plan(
        criterion=model.criterion,
        random=model.splitter == "random",
        seed=int(seed if isinstance(seed, Integral) else seed.randint(2**31)) % 2**64,
        max_depth=min(model.max_depth or n_rows, n_rows),
        max_leaves=model.max_leaf_nodes,
        max_features=max_features,
        least_columns=COLUMNS_PER_DRAW[model.splitter] * max_features,
        min_split=max(rows(model.min_samples_split), 2 * rows(model.min_samples_leaf)),
        min_leaf=rows(model.min_samples_leaf),
        min_leaf_weight=model.min_weight_fraction_leaf * weight,
        min_decrease=model.min_impurity_decrease * weight,
        categorical=categorical,
        monotonic=_monotonic(model.monotonic_cst, categorical, n_classes),
    )


def _max_features(wanted: Any, n_columns: int) -> int:
    if isinstance(wanted, str):
        wanted = math.isqrt(n_columns) if wanted == "sqrt" else n_columns.bit_length() - 1
    elif not isinstance(wanted, Integral):
        wanted = (wanted or 1) * n_columns
    return max(1, min(int(wanted), n_columns))


def _monotonic(constraints: Any, categorical: Array, n_classes: list[int]) -> Array:
    if constraints is None:
        return np.zeros(len(categorical), np.int8)
    if n_classes != [2]:
        kind = "multiple outputs" if len(n_classes) > 1 else "multiclass classification"
        raise ValueError(f"Monotonicity constraints are not supported with {kind}.")
    signs = np.asarray(constraints)
    if signs.shape != categorical.shape or not np.isin(signs, (-1, 0, 1)).all():
        raise ValueError(
            f"monotonic_cst must have -1, 0 or 1 for each of the {len(categorical)} columns of X. "
            f"Got {constraints!r}."
        )
    if signs[categorical > 0].any():
        raise ValueError("monotonic_cst must be 0 for a categorical column, which has no order.")
    return -signs.astype(np.int8)
