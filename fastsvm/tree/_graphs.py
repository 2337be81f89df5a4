"""A tree as a Graphviz graph or a matplotlib drawing."""

import colorsys
import html
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fastsvm.tree._classifier import DecisionTreeClassifier
from fastsvm.tree._tree import LEAF
from fastsvm.tree._wording import Wording, printable

MOST_CATEGORIES = 12  # in one box
HIDDEN = "#C0C0C0"


class Boxes:
    """The text and colour of each node, given the options that both kinds of drawing take."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.options = options
        self.words = Wording(options, "x[{}]", lambda x: str(round(x, options["precision"])))
        self.tree = self.words.tree
        limit = options["max_depth"]
        self.nodes = list(self.tree.walk(None if limit is None else limit + 1))
        self.hidden = {node for node, _, depth in self.nodes if limit is not None and depth > limit}
        self.most_impure = self.tree.impurity.max() or 1

    def lines(self, node: int) -> list[str]:
        tree, words, options = self.tree, self.words, self.options
        titled = options["label"] == "all" or (options["label"] == "root" and node == 0)
        lines = [("node " * titled) + f"#{node}"] if options["node_ids"] else []
        if tree.children_left[node] != LEAF:
            condition = words.condition(node, tree.children_left[node])
            lines.append(words.phrase(tree.feature[node], condition, MOST_CATEGORIES))
        facts: dict[str, Any] = {}
        if options["impurity"]:
            criterion = options["decision_tree"].criterion.replace("gain_ratio", "entropy")
            facts[criterion] = words.number(tree.impurity[node])
        facts["samples"], value = tree.n_node_samples[node], tree.value[node]
        if options["proportion"]:
            facts["samples"] = f"{100 * facts['samples'] / tree.n_node_samples[0]:.1f}%"
        else:
            value = value * tree.weighted_n_node_samples[node]
        value = value.round(options["precision"])
        if not options["proportion"] and (value % 1 == 0).all() and value.max() < 2**53:
            value = value.astype(int)
        facts["value"] = (value[0] if len(value) == 1 else value).tolist()
        if options["class_names"] is True and len(value) == 1:
            facts["class"] = f"y[{tree.value[node].argmax()}]"
        elif np.ndim(options["class_names"]):
            facts["class"] = words.label(node)
        return lines + [f"{name} = {fact}" if titled else str(fact) for name, fact in facts.items()]

    def colour(self, node: int) -> str:
        """The leading class's hue, paler as its lead shrinks; for several outputs, by purity."""
        if node in self.hidden:
            return HIDDEN
        shares, hue = self.tree.value[node, 0], 25.0
        if self.tree.n_outputs == 1:
            second, first = np.sort(shares)[-2:]
            hue += 360 / len(shares) * shares.argmax()
            strength = (first - second) / (1 - second)
        else:
            strength = 1 - self.tree.impurity[node] / self.most_impure
        full = colorsys.hsv_to_rgb(int(hue) / 360 % 1, 0.75, 0.9)
        mixed = (round(strength * int(255 * part) + (1 - strength) * 255) for part in full)
        return "#" + bytes(mixed).hex()


def _quoted(*lines: str) -> str:
    """A DOT string that shows the lines as they are."""
    table = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(line.translate(table) for line in lines) + '"'


def _marked_up(*lines: str) -> str:
    """The same as an HTML-like label, with a proper sign for "<="."""
    escaped = (
        html.escape(line).replace("\\", "\\\\").replace(" &lt;= ", " &le; ") for line in lines
    )
    return "<" + "<br/>".join(escaped) + ">"


