"""The door to the compiled trees: arrays in, shapes checked, the GIL released."""

from libc.stdint cimport uint16_t, uint64_t
from libc.string cimport memcpy

from fastsvm._engine.checks cimport require, span_of
from fastsvm._engine.columns cimport Columns
from fastsvm._engine.growth cimport Grower, next_node
from fastsvm._engine.nodes cimport ENTROPY, GAIN_RATIO, GINI, Node
from fastsvm._engine.routing cimport Routes, route
from fastsvm._engine.rows cimport Rows, Span
from fastsvm._engine.team cimport Worker

import numpy as np

CRITERIA = {"gini": GINI, "entropy": ENTROPY, "log_loss": ENTROPY, "gain_ratio": GAIN_RATIO}
LEAF, UNDEFINED = -1, -2  # as in scikit-learn: the children of a leaf, and its cut


cdef class Bud:
    """An open node: one that has a cut, but no children yet."""

    cdef Grower grower
    cdef Node* node
    cdef readonly Py_ssize_t n_entries
    cdef readonly double decrease

    def divide(self, Worker worker not None):
        """Give the node its children, and return those that are open."""
        require(self.node.left == NULL, "The node has children.")
        with nogil:
            self.grower.divide(self.node, worker)
        return buds(self.grower, self.node.left) + buds(self.grower, self.node.right)

    def complete(self, Worker worker not None):
        """Grow the node's whole subtree."""
        require(self.node.left == NULL, "The node has children.")
        with nogil:
            self.grower.complete(self.node, worker)


cdef list buds(Grower grower, Node* node):
    if node == NULL or not node.n_left:
        return []
    cdef Bud bud = Bud.__new__(Bud)
    bud.grower, bud.node, bud.n_entries, bud.decrease = grower, node, node.n_entries, node.decrease
    return [bud]


cdef class Growth:
    """A tree on its way from `plant` to `harvest`.

    `labels` has a row for each output, of numbers below `n_classes`. `weights` is None or
    positive for each of `rows`, and `plan` is a `fastsvm.tree._plan.Plan`. `whole` and `on_demand`
    are as in `growth.pxd` and `nodes.pxd`; the latter needs a dense matrix without infinity.
    """

    cdef Grower grower
    cdef tuple borrowed

    def __cinit__(
        self, Rows matrix not None, const uint16_t[:, ::1] labels, Py_ssize_t n_classes,
        const double[::1] weights, plan, *, bint whole, bint on_demand,
    ):
        cdef const unsigned char[::1] categorical = plan.categorical
        cdef const signed char[::1] monotonic = plan.monotonic
        require(categorical.shape[0] == monotonic.shape[0] == matrix.n_columns, "Columns differ.")
        require(labels.shape[1] == matrix.n_rows, "One label for each row.")
        require(0 < plan.max_features <= matrix.n_columns, "There are not so many columns.")
        require(not on_demand or (plan.few_drawn and matrix.columns == NULL), "Sort them all.")
        self.borrowed = labels, weights, categorical, monotonic
        cdef Grower grower = Grower()
        self.grower, grower.columns = grower, Columns(matrix)
        grower.labels, grower.n_classes, grower.whole = &labels[0, 0], n_classes, whole
        if weights is not None:
            require(weights.shape[0] == matrix.n_rows, "One weight for each row.")
            grower.weights = &weights[0]
        grower.max_depth, grower.min_split = plan.max_depth, plan.min_split
        grower.min_decrease = plan.min_decrease
        grower.shared.criterion, grower.shared.random = CRITERIA[plan.criterion], plan.random
        grower.shared.max_features, grower.shared.n_outputs = plan.max_features, labels.shape[0]
        grower.shared.min_leaf, grower.shared.min_leaf_weight = plan.min_leaf, plan.min_leaf_weight
        grower.shared.few_drawn, grower.shared.on_demand = plan.few_drawn, on_demand
        grower.shared.categorical, grower.shared.monotonic = &categorical[0], &monotonic[0]

    def plant(self, const int[::1] rows, uint64_t seed, Worker worker not None):
        """Start on `rows`, or on all if None, and return the root if it is open.

        Raises OverflowError if they hold infinity.
        """
        cdef Py_ssize_t n_rows = self.grower.columns.matrix.n_rows
        cdef Span span = Span(NULL, n_rows, 0) if rows is None else span_of(rows, n_rows)
        require(self.grower.root == NULL and span.size > 0, "Plant some rows, once.")
        with nogil:
            self.grower.plant(span, seed, worker)
        return buds(self.grower, self.grower.root)

    def harvest(self):
        """The arrays of `Tree`, with parents and left sides first."""
        cdef Node* root = self.grower.root
        cdef Node* node = root
        cdef Py_ssize_t n_nodes = 0, n_listed = 0, depth = 0
        require(root != NULL and self.grower.shared.rows != NULL, "Nothing was planted.")
        while node != NULL:
            node.index = n_nodes
            n_nodes += 1
            n_listed += node.n_categories if node.left != NULL else 0
            depth = max(depth, node.depth)
            node = next_node(node, root)
        return {
            **cut_arrays(root, n_nodes, n_listed), **size_arrays(root, n_nodes),
            "value": class_shares(self.grower, n_nodes), "max_depth": depth,
        }


