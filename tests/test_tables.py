"""Tables as people save them give the clean file's examples, or a message that names the cause."""

import bz2
import csv
import gzip
import io
import json
import re
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import StandardScaler

from fastsvm.cli._data import read_examples
from fastsvm.cli._files import opened
from fastsvm.io import TableEncoder, _blocks, _delimited, _records, _sample, _survey
from tests.fuzzing import mutants

NAMES = ["size", "price", "home town", "note", "label"]
ROWS = [
    [
        k,
        1000.25 * k - 2000,
        ["Zürich", "New York"][k % 2],
        f"it's, {k}; 'so' \"far\"",
        ["yes", "no"][k % 3 > 0],
    ]
    for k in range(40)
]
KINDS = {"size": "number", "price": "number", "home town": "category", "note": "text"}


def delimited(rows=ROWS, names=NAMES, number=str, **dialect):
    cells = [[number(cell) if isinstance(cell, float) else cell for cell in row] for row in rows]
    csv.writer(text := io.StringIO(), **{"lineterminator": "\n"} | dialect).writerows(
        [names, *cells]
    )
    return text.getvalue()


CLEAN = delimited()


@pytest.fixture
def read(tmp_path):
    def read(content, name="data[1].csv", task=None, **options):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        columns = dict.fromkeys(["categorical", "numeric", "text", "ignore"], ())
        return read_examples(tmp_path / name, task, **columns | {"label": None} | options)

    return read


def assert_clean(examples):
    assert {name.lower(): kind for name, kind in examples.step.kinds.items()} == KINDS
    X = examples.X.rename(columns=str.lower)[NAMES[:-1]]
    assert [[*row, label] for row, label in zip(X.values.tolist(), examples.y, strict=True)] == ROWS


def european(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


VARIATIONS = {
    "clean": CLEAN,
    "tabs": delimited(delimiter="\t"),
    "bars, all quoted": delimited(delimiter="|", quoting=csv.QUOTE_ALL),
    "decimal commas": delimited(delimiter=";", number=european),
    "quoted decimal commas": delimited(number=european),
    "thousands and true minus": delimited(number=lambda x: f"{x:,}".replace("-", "−")),
    "padding": delimited([[f" {cell}\xa0" for cell in row] for row in ROWS]),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 3),
    "titles": "Sales, by town\nAutumn,,,,\n\n" + CLEAN,
    "excel's hint": "sep=;\n" + delimited(delimiter=";"),
    "empty rows": CLEAN.replace("\n1,", "\n\n  \n,,,,\n1,") + ",,,,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "spare separators": CLEAN.replace("no\n", "no,,\n", 5),
    "spaces round quotes": CLEAN.replace(',"it', ',  "it').replace('""",', '""" ,'),
    "no last line end": CLEAN[:-1],
    "row numbers": delimited([[k, *row] for k, row in enumerate(ROWS)], ["", *NAMES]),
    "capitals": CLEAN.replace(",".join(NAMES), ",".join(NAMES).upper()).replace("yes", "YES", 1),
}


@pytest.fixture
def tiny_blocks(monkeypatch):
    monkeypatch.setattr(_blocks, "BLOCK_BYTES", 23)
    monkeypatch.setattr(_delimited, "LAYOUT_LINES", 12)
    monkeypatch.setattr(_records, "KEPT_BYTES", 500)


@pytest.mark.parametrize("variation", VARIATIONS)
def test_a_variation_may_be_cut_anywhere(read, variation, tiny_blocks):
    assert_clean(read(VARIATIONS[variation]))


@pytest.mark.parametrize("variation", VARIATIONS)
@pytest.mark.parametrize("name", ["data[1].csv", "data.txt"])
def test_a_variation_reads_as_the_clean_file(read, variation, name):
    assert_clean(read(VARIATIONS[variation], name))


