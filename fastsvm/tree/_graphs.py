"""A tree as a Graphviz graph or a matplotlib drawing."""

import colorsys
import html
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fastsvm.tree._classifier import DecisionTreeClassifier
from fastsvm.tree._wording import Wording, printable

MOST_CATEGORIES = 12  # in one box
HIDDEN = "#C0C0C0"
FIRST_HUE, SATURATION, BRIGHTNESS = 25, 0.75, 0.9  # scikit-learn's colours
ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


class Boxes:
    """The text and colour of each node, given the options that both kinds of drawing take."""

    def __init__(self, function: str, options: dict[str, Any]) -> None:
        self.options = options
        self.words = Wording(
            function, options, "x[{}]", lambda x: str(round(x, options["precision"]))
        )
        self.tree = self.words.tree
        limit = options["max_depth"]
        self.nodes = list(self.tree.walk(None if limit is None else limit + 1))
        self.hidden = {node for node, _, depth in self.nodes if limit is not None and depth > limit}
        self._most_impure = self.tree.impurity.max() or 1
        self._values = self._tabulate_values([node for node, _, _ in self.nodes])

    def _tabulate_values(self, nodes: list[int]) -> dict[int, list[Any]]:
        """Each class's share or weight. A node's weights are integers if all of them can be."""
        values, proportion = self.tree.value[nodes], self.options["proportion"]
        if not proportion:
            values *= self.tree.weighted_n_node_samples[nodes, None, None]
        values = values.round(self.options["precision"])
        whole = ((values % 1 == 0) & (values < 2**53)).all(axis=(1, 2)) & (not proportion)
        shown = values.astype(object)
        shown[whole] = values[whole].astype(int)
        shown = shown[:, 0] if self.tree.n_outputs == 1 else shown
        return dict(zip(nodes, shown.tolist(), strict=True))

    def lines(self, node: int) -> list[str]:
        options, words, lines = self.options, self.words, []
        titled = options["label"] == "all" or (options["label"] == "root" and node == 0)
        if options["node_ids"]:
            lines.append(f"node #{node}" if titled else f"#{node}")
        if not words.is_leaf(node):
            left = self.tree.children_left.item(node)
            lines.append(words.phrase(*words.condition(node, left), MOST_CATEGORIES))
        facts = self._facts(node)
        return lines + [f"{name} = {fact}" if titled else str(fact) for name, fact in facts]

    def _facts(self, node: int) -> Iterator[tuple[str, Any]]:
        tree, options = self.tree, self.options
        if options["impurity"]:
            criterion = options["decision_tree"].criterion.replace("gain_ratio", "entropy")
            yield criterion, self.words.number(tree.impurity.item(node))
        samples = tree.n_node_samples.item(node)
        if options["proportion"]:
            samples = f"{100 * samples / tree.n_node_samples.item(0):.1f}%"
        yield "samples", samples
        yield "value", self._values[node]
        if options["class_names"] is True and tree.n_outputs == 1:
            yield "class", f"y[{tree.value[node].argmax()}]"
        elif not isinstance(options["class_names"], bool | np.bool_ | None):
            yield "class", self.words.label(node)

    def colour(self, node: int) -> str:
        """The leading class's hue, paler as its lead shrinks; for several outputs, by purity."""
        if node in self.hidden:
            return HIDDEN
        shares, hue = self.tree.value[node, 0].tolist(), float(FIRST_HUE)
        if self.tree.n_outputs == 1:
            *_, second, first = sorted(shares)
            hue += 360 / len(shares) * shares.index(first)
            strength = (first - second) / (1 - second)
        else:
            strength = 1 - self.tree.impurity[node] / self._most_impure
        full = colorsys.hsv_to_rgb(int(hue) / 360 % 1, SATURATION, BRIGHTNESS)
        mixed = [round(strength * int(255 * part) + (1 - strength) * 255) for part in full]
        return "#" + bytes(mixed).hex()


def _quoted(*lines: str) -> str:
    """A DOT string that shows the lines as they are."""
    return '"' + "\\n".join([line.translate(ESCAPES) for line in lines]) + '"'


def _marked_up(*lines: str) -> str:
    """The same as an HTML-like label, with a proper sign for "<="."""
    escaped = (
        html.escape(line).replace("\\", "\\\\").replace(" &lt;= ", " &le; ") for line in lines
    )
    return "<" + "<br/>".join(escaped) + ">"


def _settings(options: dict[str, Any]) -> Iterator[str]:
    """The DOT statements that hold for the whole graph."""
    font = f"fontname={_quoted(printable(options['fontname']))}"
    styles = ", ".join(style for style in ("filled", "rounded") if options[style])
    style = f', style="{styles}", color="black"' if styles else ""
    yield f"node [shape=box{style}, {font}]"
    if options["leaves_parallel"]:
        yield "graph [ranksep=equally, splines=polyline]"
    yield f"edge [{font}]"
    if options["rotate"]:
        yield "rankdir=LR"


