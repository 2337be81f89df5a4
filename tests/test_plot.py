"""What the pictures show is what the models hold."""

import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastsvm
from fastsvm import plot
from tests.helpers import clusters

X, y = clusters(d=2, gap=2)


@pytest.fixture
def ax():
    return Figure().add_subplot()


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def searched(model):
    return GridSearchCV(make_pipeline("passthrough", scaled(model)), {}, cv=2)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("wrap", [None, scaled, searched])
def test_the_lines_are_the_boundary_and_margins_and_the_rings_are_the_vectors(ax, wrap):
    svc = fastsvm.SVC()
    model = (wrap(svc) if wrap else svc).fit(10 * X, y)
    if wrap is searched:
        svc = model.best_estimator_[-1][-1]
    plot.decision_boundary(model, 10 * X, y, ax=ax)
    contours = [drawn for drawn in ax.collections if isinstance(drawn, ContourSet)]
    lines = [
        line for drawn in contours for line in zip(drawn.levels, drawn.get_paths(), strict=True)
    ]
    assert [level for level, _ in lines] == [0, -1, 1]
    for level, path in lines:
        assert_allclose(model.decision_function(path.vertices), level, atol=0.01)
    rings = ax.collections[-1].get_offsets().data
    assert_array_equal(np.sort(rings, axis=0), np.sort(10 * X[svc.support_], axis=0))


def test_rows_other_than_the_training_rows_get_no_rings_behind_a_scaler(ax):
    frame = pd.DataFrame(X, columns=["a", "b"])
    plot.decision_boundary(scaled(fastsvm.SVC()).fit(frame, y), frame[::-1], resolution=9, ax=ax)
    assert legend(ax) == ["0", "1", "boundary", "margin"]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "b")


def test_an_outlier_detector_has_two_regions(ax):
    plot.decision_boundary(fastsvm.OneClassSVM().fit(X), sp.csr_array(X), resolution=9, ax=ax)
    assert legend(ax) == ["-1", "1", "boundary", "support vector"]


def test_labels_are_drawn_as_text(ax):
    labels = np.array([r"$\frac$", "_b"])[y]
    plot.decision_boundary(fastsvm.GaussianNB().fit(X, labels), X, labels, resolution=9, ax=ax)
    ax.figure.savefig(io.BytesIO())
    assert legend(ax) == [r"\$\frac\$", "_b"]


def test_what_cannot_be_drawn_is_refused(ax):
    model, several = fastsvm.SVC().fit(X, y), fastsvm.OneVsRestClassifier(fastsvm.SVC())
    for arguments, cause in [
        ((model, np.eye(3)), "two columns"),
        ((model, sp.csr_array((10**5, 10**8))), "two columns"),
        ((model, X[:0]), "two columns"),
        ((model, X, y[1:]), "inconsistent"),
        ((fastsvm.SVC(), X), "not fitted"),
        ((fastsvm.SVR().fit(X, y), X), "needs a classifier"),
        ((several.fit(X, X > 0), X), "one label"),
    ]:
        with pytest.raises(ValueError, match=cause):
            plot.decision_boundary(*arguments, resolution=9, ax=ax)
    with pytest.raises(ValueError, match="resolution"):
        plot.decision_boundary(model, X, resolution=1, ax=ax)
    with pytest.raises(ValueError, match="fitted search"):
        plot.search_heatmap(fastsvm.SVCCV(), ax=ax)
    with pytest.raises(ValueError, match="3 classes"):
        plot.confusion_matrix(np.eye(2), "abc", ax=ax)


def test_the_heat_map_has_a_row_for_each_c(ax):
    search = fastsvm.SVCCV(Cs=[0.01, 1, 9], gammas=[0.1, 50]).fit(X, y)
    table, results = plot.search_heatmap(search, ax=ax).images[0].get_array(), search.cv_results_
    for setting, score in zip(results["params"], results["mean_test_score"], strict=True):
        assert table[[0.01, 1, 9].index(setting["C"]), [0.1, 50].index(setting["gamma"])] == score


def test_the_heat_map_orders_numbers_that_are_mixed_with_words(ax):
    search = GridSearchCV(fastsvm.SVC(), {"C": [1], "gamma": ["scale", 10, 2, 1e-5]}, cv=2)
    table = plot.search_heatmap(search.fit(X, y), ax=ax).images[0].get_array()
    assert [text.get_text() for text in ax.get_xticklabels()] == ["1e-05", "2", "10", "scale"]
    assert_array_equal(table[0], search.cv_results_["mean_test_score"][::-1])


def test_the_learning_curve_ends_at_the_score_on_all_rows(ax):
    split = [(np.arange(60), np.arange(60, 90))]
    held_out = plot.learning_curve(fastsvm.SVC(), X, y, cv=split, ax=ax).lines[1].get_ydata()
    assert held_out[-1] == fastsvm.SVC().fit(X[:60], y[:60]).score(X[60:], y[60:])


@pytest.mark.parametrize("wrap", [None, scaled, searched])
def test_the_tree_shows_its_counts_and_the_names_of_columns(ax, wrap):
    model, frame = fastsvm.DecisionTreeClassifier(), pd.DataFrame(X, columns=["age", "age too"])
    plot.tree((wrap(model) if wrap else model).fit(frame, y), ax=ax)
    (root,) = [text.get_text() for text in ax.texts if "value = [45, 45]" in text.get_text()]
    assert root.startswith("age")


@pytest.mark.parametrize("corner", [12345, 0.25])
def test_the_confusion_matrix_shows_counts_or_weights(ax, corner):
    plot.confusion_matrix([[corner, 1], [0, 7]], "ab", ax=ax)
    assert [text.get_text() for text in ax.texts] == [str(corner), "1", "0", "7"]
