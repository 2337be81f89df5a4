"""LIBSVM data files: exact numbers, files as people save them, and faults."""

import io
import locale
import os
import re
import threading
from decimal import Decimal, localcontext

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.datasets
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import fastsvm.datasets
from bench.workloads import data_path
from fastsvm import dump_svmlight_file, iter_svmlight_file, load_svmlight_file, load_svmlight_files
from fastsvm.io import _lines
from tests.fuzzing import mutants
from tests.helpers import STORAGES, sparse_clusters

CLEAN = b"+1 1:.5 3:2\n-1\n-1 2:1e-3\n"


def read(text, **options):
    return load_svmlight_file(io.BytesIO(text), **options)


def written(X, y, **options):
    dump_svmlight_file(X, y, file := io.BytesIO(), **options)
    return file.getvalue()


def assert_same(ours, theirs):
    assert_array_equal(ours[0].toarray(), sp.csr_array(theirs[0]).toarray())
    assert [list(part) for part in ours[1:]] == [list(part) for part in theirs[1:]]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(_lines, "BLOCK_BYTES", 200)
    monkeypatch.setattr(_lines, "BLOCK_ENTRIES", 30)


def awkward_numbers():
    rng = np.random.default_rng(0)
    numbers = np.concatenate(
        [
            rng.integers(0, 2**64, 20_000, np.uint64).view(float),
            rng.normal(size=2000).astype(np.float32),
            rng.normal(size=2000).round(4),
            rng.integers(2**53, 2**62, 2000),
            2.0 ** np.arange(-1074, 1024),
            10.0 ** np.arange(-323, 309),
            5e-324 * np.arange(200),
        ]
    )
    return numbers[np.isfinite(numbers)]


def test_numbers_are_written_with_the_digits_of_repr():
    numbers = awkward_numbers()
    words = written(np.zeros((len(numbers), 1)), numbers).decode().split()
    assert list(map(Decimal, words)) == [Decimal(repr(x)) for x in numbers.tolist()]


def test_numbers_are_read_as_float_reads_them():
    numbers = awkward_numbers().tolist()
    with localcontext(prec=1200):
        ties = [str((Decimal(x) + Decimal(np.nextafter(x, 0))) / 2) for x in numbers[::7]]
    words = [form % x for form in ("%r", "%.18e", "%.25g", "%.5g") for x in numbers[::3]]
    words += [*ties, "1.", "-.5E+1", "1e-999", "0" * 30 + "1", "-Inf", "infinity", "NaN"]
    assert_array_equal(read("\n".join(words).encode())[1], list(map(float, words)))


def test_the_locale_changes_nothing():
    before = locale.setlocale(locale.LC_NUMERIC)
    try:
        locale.setlocale(locale.LC_NUMERIC, "de_DE.UTF-8")
    except locale.Error:
        pytest.skip("no locale with a decimal comma is installed")
    try:
        assert written(*read(b"0.5 1:1.5e-320\n")) == b"0.5 1:1.5e-320\n"
    finally:
        locale.setlocale(locale.LC_NUMERIC, before)


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2", ".XZ"])
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_a_round_trip_is_exact(tmp_path, small_blocks, suffix, n_jobs):
    X, y = sparse_clusters(100, 40)
    X[5] = 0
    queries, path = np.arange(100) - np.int64(2**63 - 1), tmp_path / f"data{suffix}"
    dump_svmlight_file(X, y, path, query_id=queries, comment="one\ntwo é", n_jobs=n_jobs)
    assert_same(load_svmlight_file(path, query_id=True, n_jobs=n_jobs), (X, y, queries))


@pytest.mark.parametrize("storage", STORAGES)
def test_storage_does_not_change_the_file(storage):
    X = np.array([[0.0, 2, 3], [0, 0, 0], [4, 0, 5]])
    assert written(STORAGES[storage](X), [1, 2, 3]) == b"1 2:2 3:3\n2\n3 1:4 3:5\n"