cdef dict cut_arrays(Node* root, Py_ssize_t n_nodes, Py_ssize_t n_listed):
    arrays = {
        "children_left": np.full(n_nodes, LEAF),
        "children_right": np.full(n_nodes, LEAF),
        "feature": np.full(n_nodes, UNDEFINED),
        "threshold": np.full(n_nodes, float(UNDEFINED)),
        "missing_go_to_left": np.zeros(n_nodes, np.uint8),
        "saw_missing": np.zeros(n_nodes, np.uint8),
        "category_starts": np.zeros(n_nodes + 1, np.intp),
        "categories": np.empty(n_listed, np.intc),
    }
    cdef Py_ssize_t[::1] left, right, columns, starts
    cdef double[::1] thresholds
    cdef unsigned char[::1] missing_left, saw_missing
    cdef int[::1] categories
    left, right, columns, thresholds, missing_left, saw_missing, starts, categories = (
        arrays.values()
    )
    cdef Node* node = root
    cdef Py_ssize_t i, k
    for i in range(n_nodes):
        starts[i + 1] = starts[i]
        if node.left != NULL:
            left[i], right[i] = node.left.index, node.right.index
            columns[i], thresholds[i] = node.column, node.threshold
            missing_left[i], saw_missing[i] = node.missing_left, node.saw_missing
            for k in range(node.n_categories):
                categories[starts[i] + k] = node.categories[k]
            starts[i + 1] += node.n_categories
        node = next_node(node, root)
    return arrays


cdef dict size_arrays(Node* root, Py_ssize_t n_nodes):
    arrays = {
        "n_node_samples": np.empty(n_nodes, np.intp),
        "weighted_n_node_samples": np.empty(n_nodes),
        "impurity": np.empty(n_nodes),
    }
    cdef Py_ssize_t[::1] sizes
    cdef double[::1] weights, impurities
    sizes, weights, impurities = arrays.values()
    cdef Node* node = root
    cdef Py_ssize_t i
    for i in range(n_nodes):
        sizes[i], weights[i], impurities[i] = node.size, node.weight, node.impurity
        node = next_node(node, root)
    return arrays


cdef void weigh_leaf(Grower grower, const Node* leaf, double* sums) noexcept:
    """Add up the weight of each output's classes."""
    cdef Py_ssize_t output, place, row, n_rows = grower.columns.matrix.n_rows
    for output in range(grower.shared.n_outputs):
        for place in range(leaf.start, leaf.start + leaf.size):
            row = grower.shared.rows[place]
            sums[output * grower.n_classes + grower.labels[output * n_rows + row]] += (
                1 if grower.weights == NULL else grower.weights[row]
            )