def export_graphviz(
    decision_tree: DecisionTreeClassifier,
    out_file: Any = None,
    *,
    max_depth: int | None = None,
    feature_names: Sequence[str] | None = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    leaves_parallel: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rotate: bool = False,
    rounded: bool = False,
    special_characters: bool = False,
    precision: int = 3,
    fontname: str = "helvetica",
) -> str | None:
    """The tree in Graphviz's DOT language, with the options of scikit-learn's function.

    It is written to `out_file`, a path or an open file, or returned if that is None.
    """
    boxes = Boxes(dict(locals()))
    font = f"fontname={_quoted(printable(fontname))}"
    style = ", ".join(["filled"] * bool(filled) + ["rounded"] * bool(rounded))
    style = f', style="{style}", color="black"' if style else ""
    statements = [f"node [shape=box{style}, {font}]"]
    statements += ["graph [ranksep=equally, splines=polyline]"] * bool(leaves_parallel)
    statements += [f"edge [{font}]"] + ["rankdir=LR"] * bool(rotate)
    ranks, write = defaultdict(list), _marked_up if special_characters else _quoted
    for node, parent, depth in boxes.nodes:
        hidden = node in boxes.hidden
        text = _quoted("(...)") if hidden else write(*boxes.lines(node))
        fill = f', fillcolor="{boxes.colour(node)}"' if filled else ""
        statements.append(f"{node} [label={text}{fill}]")
        if parent == 0 and not hidden:
            left = node == boxes.tree.children_left[0]
            angle = 45 if left != bool(rotate) else -45
            statements.append(
                f'0 -> {node} [labeldistance=2.5, labelangle={angle}, headlabel="{left}"]'
            )
        elif parent >= 0:
            statements.append(f"{parent} -> {node}")
        is_leaf = hidden or boxes.tree.children_left[node] == LEAF
        ranks["leaves" if is_leaf else str(depth)].append(str(node))
    if leaves_parallel:
        statements += [f"{{rank=same ; {'; '.join(ranks[rank])}}}" for rank in sorted(ranks)]
    graph = "digraph Tree {\n" + "".join(f"{statement} ;\n" for statement in statements) + "}"
    if out_file is None:
        return graph
    if isinstance(out_file, str | os.PathLike):
        Path(out_file).write_text(graph, encoding="utf-8")
    else:
        out_file.write(graph)
    return None


def plot_tree(
    decision_tree: DecisionTreeClassifier,
    *,
    max_depth: int | None = None,
    feature_names: Sequence[str] | None = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = False,
    precision: int = 3,
    ax: Any = None,
    fontsize: float | None = None,
) -> list[Any]:
    """Draw the tree with matplotlib, with the options of scikit-learn's function.

    Rows that meet a box's condition go left. Returns the boxes, whose text is sized to fit
    unless `fontsize` is given, and then the words on the root's two branches.
    """
    boxes = Boxes(dict(locals()))
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.gca()
    parents = {parent for _, parent, _ in boxes.nodes}
    leaves = [node for node, _, _ in boxes.nodes if node not in parents]
    across = {node: float(place) for place, node in enumerate(leaves)}
    for node, parent, _ in reversed(boxes.nodes):
        across[parent] = across.get(parent, 0) + across[node] / 2
    n_levels = 1 + max(depth for _, _, depth in boxes.nodes)
    ax.clear()
    ax.set(xlim=(-0.5, len(leaves) - 0.5), ylim=(n_levels - 0.5, -0.5))
    ax.set_axis_off()
    drawn: dict[int, Any] = {}
    for node, parent, depth in boxes.nodes:
        face = boxes.colour(node) if filled else ax.get_facecolor()
        drawn[node] = ax.annotate(
            "(...)" if node in boxes.hidden else "\n".join(boxes.lines(node)),
            (across[parent], depth - 1) if depth else (across[node], depth),
            (across[node], depth),
            arrowprops={"arrowstyle": "<-", "patchB": drawn[parent].get_bbox_patch()}
            if depth
            else None,
            bbox={"boxstyle": "round" if rounded else "square", "facecolor": face},
            ha="center",
            va="center",
            fontsize=fontsize,
            parse_math=False,
        )
    if fontsize is None:
        from matplotlib.text import Text

        room = ax.get_window_extent().size / (len(leaves), n_levels)
        needed = np.max([Text.get_window_extent(box).size for box in drawn.values()], axis=0)
        size = 0.8 * drawn[0].get_fontsize() * (room / needed).min()
        for box in drawn.values():
            box.set_fontsize(max(size, 1))
    sides = [node for node, parent, _ in boxes.nodes if parent == 0]
    answers = [
        ax.text((across[0] + across[node]) / 2, 0.5, text, ha=side, size=drawn[0].get_fontsize())
        for node, text, side in zip(sides, ("True  ", "  False"), ("right", "left"), strict=False)
    ]
    return [*drawn.values(), *answers]
