"""The decision tree classifier."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, clone
from sklearn.utils import Bunch, Tags
from sklearn.utils.metadata_routing import UNUSED

from fastsvm._categories import apply_categories, learn_categories
from fastsvm._control import RunControl, all_or_nothing, warn_unconverged
from fastsvm._input import (
    as_classes,
    as_column,
    as_weights,
    class_weights,
    encode_labels,
    label_array,
    require_fitted,
)
from fastsvm._parameters import check_parameters, store_parameters
from fastsvm._resources import threads_for
from fastsvm._sparse import dense
from fastsvm._typing import Array, Floats, MatrixLike
from fastsvm.tree._growing import grow
from fastsvm.tree._plan import RULES, make_plan
from fastsvm.tree._pruning import prune, pruning_path
from fastsvm.tree._tree import Tree

MAX_CLASSES = 2**16  # labels are kept in two bytes
CYCLES_PER_ENTRY = 100  # of X, over a whole fit


class DecisionTreeClassifier(ClassifierMixin, MultiOutputMixin, BaseEstimator):
    """A binary tree of exact cuts on numeric and categorical columns, which may have gaps.

    Parameters
    ----------
    criterion : "gini", "entropy", "log_loss" or "gain_ratio", default="gini"
        "log_loss" is "entropy". "gain_ratio" cuts each column by entropy, then chooses among the
        columns of at least average gain by the ratio of gain to the cut's own entropy, as in C4.5.
    splitter : "best" or "random", default="best"
        Whether each column offers its best cut or a random one.
    max_depth, max_leaf_nodes : int, default=None
        With `max_leaf_nodes`, the cuts that lower the impurity most are made first.
    min_samples_split, min_samples_leaf : int or float, default=2 and 1
        The fewest rows in a node that is cut, and in a leaf; a float is a share of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the weight in a leaf.
    max_features : int, float, "sqrt" or "log2", default=None
        How many columns each node draws.
    random_state : int or RandomState, default=None
        Seeds the draws and the choice among equal cuts. None is a fixed seed.
    min_impurity_decrease : float, default=0.0
        The least that a cut must take from the whole tree's impurity.
    class_weight : dict, "balanced", or a list of dicts for several outputs, default=None
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning.
    monotonic_cst : array of shape (n_features,), default=None
        1 or -1 where the second of two classes may only gain, or lose, as a column rises.
    categorical_features : "from_dtype", None, or column names, numbers or a mask
        By default, the columns that hold text or have pandas' `category` dtype.
    max_time : float, default=None
        Seconds after which no more nodes are cut, with a `ConvergenceWarning`.
    n_jobs : int, default=None
        Threads; None is every core that the process may use. They do not change the tree.

    Attributes
    ----------
    tree_ : Tree
    categories_ : dict
        The sorted categories of each categorical column, by its number.
    classes_, n_classes_, n_outputs_, max_features_, feature_importances_
    """

    class_weight: Any
    ccp_alpha: float
    categorical_features: Any
    max_time: float | None
    n_jobs: int | None
    classes_: Any

    __metadata_request__fit: ClassVar = {"check_input": UNUSED}
    __metadata_request__predict: ClassVar = {"check_input": UNUSED}
    __metadata_request__predict_proba: ClassVar = {"check_input": UNUSED}

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        max_time: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.classifier_tags.multi_label = True
        return tags

    @all_or_nothing
    def fit(
        self, X: MatrixLike, y: Any, sample_weight: Any = None, check_input: bool = True
    ) -> Self:
        """Grow the tree. `y` may have a column for each of several outputs."""
        check_parameters(self, RULES)
        control = RunControl(type(self).__name__, max_time=self.max_time, verbose=False)
        X, self.categories_ = learn_categories(X, self, self.categorical_features)
        classes, labels = self._read_labels(y, X.shape[0])
        weights = self._weigh(as_weights(sample_weight, X.shape[0]), classes, labels)
        n_classes = [len(own) for own in classes]
        plan = make_plan(self, X.shape[0], weights.sum(), n_classes)
        with control.team(threads_for(CYCLES_PER_ENTRY * X.size, self.n_jobs)) as team:
            self._nodes = grow(X, labels, max(n_classes), weights, plan, team)
            expired = team.workers[0].expired
        self._nodes |= {"n_classes": np.array(n_classes), "n_features": X.shape[1]}
        if self.ccp_alpha > 0:
            self._nodes = prune(self.tree_, self.ccp_alpha)
        self.n_outputs_, self.max_features_ = len(classes), plan.max_features
        self.classes_ = classes if len(classes) > 1 else classes[0]
        self.n_classes_ = np.array(n_classes) if len(classes) > 1 else n_classes[0]
        if expired:
            warn_unconverged(f"{type(self).__name__} stopped growing: max_time ran out.")
        return self

    def _read_labels(self, y: Any, n_rows: int) -> tuple[list[Array], Array]:
        """Each output's classes, and the rows' places among them."""
        if y is not None:
            y = label_array(dense(y, "y"))
        if y is not None and y.ndim == 2 and y.shape[1] > 1:
            outputs = [encode_labels(as_column(column, n_rows, self)) for column in y.T]
        else:
            outputs = [as_classes(y[:, 0] if np.shape(y)[1:] == (1,) else y, n_rows, self)]
        classes, labels = zip(*outputs, strict=True)
        if max(map(len, classes)) > MAX_CLASSES:
            raise ValueError(f"y has more than {MAX_CLASSES:,} classes, the limit for a tree.")
        return list(classes), np.array(labels, np.uint16)

    def _weigh(self, weights: Floats, classes: list[Array], labels: Array) -> Floats:
        """The rows' weights times the factors of their classes in every output."""
        if self.class_weight is None:
            return weights
        weighted = weights
        with np.errstate(over="ignore", invalid="ignore"):
            for own, names, places in zip(
                self._class_weights(len(classes)), classes, labels, strict=True
            ):
                totals: Array = np.bincount(places, weights, len(names))
                weighted = weighted * class_weights(own, names, totals).take(places)
            if not 0 < weighted.sum() < np.inf:
                raise ValueError("sample_weight times class_weight needs a positive, finite sum.")
        return weighted

    def _class_weights(self, n_outputs: int) -> list[Any]:
        if isinstance(self.class_weight, str):
            return [self.class_weight] * n_outputs
        given = [self.class_weight] if isinstance(self.class_weight, Mapping) else self.class_weight
        sound = all(isinstance(own, Mapping) or own == "balanced" for own in given)
        if not sound or len(given) != n_outputs:
            raise ValueError(f"class_weight must have a dict for each of {n_outputs} outputs.")
        return given

    @property
    def tree_(self) -> Tree:
        """The nodes, as arrays."""
        require_fitted(self, "_nodes")
        return Tree(self._nodes)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the decrease in impurity."""
        return self.tree_.compute_feature_importances()

    def get_depth(self) -> int:
        """The most cuts on the way to a leaf."""
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        return self.tree_.n_leaves

    def apply(self, X: MatrixLike, check_input: bool = True) -> Array:
        """The number of each row's leaf. `check_input=False` skips the search for infinity."""
        tree = self.tree_
        X = apply_categories(X, self, self.categories_)
        return tree.leaves(X, self.n_jobs, check=bool(check_input))

    def decision_path(self, X: MatrixLike, check_input: bool = True) -> Any:
        """A sparse matrix that marks the nodes that each row passes through."""
        return self.tree_.paths_to(self.apply(X, check_input))

    def predict(self, X: MatrixLike, check_input: bool = True) -> Array:
        """The class with the most weight in each row's leaf."""
        leaves, value = self.apply(X, check_input), self.tree_.value
        if len(leaves) < len(value):
            return self._winners(value.take(leaves, axis=0))
        return self._winners(value).take(leaves, axis=0)

    def _winners(self, shares: Floats) -> Array:
        places = shares.argmax(axis=2)
        if self.n_outputs_ == 1:
            return np.take(self.classes_, places[:, 0])
        return np.column_stack([*map(np.take, self.classes_, places.T)])

    def predict_proba(self, X: MatrixLike, check_input: bool = True) -> Any:
        """The classes' shares of the weight in each row's leaf; a list, for several outputs."""
        shares = self.tree_.value.take(self.apply(X, check_input), axis=0)
        if self.n_outputs_ == 1:
            return shares[:, 0]
        return [shares[:, output, :size] for output, size in enumerate(self.tree_.n_classes)]

    def predict_log_proba(self, X: MatrixLike) -> Any:
        """The logarithms of `predict_proba`."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return np.log(shares) if self.n_outputs_ == 1 else [np.log(own) for own in shares]

    def cost_complexity_pruning_path(
        self, X: MatrixLike, y: Any, sample_weight: Any = None
    ) -> Bunch:
        """The `ccp_alphas` at which the full tree is pruned, and its leaves' `impurities` then."""
        full = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities = pruning_path(full.tree_)
        return Bunch(ccp_alphas=alphas, impurities=impurities)
