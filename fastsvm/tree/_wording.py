"""A fitted tree in words, for text and graphs alike."""

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastsvm import _parameters as rules
from fastsvm._categories import column_names
from fastsvm._trees import LEAF
from fastsvm.tree._classifier import DecisionTreeClassifier

RULES = {
    "class_names": rules.NONE | rules.BOOLEAN | rules.ARRAY,
    "decimals": rules.integer_from(0),
    "digits": rules.integer_from(1),
    "feature_names": rules.NONE | rules.ARRAY,
    "label": rules.one_of("all", "root", "none"),
    "max_depth": rules.NONE | rules.integer_from(0),
    "precision": rules.integer_from(0),
    "spacing": rules.integer_from(1),
}


class Condition(NamedTuple):
    """What one or more cuts on a column ask of a row."""

    missing: bool  # whether a missing value meets it
    saw_missing: bool  # whether that is worth saying
    low: float = -math.inf  # the value is above this
    high: float = math.inf  # and at most this
    among: frozenset[int] | None = None
    outside: frozenset[int] = frozenset()

    def __and__(self, other: "Condition") -> "Condition":
        sets = [among for among in (self.among, other.among) if among is not None]
        return Condition(
            missing=self.missing and other.missing,
            saw_missing=self.saw_missing or other.saw_missing,
            low=max(self.low, other.low),
            high=min(self.high, other.high),
            among=frozenset.intersection(*sets) if sets else None,
            outside=self.outside | other.outside,
        )


def printable(text: Any) -> str:
    """On one line, with escapes for control characters."""
    line = str(text)
    if line.isprintable():
        return line
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in line)


class Wording:
    """Checks the `arguments` of an export `function`, and names columns, cuts and classes.

    `unnamed` is the pattern for columns without names, and `number` writes a threshold.
    """

    def __init__(
        self, function: str, arguments: dict[str, Any], unnamed: str, number: Callable[[float], str]
    ) -> None:
        model = arguments["decision_tree"]
        if not isinstance(model, DecisionTreeClassifier):
            raise TypeError(f"Expected a fastsvm DecisionTreeClassifier, got {model!r}.")
        self.tree, self.categories, self.number = model.tree_, model.categories_, number
        rules.check_options(function, RULES, **arguments)
        self.names = column_names(model, arguments["feature_names"], unnamed)
        classes = model.classes_ if model.n_outputs_ > 1 else [model.classes_]
        given = arguments["class_names"]
        if np.ndim(given) and model.n_outputs_ == 1:
            if len(given) != model.n_classes_:
                raise ValueError(
                    f"class_names has {len(given)} names for {model.n_classes_} classes."
                )
            classes = [given]
        self._classes = [list(map(printable, own)) for own in classes]

    def is_leaf(self, node: int) -> bool:
        return bool(self.tree.children_left.item(node) == LEAF)

    def label(self, node: int) -> str:
        """The class that a node predicts, for each output."""
        winners = self.tree.value[node].argmax(axis=1).tolist()
        return ", ".join(map(list.__getitem__, self._classes, winners))

    def condition(self, node: int, child: int) -> tuple[int, Condition]:
        """The column that a node cuts, and what that asks of the rows that go to `child`."""
        tree = self.tree
        column, threshold = tree.feature.item(node), tree.threshold.item(node)
        left = child == tree.children_left.item(node)
        gaps = tree.missing_go_to_left.item(node) == left, bool(tree.saw_missing.item(node))
        if math.isnan(threshold):
            listed = frozenset(tree.left_categories(node).tolist())
            among, outside = (listed, frozenset()) if left else (None, listed)
            return column, Condition(*gaps, among=among, outside=outside)
        low, high = (-math.inf, threshold) if left else (threshold, math.inf)
        return column, Condition(*gaps, low, high)

    def phrase(self, column: int, condition: Condition, most: int | None = None) -> str:
        """The condition in words, listing at `most` so many categories."""
        name = printable(self.names[column])
        missing, saw_missing, low, high, among, outside = condition
        if low >= high or (among is not None and among <= outside):
            return f"{name} is missing"
        if among is not None:
            text = f"{name} {self._set(column, among - outside, 'is', 'in', most)}"
        elif outside:
            text = f"{name} {self._set(column, outside, 'is not', 'not in', most)}"
        elif low == -math.inf and high == math.inf:
            return f"{name} is not missing"
        elif high == math.inf:
            text = f"{name} > {self.number(low)}"
        else:
            start = "" if low == -math.inf else f"{self.number(low)} < "
            text = f"{start}{name} <= {self.number(high)}"
        return f"({text} or missing)" if missing and saw_missing else text

    def _set(
        self, column: int, codes: frozenset[int], one: str, several: str, most: int | None
    ) -> str:
        words = [_word(self.categories[column][code]) for code in sorted(codes)[:most]]
        if len(words) < len(codes):
            words.append(f"and {len(codes) - len(words)} more")
        return f"{one} {words[0]}" if len(codes) == 1 else f"{several} {{{', '.join(words)}}}"


def _word(category: Any) -> str:
    """Quoted where it could be mistaken for the words around it."""
    bare = isinstance(category, str) and re.fullmatch(r"[\w.+/-]+", category)
    return str(category) if bare and category != "missing" else repr(category)
