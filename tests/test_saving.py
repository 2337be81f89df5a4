"""`save` and `load`."""

import io
import json
import pickle
import re
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context, preprocessing
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

import fastsvm
from tests.estimators import answers
from tests.fuzzing import mutant_models, mutants
from tests.saved_models import FOLDER, LABELS, NUMBERS, SAMPLES, TABLE, fitted


def saved(model):
    fastsvm.save(model, file := io.BytesIO())
    return file.getvalue()


def loaded(content):
    return fastsvm.load(io.BytesIO(content))


def unpacked(content):
    with np.load(io.BytesIO(content)) as file:
        return json.loads(file["header.json"]), [file[str(k)] for k in range(len(file) - 1)]


def packed(header, arrays):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("header.json", json.dumps(header))
        for k, array in enumerate(arrays):
            with archive.open(f"{k}.npy", "w") as member:
                np.lib.format.write_array(member, np.asarray(array), version=(2, 0))
    return file.getvalue()


def assert_same_outputs(model, other, X):
    expected, found = answers(model, X), answers(other, X)
    assert expected.keys() == found.keys() != set()
    for method in expected:
        assert_array_equal(found[method], expected[method], strict=True)


@pytest.mark.parametrize("name", SAMPLES)
def test_every_model_comes_back_to_the_bit(name):
    again = loaded(content := saved(model := fitted(name)))
    assert (type(again), repr(again)) == (type(model), repr(model))
    assert_same_outputs(model, again, SAMPLES[name][1])
    assert saved(model) == content
    if hasattr(model, "partial_fit") and SAMPLES[name][1] is NUMBERS:
        for each in (model, again):
            each.partial_fit(NUMBERS[::-1], LABELS)
        assert_same_outputs(model, again, NUMBERS)


@pytest.mark.parametrize("name", SAMPLES)
def test_files_of_format_version_1_still_open(name):
    path = FOLDER / f"{name}.v1.fastsvm"
    found = answers(fastsvm.load(path), SAMPLES[name][1])
    for method, expected in json.loads(path.with_suffix(".json").read_text()).items():
        same = assert_allclose if found[method].dtype.kind == "f" else assert_array_equal
        same(found[method][:4], expected, **{"atol": 1e-5} if same is assert_allclose else {})


