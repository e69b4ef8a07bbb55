import shutil

import numpy as np
import pytest
from sklearn import datasets
from sklearn.svm import SVC

import qmlbench as qb
from qmlbench.data.bundle import bundle_root
from qmlbench.data.catalog import load_dataset
from qmlbench.data.dataset import DatasetSpec
from qmlbench.data.sources import bundled, classification


def load(name, seed=0, **options):
    return load_dataset(DatasetSpec(name=name, options=options, redraw=True), seed)


@pytest.mark.parametrize("name", ["iris", "wine", "breast-cancer"])
def test_bundled_data_is_scikit_learns_and_keeps_its_credit(name):
    ours, theirs = load(name), getattr(datasets, f"load_{name.replace('-', '_')}")()
    np.testing.assert_array_equal(ours.features, theirs.data)
    np.testing.assert_array_equal(np.array(ours.classes)[ours.target], theirs.target_names[theirs.target])
    assert "UCI" in ours.source and "CC BY 4.0" in ours.source


def test_classes_can_be_chosen_and_duplicates_dropped():
    iris = load("iris", classes=["virginica", "versicolor"], drop_duplicates=True)
    assert iris.classes == ("virginica", "versicolor")
    assert np.bincount(iris.target).tolist() == [49, 50]


def test_a_changed_file_is_refused(tmp_path, monkeypatch):
    folder = shutil.copytree(bundle_root() / "datasets", tmp_path / "datasets")
    (folder / "iris.csv").write_bytes((folder / "iris.csv").read_bytes().replace(b"5.1", b"5.2", 1))
    monkeypatch.setattr(bundled, "bundle_root", lambda: tmp_path)
    with pytest.raises(qb.InputError, match="SHA-256"):
        bundled.SOURCES["iris"](0)


@pytest.mark.parametrize("name", classification.SOURCES)
def test_generators_are_balanced_seeded_and_as_long_as_asked(name):
    make = classification.SOURCES[name]
    first, again, other = (make(seed, rows=41) for seed in (1, 1, 2))
    assert sorted(np.bincount(first.target)) == [20, 21]
    assert first.sha256 == again.sha256 != other.sha256


def test_linearly_separable_rows_keep_their_margin():
    data = load("linearly-separable", features=7, margin=0.1)
    assert ((2 * data.target - 1) * data.features.mean(axis=1)).min() > 0.1


def test_the_positive_control_is_separable_with_its_margin_in_the_space_of_the_zz_map():
    # Parity is an observable of squared norm 8, so a margin of 0.3 allows a separator of 8 / 0.3^2.
    data = load("positive-control", rows=200)
    gram = qb.QuantumKernel("zz", backend="numpy")(data.features)
    model = SVC(kernel="precomputed", C=1e6).fit(gram, data.target)
    weights = model.dual_coef_[0]
    assert model.score(gram, data.target) == 1
    assert weights @ gram[np.ix_(model.support_, model.support_)] @ weights < 8 / 0.3**2


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("irsi", {}, "Did you mean 'iris'"),
        ("iris", {"classes": ["setsoa"]}, "Did you mean 'setosa'"),
        ("moons", {"row": 5}, "Did you mean 'rows'"),
        ("noise", {"rows": 0}, "too few"),
        ("linearly-separable", {"margin": 2}, "margin of 2"),
        ("positive-control", {"features": 40}, "not 40"),
    ],
)
def test_bad_requests_name_their_cause(name, options, message):
    with pytest.raises(qb.InputError, match=message):
        load(name, **options)
