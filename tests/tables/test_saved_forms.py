"""One table, saved in many ways, is one dataset."""

import csv
import gzip
import io
import re
import unicodedata
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris

from qmlbench.data.splits import SplitSpec, split_rows
from qmlbench.data.tables.dataset import table_dataset, table_features
from qmlbench.errors import InputError

CLEAN = """\
id,petal length,mass,site,seen,wild,kind
1,5.1,1250.5,Zürich,2024-03-14,true,café
2,4.9,980.25,São Paulo,2024-01-02,false,thé
3,,12400,Zürich,2024-05-21,true,café
4,-4.6,1500,Orléans,2024-02-01,true,thé
5,5,2200.75,,2024-07-30,false,café
6,5.4,310.5,Orléans,2024-11-05,false,thé
"""
NAN = np.nan
FEATURES = [
    [5.1, 1250.5, 0, 0, 1, 1],
    [4.9, 980.25, 0, 1, 0, 0],
    [NAN, 12400, 0, 0, 1, 1],
    [-4.6, 1500, 1, 0, 0, 1],
    [5, 2200.75, NAN, NAN, NAN, 0],
    [5.4, 310.5, 1, 0, 0, 0],
]
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
TEXT_FORMS = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16 tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows-1252": GERMAN.encode("cp1252"),
    "separate accents": unicodedata.normalize("NFD", CLEAN),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "spaces between cells": re.sub(r"[^,\n]* [^,\n]*", r'"\g<0>"', CLEAN)
    .replace(",,", ",nan,")
    .replace(",", "  "),
    "numpy's header": "# " + CLEAN.replace(",,", ",nan,"),
    "comments": "# Survey\n# of spring\n" + CLEAN,
    "rows numbered under a hash sign": "#" + CLEAN.removeprefix("id").replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1250", "1.250").replace("12400", "12.400"),
    "thousands spaces": GERMAN.replace("1250", "1\u202f250").replace("12400", "12\xa0400"),
    "thousands commas": CLEAN.replace("1250.5", '"1,250.5"').replace("12400", '"12,400"'),
    "currency": re.sub(r"(?m)^(\d,[^,]*,)", r"\1$", CLEAN),
    "exponent": CLEAN.replace("1250.5", "1.2505E+03"),
    "typographic minus": CLEAN.replace("-4.6", "\u22124.6"),
    "accountants' minus": CLEAN.replace("-4.6", "(4.6)"),
    "blank rows": "\n" + CLEAN.replace("\n3,", "\n\n  \n,,,,,,\n3,") + ",,,,,,\n\n",
    "title": "Field survey, spring\n\n" + CLEAN,
    "padded title that names the label": "Survey,,,,,,\nKind,all,,,,,\n" + CLEAN,
    "group names": ",size,,origin,,,\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "header case and spaces": HEADER.upper().replace(",", " , ") + "\n" + BODY,
    "spaces": CLEAN.replace(",", ", "),
    "quotes": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "saved index": CLEAN.removeprefix("id"),
    "markers": CLEAN.replace("3,,", "3,n/a,").replace("75,,", "75,NA,"),
    "truth in capitals": CLEAN.replace("true", "TRUE", 1).replace("false", "False"),
    "day first": re.sub(r"2024-(..)-(..)", r"\2/\1/2024", CLEAN),
    "month names": re.sub(r"2024-..-(..)", r"\1 Jan 2024", CLEAN),
}


def assert_clean(dataset, read):
    np.testing.assert_array_equal(dataset.features, FEATURES)
    assert dataset.target.tolist() == [0, 1, 0, 1, 0, 1]
    assert dataset.classes == ("café", "thé")
    assert dataset.sha256 == read(CLEAN).sha256


def frame():
    return pd.read_csv(io.StringIO(CLEAN), parse_dates=["seen"])


def workbook(**sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


def sheet_rows():
    table = frame()
    return [list(table), *table.astype(object).where(table.notna(), None).to_numpy().tolist()]


def test_notes_say_what_became_of_each_column(read):
    dataset = read("Survey\n" + CLEAN + ",,,,,,\n")
    sites = ("site=Orléans", "site=São Paulo", "site=Zürich")
    assert dataset.feature_names == ("petal length", "mass", *sites, "wild=true")
    assert dataset.notes == (
        "Skipped 1 row above the header, starting with 'Survey'.",
        "Skipped 1 blank row.",
        "Used all 6 rows, with these columns as features: "
        "'petal length', 'mass', 'site' (3 categories), 'wild' (2 categories).",
        "Left out 'id' (an ID or a row number, by its name); 'seen' (dates or times).",
        "Empty cells will be imputed from training rows: 'petal length' (1), 'site' (1).",
        "Label 'kind' has 2 classes: café (3), thé (3).",
    )


@pytest.mark.parametrize("form", TEXT_FORMS)
def test_text_forms(form, read, tmp_path):
    assert_clean(read(TEXT_FORMS[form], "form.csv"), read)
    np.testing.assert_array_equal(table_features(tmp_path / "form.csv", read(CLEAN).encoding), FEATURES)
    unlabelled = read(TEXT_FORMS[form], label=None, ignore=["kind"])
    np.testing.assert_array_equal(unlabelled.features, FEATURES)


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table,
        lambda table: table.convert_dtypes(),
        lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
        lambda table: table.astype(object),
        lambda table: table.astype({"site": "category", "kind": "category"}),
        lambda table: table.set_index("id"),
        lambda table: table.assign(
            seen=date(2024, 1, 1), mass=[1250.5, "980.25", 12400, 1500, 2200.75, 310.5]
        ),
        lambda table: table.reindex([0, 1, 2, 99, 3, 4, 5]),
    ],
)
def test_frames(convert, read):
    assert_clean(table_dataset(convert(frame()), name="table", label="kind"), read)


