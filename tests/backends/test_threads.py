import os
from functools import partial
from operator import truediv

import pytest

from qmlbench.backends import threads
from qmlbench.backends.threads import brief_spinning


@pytest.mark.parametrize("count", [1, 3])
def test_jobs_give_their_results_in_order_and_a_failure_is_raised(count, monkeypatch):
    monkeypatch.setattr(threads, "_count", count)
    jobs = [partial(truediv, 1, divisor) for divisor in range(1, 50)]
    assert threads.call_all(jobs) == [1 / divisor for divisor in range(1, 50)]
    assert threads.call_all([]) == []
    with pytest.raises(ZeroDivisionError):
        threads.call_all([*jobs, partial(truediv, 1, 0), *jobs])


def test_brief_spinning_yields_to_the_users_choice_and_leaves_nothing_set(monkeypatch):
    for name in ("GOMP_SPINCOUNT", "OMP_WAIT_POLICY"):
        monkeypatch.delenv(name, raising=False)
    with brief_spinning():
        assert "GOMP_SPINCOUNT" in os.environ
    assert "GOMP_SPINCOUNT" not in os.environ
    monkeypatch.setenv("OMP_WAIT_POLICY", "active")
    with brief_spinning():
        assert "GOMP_SPINCOUNT" not in os.environ