def test_other_formats_read_as_the_clean_file(read, tmp_path):
    records = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
    assert_clean(read("\n".join(map(json.dumps, records)), "data.jsonl"))
    assert_clean(read(json.dumps([r | {"label": [r["label"]]} for r in records]), "data.json"))
    pd.DataFrame(records).to_parquet(tmp_path / "it's.parquet")
    assert_clean(read(None, "it's.parquet"))
    assert_clean(read(gzip.compress(CLEAN.encode()), "data.csv.gz"))
    assert_clean(read(bz2.compress(CLEAN.encode()), "data.csv.bz2"))
    assert_clean(read(CLEAN.encode("utf-16"), encoding="utf-16"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "1,2,a,b,no,more\n", "line 42: 6 cells where the header has 5"),
        ("A title\n" + CLEAN + "Total,3\n", "line 43: 2 cells where the header has 5"),
        (CLEAN + '1,2,"a,b,no\n', "line 42: a quote is not closed"),
        (CLEAN.replace("\n7,", "\nseven,"), "row 8, column 'size': 'seven' is not"),
        (delimited(number="${}".format), "row 1, column 'price': '$-2000.0' is not"),
        (delimited(number=lambda x: "1,250"), "'1,250' could have decimals or thousands"),
        (delimited(number=lambda x: "1.250", delimiter=";"), "could have decimals or thousands"),
        (CLEAN.partition("\n")[2], "line 1 looks like data"),
        (CLEAN.replace(",label", "", 1), "line 1 has 4 cells"),
        (CLEAN * 2, "looks like data, not the names of columns, or is repeated"),
        (CLEAN.replace("price", "Size"), "2 columns named like"),
        (CLEAN.replace("yes", "yes.", 1), "the label 'yes.'"),
        (CLEAN.replace("label", "kind"), "--label"),
        (CLEAN.encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        (CLEAN.partition("\n")[0], "no rows"),
        ("", "is empty"),
        (CLEAN + '1,2,a,b,"no\n3,4,c,d,yes\n', "line 42: a quote is not closed"),
        (CLEAN + '1,2,a,"b,no\n3,4,c,"d",yes\n', "line 42: a quote is not closed, or has text"),
        (CLEAN + '1,2,a,"two\nlines",no\n1,2\n', "line 44: 2 cells"),
        (CLEAN.encode() + b"1,2,Z\xfcrich,b,no\n", "line 42: it is not UTF-8"),
        (CLEAN + "1,1e999,a,b,no\n", "row 41, column 'price': '1e999' is not"),
        (CLEAN.replace("\n", "\n-,-,,,\n", 1), "line 2 looks like a row of units"),
        (CLEAN.replace("\n", "\n(cm),[€],,,\n", 1), "line 2 looks like a row of units"),
        (CLEAN + "(40 rows)\n", "line 42: 1 cell where the header has 5"),
    ],
    ids=range(25),
)
def test_a_fault_is_named(read, content, cause):
    with pytest.raises(ValueError, match=re.escape(cause)):
        read(content)


@pytest.mark.parametrize(
    ("name", "advice"),
    [("data.csv.zip", "unpack it"), ("data.tar.gz", "unpack it"), ("data.feather", "as Parquet")],
)
def test_another_format_is_not_blamed_on_its_encoding(read, name, advice):
    with pytest.raises(ValueError, match=advice):
        read(b"\0\xff", name)


def test_a_table_in_one_json_object_is_told_from_one_row(read, tmp_path):
    frame = pd.DataFrame(ROWS, columns=NAMES)
    texts = [frame.to_json(orient=orient) for orient in ("columns", "index", "split", "table")]
    texts += map(json.dumps, [frame.to_dict("list"), {"rows": frame.to_dict("records")}])
    for text in texts:
        with pytest.raises(ValueError, match="table in one JSON object"):
            read(text, "data.json")
    for row in ({"words": ["a", "b"]}, {"size": 1, "tags": [{}]}):
        (path := tmp_path / "row.json").write_text(json.dumps(row))
        with opened(path) as table:
            assert table.names == list(row)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_lines_are_counted_across_blocks(read, tiny_blocks, end):
    with pytest.raises(ValueError, match="line 42: 2 cells"):
        read((CLEAN + "1,2\n").replace("\n", end))


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.lists(st.text('a1é,"\n\r '), min_size=2, max_size=2), max_size=30),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_cell_that_is_written_is_read(tiny_blocks, tmp_path, cells, quoting):
    rows = [["x", *row] for row in [["a", "b"]] * 12 + cells]
    text = delimited(rows, "pqr", quoting=quoting, lineterminator="\r\n")
    (path := tmp_path / "data.csv").write_bytes(text.encode())
    with opened(path) as table:
        (frame,) = table.chunks(dict.fromkeys("pqr", "text"))
    assert frame.values.tolist() == [[cell.strip(" ") for cell in row] for row in rows]