cdef void share_out(const Node* node, double* values, Py_ssize_t size) noexcept:
    """Add a node's sums to its parent's, and make them shares within its monotonic bounds."""
    cdef double* own = values + node.index * size
    cdef Py_ssize_t k
    for k in range(size):
        if node.parent != NULL:
            values[node.parent.index * size + k] += own[k]
        own[k] /= node.weight
    if (node.low > 0 or node.high < 1) and not node.low <= own[0] <= node.high:
        own[0] = min(max(own[0], node.low), node.high)
        own[1] = 1 - own[0]


cdef class_shares(Grower grower, Py_ssize_t n_nodes):
    """Each class's share of each node's weight, from the leaves up."""
    shares = np.zeros((n_nodes, grower.shared.n_outputs, grower.n_classes))
    cdef double[:, :, ::1] values = shares
    cdef Py_ssize_t size = grower.shared.n_outputs * grower.n_classes
    cdef Node* node = grower.root
    while True:
        while node.left != NULL:
            node = node.left
        weigh_leaf(grower, node, &values[node.index, 0, 0])
        share_out(node, &values[0, 0, 0], size)
        while node.parent != NULL and node == node.parent.right:
            node = node.parent
            share_out(node, &values[0, 0, 0], size)
        if node.parent == NULL:
            return shares
        node = node.parent.right


def find_leaves(tree, Rows rows not None, bint inspects, Worker worker not None):
    """Each row's leaf and, if it `inspects` them, whether the rows may hold infinity."""
    cdef const Py_ssize_t[::1] left = tree.children_left, right = tree.children_right
    cdef const Py_ssize_t[::1] columns = tree.feature, starts = tree.category_starts
    cdef const double[::1] thresholds = tree.threshold
    cdef const unsigned char[::1] missing_left = tree.missing_go_to_left
    cdef const int[::1] categories = tree.categories
    cdef Routes routes
    routes.n_nodes, routes.n_categories = left.shape[0], categories.shape[0]
    require(
        0 < routes.n_nodes == right.shape[0] == columns.shape[0] == thresholds.shape[0]
        == missing_left.shape[0] == starts.shape[0] - 1,
        "tree_ is not a valid tree: its arrays differ in length.",
    )
    routes.left, routes.right, routes.columns = &left[0], &right[0], &columns[0]
    routes.thresholds, routes.missing_left = &thresholds[0], &missing_left[0]
    routes.category_starts = &starts[0]
    if routes.n_categories:
        routes.categories = &categories[0]
    leaves = np.empty(rows.n_rows, np.intp)
    cdef Py_ssize_t[::1] out = leaves
    cdef bint suspect
    with nogil:
        suspect = route(&routes, rows, &out[0], inspects, worker)
    return leaves, suspect


def depths(const Py_ssize_t[::1] parents):
    """The number of nodes from the root to each, given parents that come before their children."""
    result = np.empty(parents.shape[0], np.intp)
    cdef Py_ssize_t[::1] out = result
    cdef Py_ssize_t node
    for node in range(parents.shape[0]):
        require(parents[node] < node, "tree_ is not a valid tree: a child precedes its parent.")
        out[node] = 1 if parents[node] < 0 else out[parents[node]] + 1
    return result


def paths(const Py_ssize_t[::1] parents, const Py_ssize_t[::1] leaves):
    """The nodes from the root to each leaf, end to end, and where each path starts."""
    offsets = np.concatenate([[0], depths(parents).take(leaves).cumsum()])
    require(np.min(leaves) >= 0, "A leaf is out of range.")
    cdef const Py_ssize_t[::1] starts = offsets
    nodes = np.empty(starts[leaves.shape[0]], np.intc)
    cdef int[::1] out = nodes
    cdef Py_ssize_t[::1] written = np.full(parents.shape[0], -1)  # where a leaf's path first is
    cdef Py_ssize_t row, node, k
    with nogil:
        for row in range(leaves.shape[0]):
            node = leaves[row]
            if written[node] >= 0:
                k = starts[row + 1] - starts[row]
                memcpy(&out[starts[row]], &out[written[node]], k * sizeof(int))
                continue
            written[node] = starts[row]
            for k in range(starts[row + 1] - 1, starts[row] - 1, -1):
                out[k], node = node, parents[node]
    return nodes, offsets
