"""Model files of LIBSVM and LIBLINEAR, against the libraries themselves."""

import ctypes
import io
import shutil
import subprocess

import numpy as np
import pytest
import scipy.sparse as sp
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fastsvm
from bench.workloads import data_path
from fastsvm.cli import main
from tests.fuzzing import mutants
from tests.helpers import clusters, scores


def data(k, first=0):
    """Labels that do not first appear in order, and a row of zeros."""
    X, y = clusters(120, 5, k, gap=2)
    X[-1] = 0
    return sp.csr_matrix(X), np.roll([7, -2, 30, 4][:k], first)[y].astype(float)


@pytest.fixture(autouse=True)
def seeded_c():
    """Both libraries draw from C's `rand`, whose state would depend on the tests before."""
    ctypes.CDLL(None).srand(1)


@pytest.fixture
def libsvm():
    return pytest.importorskip("libsvm.svmutil")


def libsvm_labels(libsvm, model, X):
    """By the C function, since the Python one overruns its buffer on ν-SVC with many classes."""
    return [libsvm.libsvm.svm_predict(model, libsvm.gen_svm_nodearray(x)[0]) for x in X.toarray()]


@pytest.fixture
def liblinear():
    return pytest.importorskip("liblinear.liblinearutil")


@pytest.mark.parametrize(("k", "first"), [(2, 0), (2, 1), (4, 0)])
@pytest.mark.parametrize(
    "flags", ["-t 0", "-t 1 -r 1", "-t 3", "-s 1", "-s 2", "-s 3", "-s 4", "-b 1"]
)
def test_libsvms_models_predict_alike_here_and_after_export(tmp_path, libsvm, k, first, flags):
    (X, y), path = data(k, first), str(tmp_path / "model")
    libsvm.svm_save_model(path, libsvm.svm_train(y, X, f"-q {flags}"))
    ours = fastsvm.load_libsvm_model(path)
    X = X + sp.csr_matrix(np.random.default_rng(0).normal(size=X.shape))
    for _ in range(2):
        theirs = libsvm.svm_load_model(path)
        if "-b" not in flags:
            assert_allclose(ours.predict(X), libsvm_labels(libsvm, theirs, X), atol=1e-9)
        else:
            labels, _, values = libsvm.svm_predict(y, X, theirs, "-q -b 1")
            assert_array_equal(ours.predict(X), labels)
            order = [theirs.get_labels().index(label) for label in ours.classes_]
            assert_allclose(ours.predict_proba(X), np.array(values)[:, order], atol=5e-3)
        fastsvm.save_libsvm_model(ours, path)


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize(
    "model",
    [
        fastsvm.SVC(break_ties=False),
        fastsvm.NuSVC(kernel="poly", coef0=1, break_ties=False),
        fastsvm.SVR(kernel="linear"),
        fastsvm.NuSVR(),
        fastsvm.OneClassSVM(),
        fastsvm.SVCCV(Cs=2, gammas=2, break_ties=False),
    ],
    ids=repr,
)
def test_libsvm_agrees_with_our_exports(tmp_path, libsvm, k, model):
    (X, y), path = data(k), str(tmp_path / "model")
    fastsvm.save_libsvm_model(model := clone(model).fit(X.toarray(), y), path)
    labels = libsvm_labels(libsvm, libsvm.svm_load_model(path), 1.1 * X)
    assert_allclose(model.predict(1.1 * X), labels, atol=1e-9)
    assert_allclose(scores(fastsvm.load_libsvm_model(path), X), scores(model, X), atol=1e-10)


def test_a_precomputed_kernel_goes_both_ways():
    X, y = clusters(k=3)
    model = fastsvm.SVC(kernel="precomputed").fit(K := X @ X.T, y)
    fastsvm.save_libsvm_model(model, file := io.StringIO())
    again = fastsvm.load_libsvm_model(io.StringIO(file.getvalue()), n_features=len(K))
    assert_allclose(again.decision_function(K), model.decision_function(K))


