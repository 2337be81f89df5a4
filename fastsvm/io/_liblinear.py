"""LIBLINEAR's model files.

The body has a line for each column, and one more for the bias, with a weight for each score.
With two classes, the score is positive for the first label.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone, is_classifier
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils.validation import check_is_fitted

import fastsvm
from fastsvm._sparse import dense
from fastsvm._typing import Array, Floats
from fastsvm.io._header import Header, whole_labels, write_header
from fastsvm.io._lines import Reader, write_rows
from fastsvm.io._streams import File, name_of, reading, writing
from fastsvm.linear_model._base import LinearModel
from fastsvm.linear_model._ensemble import LinearEnsemble
from fastsvm.svm._coefficients import adopt

SOLVERS: dict[str, tuple[str, dict[str, Any]]] = {
    "L2R_LR": ("LogisticRegression", {}),
    "L2R_LR_DUAL": ("LogisticRegression", {}),
    "L1R_LR": ("LogisticRegression", {"l1_ratio": 1.0}),
    "L2R_L2LOSS_SVC_DUAL": ("LinearSVC", {}),
    "L2R_L2LOSS_SVC": ("LinearSVC", {}),
    "L2R_L1LOSS_SVC_DUAL": ("LinearSVC", {"loss": "hinge"}),
    "L1R_L2LOSS_SVC": ("LinearSVC", {"penalty": "l1"}),
    "MCSVM_CS": ("LinearSVC", {"multi_class": "crammer_singer"}),
    "L2R_L1LOSS_SVR_DUAL": ("LinearSVR", {}),
    "L2R_L2LOSS_SVR": ("LinearSVR", {"loss": "squared_epsilon_insensitive"}),
    "L2R_L2LOSS_SVR_DUAL": ("LinearSVR", {"loss": "squared_epsilon_insensitive"}),
    "ONECLASS_SVM": ("OneClassSVM", {"kernel": "linear"}),
}


def _fitted(blank: Any, coef: Floats, intercept: Floats, **attributes: Any) -> Any:
    model = clone(blank)
    vars(model).update(
        coef_=coef, intercept_=intercept, n_features_in_=coef.shape[-1], **attributes
    )
    return model


def _classifier(blank: Any, labels: Array, coef: Floats, intercept: Floats) -> Any:
    if len(labels) == 2:  # LIBLINEAR goes by the first score alone, even where it stores two
        coef, intercept = coef[:1].copy(), intercept[:1]
        if labels[0] < labels[1]:  # and gives a score of zero, as of an empty row, to the second
            coef, intercept = -coef, np.where(intercept, -intercept, np.finfo(float).tiny)
        return _fitted(blank, coef, intercept, classes_=np.sort(labels))
    if not hasattr(blank, "predict_proba"):
        return _fitted(blank, np.asfortranarray(coef), intercept, classes_=labels)
    model = fastsvm.OneVsRestClassifier(blank)
    model.classes_, model.multilabel_ = labels, False
    model.label_binarizer_ = LabelBinarizer(sparse_output=True).fit(labels)
    scores = range(len(labels))
    members = [_fitted(blank, coef[[k]], intercept[[k]], classes_=np.arange(2)) for k in scores]
    model._adopt(members, LinearEnsemble(members, n_jobs=None))
    return model


def load_liblinear_model(path: File) -> Any:
    """A fitted `LinearSVC`, `LinearSVR`, `LogisticRegression` or `OneClassSVM` from its file.

    LIBLINEAR's logistic regression of more than two classes is a `OneVsRestClassifier`. More than
    two `classes_` stay in the file's order, which settles ties.
    """
    with reading(path) as stream:
        header = Header(stream, name_of(path), first="solver_type", last="w")
        name, parameters = SOLVERS[solver := header.choice("solver_type", SOLVERS)]
        blank = getattr(fastsvm, name)(**parameters)
        n_scores = len(header.labels()) if is_classifier(blank) else 1
        if n_scores == 2 and solver != "MCSVM_CS":
            n_scores = 1
        reader = Reader(header.name, n_labels=n_scores, spaced=True, line=header.n_lines + 1)
        block = reader.read(stream)
    width, bias = header.wholes("nr_feature", least=1).item(), header.numbers("bias").item()
    biased = bias >= 0
    header.check_body(block, width + biased)
    if len(block.indices):
        raise header.error("there is an index:value among its weights")
    weights = block.labels.reshape(-1, n_scores).T
    coef = weights[:, :width]
    with np.errstate(over="ignore"):
        intercept = bias * weights[:, width] if biased else np.zeros(n_scores)
    if name == "OneClassSVM":
        adopt(blank, coef.copy(), np.ones((1, 1)), intercept - header.numbers("rho"), np.ones(1))
        return blank
    blank.set_params(fit_intercept=biased)
    if name == "LinearSVR":
        return _fitted(blank, coef[0], intercept)
    return _classifier(blank, header.labels(), coef, intercept)


def _solver(member: Any, n_scores: int) -> str:
    """The solver that is most like `member`'s, among those that predict as it does."""
    name, settings = type(member).__name__, member.get_params()
    if name == "LogisticRegression" and n_scores > 1:
        return "MCSVM_CS"  # LIBLINEAR has no softmax, and must not offer other probabilities
    if name not in ("LinearSVR", "LogisticRegression", "OneClassSVM"):
        name = "LinearSVC"
    alike = {
        solver: len(parameters)
        for solver, (kind, parameters) in SOLVERS.items()
        if kind == name
        and all(settings.get(key) == value for key, value in parameters.items())
        and (solver != "MCSVM_CS" or n_scores > 1)
    }
    return max(alike, key=alike.__getitem__)


def save_liblinear_model(model: Any, path: File) -> None:
    """Write a fitted linear model, or a `OneVsRestClassifier` of them, as LIBLINEAR's model file.

    Classes must be integers. The first column gets index 1.
    """
    check_is_fitted(model)
    wraps = isinstance(model, fastsvm.OneVsRestClassifier) and not model.multilabel_
    members = model.estimators_ if wraps else [model]
    one_class = isinstance(model, fastsvm.OneClassSVM) and model.kernel == "linear"
    if not one_class and not all(isinstance(member, LinearModel) for member in members):
        raise ValueError(f"A LIBLINEAR file holds one linear model, not {model!r}.")
    coef = np.vstack([dense(member.coef_, "coef_") for member in members])
    intercept = np.zeros(len(coef)) + np.hstack([member.intercept_ for member in members])
    biased = intercept.any() and not one_class
    fields = {"solver_type": _solver(members[0], len(coef) // len(members)), "nr_class": 2}
    if is_classifier(model):
        labels = whole_labels(model.classes_)
        fields |= {"nr_class": len(labels), "label": labels[::-1] if len(labels) == 2 else labels}
    fields |= {"nr_feature": coef.shape[1], "bias": 1 if biased else -1}
    fields |= {"rho": -intercept, "w": []} if one_class else {"w": []}
    weights = np.vstack([coef.T, intercept]) if biased else coef.T
    with writing(path) as stream:
        write_header(stream, fields)
        write_rows(stream, sp.csr_array((len(weights), 1)), weights, spaced=True)