def test_a_quote_inside_a_cell_is_text(read):
    assert read(CLEAN + '1,2,5" nails,b,no\n').X["home town"].iloc[-1] == '5" nails'


@pytest.mark.parametrize("indent", [None, 2])
def test_json_may_be_cut_anywhere_and_bring_a_field_late(read, tiny_blocks, indent):
    records = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
    records[-1] |= {"late": 7, "note": "cut \ud83d"}
    text = "\n".join(json.dumps(record, indent=indent) for record in records)
    X = read(text, "data.jsonl").X
    assert X["price"].tolist() == [row[1] for row in ROWS]
    assert_array_equal(X["late"], [np.nan] * 39 + [7])
    assert X["note"].iloc[-1] == "cut ?"
    for broken in (text[:-1], text + "\n3"):
        with pytest.raises(ValueError, match=r"not JSON Lines, near record 4[01]"):
            read(broken, "data.jsonl")


def test_parquet_keeps_its_numbers_and_spells_the_rest(read, tmp_path):
    amounts = np.linspace(0, 1, 40, dtype=np.float32)
    columns = {"n": pd.array([None, *range(39)], "Int64"), "flag": [True, False] * 20}
    columns |= {"kind": pd.Categorical(["a", None] * 20), "spelt": ["1.5"] * 40, "label": amounts}
    pd.DataFrame(columns).to_parquet(tmp_path / "data.parquet")
    X, y, *_ = read(None, "data.parquet")
    assert_array_equal(X["n"], [np.nan, *range(39)])
    assert X[["flag", "kind", "spelt"]].values[1].tolist() == ["false", "", 1.5]
    assert_allclose(y, amounts, 1e-7)
    with pytest.raises(ValueError, match=r"data\.parquet cannot be read"):
        read(b"PAR1 and no more", "data.parquet")


def test_amounts_follow_the_files_decimal_mark_and_may_be_missing(read):
    rows = [[k + 0.5, f"{k},125"] for k in range(1, 41)] + [[0.5, "NA"]]
    with pytest.warns(UserWarning, match="Left out 1 rows"):
        examples = read(delimited(rows, ["x", "label"], european, delimiter=";"))
    assert_array_equal(examples.y, np.arange(1, 41) + 0.125)


def test_options_settle_what_is_in_doubt(read):
    for mark, price in {",": 1.25, ".": 1250}.items():
        assert set(read(delimited(number=lambda x: "1,250"), decimal=mark).X["price"]) == {price}
    assert len(read(CLEAN.partition("\n")[2], header=False, label="column5").y) == 40
    examples = read(CLEAN, categorical=["SIZE"], ignore=["home_town", "price"])
    assert examples.step.kinds == {"size": "category", "note": "text"}
    assert set(read(CLEAN.replace("yes", "YES", 2), case_sensitive=True).y) == {"YES", "yes", "no"}


@pytest.mark.parametrize("name", ["data.csv", "data.jsonl"])
def test_late_cells_are_not_rounded_and_labels_stay_as_typed(read, tmp_path, monkeypatch, name):
    monkeypatch.setattr(_sample, "SAMPLE_CELLS", 10)
    sizes, labels = (
        [*range(30_000), 1.5, "?"],
        ["yes", "no", "007", "NA", "true"] * 6000 + ["no"] * 2,
    )
    rows = [{"size": size, "label": label} for size, label in zip(sizes, labels, strict=True)]
    text = delimited([list(row.values()) for row in rows], ["size", "label"])
    examples = read(text if name == "data.csv" else "\n".join(map(json.dumps, rows)), name)
    assert_array_equal(examples.X["size"], [*sizes[:-1], np.nan])
    assert examples.y.tolist() == labels
    with opened(tmp_path / name) as table:
        chunks = list(table.chunks({"size": "number"}, 2048))
    assert len(chunks) > 10
    assert_array_equal(pd.concat(chunks), examples.X)


