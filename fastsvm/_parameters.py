"""Checks on estimators' parameters."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

# The built-in types come first, since asking an abstract class takes ten times as long.
INTEGERS = (int, Integral)
REALS = (float, int, Real)


class ParameterError(ValueError, TypeError):
    """A parameter of the wrong type or value; scikit-learn's own error is both as well."""


@dataclass(frozen=True)
class Rule:
    """The values that a parameter may take; `a | b` allows those of either."""

    wording: str
    allows: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.wording} or {other.wording}",
            lambda value: self.allows(value) or other.allows(value),
        )


def number(wording: str, allows: Callable[[Any], bool]) -> Rule:
    return Rule(wording, lambda value: isinstance(value, REALS) and allows(value))


def integer_from(least: int, most: float = math.inf) -> Rule:
    return Rule(
        f"an integer of at least {least}" + (f" and at most {most}" if most < math.inf else ""),
        lambda value: isinstance(value, INTEGERS) and least <= int(value) <= most,
    )


def one_of(*options: str) -> Rule:
    return Rule(
        " or ".join(map(repr, options)), lambda value: isinstance(value, str) and value in options
    )


NONE = Rule("None", lambda value: value is None)
BOOLEAN = Rule("True or False", lambda value: isinstance(value, (bool, np.bool_)))
CALLABLE = Rule("a callable", callable)
ARRAY = Rule(
    "an array", lambda value: isinstance(value, list | tuple | range) or np.ndim(value) > 0
)
FINITE = number("a finite number", math.isfinite)
POSITIVE = number("a positive, finite number", lambda value: 0 < value < math.inf)
POSITIVE_OR_INFINITE = number("a positive number", lambda value: value > 0)
NON_NEGATIVE = number("a finite number of at least 0", lambda value: 0 <= value < math.inf)
FRACTION = number("a number in [0, 1]", lambda value: 0 <= value <= 1)

# Parameters that mean the same in every estimator.
COMMON_RULES = {
    "class_weight": NONE
    | one_of("balanced")
    | Rule("a dict", lambda value: isinstance(value, Mapping)),
    "max_time": NONE | POSITIVE_OR_INFINITE,
    "n_jobs": NONE
    | Rule("a non-zero integer", lambda value: isinstance(value, INTEGERS) and value != 0),
    "random_state": NONE
    | integer_from(0)
    | Rule("a RandomState", lambda value: isinstance(value, np.random.RandomState)),
    "tol": POSITIVE,
    "verbose": BOOLEAN | integer_from(0),
    "warm_start": BOOLEAN,
}


def check_parameters(estimator: object, rules: Mapping[str, Rule]) -> None:
    """Hold each of the estimator's parameters to its rule, if there is one."""
    check_options(type(estimator).__name__, rules, **vars(estimator))


def check_options(owner: str, rules: Mapping[str, Rule], /, **options: Any) -> None:
    """Hold each option of the function or class named `owner` to its rule, if there is one."""
    for name, value in options.items():
        rule = rules.get(name) or COMMON_RULES.get(name)
        if rule is not None and not rule.allows(value):
            raise ParameterError(
                f"The {name!r} parameter of {owner} must be {rule.wording}. Got {value!r} instead."
            )


def store_parameters(arguments: Mapping[str, Any]) -> None:
    """Given a constructor's `locals()`, set each argument as an attribute of `self`."""
    for name, value in arguments.items():
        if name != "self":
            setattr(arguments["self"], name, value)


def mirror(outer: object, inner: object, *names: str) -> None:
    """Give `outer` those of the attributes that `inner` has, and none of the others."""
    for name in names:
        vars(outer).pop(name, None)
        if hasattr(inner, name):
            setattr(outer, name, getattr(inner, name))
