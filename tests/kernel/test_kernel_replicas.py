import pytest

import qmlbench as qb
from qmlbench.reporting.pages import style
from qmlbench.reporting.pages.blocks import Figure
from qmlbench.reporting.pages.sections import kernel as section

IRIS = {
    (2028, "quantum"): (0.1, 0.066906618, 19),
    (2028, "rbf"): (0.1, 0.067818806, 19),
    (2028, "linear"): (0.01, 0.041344760, 20),
    (2029, "quantum"): (0.01, 0.071703258, 19),
    (2029, "rbf"): (0.01, 0.028752611, 21),
    (2029, "linear"): (0.1, 0.047578666, 19),
}


@pytest.fixture(scope="module")
def iris(tmp_path_factory):
    return qb.run("published/iris-krr", out=tmp_path_factory.mktemp("iris"), workers=0, report=False)


def test_iris_gives_the_six_published_rows(iris):
    scores = iris.trials.query("stage == 'score'").set_index(["seed", "method"])
    for place, (regularisation, brier, right) in IRIS.items():
        found = scores.loc[place, ["lambda", "brier", "accuracy"]].tolist()
        assert found == pytest.approx([regularisation, brier, right / 21], abs=1e-9)
    assert not iris.failures


def test_cudaq_verifies_every_iris_entry(iris):
    checks = iris.trials.query("stage == 'check'")
    if (checks["status"] == "skipped").all():
        pytest.skip(checks["reason"].iloc[0])
    assert checks["circuits"].sum() == 11_682
    assert checks["max_error"].max() < 1e-12
    assert checks["brier"].tolist() == pytest.approx([0.066906618, 0.071703258], abs=1e-9)


def test_circles_are_separated_on_every_seed_and_the_boundary_is_drawn(tmp_path):
    run = qb.run("published/circles-svm", out=tmp_path, workers=0, report=False)
    quantum = run.trials.query("method == 'quantum'")
    assert quantum["accuracy"].tolist() == [1.0] * 30
    assert quantum["brier"].max() < 0.01 and not run.failures
    inner = run.arrays(quantum["id"].iloc[0])["boundary"][..., 1]
    assert inner[24, 24 + 8] > 0.9 and inner[24, 24 + 20] < 0.1  # on the inner circle, and on the outer
    blocks = section.blocks(run.view("published/circles-svm"))
    figures = {block.name: block for block in blocks if isinstance(block, Figure)}
    assert style.render(figures["boundary"]).startswith(b"\x89PNG")