def test_columns_that_the_model_never_saw_count_in_its_distances():
    X, y = clusters()
    model = fastsvm.SVC(gamma=0.3).fit(np.column_stack([X, 0 * y]), y)
    fastsvm.save_libsvm_model(model, file := io.BytesIO())
    again, wider = fastsvm.load_libsvm_model(io.BytesIO(file.getvalue()), n_features=5), np.c_[X, y]
    assert_allclose(again.decision_function(wider), model.decision_function(wider))
    with pytest.raises(ValueError, match="uses 4 columns"):
        fastsvm.load_libsvm_model(io.BytesIO(file.getvalue()), n_features=3)


@pytest.mark.parametrize(("k", "first"), [(2, 0), (2, 1), (4, 0)])
@pytest.mark.parametrize(
    "flags", [*(f"-s {s}" for s in (0, 1, 3, 4, 5, 6, 11, 13, 21)), "-s 7 -B 3"]
)
def test_liblinears_models_predict_alike_here_and_after_export(
    tmp_path, liblinear, k, first, flags
):
    (X, y), path = data(k, first), str(tmp_path / "model")
    liblinear.save_model(path, liblinear.train(y, X, f"-q {flags}"))
    ours = fastsvm.load_liblinear_model(path)
    X = 1.1 * X
    for _ in range(2):
        theirs = liblinear.load_model(path)
        assert theirs.is_probability_model() == hasattr(ours, "predict_proba")
        assert_allclose(ours.predict(X), liblinear.predict(y, X, theirs, "-q")[0], atol=1e-9)
        if theirs.is_probability_model():
            order = [theirs.get_labels().index(label) for label in ours.classes_]
            chances = np.array(liblinear.predict(y, X, theirs, "-q -b 1")[2])
            assert_allclose(ours.predict_proba(X), chances[:, order])
        fastsvm.save_liblinear_model(ours, path)


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize(
    "model",
    [
        fastsvm.LinearSVC(),
        fastsvm.LinearSVR(),
        fastsvm.LogisticRegression(),
        fastsvm.Perceptron(fit_intercept=False),
        fastsvm.OneVsRestClassifier(fastsvm.LogisticRegression()),
    ],
    ids=repr,
)
def test_liblinear_agrees_with_our_exports(tmp_path, liblinear, k, model):
    (X, y), path = data(k), str(tmp_path / "model")
    fastsvm.save_liblinear_model(model := clone(model).fit(X, y), path)
    theirs = liblinear.load_model(path)
    assert_allclose(model.predict(X), liblinear.predict(y, X, theirs, "-q")[0], atol=1e-9)
    if theirs.is_probability_model():
        chances = np.sort(liblinear.predict(y, X, theirs, "-q -b 1")[2])
        assert_allclose(np.sort(model.predict_proba(X)), chances)


def test_what_a_format_cannot_hold_is_refused(tmp_path):
    X, y = clusters()
    for save, model, cause in [
        (fastsvm.save_libsvm_model, fastsvm.SVC().fit(X, np.array(["a", "b"])[y]), "integers"),
        (fastsvm.save_libsvm_model, fastsvm.SVC(kernel=np.inner).fit(X, y), "built-in kernel"),
        (fastsvm.save_libsvm_model, fastsvm.SVC(), "not fitted"),
        (fastsvm.save_liblinear_model, fastsvm.SVC().fit(X, y), "one linear model"),
    ]:
        with pytest.raises(ValueError, match=cause):
            save(model, tmp_path / "model")
    assert not list(tmp_path.iterdir())


FORMATS = {
    "libsvm": (fastsvm.SVC(probability=True), fastsvm.save_libsvm_model, fastsvm.load_libsvm_model),
    "liblinear": (fastsvm.LinearSVC(), fastsvm.save_liblinear_model, fastsvm.load_liblinear_model),
}


@pytest.mark.parametrize("form", FORMATS)
def test_a_damaged_model_is_refused_or_still_predicts(form):
    model, save, load = FORMATS[form]
    save(clone(model).fit(*clusters(15, 2, 3)), file := io.BytesIO())
    with pytest.raises(ValueError, match="lines should follow"):
        load(io.BytesIO(b"".join(file.getvalue().splitlines(keepends=True)[:-1])))
    for text in mutants(file.getvalue(), 400):
        try:
            damaged = load(io.BytesIO(text))
            with np.errstate(over="ignore"):
                labels = damaged.predict(sp.csr_array((2, damaged.n_features_in_)))
        except ValueError:
            continue
        assert labels.shape == (2,)


