import pytest

from qmlbench.errors import UnavailableError

from .asv import whole_suites
from .asv.hot_paths import CASES


@pytest.mark.parametrize("name", CASES)
def test_hot_path(benchmark, name):
    try:
        case = CASES[name]()
    except UnavailableError as error:
        pytest.skip(str(error))
    if benchmark.enabled:
        case.run()  # compiles
    case.check(benchmark(case.run))


@pytest.mark.parametrize("task", ["Kernel", "Gradient", "Annealing", "Clustering"])
def test_asv_suites_run_and_track_positive_numbers(task):
    suite = getattr(whole_suites, task)()
    suite.params = ["native"]
    results = suite.setup_cache()
    values = [getattr(suite, name)(results, "native") for name in dir(suite) if name.startswith("track_")]
    assert len(values) >= 2
    assert min(values) > 0


def test_tracked_values_have_a_floor_and_are_never_nan():
    assert whole_suites.floored(0.0, 1e-12) == whole_suites.floored(1e-16, 1e-12) == 1e-12
    with pytest.raises(ValueError, match="nan"):
        whole_suites.floored(float("nan"), 1e-12)
