"""A fitted tree in words, for text and graphs alike."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastsvm import _parameters as rules
from fastsvm._categories import column_names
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

    low: float = -math.inf  # the value is above this
    high: float = math.inf  # and at most this
    among: frozenset[int] | None = None
    outside: frozenset[int] = frozenset()
    missing: bool = True  # whether a missing value meets it
    saw_missing: bool = False  # whether that is worth saying

    def __and__(self, other: "Condition") -> "Condition":
        sets = [among for among in (self.among, other.among) if among is not None]
        return Condition(
            max(self.low, other.low),
            min(self.high, other.high),
            frozenset.intersection(*sets) if sets else None,
            self.outside | other.outside,
            self.missing and other.missing,
            self.saw_missing or other.saw_missing,
        )


def printable(text: Any) -> str:
    """On one line, with escapes for control characters."""
    text = str(text)
    if text.isprintable():
        return str(text)
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


class Wording:
    """Checks an export function's `arguments`, and names the tree's columns, cuts and classes."""

    def __init__(self, arguments: dict[str, Any], unnamed: str, number: Callable[[float], str]):
        model = arguments["decision_tree"]
        if not isinstance(model, DecisionTreeClassifier):
            raise TypeError(f"Expected a fastsvm DecisionTreeClassifier, got {model!r}.")
        check_is_fitted(model, "_nodes")
        for name, rule in RULES.items():
            if name in arguments and not rule.allows(arguments[name]):
                raise rules.ParameterError(
                    f"The {name!r} parameter must be {rule.wording}. Got {arguments[name]!r}."
                )
        self.tree, self.categories, self.number = model.tree_, model.categories_, number
        self.names = column_names(model, arguments["feature_names"], unnamed)
        self.classes: Sequence[Any] = model.classes_ if model.n_outputs_ > 1 else [model.classes_]
        given = arguments["class_names"]
        if np.ndim(given) and model.n_outputs_ == 1:
            if len(given) != model.n_classes_:
                raise ValueError(
                    f"class_names has {len(given)} names for {model.n_classes_} classes."
                )
            self.classes = [list(given)]

    def label(self, node: int) -> str:
        """The class that a node predicts, for each output."""
        winners = self.tree.value[node].argmax(axis=1)
        return ", ".join(printable(own[k]) for own, k in zip(self.classes, winners, strict=True))

    def condition(self, node: int, child: int) -> Condition:
        tree = self.tree
        left, threshold = child == tree.children_left[node], float(tree.threshold[node])
        gaps = Condition(
            missing=bool(tree.missing_go_to_left[node] == left),
            saw_missing=bool(tree.saw_missing[node]),
        )
        if math.isnan(threshold):
            listed = frozenset(tree.left_categories(node).tolist())
            return gaps._replace(among=listed) if left else gaps._replace(outside=listed)
        return gaps._replace(high=threshold) if left else gaps._replace(low=threshold)

    def phrase(self, column: int, condition: Condition, most: int | None = None) -> str:
        """The condition in words, listing at `most` so many categories."""
        name, (low, high, among, outside, missing, saw_missing) = self.names[column], condition
        name = printable(name)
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
