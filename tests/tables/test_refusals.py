"""A table that is faulty or ambiguous gets a message that names the cause."""

import gzip

import numpy as np
import pandas as pd
import pytest

from qmlbench.data.tables import grid, reading
from qmlbench.data.tables.dataset import table_dataset
from qmlbench.errors import InputError

# The title, the blank line and the cell of two lines all come before line 7.
TOP = 'Survey\nx,note,kind\n0.5,"two\nlines",a\n\n0.25,n,b\n'


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-inf,n,a", "line 7, column 'x': '-inf' is not a finite number"),
        ("1e999,n,a", "line 7, column 'x': '1e999' is not a finite number"),
        ("about 5,n,a", "line 7, column 'x': 'about 5' is not a number.*empty the cell"),
        ("5%,n,a", "line 7, column 'x': '5%' is not a number"),
        ('"1,5",n,a', "line 7, column 'x': '1,5' does not have the decimal mark '.'"),
        ("1,n,", "line 7, column 'kind': the label is missing.*fill it in, or remove the row"),
        ("1,n,NA", "line 7, column 'kind': the label is missing"),
        ("1,n,nan", "line 7, column 'kind': the label is missing"),
        ("1,n,A", "line 7, column 'kind': 'A' is nearly 'a'"),
        ("1,n", "line 7: 2 cells where the header has 3"),
        ("1,5,n,a", "line 7: 4 cells where the header has 3"),
        ('1,n,"a\n2,n,b', "line 7: a quotation mark is not closed"),
        ("Total,,", "line 7, column 'x': 'Total' seems to start a summary"),
    ],
)
def test_a_bad_line_is_named(line, message, read):
    with pytest.raises(InputError, match=message):
        read(TOP + line + "\n")


@pytest.mark.parametrize(
    ("content", "file", "message"),
    [
        ("", "t.csv", "is empty"),
        ("x,kind\n", "t.csv", "no rows of data"),
        ("x,kind", "t.csv", "no rows of data"),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", "t.csv", "no header.*--no-header"),
        ("x,kinds\n1,a\n2,b\n", "t.csv", "Unknown column 'kind'. Did you mean 'kinds'"),
        ("x,kind,kind\n1,a,a\n2,b,b\n", "t.csv", "2 columns named 'kind'"),
        ("x,x,kind\n1,3,a\n2,5,b\n", "t.csv", "2 columns named 'x'"),
        ("x,kind\n1,a\n2,a\n", "t.csv", "'a' in every row"),
        ("id,kind\n1,a\n2,b\n", "t.csv", "no column to use as a feature. Left out: 'id'"),
        ("x;kind\n1.234;a\n12;b\n", "t.csv", "line 2, column 'x': '1.234' may have decimals or thousands"),
        ('x,kind\n12,a\n"1,234",b\n', "t.csv", "line 3, column 'x': '1,234' may have decimals or thousands"),
        (bytes(range(256)), "t.csv", "not text"),
        ("width,height,kind\n1,2,a\n".encode("utf-16-le"), "t.csv", "not text"),
        ("x,kind\n", "t.xlsx", "as an Excel workbook"),
        ("x,kind\n", "t.parquet", "as Parquet"),
        ("x,kind\n", "t.csv.gz", "Not a gzipped file"),
        (gzip.compress(b"x,kind\n1,a\n", mtime=0)[:-9], "t.csv.gz", "ended before"),
        (
            "% Iris\r\n\r\n@RELATION iris\r\n@ATTRIBUTE x REAL\r\n@DATA\r\n1\r\n",
            "t.arff",
            "ARFF format. Save it as CSV",
        ),
        (gzip.compress(b"@relation r\n@data\n", mtime=0), "t.dat.gz", "ARFF format"),
        ("x,kind\n", "t.xls", "Save it as CSV"),
    ],
)
def test_a_bad_file_is_explained(content, file, message, read):
    with pytest.raises(InputError, match=message):
        read(content, file)


@pytest.mark.parametrize(
    ("content", "first_row"),
    [
        ("x,kind\n1.234,a\n12,b\n", [1.234]),
        ("x;y;kind\n1.234;0,5;a\n12;1;b\n", [1234, 0.5]),
        ("x;y;kind\n1.234;0.5;a\n12;1;b\n", [1.234, 0.5]),
        ("x;y;kind\n1,234;0,5;a\n12;1;b\n", [1.234, 0.5]),
        ('x,y,kind\n"1,234",0.5,a\n12,1,b\n', [1234, 0.5]),
        ("x,kind\n12.3%,a\n5%,b\n", [0.123]),
    ],
)
def test_other_cells_settle_what_a_mark_means(content, first_row, read):
    assert read(content).features[0].tolist() == first_row


def test_a_fault_far_below_the_sampled_rows_is_found(read):
    with pytest.raises(InputError, match=r"line 3002, column 'x': '1\.5' does not have the decimal mark ','"):
        read("x;kind\n" + "0,5;a\n0,25;b\n" * 1500 + "1.5;a\n")


def test_what_is_not_a_table(tmp_path):
    infinite = pd.DataFrame({"x": [1, np.inf]}, index=["p", "q"])
    for table, message in [
        (tmp_path / "absent.csv", "No such file"),
        (tmp_path, "Is a directory"),
        (np.eye(3), "not a ndarray"),
        (pd.DataFrame(), "no rows"),
        (infinite, "index q, column 'x': 'inf' is not a finite number"),
    ]:
        with pytest.raises(InputError, match=message):
            table_dataset(table, name="table", label=None)


@pytest.mark.parametrize(("limit", "value"), [("MAX_BYTES", 10), ("MAX_CELLS", 5), ("MAX_COLUMNS", 1)])
def test_size_limits(limit, value, read, monkeypatch):
    monkeypatch.setattr(reading if limit == "MAX_BYTES" else grid, limit, value)
    with pytest.raises(InputError, match=f"limits? .* {value}"):
        read("x,kind\n1,a\n2,b\n4,a\n")


def test_an_unlabelled_row_without_values_is_not_imputed_into_a_sample(read):
    with pytest.raises(InputError, match=r"line 2.*no feature has a value"):
        read("x,y\n-,-\n0.5,1\n0.25,3\n", label=None)
