import json
from zipfile import ZipFile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qmlbench.errors import InputError
from qmlbench.records import store
from qmlbench.records.fingerprint import fingerprint
from qmlbench.records.run import FORMAT_VERSION, Environment, RunManifest
from qmlbench.records.trial import Check, Trial, TrialRecord
from qmlbench.records.writer import open_run, pack_arrays

ENVIRONMENT = Environment(packages={"numpy": "2.0"}, commit=None, machine={"cpu": "x"}, threads=1)
MANIFEST = RunManifest(
    started="2027-01-01", command="", suites={"s": {}}, datasets=(), planned_trials=3, environment=ENVIRONMENT
)
PLACE = {"suite": "s", "stage": "a", "dataset": "d", "method": "m", "backend": "b"}


def record(seed, **outcome):
    return TrialRecord(**PLACE, seed=seed, id=f"t{seed}", position=seed, status="ok", **outcome)


def write(folder, *records, arrays=None):
    with open_run(folder, MANIFEST, [f"t{seed}" for seed in range(9)]) as writer:
        for item in records:
            if item.id not in writer.finished:
                writer.append(item, arrays or {}, None)


def test_every_kind_of_value_comes_back_as_written(tmp_path):
    metrics = {"count": 3, "whole": 3.0, "miss": np.inf, "flag": True, "text": "NaN", "none": None, "x": 0.1}
    write(tmp_path, record(0, metrics=metrics), arrays={"gram": np.eye(2)})
    write(tmp_path, record(1, metrics={"x": np.nan}, checks=[Check(name="c", error=np.nan, tolerance=1)]))
    first, second = store.read_records(tmp_path)
    assert [(type(v), v) for v in first.metrics.values()] == [(type(v), v) for v in metrics.values()]
    assert np.isnan(second.metrics["x"])
    assert not second.checks[0].passed
    np.testing.assert_array_equal(store.read_arrays(tmp_path, "t0")["gram"], np.eye(2))


def test_a_file_cut_at_any_byte_resumes_to_the_unbroken_one(tmp_path):
    records = [record(seed) for seed in range(2)]
    write(tmp_path, *records)
    path = tmp_path / store.TRIALS
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        assert len(store.read_records(tmp_path)) == whole[: length + 1].count(b"\n")
        write(tmp_path, *records)
        assert path.read_bytes() == whole


def test_damage_in_the_middle_is_named_and_left_alone(tmp_path):
    write(tmp_path, record(0), record(1))
    path = tmp_path / store.TRIALS
    path.write_bytes(damaged := path.read_bytes().replace(b'"seed":0', b'"seed":', 1))
    with pytest.raises(InputError, match=r"Line 1 of .*trials\.jsonl is damaged"):
        write(tmp_path)
    assert path.read_bytes() == damaged


def test_a_second_writer_is_refused(tmp_path):
    with open_run(tmp_path, MANIFEST), pytest.raises(InputError, match="Another run is writing"):
        write(tmp_path, record(0))


def test_a_changed_environment_is_refused_by_name(tmp_path):
    write(tmp_path, record(0))
    upgraded = ENVIRONMENT.model_copy(update={"packages": {"numpy": "3.0"}})
    refusal = pytest.raises(InputError, match=r"packages\.numpy was '2\.0', now '3\.0'")
    with refusal, open_run(tmp_path, MANIFEST.model_copy(update={"environment": upgraded})):
        pass


def test_a_folder_of_other_files_is_left_untouched(tmp_path):
    (tmp_path / "thesis.tex").write_text("years of work")
    with pytest.raises(InputError, match="holds other files"):
        write(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / store.MANIFEST).write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(InputError, match="Upgrade qmlbench"):
        store.read_manifest(tmp_path)


def test_pickled_arrays_are_never_loaded(tmp_path):
    (tmp_path / store.ARRAYS).mkdir()
    np.savez(store.array_path(tmp_path, "t0"), gram=np.array([{}], dtype=object))
    with pytest.raises(InputError, match="plain arrays"):
        store.read_arrays(tmp_path, "t0")


def test_a_key_ignores_the_order_of_params():
    assert (
        Trial(**PLACE, seed=0, params={"a": 1, "b": 2}).key
        == Trial(**PLACE, seed=0, params={"b": 2, "a": 1}).key
    )


@given(st.integers(0, 899))
def test_a_fingerprint_moves_with_any_entry(place):
    array = np.random.default_rng(0).random((30, 30))
    moved = array.copy()
    moved.flat[place] += 1e-6
    assert np.abs(np.subtract(fingerprint(array).probes, fingerprint(moved).probes)).max() > 1e-9


def test_arrays_are_stored_alike_under_any_numpy(tmp_path, monkeypatch):
    """NumPy 2.1 has no `allow_pickle` in `savez`, and stores an array of that name."""
    (tmp_path / store.ARRAYS).mkdir()
    with ZipFile(store.array_path(tmp_path, "old"), "w") as old:
        for name in ("gram", "allow_pickle"):
            with old.open(f"{name}.npy", "w") as member:
                np.save(member, np.eye(2))
    assert list(store.read_arrays(tmp_path, "old")) == ["gram"]
    passed = {}
    monkeypatch.setattr(np, "savez", lambda file, **arrays: passed.update(arrays))
    pack_arrays({"gram": np.eye(2)})
    assert list(passed) == ["gram"]
    with pytest.raises(ValueError, match="holds Python objects"):
        pack_arrays({"gram": np.array([{}])})