def _nodes_and_edges(boxes: Boxes) -> Iterator[str]:
    options = boxes.options
    write = _marked_up if options["special_characters"] else _quoted
    for node, parent, _ in boxes.nodes:
        hidden = node in boxes.hidden
        text = _quoted("(...)") if hidden else write(*boxes.lines(node))
        fill = f', fillcolor="{boxes.colour(node)}"' if options["filled"] else ""
        yield f"{node} [label={text}{fill}]"
        if parent == 0 and not hidden:
            left = node == boxes.tree.children_left[0]
            angle = 45 if left != bool(options["rotate"]) else -45
            yield f'0 -> {node} [labeldistance=2.5, labelangle={angle}, headlabel="{left}"]'
        elif parent >= 0:
            yield f"{parent} -> {node}"


def _ranks(boxes: Boxes) -> list[str]:
    """The statements that line up all the leaves, and the other nodes by depth."""
    ranks = defaultdict(list)
    for node, _, depth in boxes.nodes:
        is_last = node in boxes.hidden or boxes.words.is_leaf(node)
        ranks["leaves" if is_last else str(depth)].append(str(node))
    return [f"{{rank=same ; {'; '.join(ranks[rank])}}}" for rank in sorted(ranks)]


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
    boxes = Boxes("export_graphviz", dict(locals()))
    statements = [*_settings(boxes.options), *_nodes_and_edges(boxes)]
    if leaves_parallel:
        statements += _ranks(boxes)
    graph = "digraph Tree {\n" + "".join(f"{statement} ;\n" for statement in statements) + "}"
    if out_file is None:
        return graph
    if isinstance(out_file, str | os.PathLike):
        Path(out_file).write_text(graph, encoding="utf-8")
    else:
        out_file.write(graph)
    return None


def _lay_out(boxes: Boxes) -> tuple[dict[int, float], int]:
    """Each node's place across, midway between its children; and the number of leaves."""
    parents = {parent for _, parent, _ in boxes.nodes}
    leaves = [node for node, _, _ in boxes.nodes if node not in parents]
    across = {node: float(place) for place, node in enumerate(leaves)}
    for node, parent, _ in reversed(boxes.nodes):
        across[parent] = across.get(parent, 0) + across[node] / 2
    return across, len(leaves)


def _draw(boxes: Boxes, across: dict[int, float], ax: Any) -> list[Any]:
    """The boxes, each with an arrow from its parent's."""
    options, drawn = boxes.options, dict[int, Any]()
    for node, parent, depth in boxes.nodes:
        place = origin = across[node], depth
        arrow = None
        if parent >= 0:
            origin = across[parent], depth - 1
            arrow = {"arrowstyle": "<-", "patchB": drawn[parent].get_bbox_patch()}
        face = boxes.colour(node) if options["filled"] else ax.get_facecolor()
        drawn[node] = ax.annotate(
            "(...)" if node in boxes.hidden else "\n".join(boxes.lines(node)),
            origin,
            place,
            arrowprops=arrow,
            bbox={"boxstyle": "round" if options["rounded"] else "square", "facecolor": face},
            ha="center",
            va="center",
            fontsize=options["fontsize"],
            parse_math=False,
        )
    return list(drawn.values())


def _fit_text(drawn: list[Any], room: Any) -> None:
    """Size the text so that the largest box fills most of its `room`."""
    from matplotlib.text import Text

    needed = np.max([Text.get_window_extent(box).size for box in drawn], axis=0)
    size = 0.8 * drawn[0].get_fontsize() * (room / needed).min()
    for box in drawn:
        box.set_fontsize(max(size, 1))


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
    boxes = Boxes("plot_tree", dict(locals()))
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.gca()
    across, n_leaves = _lay_out(boxes)
    n_levels = 1 + max(depth for _, _, depth in boxes.nodes)
    ax.clear()
    ax.set(xlim=(-0.5, n_leaves - 0.5), ylim=(n_levels - 0.5, -0.5))
    ax.set_axis_off()
    drawn = _draw(boxes, across, ax)
    if fontsize is None:
        _fit_text(drawn, ax.get_window_extent().size / (n_leaves, n_levels))
    sides = [node for node, parent, _ in boxes.nodes if parent == 0]
    answers = [
        ax.text((across[0] + across[node]) / 2, 0.5, text, ha=side, size=drawn[0].get_fontsize())
        for node, text, side in zip(sides, ("True  ", "  False"), ("right", "left"), strict=False)
    ]
    return drawn + answers
