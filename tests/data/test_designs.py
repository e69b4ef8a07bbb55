from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qmlbench.data.catalog import load_dataset
from qmlbench.data.dataset import Dataset, DatasetSpec
from qmlbench.data.designs import SplitSpec, design_of, usual_repeats
from qmlbench.data.splits import describe_split, split_rows
from qmlbench.errors import InputError
from qmlbench.running.plan import make_plan
from qmlbench.running.request import Request
from qmlbench.running.suites import DEFAULT_SUITES, load_suites

AUTO = SplitSpec()


def table(rows, seed=0, **fields):
    rng = np.random.default_rng(seed)
    made = {"features": rng.normal(size=(rows, 2)), "target": rng.permutation(np.arange(rows) % 4 // 3)}
    return Dataset(name="t", feature_names=(), classes=("a", "b"), **made | fields)


def parts(dataset, seed=0, spec=AUTO):
    split = split_rows(dataset, spec, seed)
    return split.train, split.validation, split.test


@pytest.mark.parametrize(
    ("dataset", "spec", "design"),
    [
        (table(200), AUTO, "folds"),
        (table(200), SplitSpec(train=0.8, validation=0.1), "folds"),
        (table(200), SplitSpec(train=0.1, validation=0.1), "resampled"),
        (table(200), SplitSpec(design="resampled"), "resampled"),
        (table(200), SplitSpec(shuffle=False), "ordered"),
        (table(200, times=np.arange(200)), SplitSpec(design="resampled"), "ordered"),
        (table(200, fixed_test_rows=50), AUTO, "fixed"),
        (table(10_000), AUTO, "folds"),
        (table(10_000), SplitSpec(design="blocks"), "blocks"),
        (table(4000), SplitSpec(block_rows=1000), "blocks"),
        (
            table(10_000, target=(np.arange(10_000) % 100 == 0).astype(int)),
            SplitSpec(block_rows=1000),
            "folds",
        ),
        (load_dataset(DatasetSpec(name="moons"), 0, AUTO), AUTO, "draws"),
        (load_dataset(DatasetSpec(name="moons", redraw=False), 0, AUTO), AUTO, "folds"),
        (load_dataset(DatasetSpec(name="iris"), 0, AUTO), SplitSpec(shuffle=False), "resampled"),
    ],
)
def test_each_dataset_gets_the_design_that_suits_it(dataset, spec, design):
    assert design_of(dataset, spec) == design


@settings(max_examples=25)
@given(st.integers(20, 90), st.integers(0, 1000))
def test_in_a_pass_of_folds_each_row_tests_once_and_validates_once(rows, dealing):
    dataset = table(rows)
    splits = [parts(dataset, seed) for seed in range(5 * dealing, 5 * dealing + 5)]
    for part in (1, 2):
        assert sorted(np.concatenate([split[part] for split in splits])) == list(range(rows))
    for split in splits:
        assert sorted(np.concatenate(split)) == list(range(rows))
        assert all(set(dataset.target[part]) == {0, 1} for part in split)
    assert set(splits[0][2]) != set(parts(dataset, 5 * dealing + 5)[2]) or rows < 40


@pytest.mark.parametrize(("rows", "repeats"), [(995, 10), (9995, 5), (10_000, 5), (100_000, 5)])
def test_a_long_table_trains_on_its_whole_share_in_one_pass(rows, repeats):
    dataset = table(rows)
    assert len(parts(dataset)[0]) == 0.6 * rows
    assert usual_repeats(design_of(dataset, AUTO), AUTO, rows) == repeats


def test_the_default_suites_leave_their_repeats_to_the_designs():
    for suite in load_suites([*DEFAULT_SUITES, "variational"]):
        assert {suite.repeats, *(spec.repeats for spec in suite.datasets)} == {None}


@pytest.mark.parametrize(
    ("fields", "spec"),
    [
        ({"times": np.arange(500)}, AUTO),
        ({"times": np.arange(500), "fixed_test_rows": 100}, AUTO),
        ({"fixed_test_rows": 100}, SplitSpec(train=0.8, validation=0)),
        ({}, SplitSpec(shuffle=False)),
    ],
)
def test_repeats_of_one_split_train_on_different_rows_and_test_on_the_same(fields, spec):
    dataset = table(500, **fields)
    (whole, *held_out), *others = (parts(dataset, seed, spec) for seed in range(5))
    assert len({frozenset(train) for train, _, _ in others}) == 4
    for train, *rest in others:
        assert set(train) < set(whole) and len(train) == pytest.approx(0.8 * len(whole), abs=2)
        assert all(map(np.array_equal, rest, held_out))
    assert "Every other repeat uses 80%" in describe_split(dataset, spec, 3)


def test_no_repeat_in_time_order_loses_a_class_that_came_in_one_burst():
    dataset = table(
        500, times=np.arange(500), target=np.isin(np.arange(500) // 3, (40, 110, 150)).astype(int)
    )
    assert all(dataset.target[parts(dataset, seed)[0]].any() for seed in range(30))


def test_blocks_share_no_row_and_test_on_what_they_have_to_spare():
    dataset, spec = table(19_000), SplitSpec(block_rows=1000)
    blocks = [parts(dataset, seed, spec) for seed in range(10)]
    assert sorted(np.concatenate([np.concatenate(block) for block in blocks])) == list(range(19_000))
    assert [len(part) for part in blocks[3]] == [600, 200, 1100]


@pytest.mark.parametrize("spec", [AUTO, SplitSpec(design="resampled"), SplitSpec(design="blocks")])
@pytest.mark.parametrize("fields", [{}, {"fixed_test_rows": 100}, {"times": np.arange(2000) // 7}])
def test_no_group_is_on_two_sides_in_any_design(spec, fields):
    groups = np.random.default_rng(1).integers(300, size=2000)
    dataset = table(2000, groups=groups, **fields)
    for seed in range(3):
        train, validation, test = (set(groups[part]) for part in parts(dataset, seed, spec))
        assert train and validation and test
        assert not (train & validation or train & test or validation & test)
        assert len(set(split_rows(dataset, spec, seed).test_groups)) == len(test)


def test_a_row_copied_into_another_group_takes_that_group_along():
    dataset = table(200, groups=np.arange(200) // 2)
    dataset.features[2::4] = dataset.features[0::4]
    assert all(len(part) % 4 == 0 and len(set(part // 4)) == len(part) // 4 for part in parts(dataset))


@settings(max_examples=25)
@given(st.integers(0, 1000), st.booleans())
def test_training_comes_strictly_before_validation_and_that_before_testing(seed, grouped):
    rng = np.random.default_rng(seed)
    times = rng.integers(30, size=600)
    dataset = table(600, times=times, groups=rng.integers(40, size=600) if grouped else None)
    train, validation, test = (times[part] for part in parts(dataset, seed))
    assert train.max() < validation.min() and validation.max() < test.min()
    assert grouped or sum(map(len, parts(dataset, 0))) == 600


def test_without_shuffling_the_first_rows_train_whatever_their_class():
    found = parts(table(100), spec=SplitSpec(shuffle=False))
    assert [part.tolist() for part in found] == [[*range(60)], [*range(60, 80)], [*range(80, 100)]]


def test_a_table_sorted_by_class_cannot_be_split_in_order():
    by_class = table(100, target=np.arange(100) // 70, encoding={"columns": []})
    with pytest.raises(InputError, match=r"Class 'b'.* earliest 60 rows.*resampled"):
        parts(by_class, spec=SplitSpec(shuffle=False))


def test_a_test_file_is_tested_whole_and_its_copies_do_not_train():
    dataset = table(200, fixed_test_rows=50)
    dataset.features[:10] = dataset.features[-10:]
    train, validation, test = parts(dataset)
    assert test.tolist() == list(range(150, 200))
    assert sorted([*train, *validation]) == list(range(10, 150))
    assert "Another 10 are left out" in describe_split(dataset, AUTO, 0)
    with pytest.raises(InputError, match="no later than"):
        parts(replace(dataset, times=-np.arange(200)))


@pytest.mark.parametrize("noisy", [False, True])
def test_a_table_of_few_distinct_rows_trains_on_every_pattern(noisy):
    rng = np.random.default_rng(0)
    bits = rng.integers(2, size=(500, 4))
    parity = (bits.sum(axis=1) + noisy * (rng.random(500) < 0.2)) % 2
    train, _, test = parts(table(500, features=bits.astype(float), target=parity))
    assert len(np.unique(bits[train], axis=0)) == 16 and len(test) == 100


def test_one_common_pattern_does_not_unbalance_the_folds():
    dataset = table(500)
    dataset.features[:200] = 0
    assert {len(parts(dataset, seed)[2]) for seed in range(5)} == {100}


def test_a_table_whose_rows_were_each_copied_many_times_keeps_the_copies_together():
    once = table(40)
    copied = table(400, features=np.tile(once.features, (10, 1)), target=np.tile(once.target, 10))
    train, _, test = parts(copied)
    assert not set(train % 40) & set(test % 40)


@pytest.mark.parametrize("source", ["hidden-manifold", "two-curves", "positive-control", "r2"])
def test_draws_have_fresh_rows_of_one_task(source):
    from sklearn.neighbors import KNeighborsRegressor

    def draw(seed, task=0):
        return load_dataset(DatasetSpec(name=source, draw=task, options={"rows": 5000}), seed, AUTO)

    first, second = draw(0), draw(1)
    assert [len(part) for part in parts(first)] == [3000, 1000, 1000]
    assert len(np.unique(np.vstack([first.features, second.features]), axis=0)) == 10_000
    learned = KNeighborsRegressor(3).fit(first.features, first.target)
    assert learned.score(second.features, second.target) > 0.5
    if source != "r2":
        other = draw(0, task=1)
        assert learned.score(other.features, other.target) < 0.3


def test_the_plan_records_each_design_and_gives_it_its_repeats(tmp_path):
    path = tmp_path / "s.toml"
    path.write_text(
        'task = "kernel"\n'
        'datasets = [{ name = "moons" }, { name = "wine" }, { name = "circles", repeats = 3 }]'
    )

    def repeats(**options):
        plan = make_plan(Request(suites=[path], **options))
        suite = plan.study.suites["s"]
        assert [(info.design, info.rows) for info in plan.datasets][:2] == [("draws", 1160), ("folds", 178)]
        assert {info.metric for info in plan.datasets} == {options.get("metric", "accuracy")}
        return [len(suite.seeds_of(suite.load(spec, 0))) for spec in suite.datasets]

    assert repeats() == [8, 10, 3]
    assert repeats(repeats=4, metric="auc") == [4, 4, 4]
    with pytest.raises(InputError, match="'r2' scores numbers"):
        repeats(metric="r2")


def test_clustering_gets_no_test_rows(tmp_path):
    (tmp_path / "s.toml").write_text('task = "clustering"\ndatasets = [{ name = "blobs", redraw = true }]')
    (info,) = make_plan(Request(suites=[tmp_path / "s.toml"])).datasets
    assert (info.rows, info.design, info.metric) == (120, "draws", "")
