"""A fitted tree, as arrays with an entry for each node."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator

from fastsvm import _trees
from fastsvm._core import Rows, Team
from fastsvm._input import as_matrix
from fastsvm._resources import threads_for
from fastsvm._trees import LEAF
from fastsvm._typing import Array, Floats, Matrix

CYCLES_PER_STEP, CYCLES_PER_SPARSE_ENTRY = 10, 4
LONG_PATH = 100  # few rows go further down a deeper tree
INFINITY_MESSAGE = "Input X contains infinity; a missing value is NaN."


class Tree:
    """A view of a tree's arrays, named as in scikit-learn; changes to them reach the model.

    Node 0 is the root, and a node's left subtree comes before its right. A row goes left if its
    value is at most `threshold`. At a categorical node that is NaN, and a row goes left if its
    category's number is in `left_categories(node)`. `saw_missing` tells whether any of a node's
    training rows lacked its feature.
    """

    children_left: Array
    children_right: Array
    feature: Array
    threshold: Floats
    missing_go_to_left: Array
    saw_missing: Array
    category_starts: Array
    categories: Array
    impurity: Floats
    n_node_samples: Array
    weighted_n_node_samples: Floats
    value: Floats  # by node, output and class: the share of the weight
    n_classes: Array
    n_features: int
    max_depth: int

    def __init__(self, arrays: dict[str, Any]) -> None:
        self.__dict__ = arrays

    @property
    def node_count(self) -> int:
        return len(self.children_left)

    capacity = node_count

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self.children_left == LEAF))

    @property
    def n_outputs(self) -> int:
        return len(self.n_classes)

    @property
    def max_n_classes(self) -> int:
        return int(self.n_classes.max())

    def left_categories(self, node: int) -> Array:
        return self.categories[self.category_starts[node] : self.category_starts[node + 1]]

    def apply(self, X: Matrix) -> Array:
        """The leaf of each row of a numeric array or a sparse matrix."""
        X = as_matrix(X, BaseEstimator(), reset=True, finite=False)
        return self.leaves(X, n_jobs=None, check=False)

    def leaves(self, X: Matrix, n_jobs: int | None, *, check: bool) -> Array:
        """As `apply`, for a matrix from `as_matrix`. `check` refuses infinity."""
        sparse = sp.issparse(X)
        cycles = X.shape[0] * CYCLES_PER_STEP * min(self.max_depth, LONG_PATH)
        cycles += X.size * (CYCLES_PER_SPARSE_ENTRY if sparse else check)
        with Team(threads_for(cycles, n_jobs)) as team:
            leaves, suspect = _trees.find_leaves(self, Rows(X), check, team.workers[0])
        if suspect and np.isinf(X.data if sparse else X).any():
            raise ValueError(INFINITY_MESSAGE)
        return leaves

    def predict(self, X: Matrix) -> Floats:
        """The `value` of each row's leaf."""
        values = self.value.take(self.apply(X), axis=0)
        return values[:, 0] if self.n_outputs == 1 else values

    def decision_path(self, X: Matrix) -> Any:
        return self.paths_to(self.apply(X))

    def paths_to(self, leaves: Array) -> Any:
        """A sparse matrix that marks the nodes on the way to each leaf."""
        nodes, starts = _trees.paths(self.parents(), leaves)
        shape = len(leaves), self.node_count
        return sp.csr_matrix((np.ones(len(nodes), np.intp), nodes, starts), shape)

    def inner_nodes(self) -> Array:
        return np.flatnonzero(self.children_left != LEAF)

    def parents(self) -> Array:
        parents, inner = np.full(self.node_count, -1), self.inner_nodes()
        parents[self.children_left[inner]] = parents[self.children_right[inner]] = inner
        return parents

    def compute_node_depths(self) -> Array:
        """The depth of each node, with the root's as 1."""
        return _trees.depths(self.parents())

    def decreases(self) -> Floats:
        """What each node's cut takes from the tree's impurity, which is by share of the weight."""
        costs = self.impurity * (self.weighted_n_node_samples / self.weighted_n_node_samples[0])
        sides = costs[self.children_left] + costs[self.children_right]
        return np.where(self.children_left == LEAF, 0, np.maximum(costs - sides, 0))

    def compute_feature_importances(self, normalize: bool = True) -> Array:
        inner = self.inner_nodes()
        totals = np.bincount(self.feature[inner], self.decreases()[inner], self.n_features) * 1.0
        return totals / totals.sum() if normalize and totals.any() else totals

    def walk(self, max_depth: int | None = None, top: int = 0) -> Iterator[tuple[int, int, int]]:
        """Each node from `top` down to `max_depth` with its parent and depth, left sides first."""
        stack = [(top, -1, 0)]
        while stack:
            node, _, depth = item = stack.pop()
            yield item
            left, right = self.children_left.item(node), self.children_right.item(node)
            if left != LEAF and (max_depth is None or depth < max_depth):
                if left <= node or right <= node:
                    raise ValueError("tree_ is not a valid tree: a child precedes its parent.")
                stack += (right, node, depth + 1), (left, node, depth + 1)
