import pytest

from qmlbench.ci.cases import time_with_pytest
from qmlbench.errors import UnavailableError

from .asv import whole_suites
from .asv.hot_paths import CASES

TASKS = ["Kernel", "Gradient", "Annealing", "Clustering"]


@pytest.mark.parametrize("name", CASES)
def test_hot_path(benchmark, name):
    try:
        case = CASES[name]()
    except UnavailableError as error:
        pytest.skip(str(error))
    if benchmark.enabled:
        case.run()  # compiles
    case.check(benchmark(case.run))


@pytest.mark.parametrize(
    ("task", "backend"), [(task, backend) for task in TASKS for backend in getattr(whole_suites, task).cases]
)
def test_whole_suite(benchmark, task, backend):
    if not benchmark.enabled and backend != "native":
        pytest.skip("The tests of the backends cover these, so they run only to be timed.")
    time_with_pytest(benchmark, getattr(whole_suites, task).cases[backend])