def test_every_real_model_predicts_as_its_own_program_did(real_data):
    files = {"abalone": "abalone_scale_head300", "heart": "heart_scale", "iris": "iris.scale"}
    paths = sorted(data_path("formats/models").glob("*.model"))
    assert paths
    for path in paths:
        model = FORMATS[path.suffixes[0][1:]][2](path)
        if (answers := path.with_suffix(".pred")).exists():
            X = fastsvm.load_svmlight_file(data_path(f"formats/{files[path.name.split('_')[0]]}"))[
                0
            ]
            table = np.loadtxt(answers, comments="labels", ndmin=2)
            assert_allclose(model.predict(X), table[:, 0], rtol=1e-9)
            if table.shape[1] > 1:
                assert_allclose(model.predict_proba(X), table[:, 1:], atol=2e-3)


def both_programs(*arguments):
    """What LIBSVM's program and ours print; OUT stands for a file of each one's own."""
    theirs, ours = ([str(a).replace("OUT", name) for a in arguments] for name in ("theirs", "ours"))
    result = CliRunner().invoke(main, ours)
    assert result.exit_code == 0, result.output
    return subprocess.run(theirs, capture_output=True, text=True, check=True).stdout, result.stdout


def figures(output):
    parts = [part.split(" = ") for line in output.splitlines() for part in line.split(", ")]
    return [
        (p[0], pytest.approx(float(p[1]), 1e-3, 1e-3)) for p in parts if p[1:] and "#" not in p[0]
    ]


@pytest.mark.skipif(not shutil.which("svm-train"), reason="LIBSVM's programs are not installed")
@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize(
    "flags", ["", "-c 5 -w-2 3 -t 1 -d 2 -r 1", "-s 1", "-s 2", "-s 3", "-s 4", "-t 4"]
)
def test_svm_train_and_svm_predict_stand_in_for_libsvms(tmp_path, monkeypatch, k, flags):
    monkeypatch.chdir(tmp_path)
    X, y = data(k)
    train, test = X[:, :4], 1.1 * X
    if given := flags == "-t 4":
        train = test = np.column_stack([np.arange(len(y)) + 1, (X @ X.T).toarray() + 1])
    fastsvm.dump_svmlight_file(train, y, "train", zero_based=given)
    fastsvm.dump_svmlight_file(test, y, "test", zero_based=given)
    theirs, ours = both_programs("svm-train", "-e", "1e-6", *flags.split(), "train", "OUT.model")
    assert [(name, value.expected) for name, value in figures(ours)] == figures(theirs)
    predictions = []
    for model in ("theirs.model", "ours.model"):
        theirs, ours = both_programs("svm-predict", "test", model, "OUT.labels")
        assert ours == theirs
        predictions += [np.loadtxt("theirs.labels"), np.loadtxt("ours.labels")]
    assert_allclose(predictions, [predictions[0]] * 4, atol=1e-3)


def test_svm_train_cross_validates_and_fits_probabilities(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = data(3)
    fastsvm.dump_svmlight_file(X, y, "data")

    def run(line):
        return CliRunner().invoke(main, line.split()).output

    start, _, accuracy = run("svm-train -v 5 data").partition(" = ")
    assert start == "Cross Validation Accuracy"
    assert 50 < float(accuracy.strip("%\n")) < 100 * fastsvm.SVC(gamma=0.2).fit(X, y).score(X, y)
    assert run("svm-train -q data") == ""
    assert "does not support probability" in run("svm-predict -b 1 data data.model out")
    assert "sigma=" in run("svm-train -s 3 -b 1 data")
    assert "sigma=" in run("svm-predict -b 1 data data.model out")
    run("svm-train -b 1 data")
    run("svm-predict -b 1 data data.model out")
    assert (tmp_path / "out").read_text().startswith("labels 7 -2 30\n")
    table = np.loadtxt("out", skiprows=1)
    assert_array_equal(table[:, 0], y[table[:, 1:].argmax(axis=1)])