def test_rows_without_a_label_are_left_out_with_a_warning(read):
    with pytest.warns(UserWarning, match="Left out 1 rows.*row 41"):
        assert_clean(read(CLEAN + "1,2,a,b,\n"))


def test_a_folder_has_a_subfolder_for_each_class(read, tmp_path):
    for name in ("ham/a.txt", "ham/old/b.txt", "ham/.hidden", "spam/c.txt"):
        (file := tmp_path / "mail" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"\ufeffcafé {file.stem}")
    examples = read(None, "mail")
    assert examples.X["text"].tolist() == ["café a", "café b", "café c"]
    assert examples.y.tolist() == ["ham", "ham", "spam"]
    file.write_bytes(b"caf\xe9")
    with pytest.raises(ValueError, match=r"c\.txt cannot be decoded"):
        read(None, "mail")


@settings(max_examples=25)
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=9),
    st.sampled_from(",;\t|"),
    st.sampled_from(".,"),
)
def test_any_number_is_read_exactly(tmp_path_factory, numbers, separator, mark):
    rows = [[number, "a"] for number in (0.5, *numbers)]
    path = tmp_path_factory.mktemp("numbers") / "data.csv"
    path.write_text(
        delimited(rows, "xy", lambda x: repr(x).replace(".", mark), delimiter=separator)
    )
    with opened(path) as table:
        assert next(table.chunks({"x": "number"}))["x"].tolist() == [0.5, *numbers]


def test_a_damaged_table_is_read_or_refused(read):
    for content in mutants(delimited(ROWS[:6]).encode(), 60):
        try:
            with warnings.catch_warnings(action="ignore"):
                examples = read(content)
        except ValueError:
            continue
        assert 0 < len(examples.X) == len(examples.y) <= 9


def test_the_encoder_scales_as_scikit_learn_does_after_filling_gaps(monkeypatch):
    monkeypatch.setattr(_survey, "TILE_CELLS", 1)
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(500, 3)) * [1, 0, 5] + [1e9, 0.1, 0], columns=[*"abc"])
    table.loc[:99, "c"] = np.nan
    expected = StandardScaler().fit_transform(table.fillna(table.mean()))
    encoder = TableEncoder(dict.fromkeys("abc", "number"))
    assert_allclose(encoder.fit_transform(table)[:, :3], expected, atol=1e-5)
    encoder.fit(table[:9]).refit(lambda: [table[:150], table[150:]])
    assert_allclose(encoder.transform(table)[:, :3], expected, atol=1e-5)
    with pytest.raises(ValueError, match="'b' has infinity"):
        encoder.fit(table.assign(b=np.inf))


@pytest.mark.parametrize(("n_towns", "sparse"), [(2, False), (20, True)])
def test_the_encoder_lays_numbers_and_categories_side_by_side(n_towns, sparse):
    table = pd.DataFrame({"town": [f"t{k % n_towns:02}" for k in range(40)], "size": range(40)})
    encoder = TableEncoder({"town": "category", "size": "number"}, numbers="raw").fit(table)
    expected = np.column_stack([range(40), np.eye(n_towns)[np.arange(40) % n_towns]])
    table.loc[3, "town"], expected[3, 1:] = "unseen", 0
    X = encoder.transform(table)
    assert sp.issparse(X) == sparse
    assert_array_equal(X.toarray() if sparse else X, expected)


def test_the_encoder_matches_names_fills_gaps_and_passes_over_new_categories():
    encoder = TableEncoder({"size": "number", "home town": "category"})
    encoder.fit(
        pd.DataFrame({"size": [1, 3, None, 2], "home town": ["Oslo", " oslo", "?", "Oslo"]})
    )
    new = pd.DataFrame({"other": 0, "Home_Town": ["OSLO", "Rome", None], "SIZE": [3, None, 2]})
    names = ["size", "size is (missing)", "home town is (missing)", "home town is Oslo"]
    assert encoder.get_feature_names_out().tolist() == names
    assert_allclose(encoder.transform(new), [[2**0.5, 0, 0, 1], [0, 1, 0, 0], [0, 0, 1, 0]])
    with pytest.raises(ValueError, match="no column 'size'"):
        encoder.transform(new.drop(columns="SIZE"))
    with pytest.warns(UserWarning, match="training never saw"):
        encoder.transform(new.iloc[[1] * 20])
