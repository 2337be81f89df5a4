"""A tree as an outline, or as if-then rules."""

import math
from collections.abc import Sequence
from typing import Any

from fastsvm.tree._classifier import DecisionTreeClassifier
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
    words = Wording("export_text", locals(), "feature_{}", lambda x: f"{x:.{decimals}f}")
    tree, lines = words.tree, []
    indent, branch = "|" + " " * spacing, "|" + "-" * spacing
    for node, parent, depth in tree.walk(None if max_depth is None else max_depth + 1):
        if parent >= 0:
            column, condition = words.condition(parent, node)
            text = words.phrase(column, condition)
            if math.isfinite(condition.low):  # aligned with its sibling's "<="
                text = " >  ".join(text.rsplit(" > ", 1))
            lines.append(f"{indent * (depth - 1)}{branch} {text}\n")
        if words.is_leaf(node):
            text = f"class: {words.label(node)}"
            if show_weights:
                weights = tree.value[node].ravel() * tree.weighted_n_node_samples[node]
                text = f"weights: [{', '.join(map(words.number, weights))}] {text}"
            lines.append(f"{indent * depth}{branch} {text}\n")
        elif max_depth is not None and depth > max_depth:
            height = 1 + max(below for _, _, below in tree.walk(top=node))
            lines.append(f"{indent * depth}{branch} truncated branch of depth {height}\n")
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
    words = Wording("export_rules", locals(), "feature_{}", lambda x: f"{x:.{digits}g}")
    tree, lines = words.tree, []
    path: list[dict[int, tuple[Condition, str]]] = [{}]  # by depth: what is asked of each column
    for node, parent, depth in tree.walk(max_depth):
        if parent >= 0:
            asked = path[depth - 1]
            column, condition = words.condition(parent, node)
            if column in asked:
                condition &= asked[column][0]
            path[depth:] = [asked | {column: (condition, words.phrase(column, condition))}]
        if words.is_leaf(node) or depth == max_depth:
            premise = " and ".join(text for _, text in path[depth].values()) or "true"
            shares = ", ".join(f"{100 * max(own):.4g}%" for own in tree.value[node].tolist())
            rows = tree.n_node_samples[node]
            lines.append(f"if {premise} then {words.label(node)} ({shares} of {rows})\n")
    return "".join(lines)
