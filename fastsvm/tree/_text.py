"""A tree as an outline, or as if-then rules."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastsvm.tree._classifier import DecisionTreeClassifier
from fastsvm.tree._tree import LEAF
from fastsvm.tree._wording import Condition, Wording


def export_text(
    decision_tree: DecisionTreeClassifier,
    *,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[Any] | None = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int = 2,
    show_weights: bool = False,
) -> str:
    """The tree as an indented outline, in scikit-learn's format."""
    words = Wording(locals(), "feature_{}", lambda number: f"{number:.{decimals}f}")
    tree, lines = words.tree, []
    heights = np.ones(tree.node_count, int)
    for node in tree.inner_nodes()[::-1]:
        heights[node] += max(heights[tree.children_left[node]], heights[tree.children_right[node]])

    def write(depth: int, text: str) -> None:
        lines.append(("|" + " " * spacing) * depth + "|" + "-" * spacing + f" {text}\n")

    for node, parent, depth in tree.walk(None if max_depth is None else max_depth + 1):
        if parent >= 0:
            condition = words.condition(parent, node)
            text = words.phrase(tree.feature[parent], condition)
            if np.isfinite(condition.low):  # aligned with its sibling's "<="
                text = " >  ".join(text.rsplit(" > ", 1))
            write(depth - 1, text)
        if tree.children_left[node] == LEAF:
            weights = tree.value[node].ravel() * tree.weighted_n_node_samples[node]
            shown = f"weights: [{', '.join(map(words.number, weights))}] " if show_weights else ""
            write(depth, f"{shown}class: {words.label(node)}")
        elif max_depth is not None and depth > max_depth:
            write(depth, f"truncated branch of depth {heights[node]}")
    return "".join(lines)


def export_rules(
    decision_tree: DecisionTreeClassifier,
    *,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[Any] | None = None,
    max_depth: int | None = None,
    digits: int = 15,
) -> str:
    """A line for each leaf, such as `if 2 < size <= 5 and colour is red then apple (98% of 50)`.

    A rule has one condition for each column that it uses. It ends with its class's share of the
    leaf's weight, and the leaf's training rows. Nodes at `max_depth` count as leaves.
    """
    words = Wording(locals(), "feature_{}", lambda number: f"{number:.{digits}g}")
    tree, lines = words.tree, []
    path: list[tuple[int, Any]] = []  # each cut's column, and what it replaced in `asked`
    asked: dict[int, tuple[Condition, str]] = {}
    for node, parent, depth in tree.walk(max_depth):
        while path and len(path) >= depth:
            column, asked[column] = path.pop()
            if asked[column] is None:
                del asked[column]
        if parent >= 0:
            column, condition = int(tree.feature[parent]), words.condition(parent, node)
            path.append((column, asked.get(column)))
            if column in asked:
                condition &= asked[column][0]
            asked[column] = condition, words.phrase(column, condition)
        if tree.children_left[node] == LEAF or depth == max_depth:
            premise = " and ".join(text for _, text in asked.values()) or "true"
            shares = ", ".join(f"{100 * share:.4g}%" for share in tree.value[node].max(axis=1))
            rows = tree.n_node_samples[node]
            lines.append(f"if {premise} then {words.label(node)} ({shares} of {rows})\n")
    return "".join(lines)
