"""What the pictures show is what the models hold."""

import io

import numpy as np
import pytest
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastsvm
from fastsvm import plot
from tests.helpers import clusters

X, y = clusters(d=2, gap=2)


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.mark.parametrize("scaled", [False, True])
def test_the_lines_are_the_boundary_and_margins_and_the_rings_are_the_vectors(ax, scaled):
    svc = fastsvm.SVC()
    model = (make_pipeline(StandardScaler(), svc) if scaled else svc).fit(10 * X, y)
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


def test_labels_are_drawn_as_text(ax):
    labels = np.array([r"$\frac$", "b"])[y]
    plot.decision_boundary(fastsvm.GaussianNB().fit(X, labels), X, labels, resolution=9, ax=ax)
    ax.figure.savefig(io.BytesIO())
    assert len(ax.get_legend().get_texts()) == 2
    with pytest.raises(ValueError, match="two columns"):
        plot.decision_boundary(fastsvm.SVC(), np.eye(3), ax=ax)


def test_the_heat_map_has_a_row_for_each_c(ax):
    search = fastsvm.SVCCV(Cs=[0.01, 1, 9], gammas=[0.1, 50]).fit(X, y)
    table, results = plot.search_heatmap(search, ax=ax).images[0].get_array(), search.cv_results_
    for setting, score in zip(results["params"], results["mean_test_score"], strict=True):
        assert table[[0.01, 1, 9].index(setting["C"]), [0.1, 50].index(setting["gamma"])] == score


def test_the_learning_curve_ends_at_the_score_on_all_rows(ax):
    split = [(np.arange(60), np.arange(60, 90))]
    held_out = plot.learning_curve(fastsvm.SVC(), X, y, cv=split, ax=ax).lines[1].get_ydata()
    assert held_out[-1] == fastsvm.SVC().fit(X[:60], y[:60]).score(X[60:], y[60:])


def test_the_tree_and_the_confusion_matrix_show_their_counts(ax):
    plot.tree(fastsvm.DecisionTreeClassifier().fit(X, y), ax=ax)
    assert any("value = [45, 45]" in text.get_text() for text in ax.texts)
    drawn = plot.confusion_matrix([[5, 1], [0, 7]], "ab", ax=Figure().add_subplot())
    assert [text.get_text() for text in drawn.texts] == ["5", "1", "0", "7"]
