"""Minimal cost-complexity pruning (Breiman, Friedman, Olshen and Stone 1984).

Weakest-link pruning removes the cuts in blocks, each at the α that equals its mean decrease in
impurity. Blocks are found from the leaves up: a node absorbs those below it that would outlast it.
"""

import heapq
from typing import Any

import numpy as np

from fastsvm._trees import LEAF, UNDEFINED
from fastsvm._typing import Floats
from fastsvm.tree._tree import Tree

Block = tuple[float, int, float, int]  # -α, its top node, its decrease, and its number of cuts


def _blocks(tree: Tree) -> list[Block]:
    """In the order of their removal."""
    left, right = tree.children_left.tolist(), tree.children_right.tolist()
    decreases = tree.decreases().tolist()
    heaps: dict[int, list[Block]] = {}
    for node in tree.inner_nodes()[::-1].tolist():
        heap, other = heaps.pop(left[node], []), heaps.pop(right[node], [])
        if len(heap) < len(other):  # moving the smaller keeps the work near n log n
            heap, other = other, heap
        for block in other:
            heapq.heappush(heap, block)
        decrease, size = decreases[node], 1
        while heap and -heap[0][0] >= decrease / size:
            _, _, more, more_cuts = heapq.heappop(heap)
            decrease, size = decrease + more, size + more_cuts
        heapq.heappush(heap, (-decrease / size, node, decrease, size))
        heaps[node] = heap
    return sorted(heaps.get(0, []), reverse=True)


def pruning_path(tree: Tree) -> tuple[Floats, Floats]:
    """The α at which each step of pruning happens, and the leaves' impurity after it."""
    weights, leaves = tree.weighted_n_node_samples, tree.children_left == LEAF
    impurity = (weights[leaves] / weights[0] * tree.impurity[leaves]).sum()
    steps = np.array([(0.0, impurity), *((-block[0], block[2]) for block in _blocks(tree))])
    return steps[:, 0].copy(), steps[:, 1].cumsum()


def prune(tree: Tree, alpha: float) -> dict[str, Any]:
    """The arrays of the tree without the blocks that go at or before `alpha`."""
    inner = tree.children_left != LEAF
    inner[[node for level, node, _, _ in _blocks(tree) if -level <= alpha]] = False
    cut = Tree(vars(tree) | {"children_left": np.where(inner, tree.children_left, LEAF)})
    kept, _, depths = np.array(list(cut.walk())).T
    numbers = np.zeros(tree.node_count, np.intp)
    numbers[kept] = np.arange(len(kept))
    sizes = np.diff(tree.category_starts)
    listed = np.zeros(tree.node_count, bool)
    inner = inner[kept]
    listed[kept] = inner
    return vars(tree) | {
        "children_left": np.where(inner, numbers[tree.children_left[kept]], LEAF),
        "children_right": np.where(inner, numbers[tree.children_right[kept]], LEAF),
        "feature": np.where(inner, tree.feature[kept], UNDEFINED),
        "threshold": np.where(inner, tree.threshold[kept], UNDEFINED),
        "missing_go_to_left": tree.missing_go_to_left[kept] * inner,
        "saw_missing": tree.saw_missing[kept] * inner,
        "category_starts": np.concatenate([[0], (sizes[kept] * inner).cumsum()]),
        "categories": tree.categories[listed.repeat(sizes)],
        "impurity": tree.impurity[kept],
        "n_node_samples": tree.n_node_samples[kept],
        "weighted_n_node_samples": tree.weighted_n_node_samples[kept],
        "value": tree.value[kept],
        "max_depth": int(depths.max()),
    }