@pytest.mark.parametrize(
    "model",
    [
        fastsvm.SVC(C=np.float32(2), max_time=np.inf, random_state=np.random.RandomState(1)),
        fastsvm.SVCCV(Cs=np.array([1, 2]), gammas=range(1, 3), cv=KFold(2)),
        fastsvm.OneVsOneClassifier(make_pipeline(preprocessing.RobustScaler(), fastsvm.SVC())),
        make_pipeline(preprocessing.OneHotEncoder(), "passthrough", fastsvm.LinearSVC()),
        make_pipeline(preprocessing.OrdinalEncoder(), fastsvm.CategoricalNB()),
        make_pipeline(preprocessing.MinMaxScaler(), preprocessing.Normalizer(), fastsvm.SVC()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_unusual_parameters_and_scikit_learns_steps(model):
    assert_same_outputs(model.fit(NUMBERS, LABELS), loaded(saved(model)), NUMBERS)


@pytest.mark.parametrize(
    ("model", "X", "y"),
    [
        (fastsvm.OneVsRestClassifier(fastsvm.CategoricalNB()), TABLE[["soil"]], LABELS),
        (
            fastsvm.OneVsOneClassifier(fastsvm.SVC(kernel="precomputed")),
            NUMBERS @ NUMBERS.T,
            LABELS,
        ),
        (fastsvm.OneVsRestClassifier(fastsvm.MultinomialNB()), NUMBERS, NUMBERS > [1, 0, 9]),
        (fastsvm.DecisionTreeClassifier(), NUMBERS, np.column_stack([LABELS, LABELS[::-1]])),
        (fastsvm.SVR(epsilon=9), NUMBERS, NUMBERS[:, 0]),
    ],
    ids=["categories", "pairwise", "multi-label", "multi-output", "no vectors"],
)
def test_unusual_inputs_and_targets(model, X, y):
    assert_same_outputs(model.fit(X, y), loaded(saved(model)), X)


@pytest.mark.parametrize(
    "convert", [pd.Series, pd.Index, lambda items: dict.fromkeys(items).keys()]
)
def test_a_vocabulary_may_be_any_list_of_terms(convert):
    model = fastsvm.CountVectorizer(vocabulary=convert(["bb", "aa"])).fit(["aa"])
    again = loaded(saved(model))
    assert again.vocabulary == ("bb", "aa")
    assert again.fit_transform(["aa bb aa"]).toarray().tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("model", "X"),
    [
        (fastsvm.SVCCV(Cs=pd.Series([1, 2]), gammas=pd.Index([0.5]), cv=2), NUMBERS),
        (fastsvm.GaussianNB(priors=pd.Series(LABELS).value_counts(normalize=True)), NUMBERS),
        (fastsvm.DecisionTreeClassifier(categorical_features=pd.Index(["soil"])), TABLE[["soil"]]),
    ],
    ids=["grid", "priors", "columns"],
)
def test_parameters_from_pandas_still_serve_after_loading(model, X):
    again = loaded(saved(model.fit(X, LABELS)))
    assert_same_outputs(model, again, X)
    assert_same_outputs(model, again.fit(X, LABELS), X)


def test_a_model_with_requests_for_metadata_can_be_saved():
    with config_context(enable_metadata_routing=True):
        scaler = preprocessing.StandardScaler().set_fit_request(sample_weight=False)
        model = make_pipeline(scaler, fastsvm.SVC().set_fit_request(sample_weight=True))
        model.fit(NUMBERS, LABELS, sample_weight=np.arange(len(LABELS)))
        assert_same_outputs(model, loaded(saved(model)), NUMBERS)
        assert model[-1].get_metadata_routing().consumes("fit", ["sample_weight"])


@pytest.mark.parametrize("name", ["model", "model.gz", "model.xz"])
def test_a_path_may_be_compressed(tmp_path, name):
    fastsvm.save(model := fitted("SVC"), tmp_path / name)
    assert_same_outputs(model, fastsvm.load(tmp_path / name), NUMBERS)


def test_code_is_neither_saved_nor_loaded(tmp_path):
    (path := tmp_path / "model").write_bytes(b"old")
    with pytest.raises(ValueError, match=r"SVC\.kernel holds a function"):
        fastsvm.save(fastsvm.SVC(kernel=np.inner).fit(NUMBERS, LABELS), path)
    with pytest.raises(ValueError, match="not fitted"):
        fastsvm.save(fastsvm.SVC(), path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
    with pytest.raises(ValueError, match="pickle"):
        loaded(pickle.dumps(fitted("SVC")))
    header, arrays = unpacked(saved(fitted("SVC")))
    with pytest.raises(ValueError, match="cannot be loaded"):
        loaded(packed(header, [np.array([print]), *arrays[1:]]))
    with pytest.raises(ValueError, match="'Popen', which is not a class"):
        loaded(packed(header | {"model": {"class": "Popen", "state": {}}}, []))


def test_a_newer_file_says_so_and_an_older_one_gets_new_defaults():
    header, arrays = unpacked(saved(fitted("SVC")))
    with pytest.raises(ValueError, match=r"format version 2.*Upgrade"):
        loaded(packed(header | {"version": 2}, arrays))
    del header["model"]["state"]["tol"]
    assert loaded(packed(header, arrays)).tol == fastsvm.SVC().tol


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "LinearSVC", "MultinomialNB", "standardised"])
def test_classes_that_do_not_match_the_scores_are_refused(name):
    header, arrays = unpacked(saved(fitted(name)))
    arrays = [a.repeat(2) if a.dtype.kind == "U" else a for a in arrays]
    with pytest.raises(ValueError, match="cannot be loaded"):
        loaded(packed(header, arrays))


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("TokenFeatures", lambda model: model.set_params(prefixes=0)),
        ("CategoricalNB", lambda model: vars(model).update(categories_={4: ["clay", "sand"]})),
        ("CategoricalNB", lambda model: model.feature_names_in_.fill(3)),
        ("DecisionTreeClassifier", lambda model: model.tree_.category_starts.fill(9)),
        ("max-abs", lambda model: model[1].scale_.fill(0)),
        ("table", lambda model: model[0].scales_.fill(0)),
    ],
)
def test_faults_that_a_row_of_zeros_would_miss_are_found(name, damage):
    damage(model := fitted(name))
    with pytest.raises(ValueError, match="could not be loaded again"):
        saved(model)


@pytest.mark.parametrize(
    "array",
    [np.eye(3, 2, order="F"), np.eye(4)[::2], np.zeros((0, 2)), np.array(1), np.ones(2, ">f4")],
)
def test_an_array_of_any_layout_comes_back(array):
    (model := fitted("LinearSVC")).extra_ = array
    assert_array_equal(loaded(content := saved(model)).extra_, array)
    assert_array_equal(unpacked(content)[1][-1], array, strict=True)


def test_a_truncated_or_damaged_file_is_refused_or_unharmed():
    content = saved(model := fitted("LinearSVC"))
    for size in range(4, len(content), 37):
        with pytest.raises(ValueError, match="truncated or damaged"):
            loaded(content[:size])
    for damaged in mutants(content, 300):
        try:
            again = loaded(damaged)
        except ValueError:
            continue
        assert_same_outputs(model, again, NUMBERS)


@pytest.mark.parametrize("name", SAMPLES)
def test_inconsistent_state_is_a_value_error_at_load_and_never_a_crash(name):
    n_refused = 0
    for header, arrays in mutant_models(*unpacked(saved(fitted(name))), 25):
        try:
            model = loaded(packed(header, arrays))
        except ValueError:
            n_refused += 1
            continue
        try:
            with warnings.catch_warnings(action="ignore"):
                answers(model, SAMPLES[name][1])
        except ValueError as error:  # the change may have made a sound model of other columns
            if not re.search("must hold categories like|has no column", str(error)):
                raise
    assert n_refused