@pytest.mark.parametrize("zero_based", [True, False])
def test_scikit_learn_and_we_read_each_others_files(zero_based):
    X, Y = sklearn.datasets.make_multilabel_classification(60, random_state=0)
    sklearn.datasets.dump_svmlight_file(
        X, Y, theirs := io.BytesIO(), multilabel=True, zero_based=zero_based
    )
    expected = X, [tuple(np.flatnonzero(row)) for row in Y]
    assert_same(read(theirs.getvalue(), multilabel=True), expected)
    for y in (Y, sp.csr_array(Y), expected[1]):
        ours = io.BytesIO(written(X, y, multilabel=True, zero_based=zero_based))
        assert_same(sklearn.datasets.load_svmlight_file(ours, multilabel=True), expected)
    assert fastsvm.datasets.load_svmlight_file is load_svmlight_file


def test_a_row_with_no_labels_and_no_entries_survives():
    X, y = read(written([[0, 0], [0, 1]], [(), (3,)], multilabel=True), multilabel=True)
    assert_same((X, y), ([[0, 0], [0, 1]], [(), (3,)]))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(b"\n", b" \r\n").replace(b" ", b"\t"),
        CLEAN.replace(b"\n", b"\r"),
        b"# a: note\n\n  \n" + CLEAN.rstrip() + b"# end",
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.replace(b"1:.5 3:2", b"QID:4  3:2 1:5E-1"),
    ],
)
def test_ordinary_variations_read_as_the_clean_file(text):
    assert_same(read(text), ([[0.5, 0, 2], [0, 0, 0], [0, 1e-3, 0]], [1, -1, -1]))


def test_text_files_descriptors_and_pipes(tmp_path):
    dump_svmlight_file(*read(CLEAN), text := io.StringIO())
    assert_same(load_svmlight_file(io.StringIO(text.getvalue())), read(CLEAN))
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=dump_svmlight_file, args=(*read(CLEAN), pipe))
    writer.start()
    with pipe.open("rb") as file:
        assert_same(load_svmlight_file(file.fileno()), read(CLEAN))
    writer.join()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"spam 1:2", "the label 'spam' is not a number"),
        (b"1 1:0,5", "decimals with a point"),
        (b"1;1:2;2:3", "Put spaces between entries"),
        (b"1,5 1:2", "commas in the label"),
        (b"1:2 2:3", "there is no label"),
        (b"1 2 3", "expected index:value"),
        (b"1 -1:3", "expected index:value"),
        (b"1 1.5:3", "expected index:value"),
        (b"1 1:", "the value in '1:'"),
        (b"1 1:1e999", "float64 can hold"),
        (b"1 1:2x", "the value in '1:2x'"),
        (b"1 qid:9223372036854775808 1:1", "not qid:"),
        (b"1 2:1 1:1 2:1", "index 2 appears twice"),
        (b"1 268435457:1", "above the limit"),
        (b"1 18446744073709551617:1", "above the limit"),
        (b"1 0:1", "numbered from 1"),
        (b"1 9:1", "n_features=3"),
        (b"1 1:1e39", "float32 cannot hold"),
    ],
)
def test_an_error_gives_file_line_and_cause(tmp_path, small_blocks, line, cause):
    (path := tmp_path / "bad.svm").write_bytes(b"#\r\n\n" + CLEAN * 100 + line + b"\n" + CLEAN)
    with pytest.raises(ValueError, match=rf"bad\.svm, line 303: .*{re.escape(cause)}"):
        load_svmlight_file(path, zero_based=False, n_features=3, dtype=np.float32)


def test_what_is_not_text_is_named(tmp_path):
    with pytest.raises(ValueError, match="not plain text"):
        read(CLEAN.decode().encode("utf-16"))
    dump_svmlight_file(*sparse_clusters(), path := tmp_path / "cut.gz")
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match=r"cut\.gz cannot be read"):
        load_svmlight_file(path)
    with pytest.raises(ValueError, match="lack a qid"):
        read(b"1 qid:1 1:1\n1 1:1", query_id=True)


