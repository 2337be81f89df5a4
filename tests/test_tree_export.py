"""Trees as text, rules and graphs."""

import inspect
import io
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from matplotlib.figure import Figure

from fastsvm import tree
from fastsvm.tree import DecisionTreeClassifier, export_graphviz, export_rules, export_text
from tests.helpers import clusters


@pytest.fixture(scope="module")
def twins():
    """Ours and scikit-learn's, with the same nodes."""
    X, y = clusters(600, k=3)
    X, weights = X.astype(np.float32), np.random.default_rng(0).integers(1, 50, 600)
    kinds = DecisionTreeClassifier, sklearn.tree.DecisionTreeClassifier
    return [kind(max_depth=3, min_samples_leaf=20).fit(X, y, weights) for kind in kinds]


@pytest.mark.parametrize("name", ["export_text", "export_graphviz", "plot_tree"])
def test_scikit_learns_arguments(name):
    ours, theirs = (inspect.signature(getattr(m, name)).parameters for m in (tree, sklearn.tree))
    assert {k: p.default for k, p in ours.items()} == {k: p.default for k, p in theirs.items()}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_depth": 1, "spacing": 1, "decimals": 4},
        {"show_weights": True, "feature_names": list("abcd"), "class_names": list("xyz")},
    ],
)
def test_text_is_scikit_learns(twins, options):
    assert export_text(twins[0], **options) == sklearn.tree.export_text(twins[1], **options)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"filled": True, "rounded": True, "class_names": True, "node_ids": True, "label": "root"},
        {"max_depth": 1, "filled": True, "leaves_parallel": True, "rotate": True},
        {"max_depth": 0, "impurity": False, "label": "none", "fontname": "sans"},
        {"proportion": True, "precision": 2, "class_names": list("xyz")},
        {"special_characters": True, "feature_names": list("abcd")},
    ],
)
def test_graphs_are_scikit_learns(twins, options):
    want = sklearn.tree.export_graphviz(twins[1], **options)
    got = export_graphviz(twins[0], **options)
    assert re.sub(r"(\d)\.0\b", r"\1", got) == re.sub(r"(\d)\.0\b", r"\1", want)


def test_a_graph_goes_to_a_path_or_an_open_file(twins, tmp_path):
    file, path = io.StringIO(), tmp_path / "tree.dot"
    assert export_graphviz(twins[0], file) is export_graphviz(twins[0], path) is None
    assert file.getvalue() == path.read_text() == export_graphviz(twins[0])


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
@pytest.mark.parametrize("special", [False, True])
def test_names_stay_text_in_a_graph(special):
    name, label = 'a"]; x -> y [\\N <b>&amp; é\\', "two\nlines"
    model = DecisionTreeClassifier().fit(pd.DataFrame({name: ['<"', "b", "b"]}), [label, "z", "z"])
    graph = export_graphviz(model, class_names=model.classes_, special_characters=special)
    drawn = subprocess.run(["dot", "-Tsvg"], input=graph.encode(), capture_output=True, check=True)
    texts = [e.text for e in ElementTree.fromstring(drawn.stdout).findall(".//{*}text")]
    assert texts[0] == f"{name} is '<\"'"
    assert "class = two\\nlines" in texts


def test_plot_tree_draws_boxes_that_do_not_overlap(twins):
    ax = Figure().subplots()
    *boxes, yes, no = tree.plot_tree(twins[0], ax=ax, filled=True, feature_names=["$\\bad$"] * 4)
    ax.figure.savefig(io.BytesIO())
    assert (yes.get_text().strip(), no.get_text().strip()) == ("True", "False")
    assert yes.get_position() < no.get_position()
    assert len(boxes) == twins[0].tree_.node_count
    extents = [box.get_bbox_patch().get_window_extent() for box in boxes]
    assert all(extent.count_overlaps(extents) == 1 for extent in extents)
    assert tree.plot_tree(twins[0], ax=ax, max_depth=0)[1].get_text() == "(...)"


def test_rules_join_the_cuts_on_a_column():
    X = pd.DataFrame({"size": [1, 2, 3, 4, 5, 6, 7, np.nan]})
    model = DecisionTreeClassifier().fit(X, list("aabbcccc"))
    assert export_rules(model).splitlines() == [
        "if size <= 2.5 then a (100% of 2)",
        "if 2.5 < size <= 4.5 then b (100% of 2)",
        "if (size > 4.5 or missing) then c (100% of 4)",
    ]
    assert export_rules(model, max_depth=0) == "if true then c (50% of 8)\n"
    assert export_rules(model.fit(X, list("aaaaaaab"))).splitlines() == [
        "if size is not missing then a (100% of 7)",
        "if size is missing then b (100% of 1)",
    ]
    model.fit(pd.DataFrame({"x": [*"pqrrr", *["s t"] * 4]}), list("aabbbcccc"))
    assert export_rules(model).splitlines() == [
        "if x is 's t' then c (100% of 4)",
        "if x in {p, q} then a (100% of 2)",
        "if x not in {p, q, 's t'} then b (100% of 3)",
    ]


def test_each_row_meets_the_rule_of_its_leaf_and_no_other():
    X, y = clusters(200, k=3)
    model = DecisionTreeClassifier().fit(X, y)
    rules = re.findall(r"if (.*) then", export_rules(model, feature_names=list("abcd")))
    met = np.array([pd.DataFrame(X, columns=list("abcd")).eval(rule) for rule in rules])
    leaves = np.flatnonzero(model.tree_.children_left < 0)
    assert (met == (model.apply(X) == leaves[:, None])).all()


def test_deep_trees_and_several_outputs_print():
    model = DecisionTreeClassifier().fit(np.arange(3000.0)[:, None], np.arange(3000) % 2)
    assert export_rules(model).count("\n") == 3000
    assert export_text(model, max_depth=None, spacing=1).count("class") == 3000
    assert export_graphviz(model).count("->") == 5998
    model.fit([[0], [1]], [["a", "c"], ["b", "c"]])
    assert "then a, c (100%, 100% of 1)" in export_rules(model)
    assert "class: b, c" in export_text(model)
    assert "value = [[1, 1], [2, 0]]" in export_graphviz(model, filled=True)


@pytest.mark.parametrize("export", [export_text, export_rules, export_graphviz])
def test_bad_arguments_are_named(twins, export):
    for name, value in (("feature_names", ["a"]), ("class_names", ["a"]), ("max_depth", -1)):
        with pytest.raises(ValueError, match=name):
            export(twins[0], **{name: value})
    with pytest.raises(ValueError, match="not fitted"):
        export(DecisionTreeClassifier())
