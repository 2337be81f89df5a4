"""The door to the compiled trees: arrays in, shapes checked, the GIL released."""

from libc.stdint cimport uint16_t, uint64_t

from fastsvm._engine.checks cimport require, span_of
from fastsvm._engine.columns cimport Columns
from fastsvm._engine.growth cimport Grower, next_node
from fastsvm._engine.nodes cimport ENTROPY, GAIN_RATIO, GINI, Node
from fastsvm._engine.routing cimport Routes, route
from fastsvm._engine.rows cimport Rows, Span
from fastsvm._engine.team cimport Worker

import numpy as np

CRITERIA = {"gini": GINI, "entropy": ENTROPY, "log_loss": ENTROPY, "gain_ratio": GAIN_RATIO}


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
    positive for each of `rows`, and `plan` is a `fastsvm.tree._plan.Plan`.
    """

    cdef Grower grower
    cdef tuple borrowed

    def __cinit__(
        self, Rows matrix not None, const uint16_t[:, ::1] labels, Py_ssize_t n_classes,
        const double[::1] weights, bint whole, plan,
    ):
        cdef const unsigned char[::1] categorical = plan.categorical
        cdef const signed char[::1] monotonic = plan.monotonic
        require(categorical.shape[0] == monotonic.shape[0] == matrix.n_columns, "Columns differ.")
        require(labels.shape[1] == matrix.n_rows, "One label for each row.")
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
        grower.shared.categorical, grower.shared.monotonic = &categorical[0], &monotonic[0]

    def plant(self, const int[::1] rows, uint64_t seed, Worker worker not None):
        """Start on `rows`, or on all if None, and return the root if it is open.

        Raises OverflowError if they hold infinity.
        """
        cdef Py_ssize_t n_rows = self.grower.columns.matrix.n_rows
        cdef Span span = Span(NULL, n_rows, 0) if rows is None else span_of(rows, n_rows)
        require(self.grower.columns.usual == NULL and span.size > 0, "Plant some rows, once.")
        with nogil:
            self.grower.plant(span, seed, worker)
        return buds(self.grower, self.grower.root)

    def harvest(self):
        """The arrays of `Tree`, with parents and left sides first."""
        cdef Node* root = self.grower.root
        cdef Node* node = root
        cdef Py_ssize_t n = 0, n_listed = 0, depth = 0, k
        require(root != NULL, "Nothing was planted.")
        while node != NULL:
            node.index, n, depth = n, n + 1, max(depth, node.depth)
            n_listed += node.n_categories if node.left != NULL else 0
            node = next_node(node, root)
        integers, reals = np.empty((4, n), np.intp), np.empty((3, n))
        flags = np.zeros((2, n), np.uint8)
        arrays = dict(
            zip(("children_left", "children_right", "feature", "n_node_samples"), integers),
            threshold=reals[0], impurity=reals[1], weighted_n_node_samples=reals[2],
            missing_go_to_left=flags[0], saw_missing=flags[1], max_depth=depth,
            category_starts=np.zeros(n + 1, np.intp), categories=np.empty(n_listed, np.intc),
            value=np.zeros((n, self.grower.shared.n_outputs, self.grower.n_classes)),
        )
        cdef Py_ssize_t[:, ::1] whole = integers
        cdef double[:, ::1] real = reals
        cdef unsigned char[:, ::1] flag = flags
        cdef Py_ssize_t[::1] starts = arrays["category_starts"]
        cdef int[::1] categories = arrays["categories"]
        node, n_listed = root, 0
        for n in range(whole.shape[1]):
            whole[3, n], real[1, n], real[2, n] = node.size, node.impurity, node.weight
            whole[0, n], whole[1, n], whole[2, n], real[0, n] = -1, -1, -2, -2
            if node.left != NULL:
                whole[0, n], whole[1, n] = node.left.index, node.right.index
                whole[2, n], real[0, n] = node.column, node.threshold
                flag[0, n], flag[1, n] = node.missing_left, node.saw_missing
                for k in range(node.n_categories):
                    categories[n_listed + k] = node.categories[k]
                n_listed += node.n_categories
            starts[n + 1] = n_listed
            node = next_node(node, root)
        fill_shares(self.grower, arrays["value"])
        return arrays


cdef fill_shares(Grower grower, double[:, :, ::1] value):
    """Each class's share of each node's weight, within the node's monotonic bounds."""
    cdef Node* node = grower.root
    cdef double* own
    cdef Py_ssize_t output, k, row, size = value.shape[1] * value.shape[2]
    cdef Py_ssize_t n_rows = grower.columns.matrix.n_rows
    while node != NULL:
        if node.left != NULL:
            node = node.left
            continue
        for output in range(value.shape[1]):
            own = &value[node.index, output, 0]
            for k in range(node.start, node.start + node.size):
                row = grower.shared.rows[k]
                own[grower.labels[output * n_rows + row]] += (
                    1 if grower.weights == NULL else grower.weights[row]
                )
        while True:  # finish the leaf, and each parent whose right side is now done
            own = &value[node.index, 0, 0]
            for k in range(size):
                if node.parent != NULL:
                    (&value[node.parent.index, 0, 0])[k] += own[k]
                own[k] /= node.weight
            if (node.low > 0 or node.high < 1) and not node.low <= own[0] <= node.high:
                own[0] = min(max(own[0], node.low), node.high)
                own[1] = 1 - own[0]
            if node.parent == NULL or node == node.parent.left:
                break
            node = node.parent
        node = NULL if node.parent == NULL else node.parent.right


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
    cdef Py_ssize_t row, node, k
    with nogil:
        for row in range(leaves.shape[0]):
            node = leaves[row]
            for k in range(starts[row + 1] - 1, starts[row] - 1, -1):
                out[k], node = node, parents[node]
    return nodes, offsets