def test_columns_never_shift_silently():
    X, _, X_test, _ = load_svmlight_files([io.BytesIO(b"1 0:1 1:5"), io.BytesIO(b"1 1:5 3:1")])
    assert (X.toarray().tolist(), X_test.toarray().tolist()) == ([[1, 5, 0, 0]], [[0, 5, 0, 1]])
    with pytest.warns(UserWarning, match="pass zero_based") as warned:
        assert read(b"1 1:5", n_features=2)[0].toarray().tolist() == [[5, 0]]
    assert warned[0].filename == __file__
    assert read(b"1 2:5", n_features=2)[0].toarray().tolist() == [[0, 5]]


@pytest.mark.parametrize("length", [1, 7, 8, 30, 1000])
def test_byte_ranges_share_out_every_row_once(length):
    text = b"".join(b"%d 1:%d\n" % (k, k) for k in range(40))
    options = {"n_features": 1, "zero_based": False, "length": length}
    parts = [read(text, offset=offset, **options)[1] for offset in range(0, len(text), length)]
    assert_array_equal(np.concatenate(parts), np.arange(40))


@pytest.mark.parametrize("chunk_rows", [1, 7, 50, 100, 101])
def test_chunks_have_the_columns_of_the_whole(small_blocks, chunk_rows):
    text = CLEAN * 33 + b"2 0:1 7:1\n"
    Xs, ys = zip(*iter_svmlight_file(io.BytesIO(text), chunk_rows=chunk_rows), strict=True)
    assert {len(y) for y in ys[:-1]} <= {chunk_rows}
    assert_same((sp.vstack(Xs), np.concatenate(ys)), read(text))


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    (path := tmp_path / "data").write_bytes(CLEAN)
    with pytest.raises(ValueError, match="must be numbers"):
        dump_svmlight_file([[1]], ["spam"], path)
    monkeypatch.setattr(_lines._parse, "format_rows", None)
    with pytest.raises(TypeError):
        dump_svmlight_file([[1]], [1], path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [CLEAN]


def slow_read(text):
    """The rows of a multi-label file, by the obvious method."""
    rows = []
    for line in re.split(rb"[\r\n]", text):
        if words := re.sub(rb",[ \t]+", b",", line.partition(b"#")[0]).split():
            labels = [] if b":" in words[0] else sorted(map(float, words.pop(0).split(b",")))
            pairs = [word.split(b":") for word in words if not word.startswith(b"qid:")]
            rows.append((labels, sorted((int(index), float(value)) for index, value in pairs)))
    return rows


PIECES = [
    b"1",
    b"23",
    b"0",
    b" 4:",
    b" 15:",
    b" 6:.5",
    b"qid:",
    *(b"%c" % c for c in b" \t\r\n:,.-+e#\0"),
]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=8).map(b"".join), max_size=40))
def test_any_text_is_read_rightly_or_refused(texts):
    for text in texts:
        try:
            X, y = read(text, multilabel=True, zero_based=True)
        except ValueError:
            continue
        rows = [list(zip(row.indices, row.data, strict=True)) for row in X]
        assert list(zip(map(list, y), rows, strict=True)) == slow_read(text)


@pytest.mark.parametrize(
    "name", ["a9a_crlf_head200", "abalone_scale_head300", "heart_scale", "w8a_empty_rows_head200"]
)
def test_real_files_read_as_in_scikit_learn(real_data, name):
    path = data_path(f"formats/{name}")
    assert_same(load_svmlight_file(path), sklearn.datasets.load_svmlight_file(path))


def test_a_damaged_file_is_refused_or_can_be_written_back(small_blocks):
    for text in mutants(written(*sparse_clusters(8, 30), query_id=range(8)), 300):
        try:
            X, y = read(text, zero_based=True)
        except ValueError:
            continue
        if len(y):
            again, labels = read(written(X, y, zero_based=True), zero_based=True)
            assert_array_equal(again.data, X.data[X.data != 0])
            assert_array_equal(labels, y)