def test_parquet(read):
    assert_clean(read(frame().to_parquet(), "table.parquet"), read)


def test_excel_with_a_title_a_margin_and_a_sheet_of_notes(read):
    rows = [[], ["Survey"], [], *([None, *row] for row in sheet_rows())]
    dataset = read(workbook(About=[["Collected in 2024"]], Data=rows), "table.XLSX")
    assert_clean(dataset, read)
    assert "Read the sheet 'Data', and no other." in dataset.notes


def test_excel_with_numbers_stored_as_text(read):
    assert_clean(read(workbook(Data=csv.reader(io.StringIO(GERMAN), delimiter=";")), "table.xlsx"), read)


def test_excel_faults_name_the_row(read):
    rows = sheet_rows()
    with pytest.raises(InputError, match="each of the sheets 'A', 'B'"):
        read(workbook(A=rows, B=rows), "table.xlsx")
    rows[2][2] = "#DIV/0!"
    with pytest.raises(InputError, match="row 5, column 'mass': '#DIV/0!' is not a number"):
        read(workbook(Data=[["Survey"], [], *rows]), "table.xlsx")


def test_a_stored_number_is_not_read_as_thousands_among_decimal_commas(read):
    rows = [["x", "kind"], ["5,1", "a"], [1.234, "b"], ["4,9", "a"]]
    with pytest.raises(InputError, match=r"row 3, column 'x'.*decimal mark"):
        read(workbook(Data=rows), "table.xlsx")


@pytest.mark.parametrize("word", ["м", "✅", "ñ", "厕坝否留", "€"])
def test_short_utf8_is_never_taken_for_another_encoding(word, read):
    assert read(f"x,kind\n0.5,{word}\n0.25,a\n").classes == ("a", word)


@pytest.mark.parametrize("rows", [10, 20_000])
@pytest.mark.parametrize(
    ("encoding", "classes"),
    [
        ("cp1252", ("niña", "niño")),
        ("cp1251", ("кошка", "собака")),
        ("cp932", ("いいえ", "はい")),
        ("gb18030", ("阳性", "阴性")),
    ],
)
def test_code_pages_are_detected_wherever_their_letters_first_occur(encoding, classes, rows, read):
    text = "x,kind\n" + "0.123456789,a\n" * rows + "".join(f"0.5,{name}\n" for name in classes)
    assert read(text.encode(encoding)).classes == ("a", *classes)


def test_a_named_encoding_overrules_detection(read):
    content = "x,kind\n0.5,kočka\n0.25,kůň\n".encode("cp1250")
    assert read(content, encoding="cp1250").classes == ("kočka", "kůň")
    for wrong in ("utf-8", "klingon"):
        with pytest.raises(InputError, match=f"not text in {wrong}.*--encoding"):
            read(content, encoding=wrong)


def test_gzip(read):
    assert_clean(read(gzip.compress(CLEAN.encode()), "table.CSV.GZ"), read)


def test_a_workbook_with_a_damaged_sheet_is_explained(read):
    content = workbook(Data=sheet_rows())
    start = content.index(b"sheet1.xml") + 12
    with pytest.raises(InputError, match="as an Excel workbook"):
        read(content[:start] + bytes(40) + content[start + 40 :], "table.xlsx")


def test_iris_is_what_scikit_learn_holds(read):
    iris = load_iris(as_frame=True)
    dataset = read(iris.data.assign(kind=iris.target_names[iris.target]).to_csv())
    np.testing.assert_array_equal(dataset.features, iris.data)
    np.testing.assert_array_equal(dataset.target, iris.target)


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=8),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), ("\t", ".")]),
)
def test_floats_come_back_exactly(tmp_path_factory, values, marks):
    table = pd.DataFrame({"x": [0.5, 0.25, *values], "unused": "a"})
    path = tmp_path_factory.mktemp("floats") / "table.csv"
    table.to_csv(path, sep=marks[0], decimal=marks[1], index=False)
    assert table_dataset(path, name="table", label=None).features[:, 0].tolist() == table["x"].tolist()


def test_a_file_name_changes_neither_the_hash_nor_the_split(tmp_path):
    datasets = []
    for name in ("first", "second"):
        load_iris(as_frame=True).frame.to_csv(tmp_path / f"{name}.csv")
        datasets.append(table_dataset(tmp_path / f"{name}.csv", name=name, label="target"))
    assert datasets[0].sha256 == datasets[1].sha256
    np.testing.assert_array_equal(*(split_rows(dataset, SplitSpec(), 3).train for dataset in datasets))
