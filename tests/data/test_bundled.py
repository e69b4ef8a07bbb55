"""The bundled tables are the published ones, and `qmlbench list` describes every dataset."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from qmlbench.data.bundle import bundle_root
from qmlbench.data.catalog import load_dataset, sources
from qmlbench.data.dataset import DatasetSpec
from qmlbench.errors import InputError
from qmlbench.running.offerings import offerings


def load(name, **options):
    return load_dataset(DatasetSpec(name=name, options=options))


@pytest.mark.parametrize(
    ("name", "shape", "class_sizes"),
    [
        ("magic", (19_020, 10), {"gamma": 12_332, "hadron": 6_688}),
        ("pulsars", (17_898, 8), {"noise": 16_259, "pulsar": 1_639}),
        ("banknote", (1_372, 4), {"0": 762, "1": 610}),
        ("airfoil", (1_503, 5), {}),
        ("white-wine", (4_898, 11), {}),
    ],
)
def test_uci_tables_have_their_published_sizes_and_their_credit(name, shape, class_sizes):
    dataset = load(name)
    assert dataset.features.shape == shape
    assert {
        label: (dataset.target == code).sum() for code, label in enumerate(dataset.classes)
    } == class_sizes
    assert "doi:10.24432/" in dataset.source and "CC BY 4.0" in dataset.source
    frame = pd.read_csv(bundle_root() / "datasets" / f"{name}.csv.gz", float_precision="round_trip")
    np.testing.assert_array_equal(dataset.features, frame[list(dataset.feature_names)])
    labels = dataset.label_values[dataset.target] if class_sizes else dataset.target
    np.testing.assert_array_equal(labels, frame.iloc[:, -1])


def test_repeated_rows_can_be_dropped():
    assert len(load("white-wine", drop_duplicates=True).features) == 4_898 - 937


@pytest.mark.parametrize("classes", [None, [5, 3], ["5", "3"]])
def test_digits_are_scikit_learns(classes):
    ours, theirs = load("digits", classes=classes), load_digits()
    rows = np.isin(theirs.target, [3, 5] if classes else range(10))
    np.testing.assert_array_equal(ours.features, theirs.data[rows])
    np.testing.assert_array_equal(ours.label_values[ours.target], theirs.target[rows])


def test_a_regression_table_has_no_classes_to_choose():
    with pytest.raises(InputError, match="Unknown option of dataset 'airfoil', 'classes'"):
        load("airfoil", classes=["1"])


def test_every_dataset_is_listed_with_a_sentence_of_its_own():
    listed = next(entries for heading, entries in offerings() if heading == "Datasets")
    assert listed.keys() == sources().keys()
    assert len(set(listed.values())) == len(listed)
    assert all(text.endswith(".") and "partial" not in text for text in listed.values())
